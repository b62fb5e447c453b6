package table

import (
	"bytes"
	"errors"
	"io"
)

// maxRecordLines is the most lines that a record may have while bad rows are marked.
const maxRecordLines = 100

// splitOrRecover is split for when bad rows are marked. If a record cannot be split, it consumes
// only the first line, makes that line's cells current and returns a badRow.
// The outcome depends only on the text, not on how much of it has arrived.
func (s *scanner) splitOrRecover() (waitFor string, err error) {
	text, final := s.unread(), errors.Is(s.end, io.EOF)
	waitFor, err = s.split()
	whole := err == nil && waitFor == ""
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
		s.cells = append(s.cells[:0], nil)
		s.line = s.lines + 1
		s.inLongLine = true
		return "", badRow{err}
	case firstEnd < 0 && !final:
		return lineEnds, nil
	case err != nil:
	case len(text) > maxRowBytes || whole && s.width > 0 && !s.fits() || s.containsRow(text[firstEnd:], whole):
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
		s.cells = append(s.cells[:0], nil)
		s.line = s.lines + 1
		_ = s.skipLine() // the line is buffered; the next record reports any error
	}
	return "", badRow{err}
}

// containsRow detects an unclosed quote: the record's later lines are too many, or one is a row by itself.
func (s *scanner) containsRow(text []byte, whole bool) bool {
	if !whole {
		text = text[:bytes.LastIndexAny(text, lineEnds)+1]
	}
	lines := 1
	for line := range bytes.FieldsFuncSeq(text, func(r rune) bool { return r == '\n' || r == '\r' }) {
		lines++
		if lines > maxRecordLines {
			return true
		}
		alone := scanner{textBuffer: &textBuffer{in: s.in, data: line, end: io.EOF}, dialect: s.dialect, rowSize: s.rowSize}
		if _, err := alone.split(); err == nil && bytes.Count(line, []byte{'"'})%2 == 0 && (s.width == 0 || alone.fits()) && anyValue(alone.cells) {
			return true
		}
	}
	return false
}

// skipLongLine drops what has arrived of a line that is too long to hold.
func (s *scanner) skipLongLine() {
	s.inLongLine = !s.skipToNextLine()
	if s.inLongLine {
		s.used = len(s.data)
	}
}
