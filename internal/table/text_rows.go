package table

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/kernflow/kernflow/internal/base/setting"
)

// footerBytes is the most text that can follow a table as notes.
const footerBytes = 64 << 10

// dataRows reads the data rows below a header, and skips comments, blanks and a footer.
type dataRows struct {
	*scanner
	everyRow bool
	// columns is the table's width, which the rows under a later header need not have.
	columns int
	// header is nil if the table has none.
	header *firstHeader
	// order has the cell of each column, or -1, once a header has come again. onHeader, which may be nil, is given its cells.
	order    []int
	onHeader func(names [][]byte)
	// headerRow is the number of rows above the latest header.
	headerRow int
	// headings has the lines with a second heading of numbers, and subheadings the cells of all that were skipped under the header.
	headings    []int
	subheadings []string
	// sums is nil if no row is taken for a summary by its numbers.
	sums *sums
	// samples counts the rows that were not bad.
	samples int
	// allNumeric says that a row of empty cells is a row of missing values, if data follows it.
	allNumeric bool
	// keepLabelled says that the first column labels the rows, so one with a word there is neither units nor a total.
	keepLabelled bool
	// firstData and missing tell rows of units from rows of data.
	firstData *recordSummary
	missing   []string
	// notice tells of a skipped row that could be data, and inform of other things.
	notice, inform func(string)

	blanks, pendingBlanks     int // empty rows passed, and those to return because data follows
	afterBlank, noticedBlanks bool
	summaries                 int
}

func (d *dataRows) scan(ctx context.Context, timeout <-chan time.Time) error {
	for d.pendingBlanks == 0 {
		rowErr := d.record(ctx, timeout)
		if rowErr != nil && !isBadRow(rowErr) {
			return d.classifyError(ctx, rowErr)
		}
		afterGap := d.gap > 0 || d.afterBlank
		if d.width == 1 {
			d.blanks += d.gap
		}
		d.gap, d.afterBlank = 0, rowErr == nil && d.isBlank()
		switch {
		case rowErr != nil:
		case d.header != nil && d.header.matches(d.cells):
			if err := d.followHeader(); err != nil {
				return err
			}
			continue
		case d.everyRow:
		case d.afterBlank:
			if d.allNumeric {
				d.blanks++
			} else {
				d.noticeBlanks()
			}
			continue
		case d.isComment(), d.row == d.headerRow && d.skipsSubheading(), d.skipsPreamble(ctx):
			continue
		case d.isFeed() && !d.isTotal(): // on a pipe, more data may follow what looks like a note
		case d.isNote(afterGap) || d.isTotal():
			if footer, err := d.startsFooter(ctx); err != nil {
				return err
			} else if footer {
				return io.EOF
			}
		}
		cells, fits := len(d.cells), rowErr == nil && d.fits()
		if fits || d.order != nil {
			d.arrange()
		}
		if fits && d.sums != nil && d.isSummary(ctx) {
			d.noticeSummary()
			continue
		}
		if d.blanks == 0 && rowErr != nil {
			d.row++
			return badRow{fmt.Errorf("%s, row %d%s", d.in.name, d.row, strings.TrimPrefix(rowErr.Error(), d.in.name))}
		} else if d.blanks == 0 {
			return d.accept(cells, fits)
		}
		d.rewind(d.start)
		d.pendingBlanks, d.blanks, d.gap = d.blanks, 0, 0
	}
	d.pendingBlanks--
	d.row++
	d.samples++
	d.cells = slices.Grow(d.cells[:0], d.columns)[:d.columns]
	clear(d.cells)
	return nil
}

// classifyError makes a badRow of a record that cannot be split. Other errors pass through.
func (d *dataRows) classifyError(ctx context.Context, err error) error {
	if errors.Is(err, io.EOF) && d.blanks > 0 && d.width > 1 {
		d.noticeBlanks()
	}
	if errors.Is(err, d.end) || errors.Is(err, errTimeout) || ctx.Err() != nil {
		return err
	}
	return badRow{err}
}

