package table

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/bits"
	"time"
)

const (
	maxRowBytes = 32 << 20
	maxColumns  = 1_000_000
	lineEnds    = "\r\n"
)

// position is how far a scanner has come.
type position struct {
	lines   int  // lines scanned
	line    int  // where the current row starts
	row     int  // number of the current row, not counting the header
	afterCR bool // a line feed that comes next ends no line
	blanks  int  // empty lines that are missing values if a row follows them
}

// scanner splits text into rows of cells.
type scanner struct {
	*textBuffer
	position
	dialect
	width     int      // cells in each row; 0 until the first row is known
	cells     [][]byte // the current row, valid until the next scan
	unescaped []byte   // backs the cells that held doubled quotes
}

func newScanner(in *input, format Format) (*scanner, error) {
	s := &scanner{textBuffer: newTextBuffer(in), dialect: dialectOf(format)}
	for whole := format != ""; !whole && s.end == nil && len(s.data) <= maxRowBytes; {
		if err := s.fillUntil(context.Background(), nil, lineEnds); err != nil {
			return nil, err
		}
		s.dialect, whole = guessDialect(s.data, in.name)
	}
	return s, nil
}

// place names the current row for a message.
func (s *scanner) place() string {
	return fmt.Sprintf("%s, row %d (line %d)", s.in.name, s.row, s.line)
}

// scan moves to the next row. After errQuiet or the end of ctx it can be called again.
func (s *scanner) scan(ctx context.Context, timeout <-chan time.Time) error {
	for {
		s.skipEmptyLines()
		awaited := lineEnds
		switch {
		case len(s.unread()) == 0:
		case s.blanks > 0:
			s.cells, s.line = append(s.cells[:0], nil), s.lines-s.blanks+1
			s.blanks--
			s.row++
			return nil
		default:
			var err error
			if awaited, err = s.split(); err != nil {
				return err
			} else if awaited == "" {
				return s.checkWidth()
			}
		}
		if s.end != nil {
			return s.end
		}
		if len(s.unread()) > maxRowBytes {
			return s.lineError("the row is longer than %d MiB; look for a quote that is never closed", maxRowBytes>>20)
		}
		if err := s.fillUntil(ctx, timeout, awaited); err != nil {
			return err
		}
	}
}

func (s *scanner) skipEmptyLines() {
	for ; s.used < len(s.data); s.used++ {
		c := s.data[s.used]
		if c != '\n' && c != '\r' {
			return
		}
		if c == '\r' || !s.afterCR {
			s.lines++
			if s.width == 1 {
				s.blanks++
			}
		}
		s.afterCR = c == '\r'
	}
}

// split cuts one row into cells. If the row has not all arrived, it uses up
// nothing and returns the characters that could complete it.
func (s *scanner) split() (awaited string, err error) {
	text, delimiter, final := s.unread(), s.delimiter, errors.Is(s.end, io.EOF)
	cells, lines := s.cells[:0], 1
	s.unescaped = s.unescaped[:0]
	for i := 0; len(cells) < maxColumns; i++ {
		start := i
		if i < len(text) && text[i] == '"' {
			length := quotedLength(text[i:])
			if length < 0 && final {
				return "", s.lineError("the quote that opens cell %d is never closed; close or remove it", len(cells)+1)
			} else if length < 0 {
				return `"`, nil
			}
			i += length
			if i < len(text) && text[i] != delimiter && text[i] != '\n' && text[i] != '\r' {
				return "", s.lineError("cell %d goes on after its closing quote; quote the whole cell and double each quote inside it", len(cells)+1)
			}
			lines += bytes.Count(text[start:i], []byte{'\n'})
			cells = append(cells, s.unescape(text[start+1:i-1]))
		} else {
			i = cellEnd(text, i, delimiter)
			cells = append(cells, text[start:i])
		}
		if i < len(text) && text[i] == delimiter {
			continue
		}
		s.cells = cells
		if i == len(text) && !final {
			return lineEnds, nil
		}
		s.afterCR = i < len(text) && text[i] == '\r'
		s.used += min(i+1, len(text))
		s.line = s.lines + 1
		s.lines += lines
		s.row++
		return "", nil
	}
	return "", s.lineError("the row has more than %d cells; check that each row is on its own line", maxColumns)
}

// cellEnd returns the index of the first delimiter or line end from i on, or len(text).
func cellEnd(text []byte, i int, delimiter byte) int {
	for ; i < len(text); i++ {
		if i+8 <= len(text) {
			// Skip to the first byte of eight that is the delimiter, or is below '\r'+1.
			word := binary.LittleEndian.Uint64(text[i:])
			other := word ^ uint64(delimiter)*eachByte
			found := ((other-eachByte)&^other | (word-('\r'+1)*eachByte)&^word) & (0x80 * eachByte)
			if found == 0 {
				i += 7
				continue
			}
			i += bits.TrailingZeros64(found) / 8
		}
		if c := text[i]; c == delimiter || c == '\n' || c == '\r' {
			break
		}
	}
	return i
}

// quotedLength measures the quoted cell that starts text, or returns -1 if it is not closed.
func quotedLength(text []byte) int {
	for i := 1; ; i++ {
		quote := bytes.IndexByte(text[i:], '"')
		if quote < 0 {
			return -1
		}
		if i += quote + 1; i == len(text) || text[i] != '"' {
			return i
		}
	}
}

func (s *scanner) unescape(cell []byte) []byte {
	if bytes.IndexByte(cell, '"') < 0 {
		return cell
	}
	start := len(s.unescaped)
	for i := 0; i < len(cell); i++ {
		s.unescaped = append(s.unescaped, cell[i])
		if cell[i] == '"' {
			i++
		}
	}
	return s.unescaped[start:]
}

func (s *scanner) checkWidth() error {
	if s.width == 0 {
		s.width = len(s.cells)
	}
	if len(s.cells) != s.width {
		return fmt.Errorf("%s: the number of cells is %d, but the first line has %d; give every row the same columns, and quote cells that hold %q",
			s.place(), len(s.cells), s.width, s.delimiter)
	}
	return nil
}

// lineError reports a fault in the row that is being split.
func (s *scanner) lineError(format string, args ...any) error {
	return fmt.Errorf("%s, line %d: %s", s.in.name, s.lines+1, fmt.Sprintf(format, args...))
}
