package transform

import (
	"math"
	"slices"

	"github.com/kernflow/kernflow/numerics"
)

// FlaggingGaps returns a copy in which the first inputs, which are the features, also say where they have a gap.
// It takes rows as Encode does, and returns nil if no feature has enough gaps to learn from. The encoding may be nil.
func (e *Encoding) FlaggingGaps(x numerics.Matrix, features int) *Encoding {
	const leastRows = 5
	if e == nil || !e.Impute {
		return nil
	}
	flagged, names := &Encoding{Inputs: slices.Clone(e.Inputs), Impute: true}, e.Outputs()
	var patterns [][]int
	for j := range features {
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
	if patterns == nil {
		return nil
	}
	return flagged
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
