package table

import (
	"bytes"
	"math"

	"github.com/kernflow/kernflow/internal/table/scalar"
)

// decimals parses a file's numbers, and infers its decimal mark from them.
type decimals struct {
	mark byte // 0 until a cell shows it
	// assumePoint is set once a number like 1.234 is read with a point though no cell shows the mark.
	assumePoint bool
	// search scans the file for a cell that shows the mark, and returns 0 if none does. It may be nil.
	search func() byte
	// notify is called with ',' for a decimal comma, and with 0 for an assumed point. It may be nil.
	notify func(mark byte)
}

// plain reports whether scalar.ParseNumber's result is final, because the mark is a point.
func (d *decimals) plain() bool { return d.mark == '.' || d.assumePoint }

func (d *decimals) parse(cell []byte) (float64, scalar.Kind) {
	if d.mark != 0 {
		return scalar.ParseMarked(cell, d.mark)
	}
	r := scalar.Parse(cell)
	switch {
	case r.Mark == ',' && d.assumePoint:
		return math.NaN(), scalar.Word
	case r.Kind != scalar.Ambiguous:
		d.setMark(r.Mark)
		return r.Value, r.Kind
	case d.search != nil:
		if mark := d.search(); mark == '.' || !d.assumePoint {
			d.setMark(mark)
		}
		d.search = nil
		return d.parse(cell)
	case bytes.IndexByte(cell, ',') >= 0:
		return math.NaN(), scalar.Ambiguous
	case !d.assumePoint && d.notify != nil:
		d.notify(0)
	}
	d.assumePoint = true
	return r.Value, scalar.Number
}

func (d *decimals) setMark(mark byte) {
	d.mark = mark
	if mark == ',' && d.notify != nil {
		d.notify(mark)
	}
}
