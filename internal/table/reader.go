// Package table reads users' files as batches, and writes batches as files.
//
// Memory does not grow with the file. Each input format is a source, and each
// output format an encoder.
package table

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/text/unicode/norm"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/base/setting"
	"github.com/kernflow/kernflow/internal/base/words"
	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/internal/table/scalar"
)

const (
	// batchBytes ends a batch early, so that wide rows do not fill the memory. It is
	// no power of two, as files' own batches often are, which would each leave a sliver over.
	batchBytes = 5 << 20
	// Rows from a pipe wait for others only until batchSpacing after the last batch, so a lone one goes at once.
	// Once there are manyRows, and at the start of a table, they wait for as long as linger.
	batchSpacing, linger = 20 * time.Millisecond, 200 * time.Millisecond
	manyRows             = 256
)

// Options overrides what Open would infer from the file.
type Options struct {
	Name       string       // what messages call the file, if not its path
	Content    []byte       // if not nil, the file's bytes; its path is then only a name
	From       io.Reader    // if not nil, read in place of the path: an [io.SectionReader] as a file, and any other as a pipe
	Notice     func(string) // called for each guess that the user should know about; may be nil
	Classes    string       // the CLS file for a GCT file; by default, one of the same name
	Missing    []string     // more words and numbers that mean a missing number
	NotMissing []string     // words such as NA that are a label or a level like any other
	Dates      string       // the order "dmy", "mdy" or "ymd", or "none" if numbers are never dates
	Sheet      string       // of a workbook; by default the first that holds a table
	Encoding   Encoding     // of text
	// Columns has a model's rules for single columns.
	Columns map[string]column.Rule
	// fitted says that a model has decided which columns have units or dates, and typed that the file stores numbers as such.
	fitted, typed bool
	// MaxRows, if not nil, ends the table after so many rows.
	MaxRows *int64
	// Queries says that each row is owed an answer: a total that can be a row is one, and skipped rows go to Warn.
	Queries   bool
	Transpose bool // each row is a variable, and each numeric column a sample

	// MarkBadRows gives an unreadable row null numbers instead of stopping at it.
	// It does not apply to GCT files or with Transpose.
	MarkBadRows bool
	// StopAtBadRows says that the user chose to stop, so a feed must not mark by default. The reader itself ignores it.
	StopAtBadRows bool
	// SkipUnits skips rows of units even though bad rows are marked.
	SkipUnits bool
	Warn      func(string) // called for marked rows, at a bounded rate and on any goroutine; Notice if nil
	badRowLog *badRowLog
	marksPipe bool // so no guess may depend on how many rows have arrived

	// The rest concern delimited text.
	Delimiter byte   // a space means any run of spaces and tabs
	Decimal   byte   // a point or a comma
	Header    string // "", "yes" or "no"
	SkipLines *int   // above the header, or the first row
	EveryRow  bool   // no row below the header is a comment, a note or a total
}

// Column describes a column of the file, as inferred from the first rows.
type Column struct {
	Name    string
	Numeric bool
	Time    bool
	Day     bool // with Time: dates that have no time of day
	Clock   bool // times of day that have no date
	Text    bool // mostly words, and so no use as numbers
	Flag    bool // true and false
	Quoted  bool // numbers that a typed file stores as text
}

// source reads one format.
type source interface {
	columns() []Column
	// next returns 1 to maxRows rows, or io.EOF.
	next(ctx context.Context, fields []Field, maxRows int) (*codec.Batch, error)
	// empty returns a column with no rows, of the type that next leaves unchanged.
	empty(column int) codec.Column
	// infer judges the columns from the first rows. It can be called again, with other options, until next is.
	infer(o Options) error
}

// Reader reads a table front to back. Only Progress is safe for concurrent use.
type Reader struct {
	in     *input
	source source
	index  map[string]int
	// folded maps case-folded names to columns. It is built on first use.
	folded map[string][]int
	fields []Field
	// options are those of Open, with any rules added since.
	options Options
	// gaps has each column's rules for missing values. It is nil if there are only the usual ones.
	gaps   []scalar.Rules
	notice func(string)
	// failure is why the rows cannot be read under the added rules.
	failure error
	// badFields is why the selection cannot be read.
	badFields error
	badRowLog *badRowLog
	rows      int64 // delivered
	// known is nil without Reuse.
	known *reused
}

