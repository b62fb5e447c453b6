package table

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
)

// delimitedFile is a text table that is being opened.
type delimitedFile struct {
	*scanner
	Options
	layout layout
	// deadline is closed once a pipe has had its time to deliver the first rows.
	deadline <-chan time.Time
	// header is nil if the table has none.
	header       *firstHeader
	noticedComma bool
}

// errJSONLines says that text with a broken first line turned out to be JSON Lines.
var errJSONLines = errors.New("the text is JSON Lines")

func openDelimited(s *scanner, o Options) (source, error) {
	f := &delimitedFile{scanner: s, Options: o}
	s.marking = o.MarkBadRows
	if err := f.findLayout(); errors.Is(err, errJSONLines) {
		return openJSONLines(s, o)
	} else if errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("%s is empty; it needs a header or at least one row", s.in.name)
	} else if err != nil {
		return nil, err
	}
	columns, rowLabels, err := f.nameColumns()
	if err != nil {
		return nil, err
	}
	t := &cellSource{in: s.in, schema: columns, badRowLog: o.badRowLog}
	if f.layout.header {
		t.header = newHeader(columns, f.delimiter)
	}
	t.inferTypes = func(o Options) error {
		f.Missing, f.Columns, f.fitted = o.Missing, o.Columns, o.fitted
		return f.inferTypes(t, rowLabels, o.Notice)
	}
	if err := t.infer(o); err != nil {
		return nil, err
	}
	f.noticeHeader(columns)
	return t, nil
}

// inferTypes judges the columns of t. Its guesses go to notice.
func (f *delimitedFile) inferTypes(t *cellSource, rowLabels bool, notice func(string)) error {
	s, o, columns := f.scanner, f.Options, t.schema
	o.Notice = notice
	stats, noRows, rules := make([]columnStats, len(columns)), true, o.Rules()
	sawAll, err := eachFirstRow(s, f.rowsOf(s), f.deadline, func() {
		noRows = false
		for i, cell := range s.cells {
			stats[i].add(rules.Rewrite(cell))
		}
	})
	if err != nil {
		return err
	}
	if !sawAll {
		sawAll = f.inferLateColumns(stats)
	}
	if rowLabels {
		stats[0] = columnStats{cells: 1}
	}
	rows := f.rowsOf(s)
	t.rows, t.cells = rows, inferColumns(columns, stats, sawAll, noRows, o, f.eachRowAgain)
	rows.notice, rows.allNumeric = f.Notice, !slices.ContainsFunc(columns, func(c Column) bool { return !c.Numeric })
	rows.inform = f.Notice
	rows.onHeader = func(names [][]byte) {
		t.header.Names = nil
		for _, name := range names {
			t.header.Names = append(t.header.Names, strings.TrimPrefix(string(name), byteOrderMark))
		}
	}
	if rows.sums != nil && s.in.regular {
		rows.sums.again = f.eachRowAgain
	}
	if o.Queries {
		rows.keepLabelled = columns[0].Text
		rows.notice = func(text string) { o.Warn(s.in.name + ": " + text) }
	}
	if least := f.layout.least; least > 0 {
		notice(fmt.Sprintf("rows have as few as %d of the header's %d cells, and those that they lack at the end are read as empty", least, len(columns)))
	}
	if s.marking && !s.in.regular {
		// Which rows arrive before the deadline varies between runs, so the types are voted on instead.
		t.votes = &votes{scanner: s, stats: make([]columnStats, len(columns)), fixedMark: o.Decimal != 0, ahead: rows.ahead}
		t.cells.mark = 0
		stats = t.votes.stats
		rows.allNumeric = true
	}
	f.configureDecimals(&t.cells, stats)
	return nil
}

// lingerDeadline returns a channel that is closed after linger, so that it can end several waits.
func lingerDeadline() <-chan time.Time {
	deadline := make(chan time.Time)
	time.AfterFunc(linger, func() { close(deadline) })
	return deadline
}

// findLayout moves to the table's first record.
func (f *delimitedFile) findLayout() error {
	for range *cmp.Or(f.SkipLines, new(0)) {
		if err := f.skipLine(); err != nil {
			return err
		}
	}
	guess := f.guessFromFirstRows
	if f.marking {
		guess = f.guessWhileMarking
	}
	if err := guess(); err != nil {
		return err
	}
	f.rewind(f.layout.start)
	f.dialect = f.layout.dialect
	if err := f.record(context.Background(), nil); err != nil && (!isBadRow(err) || f.layout.header || f.layout.width == 0) {
		return err
	}
	if f.layout.width == 0 {
		return io.EOF
	}
	if f.layout.hasTitle {
		f.Notice(fmt.Sprintf("the table starts on line %d, and what is above it is skipped; give --skip-lines to choose", f.line))
	}
	return nil
}

// guessFromFirstRows reads ahead until it has seen rows of data.
func (f *delimitedFile) guessFromFirstRows() error {
	for size := readBytes; ; size = min(2*len(f.unread()), maxRowBytes) {
		f.deadline = lingerDeadline()
		f.lookAhead(context.Background(), f.deadline, size)
		if f.marking {
			f.layout, _ = guessTolerantly(f.scanner, f.Options)
		} else {
			f.layout = guessLayout(f.scanner, f.Options)
		}
		enough := f.layout.complete || f.layout.cells > 0 && (len(f.unread()) < size || f.layout.fittingRows >= minLayoutRows)
		if enough || f.end != nil || len(f.unread()) > maxRowBytes {
			return nil //nolint:nilerr // reading the rows will report f.end
		}
		if err := f.fillUntil(context.Background(), nil, lineEnds); err != nil {
			return err
		}
	}
}

