package table

import (
	"context"
	"errors"
	"slices"
	"time"
)

const (
	// A column's spelling is in doubt until it has this many values, which are sought in doubtRows further rows.
	quorum    = 3
	doubtRows = 2
)

// votes settles how a feed spells its numbers while bad rows are marked. It goes by the rows so far
// and not by those that happen to have arrived, so that a feed that is started again is marked alike.
type votes struct {
	scanner *scanner
	tallies []tally // of each column
	begun   bool
	// fixedMark says that the user or the format gives the decimal mark.
	fixedMark bool
	// ahead returns the rows after the current one, as far as they have arrived.
	ahead func() cellRows
}

// add takes in the current row, which fits the table.
func (v *votes) add(r *cellReader, fields []Field, cells [][]byte) {
	if !v.begun {
		// What was judged from the rows that came in time counts for nothing.
		for _, f := range fields {
			if f.Number && !f.Lenient {
				r.spellings[f.Column] = asNumber
			}
		}
		v.begun = true
	}
	countValues(v.tallies, r, fields, cells)
}

func countValues(tallies []tally, r *cellReader, fields []Field, cells [][]byte) {
	for i := range fields {
		if f := &fields[i]; f.Number && !f.Lenient && tallies[f.Column].cells < judgedRows {
			// Words are left out, or an outage would use up the vote.
			if cell := r.apply(cells[f.Column]); isSomeValue(cell) {
				tallies[f.Column].add(cell)
			}
		}
	}
}

func isSomeValue(cell []byte) bool { return shapeOf(cell) == shapeValue || spellingOf(cell) == asTruth }

// reconsider lets the majority decide, after a cell of the current row was refused. In doubt, it waits for the next rows.
func (v *votes) reconsider(ctx context.Context, timeout <-chan time.Time, r *cellReader, fields []Field, cells [][]byte) error {
	disputed, doubt := false, false
	for _, f := range fields {
		if cell := cells[f.Column]; f.Number && !f.Lenient && isSomeValue(r.apply(cell)) {
			if _, kind := r.number(f.Column, cell); kind >= cellWord {
				disputed, doubt = true, doubt || v.tallies[f.Column].cells <= quorum
			}
		}
	}
	if !disputed {
		return nil
	}
	tallies := v.tallies
	if doubt {
		var err error
		if tallies, err = v.withNextRows(ctx, timeout, r, fields); err != nil {
			return err
		}
	}
	var points, commas int
	for _, f := range fields {
		if t := &tallies[f.Column]; f.Number && !f.Lenient {
			r.spellings[f.Column], points, commas = max(t.spelling(), asNumber), points+t.points, commas+t.commas
		}
	}
	switch {
	case v.fixedMark:
	case commas > max(points, 1) && r.mark != ',':
		r.presumed = false
		r.settle(',')
	case points > commas:
		r.settle('.')
	}
	return nil
}

func (v *votes) withNextRows(ctx context.Context, timeout <-chan time.Time, r *cellReader, fields []Field) ([]tally, error) {
	v.scanner.keep = true // for the current row's cells
	defer func() { v.scanner.keep = false }()
	for {
		tallies, rows := slices.Clone(v.tallies), v.ahead()
		var err error
		for n := 0; n < doubtRows && (err == nil || isBadRow(err)); n++ {
			if err = rows.scan(ctx, nil); err == nil {
				countValues(tallies, r, fields, rows.current())
			}
		}
		if !errors.Is(err, errQuiet) || len(v.scanner.unread()) > maxRowBytes {
			return tallies, nil
		}
		if err := v.scanner.fillUntil(ctx, timeout, lineEnds); err != nil {
			return nil, err
		}
	}
}
