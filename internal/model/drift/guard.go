// Package drift keeps a live model true while its plant changes: it holds back wild labels, and follows the recent errors.
package drift

import (
	"fmt"
	"math"
	"slices"

	"github.com/kernflow/kernflow/internal/compute/vec"
)

const (
	// A label is far if it lies more than farWidths of the range beyond it, and the range rests on enough labels.
	farWidths, enoughLabels = 2, 10
	// shiftLabels far labels that agree, among shiftMemory labels, are a shift of level.
	shiftLabels, shiftMemory = 3, 10
	// Far labels agree if their distances from the range are within this factor.
	agreement = 4
)

// Range spans the labels that a model has taken.
type Range struct {
	Low  float64 `json:"low"`
	High float64 `json:"high"`
	// Count stops rising once there are enough.
	Count int `json:"count"`
}

// RangeOf takes at least one label, and no NaN.
func RangeOf(labels []float64) Range {
	return Range{vec.Min(labels), vec.Max(labels), min(len(labels), enoughLabels)}
}

// With returns the range widened to a label, which must be finite.
func (r Range) With(label float64) Range {
	return r.Union(Range{label, label, min(r.Count+1, enoughLabels)})
}

// Union returns the range of both, which may share labels.
func (r Range) Union(other Range) Range {
	if r.Count == 0 {
		return other
	} else if other.Count == 0 {
		return r
	}
	return Range{min(r.Low, other.Low), max(r.High, other.High), max(r.Count, other.Count)}
}

// CanJudge reports whether the range comes from enough labels, and has a width.
func (r Range) CanJudge() bool { return r.Count >= enoughLabels && r.High > r.Low }

// excess is how far a label lies above the range, or negative, below it.
func (r Range) excess(label float64) float64 { return label - min(max(label, r.Low), r.High) }

// Far reports whether a label is more likely a mistake than a measurement.
func (r Range) Far(label float64) bool {
	return r.CanJudge() && math.Abs(r.excess(label)) > farWidths*(r.High-r.Low)
}

// Explain says why a label is held back.
func (r Range) Explain(label float64) string {
	return fmt.Sprintf("%.10g is far outside the earlier labels, %.6g to %.6g", label, r.Low, r.High)
}

// Guard is the one rule against wild labels: it holds back far ones until others agree with them. A copy is independent of the original.
type Guard[Row any] struct {
	Range
	Held []Held[Row] `json:"held,omitempty"`
}

// Held is a far label, with whatever is needed to learn it after all.
type Held[Row any] struct {
	Label float64 `json:"label"`
	Row   Row     `json:"row"`
	// Age counts the labels that have come since.
	Age int `json:"age"`
}

// Admit judges a finite label. If it is to be learned, ok is true, and earlier has the held rows that it confirms, to be learned first.
// row is called only for a label that is held back.
func (g *Guard[Row]) Admit(label float64, row func() Row) (earlier []Row, ok bool) {
	var held, others []Held[Row]
	far, wider := g.Far(label), g.With(label)
	for _, h := range g.Held {
		h.Age++
		if h.Age >= shiftMemory {
			continue
		}
		held = append(held, h)
		if ratio := g.excess(h.Label) / g.excess(label); far && ratio > 1.0/agreement && ratio < agreement {
			earlier, wider = append(earlier, h.Row), wider.With(h.Label)
		} else {
			others = append(others, h)
		}
	}
	if far && len(earlier)+1 < shiftLabels {
		g.Held = append(held, Held[Row]{Label: label, Row: row()})
		return nil, false
	}
	g.Range, g.Held = wider, others
	return earlier, true
}

// AdmitAll is a quick Admit for the usual batch, in which no label is far. If it returns false, it has done nothing,
// and each label must go through Admit. It ignores NaN.
func (g *Guard[Row]) AdmitAll(labels []float64) bool {
	if len(g.Held) > 0 || !g.CanJudge() || slices.ContainsFunc(labels, g.Far) {
		return false
	}
	for _, label := range labels {
		if label < g.Low || label > g.High {
			g.Range = g.With(label)
		}
	}
	return true
}

// Forget drops the held rows that match.
func (g *Guard[Row]) Forget(match func(Row) bool) {
	g.Held = slices.DeleteFunc(slices.Clone(g.Held), func(h Held[Row]) bool { return match(h.Row) })
}
