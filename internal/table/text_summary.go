package table

import (
	"context"
	"errors"
	"strconv"
)

// shape is what a cell looks like.
type shape int8

const (
	shapeEmpty shape = iota
	shapeMissing
	shapeValue // a number or a date
	shapeWord
)

func shapeOf(cell []byte) shape {
	switch kind := parseCell(cell).kind; {
	case len(cell) == 0:
		return shapeEmpty
	case kind == cellMissing:
		return shapeMissing
	case kind != cellWord || valueTypeOf(cell) == timeType:
		return shapeValue
	}
	return shapeWord
}

// recordSummary is what a record looks like. One that could not be split has no shapes.
type recordSummary struct {
	start  bookmark
	shapes []shape
	// used is the width without empty cells at the end.
	used, values, words int
	first               string
	quoted, comment     bool
	// numbered says that the cells after the first are 0, 1, 2 and so on, as pandas names columns.
	numbered bool
}

func summarise(s *scanner) recordSummary {
	k := recordSummary{start: s.start, first: string(s.cells[0]), quoted: s.quoted, comment: s.looksLikeComment(), numbered: len(s.cells) > 1}
	for i, cell := range s.cells {
		k.shapes = append(k.shapes, shapeOf(cell))
		k.numbered = k.numbered && (i == 0 || string(cell) == strconv.Itoa(i-1))
		switch k.shapes[i] {
		case shapeEmpty:
			continue
		case shapeValue:
			k.values++
		case shapeWord:
			k.words++
		case shapeMissing:
		}
		k.used = i + 1
	}
	return k
}

// summariseHead returns the first records, and how many of them could not be split.
func (l *layout) summariseHead(s *scanner) (head []recordSummary, unsplit int) {
	from, rows := s.used, 0
	for rows < layoutRows && (rows < minLayoutRows || s.used-from < layoutBytes) && s.used-from < maxRowBytes {
		err := s.record(context.Background(), nil)
		if err == nil {
			head = append(head, summarise(s))
		} else if errors.Is(err, s.end) {
			return head, unsplit
		} else {
			l.tooWide = l.tooWide || len(head) == 0 && errors.Is(err, errTooWide)
			head = append(head, recordSummary{start: s.start, words: 1, used: 1})
			unsplit++
			if !s.marking {
				_ = s.skipLine() // the next record reports any error
			}
		}
		s.gap = 0
		if !head[len(head)-1].comment || len(head) > 100*layoutRows {
			rows++
		}
	}
	l.complete = true
	return head, unsplit
}
