package table

import (
	"bytes"
	"context"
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
		if o.Delimiter == 0 && isJSONObject(line) {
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
