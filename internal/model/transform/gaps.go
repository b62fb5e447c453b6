package transform

import (
	"math"
	"slices"

	"github.com/kernflow/kernflow/numerics"
)

// ForMetric returns a copy that hides nothing from a learned metric, which finds out what matters. Levels with the same
// effect stay apart, and those of the first inputs, which are the features, that have enough gaps to learn from say where.
// It takes rows as Encode does. The encoding may be nil.
func (e *Encoding) ForMetric(x numerics.Matrix, features int) *Encoding {
	const leastRows = 5
	if e == nil {
		return nil
	}
	flagged, names := &Encoding{Inputs: slices.Clone(e.Inputs), Impute: e.Impute}, e.Outputs()
	var patterns [][]int
	for j := range features {
		flagged.Inputs[j].Effects = apart(e.Inputs[j].Effects)
		var gaps []int
		for i := range x.Rows {
			if math.IsNaN(x.Row(i)[j]) {
				gaps = append(gaps, i)
			}
		}
		// Columns that are always missing together share one indicator.
		repeats := slices.ContainsFunc(patterns, func(other []int) bool { return slices.Equal(other, gaps) })
		if in := &flagged.Inputs[j]; min(len(gaps), x.Rows-len(gaps)) >= leastRows && !repeats && !slices.Contains(names, in.flag()) {
			in.Flagged, patterns = true, append(patterns, gaps)
		}
	}
	return flagged
}

// apart moves each effect by a hair, so that none equals another, or the 0 of an unseen level.
func apart(effects []float64) []float64 {
	const hair = 1e-9
	effects = slices.Clone(effects)
	for level := range effects {
		effects[level] += hair * float64(level+1)
	}
	return effects
}

// Flags names the outputs that say where there is a gap. The encoding may be nil.
func (e *Encoding) Flags() (names []string) {
	for j := 0; e != nil && j < len(e.Inputs); j++ {
		if e.Inputs[j].Flagged {
			names = append(names, e.Inputs[j].flag())
		}
	}
	return names
}

func (in *Input) flag() string { return in.Name + "=missing" }