// ahead returns the rows after the current one, as far as they have arrived.
func (d *dataRows) ahead() cellRows {
	rest := *d
	rest.scanner, rest.notice, rest.inform = d.preview(d.dialect), func(string) {}, func(string) {}
	rest.sums, rest.onHeader, rest.subheadings = nil, nil, slices.Clip(d.subheadings)
	return &rest
}

func (d *dataRows) accept(cells int, fits bool) error {
	d.row++
	if !fits {
		advice := "quote any cell that holds the delimiter"
		if d.row == 1 {
			advice += ", or give --delimiter or --skip-lines"
		}
		return badRow{fmt.Errorf("%s: the number of cells is %d, but the table has %d columns; give every row the same columns, and %s", d.place(), cells, d.width, advice)}
	}
	d.samples++
	return nil
}

func (d *dataRows) noticeSummary() {
	const named = 5
	if d.summaries++; d.summaries <= named {
		d.notice(setting.Speller(setting.Flag).Sprintf("line %d sums up the rows above it, and is skipped; give {every-row} to keep it", d.line))
	} else if d.summaries == named+1 {
		d.notice("more such rows are skipped")
	}
}

// skipsSubheading reports whether the record is a row of units or a second heading, or repeats one under a later header.
func (d *dataRows) skipsSubheading() bool {
	var cells []string
	for _, cell := range d.cells {
		cells = append(cells, foldCell(cell))
	}
	slices.Sort(cells)
	text, what := strings.Join(cells, "\n"), ""
	switch {
	case slices.Contains(d.headings, d.line):
		what = "numbers the columns, and is skipped as a second heading"
	case d.row == 0 && d.isUnits():
		what = "has words in columns of numbers, and is skipped as a row of units"
	default:
		return d.order != nil && slices.Contains(d.subheadings, text)
	}
	d.subheadings = append(d.subheadings, text)
	d.notice(setting.Speller(setting.Flag).Sprintf("line %d %s; give {every-row} to keep it", d.line, what))
	return true
}

func allEmpty(cells [][]byte) bool {
	return !slices.ContainsFunc(cells, func(cell []byte) bool { return len(cell) > 0 })
}

func anyValue(cells [][]byte) bool {
	return slices.ContainsFunc(cells, func(cell []byte) bool { return shapeOf(cell) == shapeValue })
}

func (d *dataRows) isBlank() bool { return d.width > 1 && allEmpty(d.cells) }

// looksLikeComment tells "# checked by hand" from "#N/A" and from a row with the id "#12".
func (s *scanner) looksLikeComment() bool {
	first := s.cells[0]
	if len(first) == 0 || first[0] != '#' || s.quoted {
		return false
	}
	if len(first) > 1 && first[1] != ' ' && first[1] != '#' {
		return shapeOf(first) == shapeWord && !bytes.HasSuffix(first, []byte("!")) && !bytes.HasSuffix(first, []byte("?")) && !anyValue(s.cells[1:])
	}
	return s.delimiter == ' ' || !anyValue(s.cells[1:])
}

// uncommented returns a name without the "# " that NumPy puts before a header.
func uncommented(name []byte) []byte { return bytes.TrimPrefix(name, []byte("# ")) }

// isComment is stricter than looksLikeComment for a record that would fit the table.
func (d *dataRows) isComment() bool {
	if !d.looksLikeComment() {
		return false
	}
	return !d.fits() || isInfluxAnnotation(d.cells[0]) || d.delimiter == ' ' && len(d.cells[0]) == 1 || bytes.HasPrefix(d.cells[0], []byte("# ")) && allEmpty(d.cells[1:])
}

