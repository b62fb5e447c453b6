package table

import (
	"bytes"
	"cmp"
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
	// noDelimiter makes each line one cell, as UTF-8 has no such byte.
	noDelimiter = 0xff
)

var errTooWide = fmt.Errorf("the row has more than %d cells; check that each row is on its own line", maxColumns)

// dialect is how a text table is split into cells.
type dialect struct {
	// delimiter is a space for any run of spaces and tabs.
	delimiter byte
	// backslash escapes a quote, as in R's write.table.
	backslash bool
	// literal says that a quote is a character like any other.
	literal bool
}

// rowSize says that a row has width cells, and then empty ones up to padded. It is zero until the layout is known.
// If least is not 0, a row may end after that many.
type rowSize struct{ width, padded, least int }

// position is how far a scanner has come.
type position struct {
	lines   int  // lines scanned
	line    int  // where the current record starts
	row     int  // number of the current row of data
	afterCR bool // the last line ended in CR, so a following LF belongs to it
	gap     int  // empty lines passed, until the caller resets it
	// inLongLine says that the rest of a line that was too long is still to be dropped.
	inLongLine bool
}

// bookmark is a place to rewind to. A fill invalidates it, unless keep is set.
type bookmark struct {
	used int
	position
}

// scanner splits text into records of cells.
type scanner struct {
	*textBuffer
	position
	dialect
	rowSize
	// marking says that scanning goes on after a bad row.
	marking   bool
	cells     [][]byte // the current record, valid until the next
	quoted    bool     // its first cell was quoted
	start     bookmark // where it starts
	unescaped []byte   // backs the cells that held escaped quotes
}

func (s *scanner) mark() bookmark { return bookmark{s.used, s.position} }

func (s *scanner) rewind(to bookmark) { s.used, s.position = to.used, to.position }

// hold keeps the text from here on buffered, until restore rewinds to it.
func (s *scanner) hold() bookmark {
	s.keep = true
	return s.mark()
}

func (s *scanner) restore(to bookmark) {
	s.rewind(to)
	s.keep = false
}

// preview returns a scanner of what has been read ahead, which ends in errTimeout if the input goes on.
func (s *scanner) preview(d dialect) *scanner {
	b := &textBuffer{in: s.in, data: s.data, used: s.used, end: s.end}
	if b.end == nil {
		b.end = errTimeout
	}
	return &scanner{textBuffer: b, position: s.position, dialect: d, rowSize: s.rowSize, marking: s.marking}
}

// again returns a scanner like s at the start of its regular file, without disturbing s.
func (s *scanner) again() (*scanner, error) {
	second := &input{name: s.in.name, regular: true, encoding: s.in.encoding}
	if err := second.decompress(io.NewSectionReader(s.in.file, s.in.start, s.in.size)); err != nil {
		return nil, err
	}
	return &scanner{textBuffer: newTextBuffer(second), dialect: s.dialect, marking: s.marking}, nil
}

func (s *scanner) fits() bool {
	return len(s.cells) >= cmp.Or(s.least, s.width) && len(s.cells) <= s.width || len(s.cells) > s.width && len(s.cells) <= s.padded && allEmpty(s.cells[s.width:])
}

func (s *scanner) current() [][]byte { return s.cells }

// place names the current row for a message.
func (s *scanner) place() string {
	return fmt.Sprintf("%s, row %d (line %d)", s.in.name, s.row, s.line)
}

// record moves to the next line that is not empty. After errTimeout or the end of ctx it can be called again.
func (s *scanner) record(ctx context.Context, timeout <-chan time.Time) error {
	for {
		if s.inLongLine {
			s.skipLongLine()
		}
		s.skipEmptyLines()
		waitFor := lineEnds
		s.start = s.mark()
		if len(s.unread()) > 0 {
			var err error
			if s.marking {
				waitFor, err = s.splitOrRecover()
			} else {
				waitFor, err = s.split()
			}
			if err != nil {
				return err
			} else if waitFor == "" && len(s.cells) == 1 && len(s.cells[0]) == 0 && !s.quoted {
				s.gap++ // only spaces
				continue
			} else if waitFor == "" {
				return nil
			}
		}
		if s.end != nil {
			return s.end
		}
		if len(s.unread()) > maxRowBytes {
			return s.lineError("the row is longer than %d MiB; look for a quote that is never closed", maxRowBytes>>20)
		}
		if err := s.fillUntil(ctx, timeout, waitFor); err != nil {
			return err
		}
	}
}

func (s *scanner) skipEmptyLines() {
	for ; s.used < len(s.data); s.used++ {
		c := s.data[s.used]
		if !isLineEnd(c) {
			return
		}
		if c == '\r' || !s.afterCR {
			s.lines++
			s.gap++
		}
		s.afterCR = c == '\r'
	}
}

// skipLine passes one line unread, whatever quotes it holds.
func (s *scanner) skipLine() error {
	for {
		if s.afterCR && bytes.HasPrefix(s.unread(), []byte{'\n'}) {
			s.used, s.afterCR = s.used+1, false
		}
		if s.skipToNextLine() {
			return nil
		}
		s.used, s.afterCR = len(s.data), s.afterCR && len(s.unread()) == 0
		if s.end != nil {
			return s.end
		}
		if err := s.fill(context.Background(), nil); err != nil {
			return err
		}
	}
}

