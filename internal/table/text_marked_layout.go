package table

import (
	"bytes"
	"context"
)

// guessPastBadRows is guessLayout for text whose first rows may be bad. It also returns how many good rows make the guess safe.
func guessPastBadRows(s *scanner, o Options) (l layout, rowsNeeded int) {
	l = guessLayout(s, o)
	plain, hasPlain := plainLayout(s, o)
	elaborate := l.titled || l.rowLabels
	if hasPlain && (!l.header || l.width == 1 || l.titled && !l.wordsOnTop || l.good < max(plain.good, 1) || l.good == plain.good && elaborate) {
		l, elaborate = plain, false
	}
	switch {
	case elaborate, hasPlain && l.delimiter != plain.delimiter:
		return l, leastLayoutRows
	case l.header && l.wordsOnTop:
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
		l = layout{dialect: dialect{delimiter: delimiter}, header: true, wordsOnTop: true}
		head, _ := l.sketchHead(s.preview(l.dialect))
		body := withoutComments(head, delimiter, o)
		if o.Header != "no" && len(body) > 0 && body[0].used > 1 && body[0].words > 0 && body[0].values == 0 {
			l.start, l.width, l.padded = body[0].start, body[0].used, len(body[0].shapes)
			l.weigh(body)
			return l, true
		}
	}
	return l, false
}

// guessLineByLine tells a feed's layout, or that it is JSON Lines, from as few lines as it safely can. A feed that is
// started again arrives all at once, and must be read as it was when it came slowly.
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
			head.data, head.end = s.data[:s.used+seen], errQuiet
			if length == 0 || bytes.HasPrefix(line, []byte("# ")) {
				continue
			}
		}
		if o.Delimiter == 0 && isJSONObject(line) {
			return layout{}, errJSONLines
		}
		l, rowsNeeded := guessPastBadRows(head, o)
		if guesses++; l.good >= rowsNeeded || l.complete || length < 0 || guesses > 2*layoutRows {
			return l, nil
		}
	}
}

func (f *delimitedFile) guessDespiteBadRows() (err error) {
	if f.layout, err = guessLineByLine(f.scanner, f.Options); err == nil && f.in.regular {
		return f.guessFromFirstRows()
	}
	f.quiet = expiring()
	return err
}