// Open reads the start of the file at path, or of standard input for "-".
// On a pipe it waits for the first row. Every column starts out selected, unchanged.
func Open(path string, o Options) (*Reader, error) {
	in, err := openInput(path, o)
	if err != nil {
		return nil, err
	}
	return newReader(in, o)
}

// newReader closes in if it fails.
func newReader(in *input, o Options) (_ *Reader, err error) {
	notice := o.Notice
	o.Notice = func(text string) {
		if notice != nil {
			notice(in.name + ": " + text)
		}
	}
	if o.Warn == nil {
		o.Warn = o.Notice
	}
	o.MarkBadRows = o.MarkBadRows && !o.Transpose
	if o.MarkBadRows {
		o.badRowLog, o.marksPipe = &badRowLog{warn: o.Warn}, !in.regular
	}
	r := &Reader{in: in, options: o, notice: o.Notice, badRowLog: o.badRowLog}
	err = r.use(openSource(in, o))
	if err == nil {
		err = checkIgnored(r.source, o)
	}
	if err == nil && o.Transpose {
		err = r.use(transpose(in, r.source, o))
	} else if err == nil {
		noticeTransposed(r.source.columns(), o)
	} else if !o.Transpose && !o.MarkBadRows {
		err = withHint(err)
	}
	if err != nil {
		_ = in.close() // nothing was written, and err says more
		return nil, err
	}
	r.gaps = r.gapRules()
	return r, nil
}

// use takes the result of opening a source, indexes its columns and selects them all.
func (r *Reader) use(src source, err error) error {
	if err != nil {
		return err
	}
	r.source, r.index, r.fields = src, make(map[string]int, len(src.columns())), nil
	for i, c := range src.columns() {
		if first, taken := r.index[c.Name]; taken {
			return fmt.Errorf("%s: columns %d and %d are both named %s; rename one", r.in.name, first+1, i+1, excerpt(c.Name))
		}
		r.index[c.Name] = i
		r.fields = append(r.fields, Field{Column: i, Name: c.Name})
	}
	return nil
}

// openSource detects the format from the content, as file names often mislead.
func openSource(in *input, o Options) (source, error) {
	const zipStart = "PK\x03\x04"
	if o.Sheet != "" && !in.startsWith(zipStart) {
		o.Notice("it is not a workbook, so --sheet is ignored")
	}
	switch {
	case in.startsWith("ARROW1\x00\x00"), in.startsWith("\xff\xff\xff\xff"):
		return openArrow(in, o)
	case in.startsWith("PAR1\x15"), in.startsWith("PAR1") && extension(in.name) == string(Parquet):
		return openParquet(in, o)
	case in.startsWith(zipStart):
		return openWorkbook(in, o)
	case in.startsWith("\xd0\xcf\x11\xe0"):
		return nil, fmt.Errorf("%s is an old .xls spreadsheet, or one with a password; save it as .xlsx with none, or as CSV", in.name)
	case in.startsWith("PARE") && isBinary(in):
		return nil, fmt.Errorf("%s is an encrypted Parquet file; write it without encryption", in.name)
	case in.startsWith("FEA1") && isBinary(in):
		return nil, fmt.Errorf("%s is a Feather file of version 1; write it again as version 2, which is the default today", in.name)
	}
	s := &scanner{textBuffer: newTextBuffer(in), dialect: dialect{delimiter: noDelimiter}}
	if err := s.fillUntil(context.Background(), nil, lineEnds); err != nil {
		return nil, err
	}
	switch head := s.unread(); {
	case o.Delimiter != 0:
	case jsonArrayStart.Match(head):
		return openJSONArray(s, o)
	case jsonObjectStart.Match(head):
		return openJSONLines(s, o)
	case gctStart.Match(head):
		return openGCT(s, o)
	}
	return openDelimited(s, o)
}

