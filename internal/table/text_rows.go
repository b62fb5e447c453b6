package table

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"
)

// footerBytes is the most text that can follow a table as notes.
const footerBytes = 64 << 10

// dataRows picks the rows of data out of the records below a header.
type dataRows struct {
	*scanner
	width, padded int
	everyRow      bool
	// allNumeric says that a row of empty cells is a row of missing values, if data follows it.
	allNumeric bool
	notice     func(string)

	blanks, owed              int // such rows passed, and those known to be data
	afterBlank, noticedBlanks bool
}

func (d *dataRows) scan(ctx context.Context, timeout <-chan time.Time) error {
	for d.owed == 0 {
		if err := d.record(ctx, timeout); err != nil {
			if errors.Is(err, io.EOF) && d.blanks > 0 && d.width > 1 {
				d.noticeBlanks()
			}
			return err
		}
		parted := d.gap > 0 || d.afterBlank
		if d.width == 1 {
			d.blanks += d.gap
		}
		d.gap, d.afterBlank = 0, d.isBlank()
		switch {
		case d.everyRow:
		case d.afterBlank:
			if d.allNumeric {
				d.blanks++
			} else {
				d.noticeBlanks()
			}
			continue
		case d.isComment():
			continue
		case d.isNote(parted) || d.isTotal():
			if footer, err := d.startsFooter(ctx); err != nil {
				return err
			} else if footer {
				return io.EOF
			}
		}
		if d.blanks == 0 {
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

func (d *dataRows) fits() bool {
	return len(d.cells) == d.width || len(d.cells) > d.width && len(d.cells) <= d.padded && allEmpty(d.cells[d.width:])
}

func (d *dataRows) accept() error {
	if d.row++; !d.fits() {
		advice := "quote any cell that holds the delimiter"
		if d.row == 1 {
			advice += ", or give --delimiter or --skip-lines"
		}
		return fmt.Errorf("%s: the number of cells is %d, but the table has %d columns; give every row the same columns, and %s", d.place(), len(d.cells), d.width, advice)
	}
	d.cells = d.cells[:d.width]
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
	size := d.used - d.start.used
	d.rewind(d.start)
	d.lookAhead(ctx, time.After(linger), size+footerBytes)
	if err := d.record(ctx, nil); err != nil {
		return false, err
	}
	d.gap = 0
	if !errors.Is(d.end, io.EOF) || len(d.unread()) > footerBytes {
		return false, nil
	}
	rest := dataRows{scanner: d.preview(d.dialect), width: d.width, padded: d.padded}
	for {
		if err := rest.record(ctx, nil); errors.Is(err, io.EOF) {
			break
		} else if err != nil || !rest.isBlank() && !rest.isComment() && !rest.isNote(true) {
			return false, nil //nolint:nilerr // the rows meet this error in their turn
		}
	}
	d.notice(fmt.Sprintf("line %d starts with %s, and is skipped as a note or a total below the table; give --every-row to keep it", d.line, excerpt(string(d.cells[0]))))
	d.used = len(d.data)
	return true, nil
}

func (d *dataRows) noticeBlanks() {
	if !d.noticedBlanks {
		d.notice("rows that have only empty cells are skipped; give --every-row to keep them")
	}
	d.noticedBlanks = true
}
