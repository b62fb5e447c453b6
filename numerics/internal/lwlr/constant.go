package lwlr

import (
	"math"
	"slices"

	"github.com/kernflow/kernflow/numerics/internal/data"
	"github.com/kernflow/kernflow/numerics/internal/store"
)

// A feature that was constant at the fit has no deviation to be scaled by, so its samples are stored in its own units.
// Those must not matter. While it is constant, it counts for nothing. Once live samples move it, its scale is half of their
// greatest move. That depends only on the samples held, so workers agree however they came by them.

func (m *Model) findConstants() (constants []int) {
	for j, divisor := range m.scaling.Divisor {
		if m.config.Scale != data.ScaleNone && divisor == 1 && m.Low[j] == 0 && m.High[j] == 0 {
			constants = append(constants, j)
		}
	}
	return constants
}

// rescale returns the model on those scales, or nil if no constant has moved. last is that from before some samples were added.
func (m *Model) rescale(last *Model, added store.Columns) *Model {
	scaling, moved := m.scaling, false
	for _, j := range m.constants {
		if half := max(-m.Low[j], m.High[j]) / 2; half > 0 {
			if !moved {
				scaling.Divisor, moved = slices.Clone(scaling.Divisor), true
			}
			scaling.Divisor[j] = half
		}
	}
	if !moved {
		return nil
	} else if last == nil || !slices.Equal(last.scaling.Divisor, scaling.Divisor) {
		last, added = &Model{config: m.config, scaling: scaling, constants: m.constants}, m.All()
	}
	added = added.NewLike(added.Count).Slice(0, 0).Append(added)
	for _, j := range m.constants {
		for i := range added.Column(j) {
			added.Column(j)[i] /= scaling.Divisor[j]
		}
	}
	return last.withSamples(added)
}

// atConstants returns the queries with each feature that is still constant at its value, and the rows in which that changed one.
func (m *Model) atConstants(queries data.Matrix) (_ data.Matrix, moved []int) {
	for _, j := range m.constants {
		for i := 0; i < queries.Rows && m.Low[j] == 0 && m.High[j] == 0; i++ {
			if v := queries.Row(i)[j]; m.scaling.Centred(j, v) != 0 && math.Abs(v) <= math.MaxFloat64 {
				if moved == nil {
					queries.Data = slices.Clone(queries.Data)
				}
				queries.Row(i)[j], moved = m.scaling.Centre[j], append(moved, i)
			}
		}
	}
	return queries, moved
}
