package numerics

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
)

// Matrix is a table of numbers stored row by row: element (i, j) is Data[i*Cols+j].
type Matrix struct {
	Rows, Cols int
	Data       []float64
}

func newMatrix(rows, cols int) Matrix {
	return Matrix{Rows: rows, Cols: cols, Data: make([]float64, rows*cols)}
}

// Row returns row i without copying it.
func (m Matrix) Row(i int) []float64 {
	return m.Data[i*m.Cols : (i+1)*m.Cols : (i+1)*m.Cols]
}

// slice returns rows [from, to) without copying them.
func (m Matrix) slice(from, to int) Matrix {
	return Matrix{Rows: to - from, Cols: m.Cols, Data: m.Data[from*m.Cols : to*m.Cols]}
}

func (m Matrix) checkShape() error {
	if m.Cols < 1 {
		return fmt.Errorf("a matrix needs at least one column, not %d", m.Cols)
	}
	if len(m.Data)%m.Cols != 0 || len(m.Data)/m.Cols != m.Rows {
		return fmt.Errorf("a %d by %d matrix cannot hold %d numbers", m.Rows, m.Cols, len(m.Data))
	}
	return nil
}

// checkSamples accepts a well-formed matrix of finite numbers with enough rows.
func (m Matrix) checkSamples(minRows int) error {
	if err := m.checkShape(); err != nil {
		return err
	}
	if m.Rows < minRows {
		return fmt.Errorf("too few samples: the fit needs at least %d and got %d", minRows, m.Rows)
	}
	if i := firstNonFinite(m.Data); i >= 0 {
		return fmt.Errorf("sample %d has %v in feature %d; samples must be finite", i/m.Cols+1, m.Data[i], i%m.Cols+1)
	}
	return nil
}

// checkQueries accepts a well-formed matrix with the model's number of features.
func (m Matrix) checkQueries(features int) error {
	if m.Cols != features {
		return fmt.Errorf("the model has %d features but the rows have %d", features, m.Cols)
	}
	return m.checkShape()
}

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

// firstNonFinite returns the index of the first NaN or infinity, or -1.
func firstNonFinite(values []float64) int {
	for i, v := range values {
		if !(math.Abs(v) <= math.MaxFloat64) {
			return i
		}
	}
	return -1
}
