package xlsx

import (
	"bufio"
	"cmp"
	"encoding/gob"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/kernflow/kernflow/internal/table/scalar"
)

// Sheet is a sheet that has been read. Its rows wait in a scratch file, because
// the XML lists the merged ranges after them. Rows and columns count from 0.
type Sheet struct {
	// Decimal is the mark of all its numbers.
	Decimal byte

	scratch io.ReadWriteSeeker
	// The rows above bottom, and the columns from left up to right, hold all values.
	bottom, left, right int
	merges              []merge // by their top row

	// The tallies of each column, and of the rows that have a value, tell a table from notes.
	values, numbers             [maxColumns]int32
	cells, rows, rowsWithNumber int
	startsWithNames             bool
}

// storedRow has the cells of a row that are not empty.
type storedRow struct {
	Row     int
	Columns []int
	Values  []string
}

// FirstTable reads the first of the tabs that holds a table, or else the one with the most values.
// It overwrites scratch, which the sheet then needs.
func (b *Book) FirstTable(tabs []Tab, scratch io.ReadWriteSeeker) (*Sheet, Tab, error) {
	fullest, most := tabs[0], 0
	for _, tab := range tabs {
		s, err := b.read(tab, scratch, b.Decimal)
		if err != nil || len(tabs) == 1 || s.holdsTable() {
			return s, tab, err
		} else if s.cells > most {
			fullest, most = tab, s.cells
		}
	}
	s, err := b.read(fullest, scratch, b.Decimal)
	return s, fullest, err
}

func (b *Book) read(tab Tab, scratch io.ReadWriteSeeker, mark byte) (*Sheet, error) {
	if _, err := scratch.Seek(0, io.SeekStart); err != nil {
		return nil, err
	}
	buffer := bufio.NewWriterSize(scratch, 64<<10)
	r := sheetReader{Sheet: &Sheet{Decimal: cmp.Or(mark, '.'), scratch: scratch, left: maxColumns}, book: b, out: gob.NewEncoder(buffer), row: storedRow{Row: -1}}
	if err := b.walk(tab.part, maxSheetBytes, r.start, "c", r.endCell); err != nil {
		return nil, err
	}
	if err := cmp.Or(r.endRow(), buffer.Flush()); err != nil {
		return nil, err
	} else if mark == 0 && r.showsDecimalComma() {
		return b.read(tab, scratch, ',')
	}
	slices.SortFunc(r.merges, func(a, b merge) int { return a.top - b.top })
	return r.Sheet, nil
}

// holdsTable reports whether a column is mostly numbers, or the sheet is just names over a few rows with numbers.
func (s *Sheet) holdsTable() bool {
	for j := s.left; j < s.right; j++ {
		if s.numbers[j] >= 3 && 2*s.numbers[j] > s.values[j] {
			return true
		}
	}
	return s.startsWithNames && s.rows > 1 && s.rowsWithNumber == s.rows-1
}

// isNumber includes dates and times.
func isNumber(cell string) bool {
	if len(cell) >= len("15:04:05") && strings.Trim(cell, "0123456789-:. TZ") == "" {
		return true
	}
	kind := scalar.Parse([]byte(cell)).Kind
	return kind != scalar.Word && kind != scalar.Missing
}

// sheetReader follows the XML of a sheet.
type sheetReader struct {
	*Sheet
	book   *Book
	out    *gob.Encoder
	row    storedRow
	column int
	cell   storedCell
	bytes  int // of all values
	// The texts of each column that need a decimal comma, and whether any text needs a point.
	commas   [maxColumns]int32
	hasPoint bool
}

// showsDecimalComma asks for most of a column, as a lone 1,5 may be a slip or a list.
func (r *sheetReader) showsDecimalComma() bool {
	for j := r.left; j < r.right && !r.hasPoint; j++ {
		if 2*r.commas[j] > r.values[j] {
			return true
		}
	}
	return false
}

