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
)

// footerBytes is the most text that can follow a table as notes.
const footerBytes = 64 << 10

// dataRows picks the rows of data out of the records below a header.
type dataRows struct {
	*scanner
	everyRow bool
	// header is nil unless a repeat of it is to be marked.
	header [][]byte
	// allNumeric says that a row of empty cells is a row of missing values, if data follows it.
	allNumeric bool
	notice     func(string)

	blanks, owed              int // such rows passed, and those known to be data
	afterBlank, noticedBlanks bool
}

func (d *dataRows) scan(ctx context.Context, timeout <-chan time.Time) error {
	for d.owed == 0 {
		fault := d.record(ctx, timeout)
		if fault != nil && !isBadRow(fault) {
			return d.stopAt(ctx, fault)
		}
		parted := d.gap > 0 || d.afterBlank
		if d.width == 1 {
			d.blanks += d.gap
		}
		d.gap, d.afterBlank = 0, fault == nil && d.isBlank()
		switch {
		case d.everyRow, fault != nil:
		case d.afterBlank:
			if d.allNumeric {
				d.blanks++
			} else {
				d.noticeBlanks()
			}
			continue
		case d.isComment():
			continue
		case d.marking && !d.in.regular && !d.isTotal(): // a feed's last line may just be its latest
		case d.isNote(parted) || d.isTotal():
			if footer, err := d.startsFooter(ctx); err != nil {
				return err
			} else if footer {
				return io.EOF
			}
		}
		if d.blanks == 0 && fault != nil {
			d.row++
			return badRow{fmt.Errorf("%s, row %d%s", d.in.name, d.row, strings.TrimPrefix(fault.Error(), d.in.name))}
		} else if d.blanks == 0 {
			return d.accept()
		}
		d.rewind(d.start)
		d.owed, d.blanks, d.gap = d.blanks, 0, 0
	}
	d.owed--
	d.row++
	d.cells = slices.Grow(d.cells[:0], d.width)[:d.width]
	clear(d.cells)
	return nil
}

// stopAt tells a record that cannot be split from the end of the input, or of the wait for it.
func (d *dataRows) stopAt(ctx context.Context, err error) error {
	if errors.Is(err, io.EOF) && d.blanks > 0 && d.width > 1 {
		d.noticeBlanks()
	}
	if errors.Is(err, d.end) || errors.Is(err, errQuiet) || ctx.Err() != nil {
		return err
	}
	return badRow{err}
}

// ahead returns the rows after the current one, as far as they have arrived.
func (d *dataRows) ahead() cellRows {
	rest := *d
	rest.scanner, rest.notice = d.preview(d.dialect), func(string) {}
	return &rest
}

func (d *dataRows) accept() error {
	if d.row++; !d.fits() {
		advice := "quote any cell that holds the delimiter"
		if d.row == 1 {
			advice += ", or give --delimiter or --skip-lines"
		}
		return badRow{fmt.Errorf("%s: the number of cells is %d, but the table has %d columns; give every row the same columns, and %s", d.place(), len(d.cells), d.width, advice)}
	}
	if d.cells = d.cells[:d.width]; d.header != nil && slices.EqualFunc(d.cells, d.header, bytes.Equal) {
		return badRow{fmt.Errorf("%s repeats the header", d.place())}
	}
	return nil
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

// isComment leaves a record that fits the table as data, unless it is a comment beyond doubt.
func (d *dataRows) isComment() bool {
	if !d.looksLikeComment() {
		return false
	}
	return !d.fits() || d.delimiter == ' ' && len(d.cells[0]) == 1 || bytes.HasPrefix(d.cells[0], []byte("# ")) && allEmpty(d.cells[1:])
}

// isNote tells prose from a row that is cut short.
func (d *dataRows) isNote(parted bool) bool {
	if d.fits() {
		return parted && d.width > 1 && allEmpty(d.cells[1:]) && bytes.IndexByte(d.cells[0], ' ') >= 0 && shapeOf(d.cells[0]) == shapeWord
	}
	if d.delimiter == ' ' {
		return shapeOf(d.cells[0]) == shapeWord && (parted || len(d.cells) > 1 && !anyValue(d.cells))
	}
	return !anyValue(d.cells) && (parted || bytes.IndexByte(d.cells[0], ' ') >= 0)
}

var totalLabels = [][]byte{[]byte("total"), []byte("totals"), []byte("grand total"), []byte("sum")}

func (d *dataRows) isTotal() bool {
	label := d.cells[0]
	if len(label) == 0 || label[0] <= '9' || d.row == 0 {
		return false
	}
	label = bytes.TrimSuffix(label, []byte(":"))
	return slices.ContainsFunc(totalLabels, func(total []byte) bool { return bytes.EqualFold(label, total) })
}

// startsFooter says whether no data follows the current record, which stays current.
func (d *dataRows) startsFooter(ctx context.Context) (bool, error) {
	if d.marking && !d.in.regular {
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
	d.notice(fmt.Sprintf("line %d starts with %s, and is skipped as a note or a total below the table; give --every-row to keep it", d.line, excerpt(string(d.cells[0]))))
	d.used = len(d.data)
	return true, nil
}

// dataFollows looks at what has arrived. A faulty record counts as data, to be met in its turn.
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
	for d.keep = true; d.end == nil && len(d.unread()) <= footerBytes && !d.dataFollows(ctx); {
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
