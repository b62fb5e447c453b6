package table

import (
	"bytes"
	"context"
	"math"
	"time"
	"unicode/utf8"
)

// hasNUL detects the zero bytes that a crash leaves in a file. In JSON a NUL is escaped, so it is meant.
func (t *cellSource) hasNUL(cell []byte) bool { return t.kinds == nil && bytes.IndexByte(cell, 0) >= 0 }

// appendOrMark adds the next row to the batch, even if it is bad.
func (t *cellSource) appendOrMark(ctx context.Context, timeout <-chan time.Time, fields []Field) (err error) {
	text, cells := len(t.text), len(t.valid)
	gather := func() error {
		err := t.appendRow(fields)
		if err != nil {
			t.text, t.ends, t.valid = t.text[:text], t.ends[:cells+1], t.valid[:cells]
		}
		return err
	}
	if !t.awaitingVotes {
		err = t.rows.scan(ctx, timeout)
		if err == nil {
			if t.votes != nil {
				t.votes.add(&t.cells, fields, t.rows.current())
			}
			err = gather()
			t.awaitingVotes = err != nil && t.votes != nil
		}
	}
	if t.awaitingVotes {
		if err := t.votes.recount(ctx, timeout, &t.cells, fields, t.rows.current()); err != nil {
			return err
		}
		t.awaitingVotes = false
		err = gather()
	}
	if !isBadRow(err) {
		return err
	}
	t.badRowLog.add(err)
	t.appendMarked(fields)
	return nil
}

// appendMarked adds the current row with null numbers, and keeps its other valid cells.
func (t *cellSource) appendMarked(fields []Field) {
	cells := t.rows.current()
	for _, f := range fields {
		if f.Number {
			t.numbers = append(t.numbers, math.NaN())
			continue
		}
		var cell []byte
		if f.Column < len(cells) {
			cell = cells[f.Column]
		}
		valid := len(cell) > 0 && utf8.Valid(cell) && !t.hasNUL(cell) && fitsKind(t.kind(f.Column), cell)
		if valid {
			t.text = append(t.text, cell...)
		}
		t.ends = append(t.ends, len(t.text))
		t.valid = append(t.valid, valid)
	}
}
