package numerics

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/kernflow/kernflow/internal/record"
)

// Scale says how features are brought to a common unit before a fit.
type Scale string

const (
	// ScaleZ subtracts the mean and divides by the standard deviation (n − 1).
	// It is what the empty Scale means.
	ScaleZ Scale = "z"
	// ScaleNone leaves the features in their own units.
	ScaleNone Scale = "none"
)

// scaling maps a raw row to (row − centre) / spread. It is learned once and frozen.
// ScaleNone centres too, so that a large offset costs no precision.
type scaling struct {
	centre, spread []float64
}

func fitScaling(x Matrix, scale Scale) (scaling, error) {
	var moments runningMoments
	moments.add(x)
	return moments.scaling(scale)
}

func (r *runningMoments) scaling(scale Scale) (scaling, error) {
	if scale != "" && scale != ScaleZ && scale != ScaleNone {
		return scaling{}, fmt.Errorf("unknown scale %q; use z or none", scale)
	}
	s := scaling{centre: r.means(), spread: make([]float64, len(r.mean))}
	for j, squares := range r.squares {
		deviation := math.Sqrt(squares / float64(max(r.count-1, 1)))
		if !(deviation < 1e150) {
			return scaling{}, fmt.Errorf("feature %d varies too widely to square; express it in larger units", j+1)
		}
		if s.spread[j] = deviation; deviation == 0 || scale == ScaleNone {
			s.spread[j] = 1
		}
	}
	return s, nil
}

func (s scaling) features() int { return len(s.centre) }

// apply writes the scaled row to dst.
func (s scaling) apply(dst, row []float64) {
	for j, v := range row {
		dst[j] = (v - s.centre[j]) / s.spread[j]
	}
}

// scaled returns a scaled copy of x.
func (s scaling) scaled(x Matrix) Matrix {
	out := newMatrix(x.Rows, x.Cols)
	for i := range x.Rows {
		s.apply(out.Row(i), x.Row(i))
	}
	return out
}

func (s scaling) save(arrays record.Arrays) {
	arrays["centre"], arrays["spread"] = s.centre, s.spread
}

func loadScaling(arrays record.Arrays) (scaling, error) {
	s := scaling{centre: arrays["centre"], spread: arrays["spread"]}
	if len(s.centre) == 0 || len(s.spread) != len(s.centre) ||
		firstNonFinite(s.centre) >= 0 || firstNonFinite(s.spread) >= 0 || slices.Min(s.spread) <= 0 {
		return scaling{}, errors.New("the stored scaling is damaged")
	}
	return s, nil
}
