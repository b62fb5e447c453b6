package table

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/kernflow/kernflow/internal/table/scalar"
)

const (
	// With at most minVotes values in a column, lookaheadRows more rows join the vote.
	minVotes      = 3
	lookaheadRows = 2
)

// votes chooses a pipe's value types and decimal mark by majority when bad rows are marked.
// It depends on the order of the rows and not on their timing, so a replay marks the same rows.
type votes struct {
	scanner *scanner
	stats   []columnStats // of each column
	started bool
	// fixedMark says that the user or the format gives the decimal mark.
	fixedMark bool
	// ahead returns the rows after the current one, as far as they have arrived.
	ahead func() cellRows
}

// add counts the current row, which must fit the table.
func (v *votes) add(r *cellReader, fields []Field, cells [][]byte) {
	if !v.started {
		// Discard the types inferred at opening, which depend on timing.
		for _, f := range fields {
			if f.strict() {
				r.valueTypes[f.Column] = numberType
			}
		}
		v.started = true
	}
	countValues(v.stats, r, fields, cells)
}

func countValues(stats []columnStats, r *cellReader, fields []Field, cells [][]byte) {
	for i := range fields {
		if f := &fields[i]; f.strict() && stats[f.Column].cells < inferenceRows {
			// Words do not count, or a long run of "Bad Input" would fill the sample.
			if cell := r.rewrite(f.Column, cells[f.Column]); isValue(cell) {
				stats[f.Column].add(cell)
			}
		}
	}
}

func isValue(cell []byte) bool {
	return shapeOf(withoutUnit(cell)) == shapeValue || valueTypeOf(cell) == boolType
}

// recount updates the types after a cell of the current row was rejected. With few votes, it waits for more rows.
func (v *votes) recount(ctx context.Context, timeout <-chan time.Time, r *cellReader, fields []Field, cells [][]byte) error {
	rejected, tooFew := false, false
	for _, f := range fields {
		if cell := cells[f.Column]; f.strict() && isValue(r.rewrite(f.Column, cell)) {
			if _, kind := r.number(f.Column, cell); kind >= scalar.Word {
				rejected, tooFew = true, tooFew || v.stats[f.Column].cells <= minVotes
			}
		}
	}
	if !rejected {
		return nil
	}
	stats := v.stats
	if tooFew {
		var err error
		if stats, err = v.withNextRows(ctx, timeout, r, fields); err != nil {
			return err
		}
	}
	var points, commas int
	for _, f := range fields {
		if f.strict() {
			t := &stats[f.Column]
			r.valueTypes[f.Column] = max(t.valueType(), numberType)
			points += t.points
			commas += t.commas
		}
	}
	switch {
	case v.fixedMark:
	case commas > max(points, 1) && r.mark != ',':
		r.assumePoint = false
		r.setMark(',')
	case points > commas:
		r.setMark('.')
	}
	return nil
}

func (v *votes) withNextRows(ctx context.Context, timeout <-chan time.Time, r *cellReader, fields []Field) ([]columnStats, error) {
	v.scanner.keep = true // for the current row's cells
	defer func() { v.scanner.keep = false }()
	for {
		stats, rows := slices.Clone(v.stats), v.ahead()
		var err error
		for n := 0; n < lookaheadRows && (err == nil || isBadRow(err)); n++ {
			err = rows.scan(ctx, nil)
			if err == nil {
				countValues(stats, r, fields, rows.current())
			}
		}
		if !errors.Is(err, errTimeout) || len(v.scanner.unread()) > maxRowBytes {
			return stats, nil
		}
		if err := v.scanner.fillUntil(ctx, timeout, lineEnds); err != nil {
			return nil, err
		}
	}
}
