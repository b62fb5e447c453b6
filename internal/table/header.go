package table

import (
	"bytes"
	"io"
	"slices"
	"strings"
)

// Header is the names of a text table's columns. A log that was rotated often goes on without them.
type Header struct {
	Names     []string `json:"names,omitempty"`
	Delimiter byte     `json:"delimiter,omitempty"`
}

func newHeader(columns []Column, delimiter byte) Header {
	h := Header{Delimiter: delimiter}
	for _, c := range columns {
		h.Names = append(h.Names, c.Name)
	}
	return h
}

// Header returns the latest header that was read. It has no names unless the table is delimited text with a header.
func (r *Reader) Header() Header {
	if text, ok := r.source.(*cellSource); ok {
		return text.header
	}
	return Header{}
}

// Line returns the header as the first line of a table.
func (h Header) Line() string {
	cells := slices.Clone(h.Names)
	for i, name := range cells {
		if strings.ContainsAny(name, "\",;|\t \r\n") {
			cells[i] = `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
		}
	}
	return strings.Join(cells, string(rune(h.Delimiter))) + "\n"
}

// Judge looks at the whole lines at the start of a table that follows one with this header.
// It says whether they include a row, and whether that comes with no header above it.
func (h Header) Judge(start []byte) (hasRow, lacksHeader bool) {
	lines := bytes.FieldsFunc(start[:bytes.LastIndexAny(start, lineEnds)+1], func(r rune) bool { return r == '\n' || r == '\r' })
	if len(h.Names) == 0 {
		return len(lines) > 1 || len(lines) == 1 && lines[0][0] == '{', false
	}
	for i, line := range lines {
		s := scanner{textBuffer: &textBuffer{in: &input{}, data: line, end: io.EOF}, dialect: dialect{delimiter: h.Delimiter}}
		if _, err := s.split(); err != nil {
			continue
		}
		named := slices.ContainsFunc(s.cells, func(cell []byte) bool {
			return shapeOf(cell) == shapeWord && slices.Contains(h.Names, string(bytes.TrimSpace(cell)))
		})
		if named || string(line)+"\n" == h.Line() {
			return i+1 < len(lines), false
		} else if len(s.cells) == len(h.Names) && anyValue(s.cells) {
			return true, true
		}
	}
	return len(lines) > layoutRows, false // another kind of table
}
