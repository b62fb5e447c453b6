package table

import (
	"bytes"
	"context"
	"math"
	"time"
	"unicode/utf8"
)

// hasNUL finds what a crash leaves in a file. JSON can spell a NUL only on purpose.
func (t *cellSource) hasNUL(cell []byte) bool { return t.kinds == nil && bytes.IndexByte(cell, 0) >= 0 }

// gatherOrMark adds the next row to the batch, even if it is bad.
func (t *cellSource) gatherOrMark(ctx context.Context, timeout <-chan time.Time, fields []Field) (err error) {
	text, cells := len(t.text), len(t.valid)
	gather := func() error {
		err := t.gatherRow(fields)
		if err != nil {
			t.text, t.ends, t.valid = t.text[:text], t.ends[:cells+1], t.valid[:cells]
		}
		return err
	}
	if !t.undecided {
		if err = t.rows.scan(ctx, timeout); err == nil {
			if t.votes != nil {
				t.votes.add(&t.cells, fields, t.rows.current())
			}
			err = gather()
			t.undecided = err != nil && t.votes != nil
		}
	}
	if t.undecided {
		if err := t.votes.reconsider(ctx, timeout, &t.cells, fields, t.rows.current()); err != nil {
			return err
		}
		t.undecided, err = false, gather()
	}
	if !isBadRow(err) {
		return err
	}
	t.marker.add(err)
	t.gatherMarked(fields)
	return nil
}

// gatherMarked adds the current row without its numbers, and with the other cells that are sound.
func (t *cellSource) gatherMarked(fields []Field) {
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
		sound := len(cell) > 0 && utf8.Valid(cell) && !t.hasNUL(cell) && holds(t.kind(f.Column), cell)
		if sound {
			t.text = append(t.text, cell...)
		}
		t.ends, t.valid = append(t.ends, len(t.text)), append(t.valid, sound)
	}
}
