package table

import (
	"bytes"
	"context"
	"errors"
	"io"
	"regexp"
	"time"
)

// Columns are judged by this many rows, or by fewer if they fill judgedBytes.
const (
	judgedRows  = 1000
	judgedBytes = 8 << 20
)

// indexName matches what pandas and readr call an index column that has no name.
var indexName = regexp.MustCompile(`^(Unnamed: 0(\.\d+)?|__index_level_\d+__|\.\.\.1)$`)

// decorated matches a number with a currency, a unit or an accountant's sign.
var decorated = regexp.MustCompile(`^[-(<>]?\p{Sc}? ?-?\d+(?:[.,]\d+){0,2}(?: ?[%\p{Sc})-]| ?°.| [\pL/]{1,5})?$`)

// tally counts the cells of a column that are not missing.
type tally struct {
	cells                  int
	numbers, times, truths int
	// decorated words hold a number. Points, commas and ambiguous numbers are by the decimal mark that they show.
	decorated, points, commas, ambiguous int
}

func (t *tally) add(cell []byte) {
	if t.cells >= judgedRows {
		return
	}
	r := readingOf(cell)
	if r.kind == cellMissing {
		return
	}
	if t.cells++; r.kind != cellWord {
		t.numbers++
	}
	switch {
	case r.mark == '.':
		t.points++
	case r.mark == ',':
		t.commas++
	case r.kind == cellAmbiguous && bytes.IndexByte(cell, ',') >= 0:
		t.ambiguous++
	case r.kind != cellWord:
	case spellingOf(cell) == asTime:
		t.times++
	case spellingOf(cell) == asTruth:
		t.truths++
	case len(cell) < 40 && decorated.Match(cell):
		t.decorated++
	}
}

// numeric leans towards numbers: a word in a number column is an error, whereas
// a number column taken for text would drop out of the features.
func (t *tally) numeric() bool { return 2*t.numbers >= t.cells }

func (t *tally) spelling() spelling {
	switch {
	case t.cells == 0:
		return undecided
	case t.times > t.numbers:
		return asTime
	case t.truths > t.numbers:
		return asTruth
	}
	return asNumber
}

// eachFirstRow shows visit the rows that columns are judged by, and reports whether they
// were all the rows. On a pipe they are the first, and those that follow it before quiet.
func eachFirstRow(s *scanner, rows cellRows, quiet <-chan time.Time, visit func()) (whole bool, err error) {
	start := s.mark()
	s.keep = true
	defer func() {
		s.rewind(start)
		s.keep = false
	}()
	var timeout <-chan time.Time
	for s.row < judgedRows && (s.row == 0 || s.used-start.used < judgedBytes) {
		switch err := rows.scan(context.Background(), timeout); {
		case errors.Is(err, io.EOF):
			return true, nil
		case errors.Is(err, errQuiet):
			return false, nil
		case s.marking && isBadRow(err):
			continue
		case err != nil:
			return false, err
		}
		timeout = quiet
		visit()
	}
	return false, nil
}

// judge marks the numeric columns, and returns the reader for their cells. A file with no rows has only numeric ones.
func judge(columns []Column, tallies []tally, whole, noRows bool, o Options) cellReader {
	r := cellReader{respelling: o.respelling(), spellings: make([]spelling, len(columns)), wordy: map[int]bool{}}
	var empty, unknown, mixed []string
	var points, commas int
	for i, t := range tallies {
		c := &columns[i]
		c.Numeric, c.Time, r.spellings[i] = t.numeric(), t.spelling() == asTime, t.spelling()
		if t.cells > 1 && t.numbers+t.decorated == 0 {
			r.wordy[i] = true
		}
		switch {
		case indexName.MatchString(c.Name):
			c.Numeric = false
		case noRows:
		case t.cells == 0 && whole:
			c.Numeric, empty = false, append(empty, c.Name)
		case t.cells == 0:
			unknown = append(unknown, c.Name)
		case c.Numeric:
			points, commas = points+t.points, commas+t.commas
		case t.numbers > 0 || 2*t.decorated > t.cells:
			mixed = append(mixed, c.Name)
		}
	}
	if commas > points {
		r.mark = ','
	} else if points > 0 {
		r.mark = '.'
	}
	noticeNames(o.Notice, "columns with no values are not counted as numeric", empty)
	noticeNames(o.Notice, "columns with no values in the first rows are counted as numeric", unknown)
	noticeNames(o.Notice, "columns with numbers among more words, units or signs are counted as text", mixed)
	return r
}

// numbersAsText says that a typed file's column is not a feature by default, though it looks like one.
const numbersAsText = "columns whose numbers are stored as text are features only if named in --features"

func noticeNames(notice func(string), text string, names []string) {
	if len(names) > 0 {
		notice(text + ": " + listNames(names))
	}
}
