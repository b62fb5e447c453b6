package xlsx

import (
	"cmp"
	"encoding/csv"
	"encoding/gob"
	"errors"
	"io"
	"slices"
	"strings"
)

// merge is a merged range, with its last row and column. Its value is that of its first cell.
type merge struct {
	top, left, bottom, right int
	value                    string
}

func parseMerge(ref string) (m merge, err error) {
	first, last, _ := strings.Cut(ref, ":")
	if m.top, m.left, err = place(first); err == nil {
		m.bottom, m.right, err = place(cmp.Or(last, first))
	}
	return m, err
}

// row is a row of the rectangle that holds the sheet's values.
type row struct {
	number int
	cells  []string
	// merges has the range that covers each cell, or nil.
	merges []*merge
	// values counts the cells that have a value of their own.
	values int
}

// rowReader lays the stored rows out.
type rowReader struct {
	*Sheet
	from   *gob.Decoder
	stored storedRow
	last   row
	merged int // how many of the ranges have begun
}

func (r *rowReader) next() (row, error) {
	next := row{number: r.last.number + 1, cells: make([]string, r.right-r.left), merges: slices.Clone(r.last.merges)}
	if r.stored.Row < next.number {
		r.stored.Row = 0 // gob leaves out a zero
		if err := r.from.Decode(&r.stored); err != nil {
			return next, err
		}
	}
	if r.stored.Row == next.number {
		for i, j := range r.stored.Columns {
			next.cells[j-r.left] = r.stored.Values[i]
		}
	}
	for j, m := range next.merges {
		if m != nil && m.bottom < next.number {
			next.merges[j] = nil
		}
	}
	for ; r.merged < len(r.merges) && r.merges[r.merged].top == next.number; r.merged++ {
		m := r.merges[r.merged]
		m.left, m.right = m.left-r.left, min(m.right, r.right-1)-r.left
		if m.left < 0 || m.left > m.right || next.cells[m.left] == "" {
			continue
		}
		m.value = next.cells[m.left]
		for j := m.left; j <= m.right; j++ {
			if next.merges[j] != nil {
				return next, errors.New("merged ranges overlap")
			}
			next.merges[j] = &m
		}
	}
	for j, m := range next.merges {
		if m != nil && (m.top != next.number || m.left != j) {
			next.cells[j] = "" // a spreadsheet hides what is under a range
		} else if next.cells[j] != "" {
			next.values++
		}
	}
	r.last = next
	return next, nil
}

// fill gives each merged cell the value of its range. But a title or a note, which is alone in its row,
// stays one cell, and a label such as Total does not spread into a column that has no text above it.
func (r row) fill(above []string) {
	if r.values == 0 || r.values == 1 && r.startsWideRange() {
		return
	}
	for j, m := range r.merges {
		if m != nil && (j == m.left || isNumber(m.value) || above[j] != "" && !isNumber(above[j])) {
			r.cells[j] = m.value
		}
	}
}

func (r row) startsWideRange() bool {
	return slices.ContainsFunc(r.merges, func(m *merge) bool { return m != nil && m.top == r.number && m.right > m.left })
}

// WriteCSV writes a line for each row of the sheet. It returns the number, from 1, of the row whose
// names were joined with the headings above them, or 0.
func (s *Sheet) WriteCSV(to io.Writer) (joined int, err error) {
	if _, err := s.scratch.Seek(0, io.SeekStart); err != nil || s.rows == 0 {
		return 0, err
	}
	rows := rowReader{Sheet: s, from: gob.NewDecoder(s.scratch), stored: storedRow{Row: -1}, last: row{number: -1, merges: make([]*merge, s.right-s.left)}}
	head := make([]row, min(s.bottom, headerRows))
	for i := range head {
		if head[i], err = rows.next(); err != nil {
			return 0, err
		}
	}
	joined = joinHeaders(head)
	out, above, bytes := csv.NewWriter(to), make([]string, s.right-s.left), 0
	for i := range s.bottom {
		var r row
		if i < len(head) {
			r = head[i]
		} else if r, err = rows.next(); err != nil {
			return 0, err
		}
		if r.values == 0 && slices.ContainsFunc(r.merges, func(m *merge) bool { return m != nil }) {
			r.cells = nil // the lower part of a tall row is no row of gaps
		}
		r.fill(above)
		for j, cell := range r.cells {
			above[j], bytes = cmp.Or(cell, above[j]), bytes+len(cell)
		}
		if bytes > maxSheetBytes {
			return 0, errTooMuchText
		} else if err := out.Write(r.cells); err != nil {
			return 0, err
		}
	}
	out.Flush()
	return joined, out.Error()
}