// nameColumns reads the current record, and moves to before the first row of data.
func (f *delimitedFile) nameColumns() (columns []Column, rowLabels bool, err error) {
	l, names := f.layout, f.cells
	if f.marking && !l.header {
		names = nil
	}
	for i, cell := range names {
		if !utf8.Valid(cell) || bytes.IndexByte(cell, 0) >= 0 {
			return nil, false, fmt.Errorf("%s, line %d: column %d "+notUTF8, f.in.name, f.line, i+1)
		}
	}
	switch {
	case !l.header:
		names = nil
		f.rewind(f.start)
	case !f.looksLikeComment():
	case l.delimiter == ' ' && len(names[0]) == 1:
		names = names[1:]
	default:
		names[0] = uncommented(names[0])
	}
	f.gap = 0
	if l.rowLabels {
		names = slices.Insert(names, 0, nil)
	}
	if l.header {
		f.header = newFirstHeader(names, l)
	}
	columns = make([]Column, l.width)
	for i := range columns {
		if i < len(names) {
			columns[i].Name = strings.TrimSpace(string(names[i]))
		}
		if i == 0 && l.header && l.width > 1 && columns[i].Name == "" {
			rowLabels = true
		} else if columns[i].Name == "" {
			columns[i].Name = "c" + strconv.Itoa(i+1)
		}
	}
	if rowLabels {
		columns[0].Name = nameForRowLabels(columns)
		f.Notice(fmt.Sprintf("the first column has no name, so it is read as row labels and called %q", columns[0].Name))
	}
	return columns, rowLabels, nil
}

// nameForRowLabels returns a free name that is not taken for a feature when results are read back.
func nameForRowLabels(columns []Column) string {
	taken := map[string]bool{}
	for _, c := range columns {
		taken[strings.ToLower(c.Name)] = true
	}
	name := "id"
	for i := 0; taken[strings.ToLower(name)]; i++ {
		name = strings.TrimSuffix("Unnamed: 0."+strconv.Itoa(i), ".0")
	}
	return name
}

func (f *delimitedFile) noticeHeader(columns []Column) {
	if f.Header != "" {
		return
	}
	if !f.layout.header {
		f.Notice("the first row has no words, so it is read as having no header and its columns are c1, c2, ...; give --header yes if they are names")
		return
	}
	numeric := slices.DeleteFunc(slices.Clone(columns), func(c Column) bool { return !c.Numeric })
	if len(numeric) > 0 && !slices.ContainsFunc(numeric, func(c Column) bool { return shapeOf([]byte(c.Name)) != shapeValue }) {
		f.Notice("the first row is read as names, though it has numbers; give --header no if it is data")
	}
}

func (f *delimitedFile) rowsOf(s *scanner) *dataRows {
	s.rowSize = f.layout.rowSize
	d := &dataRows{
		scanner: s, columns: s.width, header: f.header, headings: f.layout.headings, everyRow: f.EveryRow,
		firstData: &f.layout.firstData, missing: f.Missing, notice: func(string) {}, inform: func(string) {},
	}
	// A query is owed an answer, and a row that is to be transposed is a variable.
	if !f.EveryRow && !f.Queries && !f.Transpose {
		d.sums = newSums(s.width, cmp.Or(f.Decimal, s.likelyMark()))
	}
	return d
}

// eachRowAgain reads a regular file a second time until visit returns false, and reports
// whether it reached the end. It ignores errors, which the main reader will report.
func (f *delimitedFile) eachRowAgain(visit func(cells [][]byte) (more bool)) (sawAll bool) {
	if !f.in.regular {
		return false
	}
	s, err := f.again()
	if err != nil {
		return false
	}
	for err == nil && s.lines < f.layout.start.lines {
		err = s.skipLine()
	}
	if f.layout.header {
		err = cmp.Or(err, s.record(context.Background(), nil))
	}
	for rows := f.rowsOf(s); err == nil || s.marking && isBadRow(err); {
		err = rows.scan(context.Background(), nil)
		if err == nil && !visit(s.cells) {
			break
		}
	}
	return errors.Is(err, io.EOF)
}

// inferLateColumns finds the first values of the columns that start with missing ones.
func (f *delimitedFile) inferLateColumns(stats []columnStats) (sawAll bool) {
	var late []int
	rules := f.Rules()
	for i, t := range stats {
		if t.cells == 0 {
			late = append(late, i)
		}
	}
	return len(late) > 0 && f.eachRowAgain(func(cells [][]byte) bool {
		late = slices.DeleteFunc(late, func(i int) bool {
			stats[i].add(rules.Rewrite(cells[i]))
			return stats[i].cells >= inferenceRows
		})
		return len(late) > 0
	})
}

func (f *delimitedFile) configureDecimals(d *cellReader, stats []columnStats) {
	if f.Decimal != 0 {
		d.mark = f.Decimal
		return
	}
	d.notify = func(mark byte) {
		if mark == ',' && !f.noticedComma {
			f.noticedComma = true
			f.Notice("numbers are read with a decimal comma; give --decimal point if that is wrong")
		} else if mark == 0 && f.delimiter == ';' {
			f.Notice("numbers such as 1.234 are read with a decimal point; give --decimal comma if the point separates thousands")
		}
	}
	d.searchFile(stats, f.delimiter)
}
