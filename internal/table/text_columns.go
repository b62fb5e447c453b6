package table

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
)

// Columns are judged by this many rows, or by fewer if they fill judgedBytes.
const (
	judgedRows  = 1000
	judgedBytes = 8 << 20
)

// readColumns names and judges the columns, and leaves s before the first row of data.
func readColumns(s *scanner, format Format, o Options) ([]Column, error) {
	s.keep = true
	if err := s.scan(context.Background(), nil); errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("%s is empty; it needs a header or at least one row", s.in.name)
	} else if err != nil {
		return nil, err
	}
	header := o.Header == "yes" || o.Header == "" && !allNumbers(s.cells)
	columns, err := nameColumns(s, header)
	if err != nil {
		return nil, err
	}
	rowLabels := header && len(columns) > 1 && len(bytes.TrimSpace(s.cells[0])) == 0
	if s.row = 0; !header {
		s.used, s.position = bytes.IndexFunc(s.data, func(r rune) bool { return r != '\r' && r != '\n' }), position{lines: s.line - 1}
		if o.Header == "" {
			o.Notice(fmt.Sprintf("%s starts with numbers, so it is read as having no header and its columns are c1, c2, ...; give --header yes if they are names", s.in.name))
		}
	}

	used, start := s.used, s.position
	tallies := make([]tally, len(columns))
	whole, err := tallyFirstRows(s, tallies)
	if err != nil {
		return nil, err
	}
	rows := s.row
	s.used, s.position, s.keep = used, start, false
	if !whole && s.in.regular {
		whole = tallyLateColumns(s.in, format, header, tallies)
	}
	if rows == 0 {
		for i := range columns {
			columns[i].Numeric = true // no cell says otherwise
		}
	} else {
		judge(columns, tallies, whole, func(text string) { o.Notice(s.in.name + ": " + text) })
	}
	if rowLabels && columns[0].Numeric {
		columns[0].Numeric = false
		o.Notice(fmt.Sprintf("%s: the first column has no name, so it is read as row labels and called %q", s.in.name, columns[0].Name))
	}
	return columns, nil
}

// allNumbers reports whether the cells hold a number and no word.
func allNumbers(cells [][]byte) bool {
	var t tally
	for _, cell := range cells {
		t.add(cell)
	}
	return t.numbers > 0 && t.words == 0
}

func nameColumns(s *scanner, header bool) ([]Column, error) {
	columns := make([]Column, len(s.cells))
	seen := make(map[string]int, len(s.cells))
	for i, cell := range s.cells {
		if !utf8.Valid(cell) || bytes.IndexByte(cell, 0) >= 0 {
			return nil, fmt.Errorf("%s, line %d: column %d is not UTF-8 text; save the table as CSV in UTF-8", s.in.name, s.line, i+1)
		}
		name := strings.TrimSpace(string(cell))
		if !header || name == "" {
			name = "c" + strconv.Itoa(i+1)
		}
		if first, taken := seen[name]; taken {
			return nil, fmt.Errorf("%s: columns %d and %d are both named %s; rename one", s.in.name, first+1, i+1, excerpt(name))
		}
		seen[name], columns[i].Name = i, name
	}
	return columns, nil
}

// tally counts the cells of a column that are not missing.
type tally struct{ numbers, words int }

func (t *tally) add(cell []byte) {
	switch _, kind := parseNumber(cell); kind {
	case cellNumber:
		t.numbers++
	case cellWord:
		t.words++
	}
}

// tallyFirstRows reports whether the first rows were all the rows.
func tallyFirstRows(s *scanner, tallies []tally) (whole bool, err error) {
	var timeout <-chan time.Time
	for s.row < judgedRows && (s.row == 0 || s.used < judgedBytes) {
		switch err := s.scan(context.Background(), timeout); {
		case errors.Is(err, io.EOF):
			return true, nil
		case errors.Is(err, errQuiet):
			return false, nil
		case err != nil:
			return false, err
		}
		if timeout == nil {
			timeout = time.After(linger)
		}
		for i, cell := range s.cells {
			tallies[i].add(cell)
		}
	}
	return false, nil
}

// tallyLateColumns reads the file a second time to find the first cells of the
// columns that start with missing ones, and reports whether it reached the end.
// It leaves faults in the file for the first reader to meet in their turn.
func tallyLateColumns(in *input, format Format, header bool, tallies []tally) (whole bool) {
	var late []int
	for i, t := range tallies {
		if t == (tally{}) {
			late = append(late, i)
		}
	}
	if len(late) == 0 {
		return false
	}
	second, err := in.again()
	if err != nil {
		return false
	}
	s, err := newScanner(second, format)
	if err != nil {
		return false
	}
	for s.width = len(tallies); len(late) > 0; {
		if err := s.scan(context.Background(), nil); err != nil {
			return errors.Is(err, io.EOF)
		}
		if header && s.row == 1 {
			continue
		}
		open := late[:0]
		for _, i := range late {
			if tallies[i].add(s.cells[i]); tallies[i].numbers+tallies[i].words < judgedRows {
				open = append(open, i)
			}
		}
		late = open
	}
	return false
}

// judge leans towards numbers: a word in a number column is an error, whereas
// a number column taken for text would drop out of the features unseen.
func judge(columns []Column, tallies []tally, whole bool, notice func(string)) {
	var empty, unknown, mixed []string
	for i, t := range tallies {
		c := &columns[i]
		c.Numeric = t.numbers >= t.words
		switch {
		case t == (tally{}) && whole:
			c.Numeric, empty = false, append(empty, c.Name)
		case t == (tally{}):
			unknown = append(unknown, c.Name)
		case !c.Numeric && t.numbers > 0:
			mixed = append(mixed, c.Name)
		}
	}
	if len(empty) > 0 {
		notice("columns with no values are not counted as numeric: " + listNames(empty))
	}
	if len(unknown) > 0 {
		notice("columns with no values in the first rows are counted as numeric: " + listNames(unknown))
	}
	if len(mixed) > 0 {
		notice("columns with some numbers but more words are counted as text: " + listNames(mixed))
	}
}