// skipToNextLine moves past the next line end, and reports false if none is buffered.
func (s *scanner) skipToNextLine() bool {
	end := lineEnd(s.unread(), 0)
	if end == len(s.unread()) {
		return false
	}
	s.afterCR = s.unread()[end] == '\r'
	s.used += end + 1
	s.lines++
	return true
}

func isLineEnd(c byte) bool { return c == '\n' || c == '\r' }

func (d dialect) isPadding(c byte) bool { return c == ' ' || c == '\t' && d.delimiter != '\t' }

func (d dialect) skipPadding(text []byte, i int) int {
	for i < len(text) && d.isPadding(text[i]) {
		i++
	}
	return i
}

// split cuts one record into cells, without the spaces around them. If it has
// not all arrived, split uses up nothing and returns the characters that could complete it.
func (s *scanner) split() (waitFor string, err error) {
	text, d, final := s.unread(), s.dialect, errors.Is(s.end, io.EOF)
	cells, lines := s.cells[:0], 1
	s.unescaped, s.quoted = s.unescaped[:0], false
	for i, line := 0, text[:0]; len(cells) < maxColumns; {
		if i >= len(line) {
			line = text[:lineEnd(text, i)]
		}
		if i < len(line) && line[i] > '"' && d.delimiter != ' ' { // most cells have no padding or quotes
			if length := bytes.IndexByte(line[i:], d.delimiter); length >= 0 && line[i+max(length-1, 0)] > ' ' {
				cells, i = append(cells, line[i:i+length]), i+length+1
				continue
			}
		}
		i = d.skipPadding(text, i)
		start := i
		if i < len(text) && text[i] == '"' && !d.literal {
			length := d.quotedLength(text[i:])
			if length < 0 && final {
				return "", s.lineError("the quote that opens cell %d is never closed; close or remove it", len(cells)+1)
			} else if length < 0 {
				return `"`, nil
			}
			end := i + length
			i = d.skipPadding(text, end)
			if i < len(text) && text[i] != d.delimiter && !isLineEnd(text[i]) && (d.delimiter != ' ' || i == end) {
				return "", s.lineError("cell %d goes on after its closing quote; quote the whole cell and double each quote inside it", len(cells)+1)
			}
			lines += bytes.Count(text[start:end], []byte{'\n'})
			s.quoted = s.quoted || len(cells) == 0
			cells = append(cells, s.unescape(text[start+1:end-1]))
		} else {
			i = cellEnd(text, i, d.delimiter)
			end := i
			for end > start && d.isPadding(text[end-1]) {
				end--
			}
			cells = append(cells, text[start:end])
		}
		if d.delimiter == ' ' {
			i = d.skipPadding(text, i)
			if i < len(text) && !isLineEnd(text[i]) {
				continue
			}
		} else if i < len(text) && text[i] == d.delimiter {
			i++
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
		return "", nil
	}
	return "", fmt.Errorf("%s, line %d: %w", s.in.name, s.lines+1, errTooWide)
}

// lineEnd returns the index of the first line end from i on, or len(text). It looks a piece at a time, as a file may have only one of the two kinds.
func lineEnd(text []byte, i int) int {
	for ; i < len(text); i += 256 {
		piece := text[i:min(i+256, len(text))]
		end := bytes.IndexByte(piece, '\n')
		if end >= 0 {
			piece = piece[:end]
		}
		if before := bytes.IndexByte(piece, '\r'); before >= 0 {
			return i + before
		} else if end >= 0 {
			return i + end
		}
	}
	return len(text)
}

// cellEnd returns the index of the first delimiter or line end from i on, or len(text).
func cellEnd(text []byte, i int, delimiter byte) int {
	for ; i < len(text); i++ {
		if i+8 <= len(text) {
			// Skip to the first byte of eight that is the delimiter, or lies from '\b' to '\r'.
			word := binary.LittleEndian.Uint64(text[i:])
			other, control := word^uint64(delimiter)*eachByte, word^'\b'*eachByte
			found := ((other-eachByte)&^other | (control-('\r'-'\b'+1)*eachByte)&^control) & (0x80 * eachByte)
			if found == 0 {
				i += 7
				continue
			}
			i += bits.TrailingZeros64(found) / 8
		}
		if c := text[i]; c == delimiter || isLineEnd(c) || c == '\t' && delimiter == ' ' {
			break
		}
	}
	return i
}

// quotedLength measures the quoted cell that starts text, or returns -1 if it is not closed.
func (d dialect) quotedLength(text []byte) int {
	for i := 1; ; {
		quote := bytes.IndexByte(text[i:], '"')
		if quote < 0 {
			return -1
		}
		i += quote + 1
		switch {
		case d.backslash && text[i-2] == '\\':
		case i == len(text) || text[i] != '"':
			return i
		default:
			i++
		}
	}
}

func (s *scanner) unescape(cell []byte) []byte {
	if bytes.IndexByte(cell, '"') < 0 {
		return cell
	}
	start := len(s.unescaped)
	for i := 0; i < len(cell); i++ {
		if i+1 < len(cell) && cell[i+1] == '"' && (cell[i] == '"' || s.backslash && cell[i] == '\\') {
			i++
		}
		s.unescaped = append(s.unescaped, cell[i])
	}
	return s.unescaped[start:]
}

// lineError reports a fault in the row that is being split.
func (s *scanner) lineError(format string, args ...any) error {
	return fmt.Errorf("%s, line %d: %s", s.in.name, s.lines+1, fmt.Sprintf(format, args...))
}

// eachByte times a byte repeats it through a word, to look at eight bytes at once.
const eachByte = 0x0101010101010101
