package table

import (
	"bytes"
	"context"
	"errors"
	"io"

	"github.com/kernflow/kernflow/internal/table/jsonrow"
)

// guessTolerantly is guessLayout for text whose first rows may be bad. It also returns how many good rows make the guess safe.
func guessTolerantly(s *scanner, o Options) (l layout, rowsNeeded int) {
	l = guessLayout(s, o)
	plain, hasPlain := plainLayout(s, o)
	unusual := l.hasTitle || l.rowLabels
	if hasPlain && (!l.header || l.width == 1 || l.hasTitle && !l.startsWithText || l.goodRows < max(plain.goodRows, 1) || l.goodRows == plain.goodRows && unusual) {
		l, unusual = plain, false
	}
	switch {
	case unusual, hasPlain && l.delimiter != plain.delimiter:
		return l, minLayoutRows
	case l.header && l.startsWithText:
		return l, 1
	}
	return l, 3
}

// plainLayout takes the first record as the header, if it is several names, whatever follows it.
func plainLayout(s *scanner, o Options) (l layout, ok bool) {
	delimiters := []byte{'\t', ';', ',', '|'}
	if o.Delimiter != 0 {
		delimiters = []byte{o.Delimiter}
	}
	for _, delimiter := range delimiters {
		l = layout{dialect: dialect{delimiter: delimiter}, header: true, startsWithText: true}
		head, _ := l.summariseHead(s.preview(l.dialect))
		body := withoutComments(head, delimiter, o)
		if o.Header != "no" && len(body) > 0 && body[0].used > 1 && body[0].words > 0 && body[0].values == 0 {
			l.start, l.width, l.padded = body[0].start, body[0].used, len(body[0].shapes)
			l.countRows(body)
			return l, true
		}
	}
	return l, false
}

// guessLineByLine infers the layout, or detects JSON Lines, from as few lines as is safe.
// A replayed pipe arrives all at once, and must get the same layout as when it came slowly.
func guessLineByLine(s *scanner, o Options) (layout, error) {
	for seen, guesses := 0, 0; ; {
		length := bytes.IndexAny(s.unread()[seen:], lineEnds)
		if length < 0 && s.end == nil && len(s.unread()) <= maxRowBytes {
			if err := s.fillUntil(context.Background(), nil, lineEnds); err != nil {
				return layout{}, err
			}
			continue
		}
		head, line := s.preview(s.dialect), s.unread()[seen:]
		if length >= 0 {
			line, seen = line[:length], seen+length+1
			head.data, head.end = s.data[:s.used+seen], errTimeout
			if length == 0 || bytes.HasPrefix(line, []byte("# ")) {
				continue
			}
		}
		if o.Delimiter == 0 && jsonrow.IsObject(line) {
			return layout{}, errJSONLines
		}
		l, rowsNeeded := guessTolerantly(head, o)
		guesses++
		if l.goodRows >= rowsNeeded || l.complete || length < 0 || guesses > 2*layoutRows {
			return l, nil
		}
	}
}

func (f *delimitedFile) guessWhileMarking() (err error) {
	f.layout, err = guessLineByLine(f.scanner, f.Options)
	if err == nil && f.in.regular {
		return f.guessFromFirstRows()
	}
	f.deadline = lingerDeadline()
	return err
}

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
