package kinds

import (
	"math"
	"slices"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/base/feedback"
	"github.com/kernflow/kernflow/internal/compute/vec"
	"github.com/kernflow/kernflow/internal/model"
	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/internal/series"
	"github.com/kernflow/kernflow/numerics"
)

// OfMatrix decides as a [Survey] does, for a whole table whose features are all named, and are the columns of x. target may be nil.
// Only the columns that could have a stray are surveyed.
func OfMatrix(spec model.Spec, x numerics.Matrix, target []float64, to feedback.Reporter) (model.Spec, error) {
	doubtful, calm := spec, map[string]*amounts{}
	doubtful.Features = nil
	var places []int
	eachOutline(x, func(j int, o *outline) {
		if name := spec.Features[j]; !o.isCalm() {
			doubtful.Features, places = append(doubtful.Features, name), append(places, j)
		} else if spec.Predicts() { // a floor needs the two ends
			calm[name] = &amounts{name: name, high: tail{{value: slices.Max(o.highs[:])}}, low: tail{{value: -slices.Min(o.lows[:])}}}
		}
	})
	s := NewSurvey(doubtful, series.Config{})
	const block = 1 << 16
	for from := 0; from < x.Rows && (places != nil || target != nil); from += block {
		rows := min(block, x.Rows-from)
		picked := numerics.Matrix{Rows: rows, Cols: len(places), Data: make([]float64, 0, rows*len(places))}
		for i := 0; i < rows && places != nil; i++ {
			for _, j := range places {
				picked.Data = append(picked.Data, x.Data[(from+i)*x.Cols+j])
			}
		}
		columns := column.Split(picked, doubtful.Features)
		if target != nil {
			columns = append(columns, codec.Floats(spec.Target, target[from:from+rows]))
		}
		b, err := codec.NewBatch(columns...)
		if err == nil {
			_, err = s.Add(b)
		}
		if err != nil {
			return spec, err
		}
	}
	for name, a := range calm {
		s.numbers[name] = a
	}
	s.spec, s.unlisted = spec, x.Cols-len(places)-len(calm)
	return s.Decide(to)
}

// outline has the ends of a column within each of some parts of its rows. There is one part more than a column has strays at an end,
// so if the parts' ends differ, the innermost of them lies within the rest.
type outline struct{ lows, highs [maxStrays + 1]float64 }

// eachOutline passes over gaps. A part without any number has infinite ends.
func eachOutline(x numerics.Matrix, visit func(j int, o *outline)) {
	// The rows are dealt out to the parts in turn. So a round of them is one vector, and a trend narrows no part.
	const parts, leastWidth = maxStrays + 1, 256
	round := parts * x.Cols
	width := round * (1 + leastWidth/round)
	lows, highs := slices.Repeat([]float64{math.Inf(1)}, width), slices.Repeat([]float64{math.Inf(-1)}, width)
	const strip = 1 << 11 // of the ends, which stay in cache while all rounds pass
	for from := 0; from < width; from += strip {
		for at := from; at < len(x.Data); at += width {
			vec.Widen(lows[from:], highs[from:], x.Data[at:min(at+min(strip, width-from), len(x.Data))])
		}
	}
	for at := round; at < width; at++ {
		lows[at%round], highs[at%round] = min(lows[at%round], lows[at]), max(highs[at%round], highs[at])
	}
	var o outline
	for j := range x.Cols {
		for part := range parts {
			o.lows[part], o.highs[part] = lows[part*x.Cols+j], highs[part*x.Cols+j]
		}
		visit(j, &o)
	}
}

// isCalm reports whether the column surely has no stray: one would have to include its least or greatest value.
func (o *outline) isCalm() bool {
	least, from, to, greatest := o.lows[0], o.lows[0], o.highs[0], o.highs[0]
	for i := 1; i < len(o.lows); i++ {
		low, high := o.lows[i], o.highs[i]
		if slices.Contains(o.lows[:i], low) || slices.Contains(o.highs[:i], high) {
			return false
		}
		least, from, to, greatest = min(least, low), max(from, low), min(to, high), max(greatest, high)
	}
	return from < to && (greatest-to)/(to-from) < farOff && (from-least)/(to-from) < farOff && !mayBeCode(least) && !mayBeCode(greatest)
}