// checkIgnored refuses classes that a table has no use for, and names the settings for text tables that do not apply to it.
func checkIgnored(src source, o Options) error {
	text, ok := src.(*cellSource)
	if ok && !o.Transpose && o.Classes != "" {
		return setting.Invalidf("{cls} needs a GCT file or {transpose}")
	}
	if ok && text.kinds == nil {
		return nil
	}
	given := map[string]bool{"--delimiter": o.Delimiter != 0, "--header": o.Header != "", "--skip-lines": o.SkipLines != nil, "--every-row": o.EveryRow}
	maps.DeleteFunc(given, func(_ string, set bool) bool { return !set })
	if len(given) > 0 {
		o.Notice("it is not a text table, so these flags are ignored: " + strings.Join(slices.Sorted(maps.Keys(given)), ", "))
	}
	return nil
}

// isBinary tells a format's signature from a header that starts with the same letters, such as PARENT.
func isBinary(in *input) bool {
	head, _ := in.Peek(in.Buffered())
	return bytes.IndexByte(head, 0) >= 0
}

// AddRules adds a model's stored rules to the options. Call it before the first Next.
// The columns are judged again, as a word that is now missing no longer counts as text.
func (r *Reader) AddRules(rules column.Rules) {
	o := r.options
	r.options.NotMissing = slices.Concat(o.NotMissing, rules.NotMissing)
	r.options.fitted = true
	formatted := slices.ContainsFunc(r.source.columns(), func(c Column) bool {
		rule := r.Decided(c.Name)
		return rule.Unit != "" || rule.Dates == scalar.YearFirst || rule.Dates == scalar.SerialDays
	})
	if !formatted && len(rules.Columns) == 0 && !slices.ContainsFunc(rules.Missing, func(word string) bool { return !slices.Contains(o.Missing, word) }) {
		return
	}
	r.options.Missing = slices.Concat(o.Missing, rules.Missing)
	r.options.Columns = column.Rules{Columns: o.Columns}.With(rules).Columns
	o = r.options
	o.Notice = func(string) {} // Open has told of its guesses
	fields := r.fields
	r.failure = withHint(r.use(r.source, r.source.infer(o)))
	r.fields, r.folded, r.gaps = fields, nil, r.gapRules()
}

// Name returns what messages call the file.
func (r *Reader) Name() string { return r.in.name }

// IsFile reports whether the table is a regular file, and so has an end to wait for.
func (r *Reader) IsFile() bool { return r.in.regular }

// Columns returns the columns of the file, in order. The caller must not change them.
func (r *Reader) Columns() []Column { return slices.Clip(r.source.columns()) }

// Find returns the index of the column with this name, or else of the only one that differs just in letter case, or is the same number.
func (r *Reader) Find(name string) (int, error) {
	if i, ok := r.index[name]; ok {
		return i, nil
	}
	columns := r.source.columns()
	if r.folded == nil {
		r.folded = map[string][]int{}
		for i, c := range columns {
			r.folded[foldName(c.Name)] = append(r.folded[foldName(c.Name)], i)
		}
	}
	if found := r.folded[foldName(name)]; len(found) == 1 {
		return found[0], nil
	} else if len(found) > 1 {
		return 0, fmt.Errorf("%s has the columns %q and %q, and %q could be either; spell the name as the file does", r.in.name, columns[found[0]].Name, columns[found[1]].Name, name)
	}
	var names []string
	for _, c := range columns {
		names = append(names, c.Name)
	}
	return 0, fmt.Errorf("%s has no column %q; its columns are %s", r.in.name, name, listNames(names))
}

// foldName is the same for names that differ in letter case, and for equal numbers such as 1100 and 1100.0.
func foldName(name string) string {
	name = strings.ToLower(norm.NFC.String(strings.TrimSpace(name)))
	if number := scalar.Parse([]byte(name)); math.Abs(number.Value) < 1e15 {
		return strconv.FormatFloat(number.Value, 'g', -1, 64)
	}
	return name
}

// Select sets the columns of later batches. A column may be selected twice,
// under different names.
func (r *Reader) Select(fields []Field) {
	r.fields, r.badFields = slices.Clone(fields), nil
	for _, f := range fields {
		if f.Column < 0 || f.Column >= len(r.source.columns()) {
			r.badFields = fmt.Errorf("%s has no column at index %d", r.in.name, f.Column)
		}
	}
}

