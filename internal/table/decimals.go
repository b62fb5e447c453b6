package table

import (
	"bytes"
	"cmp"
	"math"
	"slices"

	"github.com/kernflow/kernflow/internal/table/scalar"
)

// decimals parses a file's numbers, and infers its decimal mark from them.
type decimals struct {
	mark byte // 0 until a cell shows it
	// assumePoint is set once a number like 1.234 is read with a point though no cell shows the mark.
	assumePoint bool
	// doubtful has the columns in which that must not be assumed. It may be nil.
	doubtful map[int]bool
	// search scans the file for a cell that shows the mark, and returns 0 if none does. It may be nil.
	search func() byte
	// notify is called with ',' for a decimal comma, and with 0 for an assumed point. It may be nil.
	notify func(mark byte)
}

// thousandsStats tells whether a column has numbers like 987 beside those like 1.234, whose point may then separate thousands.
type thousandsStats struct {
	// leastDotted is the least size of those like 1.234, and largestWhole the largest of those with no mark.
	leastDotted, largestWhole float64
}

func (s *thousandsStats) add(cell []byte, p scalar.Parsed) {
	switch size := math.Abs(p.Value); {
	case p.Kind == scalar.Ambiguous && bytes.IndexByte(cell, '.') >= 0:
		s.leastDotted = min(cmp.Or(s.leastDotted, size), size)
	case p.Kind == scalar.Number && p.Mark == 0 && size != 99 && size != 999 && size != 9999: // those are codes for a gap
		s.largestWhole = max(s.largestWhole, size)
	}
}

func (s *thousandsStats) likely() bool {
	return s.leastDotted > 0 && s.largestWhole > 10*s.leastDotted && s.largestWhole < 1000
}

var markNames = map[string]byte{"point": '.', "comma": ','}

// plain reports whether scalar.ParseNumber's result is final, because the mark is a point.
func (d *decimals) plain() bool { return d.mark == '.' || d.assumePoint }

// parse takes the mark from the file, or else from the model. Failing both, 1.234 has a point unless its column casts doubt on that.
func (d *decimals) parse(cell []byte, column int, f *cellFormat) (float64, scalar.Kind) {
	if d.mark != 0 {
		return scalar.ParseMarked(cell, d.mark)
	}
	r := scalar.Parse(cell)
	hasComma, stored := bytes.IndexByte(cell, ',') >= 0, markNames[f.stored.Decimal]
	switch {
	case r.Mark == ',' && d.assumePoint && stored == ',':
		return r.Value, r.Kind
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
		return d.parse(cell, column, f)
	case stored != 0 && (hasComma || !d.assumePoint || d.doubtful[column]):
		return scalar.ParseMarked(cell, stored)
	case hasComma || d.doubtful[column]:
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

// searchFile sets up the search for the decimal mark of a text table.
func (r *cellReader) searchFile(stats []columnStats, delimiter byte) {
	r.doubtful = map[int]bool{}
	for i := range stats {
		if stats[i].thousands.likely() {
			r.doubtful[i] = true
		}
	}
	r.search = func() (mark byte) {
		whole := make([]thousandsStats, len(stats))
		r.eachRow(func(cells [][]byte) bool {
			for i, cell := range cells {
				if stats[i].numeric() {
					cell = withoutUnit(r.Rewrite(cell))
					p := scalar.Parse(cell)
					mark = cmp.Or(mark, p.Mark)
					whole[i].add(cell, p)
				}
			}
			return mark == 0
		})
		for i := range whole {
			if whole[i].likely() && mark == 0 {
				r.doubtful[i], r.formats[i].special = true, true
			}
		}
		return mark
	}
	r.setMark(r.mark)
	// In a comma-separated file, a decimal comma must show in the first rows.
	r.assumePoint = r.mark == 0 && delimiter == ',' && len(r.doubtful) == 0 && !slices.ContainsFunc(stats, func(t columnStats) bool { return t.ambiguous > 0 })
}