func attribute(e xml.StartElement, name string) string {
	for _, a := range e.Attr {
		if a.Name.Local == name {
			return a.Value
		}
	}
	return ""
}

// start notes an element. A row or a cell that does not give its place follows the one before.
func (r *sheetReader) start(e xml.StartElement) (err error) {
	switch e.Name.Local {
	case "row":
		if err := r.endRow(); err != nil {
			return err
		}
		r.row.Row, r.column = r.row.Row+1, -1
		if number := attribute(e, "r"); number != "" {
			r.row.Row, _, err = place("A" + number)
		}
	case "c":
		style, _ := strconv.Atoi(attribute(e, "s")) // none is the first, whatever style the column has
		r.cell, r.column = storedCell{kind: attribute(e, "t"), style: style}, r.column+1
		if name := attribute(e, "r"); name != "" {
			_, r.column, err = place(name)
		}
	case "f":
		r.cell.formula = true
	case "mergeCell":
		if len(r.merges) == maxMerges {
			return fmt.Errorf("the sheet is %w of %d merged ranges", ErrLimit, maxMerges)
		}
		m, err := parseMerge(attribute(e, "ref"))
		r.merges = append(r.merges, m)
		return err
	}
	return err
}

// place parses a cell's name, such as B7.
func place(name string) (row, column int, err error) {
	digits := strings.TrimLeft(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ")
	for _, letter := range name[:len(name)-len(digits)] {
		column = min(26*column+int(letter-'A')+1, maxColumns+1)
	}
	if row, err = strconv.Atoi(digits); err != nil || row < 1 || row > maxRows || column < 1 || column > maxColumns {
		return 0, 0, fmt.Errorf("%.20q is not a cell of a sheet", name)
	}
	return row - 1, column - 1, nil
}

func (r *sheetReader) endCell(text []byte) error {
	value, err := r.book.value(r.cell, string(text), r.Decimal)
	if value == "" {
		return err
	} else if r.row.Row < r.bottom || r.row.Row >= maxRows || r.column < 0 || r.column >= maxColumns || len(r.row.Values) == maxColumns {
		return errors.New("the cells of the sheet are out of order")
	}
	if kind := r.cell.kind; kind == "s" || kind == "str" || kind == "inlineStr" {
		switch scalar.Parse([]byte(value)).Mark {
		case ',':
			r.commas[r.column]++
		case '.':
			r.hasPoint = true
		}
	}
	r.row.Columns, r.row.Values = append(r.row.Columns, r.column), append(r.row.Values, value)
	r.left, r.right, r.bytes = min(r.left, r.column), max(r.right, r.column+1), r.bytes+len(value)
	if (r.row.Row+1)*(r.right-r.left) > maxCells {
		return fmt.Errorf("the sheet's values span %d rows and %d columns, which is %w of %d cells", r.row.Row+1, r.right-r.left, ErrLimit, maxCells)
	} else if r.bytes > maxSheetBytes {
		return errTooMuchText
	}
	return nil
}

var errTooMuchText = fmt.Errorf("the sheet's text is %w of %d MiB", ErrLimit, maxSheetBytes>>20)

func (r *sheetReader) endRow() error {
	if len(r.row.Values) == 0 {
		return nil
	}
	hasNumber := false
	for i, j := range r.row.Columns {
		r.values[j]++
		if isNumber(r.row.Values[i]) {
			r.numbers[j]++
			hasNumber = true
		}
	}
	if hasNumber {
		r.rowsWithNumber++
	} else if r.rows == 0 {
		r.startsWithNames = len(r.row.Values) > 1
	}
	r.cells, r.rows, r.bottom = r.cells+len(r.row.Values), r.rows+1, r.row.Row+1
	err := r.out.Encode(r.row)
	r.row.Columns, r.row.Values = r.row.Columns[:0], r.row.Values[:0]
	return err
}
