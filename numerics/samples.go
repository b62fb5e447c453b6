package numerics

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
)

// Samples are labelled rows: Y[i] is the target of row i of X. All numbers must be finite.
type Samples struct {
	X Matrix
	Y []float64
	// Weights is nil for equal weights. Each is 0, or from 1e-50 to 1e50.
	Weights []float64
}

func (s Samples) weight(i int) float64 {
	if s.Weights == nil {
		return 1
	}
	return s.Weights[i]
}

func (s Samples) slice(from, to int) Samples {
	if s.X, s.Y = s.X.slice(from, to), s.Y[from:to]; s.Weights != nil {
		s.Weights = s.Weights[from:to]
	}
	return s
}

// newest returns the samples within a window, or all for 0.
func (s Samples) newest(window int) Samples {
	if window == 0 {
		return s
	}
	return s.slice(max(s.X.Rows-window, 0), s.X.Rows)
}

func (s Samples) pick(rows []int) Samples {
	picked := Samples{X: s.X.pick(rows), Y: Matrix{len(s.Y), 1, s.Y}.pick(rows).Data}
	if s.Weights != nil {
		picked.Weights = Matrix{len(s.Weights), 1, s.Weights}.pick(rows).Data
	}
	return picked
}

func (s Samples) check(minRows int) error {
	if err := s.X.checkSamples(minRows); err != nil {
		return err
	}
	if len(s.Y) != s.X.Rows {
		return fmt.Errorf("%d samples have %d targets", s.X.Rows, len(s.Y))
	}
	if i := firstNonFinite(s.Y); i >= 0 {
		return fmt.Errorf("sample %d has the target %v; targets must be finite", i+1, s.Y[i])
	}
	if s.Weights != nil && len(s.Weights) != s.X.Rows {
		return fmt.Errorf("%d samples have %d weights", s.X.Rows, len(s.Weights))
	}
	if i := slices.IndexFunc(s.Weights, func(w float64) bool { return w != 0 && !(w >= 1e-50 && w <= 1e50) }); i >= 0 {
		return fmt.Errorf("sample %d has the weight %v; a weight is 0, or from 1e-50 to 1e50", i+1, s.Weights[i])
	}
	if minRows > 0 && s.Weights != nil && slices.Max(s.Weights) == 0 {
		return errors.New("every sample has the weight 0")
	}
	return nil
}

// checkAdded accepts more samples for a model with so many features, which has weights or not.
func (s Samples) checkAdded(features int, weighted bool) error {
	if s.X.Rows > 0 && (s.Weights != nil) != weighted {
		return errors.New("added samples must have weights if, and only if, the first ones did")
	}
	return cmp.Or(s.X.checkQueries(features), s.check(0))
}
