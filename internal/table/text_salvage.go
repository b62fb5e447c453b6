package table

import (
	"bytes"
	"errors"
	"io"
)

// maxSpan is the most lines that a record may have while bad rows are marked.
const maxSpan = 100

// splitOrSalvage is split for marking bad rows. Of a record that cannot be split it uses up only the first line,
// whose cells it leaves current, and returns a badRow. The outcome depends on the text alone, not on how much has arrived.
func (s *scanner) splitOrSalvage() (awaited string, err error) {
	text, final := s.unread(), errors.Is(s.end, io.EOF)
	awaited, err = s.split()
	whole := err == nil && awaited == ""
	if whole {
		text = text[:s.used-s.start.used]
		if inside := text[:len(text)-1]; len(text) <= maxRowBytes && bytes.IndexByte(inside, '\n') < 0 && bytes.IndexByte(inside, '\r') < 0 {
			return "", nil
		}
	}
	firstEnd := bytes.IndexAny(text[:min(len(text), maxRowBytes)], lineEnds)
	switch {
	case firstEnd < 0 && len(text) > maxRowBytes:
		s.rewind(s.start)
		err = s.lineError("the line is longer than %d MiB", maxRowBytes>>20)
		s.cells, s.line, s.inLongLine = append(s.cells[:0], nil), s.lines+1, true
		return "", badRow{err}
	case firstEnd < 0 && !final:
		return lineEnds, nil
	case err != nil:
	case len(text) > maxRowBytes || whole && s.width > 0 && !s.fits() || s.swallowsRow(text[firstEnd:], whole):
		s.rewind(s.start)
		err = s.lineError("a quote is never closed; close or remove it")
	case whole:
		return "", nil
	default:
		return lineEnds, nil
	}
	defer func(before dialect) { s.dialect = before }(s.dialect)
	s.literal = true
	if _, tooWide := s.split(); tooWide != nil {
		s.cells, s.line = append(s.cells[:0], nil), s.lines+1
		_ = s.skipLine() // it has all arrived, and the next record meets any end
	}
	return "", badRow{err}
}

// swallowsRow says whether the lines after a record's first are too many, or one of them is a row by itself.
func (s *scanner) swallowsRow(text []byte, whole bool) bool {
	if !whole {
		text = text[:bytes.LastIndexAny(text, lineEnds)+1]
	}
	lines := 1
	for line := range bytes.FieldsFuncSeq(text, func(r rune) bool { return r == '\n' || r == '\r' }) {
		if lines++; lines > maxSpan {
			return true
		}
		alone := scanner{textBuffer: &textBuffer{in: s.in, data: line, end: io.EOF}, dialect: s.dialect, rowSize: s.rowSize}
		if _, err := alone.split(); err == nil && bytes.Count(line, []byte{'"'})%2 == 0 && (s.width == 0 || alone.fits()) && anyValue(alone.cells) {
			return true
		}
	}
	return false
}

// leaveLongLine drops what has arrived of a line that is too long to hold.
func (s *scanner) leaveLongLine() {
	if end := bytes.IndexAny(s.unread(), lineEnds); end >= 0 {
		s.used, s.afterCR, s.lines, s.inLongLine = s.used+end+1, s.unread()[end] == '\r', s.lines+1, false
	} else {
		s.used = len(s.data)
	}
}