// isUnits reports whether the record is above the data, has no value or time of its own, and has a word where they have values.
func (d *dataRows) isUnits() (units bool) {
	if d.line > d.firstData.start.lines || !d.fits() || len(d.cells[0]) > 0 && unicode.IsDigit(rune(d.cells[0][0])) {
		return false
	}
	for i, cell := range d.cells[:min(len(d.cells), len(d.firstData.shapes))] {
		own := shapeOf(cell)
		if string(cell) == "-" || i > 0 && string(cell) == "1" { // a quantity with no unit
			units = units || cell[0] == '-' && (len(d.cells[0]) == 0 || string(d.cells[0]) == "-")
			continue
		}
		if own == shapeValue || own == shapeMissing || slices.Contains(d.missing, string(cell)) {
			return false
		}
		if d.keepLabelled && i == 0 && bytes.ContainsFunc(cell, unicode.IsLetter) {
			return false
		}
		units = units || own == shapeWord && d.firstData.shapes[i] == shapeValue
	}
	return units && d.width > 1
}

// isNote reports whether the record is prose or a marker such as !table_end, rather than a row that is cut short.
func (d *dataRows) isNote(afterGap bool) bool {
	if d.fits() {
		return afterGap && d.width > 1 && allEmpty(d.cells[1:]) && bytes.IndexByte(d.cells[0], ' ') >= 0 && shapeOf(d.cells[0]) == shapeWord
	}
	if d.delimiter == ' ' {
		return shapeOf(d.cells[0]) == shapeWord && (afterGap || len(d.cells) > 1 && !anyValue(d.cells))
	}
	return !anyValue(d.cells) && (afterGap || bytes.IndexByte(d.cells[0], ' ') >= 0 || bytes.IndexAny(d.cells[0], "!*=<[`") == 0)
}

var totalLabels = []string{"total", "totals", "grand total", "sum"}

func (d *dataRows) isTotal() bool {
	return d.row > 0 && d.hasLabel(totalLabels) && (!d.keepLabelled || !d.fits())
}

func (d *dataRows) hasLabel(labels []string) bool {
	label := d.cells[0]
	if len(label) == 0 || label[0] <= '9' {
		return false
	}
	label = bytes.TrimSuffix(label, []byte(":"))
	return slices.ContainsFunc(labels, func(other string) bool { return len(label) == len(other) && strings.EqualFold(string(label), other) })
}

// startsFooter says whether no data follows the current record, which stays current.
func (d *dataRows) startsFooter(ctx context.Context) (bool, error) {
	if d.isFeed() {
		if err := d.awaitDataOrEnd(ctx); err != nil {
			return false, err
		}
	}
	size := d.used - d.start.used
	d.rewind(d.start)
	d.lookAhead(ctx, time.After(linger), size+footerBytes)
	if err := d.record(ctx, nil); err != nil {
		return false, err
	}
	d.gap = 0
	if !errors.Is(d.end, io.EOF) || len(d.unread()) > footerBytes || d.dataFollows(ctx) {
		return false, nil
	}
	d.notice(setting.Speller(setting.Flag).Sprintf("line %d starts with %s, and is skipped as a note or a total below the table; give {every-row} to keep it", d.line, excerpt(string(d.cells[0]))))
	d.used = len(d.data)
	return true, nil
}

// dataFollows reports whether the buffered text has more data. A broken record counts, so that it is reported later.
func (d *dataRows) dataFollows(ctx context.Context) bool {
	for rest := (dataRows{scanner: d.preview(d.dialect)}); ; {
		if err := rest.record(ctx, nil); err != nil {
			return !errors.Is(err, rest.end)
		} else if !rest.isBlank() && !rest.isComment() && !rest.isNote(true) {
			return true
		}
	}
}

// awaitDataOrEnd waits until it is certain whether the current record starts a footer.
func (d *dataRows) awaitDataOrEnd(ctx context.Context) error {
	defer func(keep bool) { d.keep = keep }(d.keep)
	d.keep = true
	for d.end == nil && len(d.unread()) <= footerBytes && !d.dataFollows(ctx) {
		if err := d.fill(ctx, nil); err != nil {
			d.rewind(d.start)
			return err
		}
	}
	return nil
}

func (d *dataRows) noticeBlanks() {
	if !d.noticedBlanks {
		d.notice("rows that have only empty cells are skipped; give --every-row to keep them")
	}
	d.noticedBlanks = true
}