// Next returns 1 to maxRows rows, and at most a few megabytes, or io.EOF at the
// end. For a regular file, where batches end depends only on the file, the
// selection and maxRows. On a pipe, Next returns the rows that arrive soon
// after the first, and returns at once when ctx ends.
func (r *Reader) Next(ctx context.Context, maxRows int) (*codec.Batch, error) {
	if err := cmp.Or(r.failure, r.badFields, ctx.Err()); err != nil {
		return nil, err
	}
	if most := r.options.MaxRows; most != nil {
		if maxRows = int(min(int64(max(maxRows, 1)), *most-r.rows)); maxRows == 0 {
			return nil, io.EOF
		}
	}
	b, err := r.next(ctx, max(maxRows, 1))
	if err == nil && (r.gaps != nil || slices.ContainsFunc(r.fields, func(f Field) bool { return f.Level })) {
		b, err = r.replaceMissingCodes(b)
	}
	if err == nil && r.badRowLog != nil {
		b, err = r.markNegativeWeights(b)
	}
	if err == nil {
		b, err = r.withTimes(b)
	}
	if err != nil {
		return nil, withHint(err)
	}
	r.rows += int64(b.Rows())
	return b, nil
}

// Empty returns the selected columns with no rows. It returns nil if they cannot
// form a batch, as when none is selected or a name repeats; Next says why.
func (r *Reader) Empty() *codec.Batch {
	if r.badFields != nil {
		return nil
	}
	columns := make([]codec.Column, len(r.fields))
	for i, f := range r.fields {
		switch {
		case f.AsTime:
			columns[i] = codec.Times(f.Name, nil, nil)
		case f.Number:
			columns[i] = codec.Floats(f.Name, nil)
		default:
			columns[i] = r.source.empty(f.Column).Renamed(f.Name)
		}
	}
	b, err := codec.NewBatch(columns...)
	if err == nil {
		b, _ = r.replaceMissingCodes(b) // for the categories' type
	}
	return b
}

// Progress returns the bytes read from the file, and its size or 0 if unknown.
func (r *Reader) Progress() (read, total int64) { return r.in.read.Load(), r.in.size }

// Buffered returns how many rows of an Arrow or Parquet file count as read in Progress, and have yet to be delivered.
func (r *Reader) Buffered() int {
	if typed, ok := r.source.(*batchSource); ok {
		return typed.record.Rows()
	}
	return 0
}

// HasOutcomes reports whether a column is true and false, or has a model's two words for them.
func (r *Reader) HasOutcomes(column int) bool {
	c := r.source.columns()[column]
	return c.Flag || r.options.columnRules()(c.Name).Words != nil
}

// HoldsNumbers reports whether a column, left unchanged, has the very numbers that it would give as a Number.
func (r *Reader) HoldsNumbers(column int) bool {
	_, typed := r.source.(*batchSource)
	kind := r.source.empty(column).Kind()
	return typed && (kind == codec.KindFloat || kind == codec.KindInt) && !r.source.columns()[column].Time && (r.gaps == nil || r.gaps[column].Codes() == nil) && r.badRowLog == nil
}

// Close releases the file, and warns of the total of marked rows. It leaves standard input open.
func (r *Reader) Close() error {
	if r.badRowLog != nil {
		r.badRowLog.finish(r.in.name)
	}
	if text, ok := r.source.(*cellSource); ok && text.errorCells > 0 {
		r.notice(fmt.Sprintf("spreadsheet errors such as #DIV/0! are read as missing numbers, in %s", words.Plural(text.errorCells, "cell")))
		text.errorCells = 0
	}
	return r.in.close()
}

// listNames quotes the first few names for a message.
func listNames(names []string) string {
	const shown = 10
	var quoted []string
	for _, name := range names[:min(len(names), shown)] {
		quoted = append(quoted, excerpt(name))
	}
	list := strings.Join(quoted, ", ")
	if len(names) > shown {
		list += fmt.Sprintf(" and %d more", len(names)-shown)
	}
	return list
}

// excerpt quotes users' text for a message, cut short if it is long.
func excerpt(text string) string {
	const shown = 60
	if runes := []rune(text[:min(len(text), 4*shown+4)]); len(runes) > shown {
		text = string(runes[:shown]) + "..."
	}
	return fmt.Sprintf("%q", text)
}
