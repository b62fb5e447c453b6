package kpca

import (
	"cmp"
	"errors"

	"github.com/kernflow/kernflow/numerics/internal/data"
)

// Stream passes all samples to yield in blocks, the same on every call.
type Stream func(yield func(block data.Matrix) error) error

// filter passes on the rows for which keep is true, given their number.
func (s Stream) filter(keep func(row int) bool) Stream {
	return func(yield func(data.Matrix) error) error {
		seen := 0
		return s(func(block data.Matrix) error {
			for from, to := 0, 0; from < block.Rows; from = to + 1 {
				for to = from; to < block.Rows && keep(seen+to); {
					to++
				}
				if to > from {
					if err := yield(block.Slice(from, to)); err != nil {
						return err
					}
				}
			}
			seen += block.Rows
			return nil
		})
	}
}

var errSamplesChanged = errors.New("the samples changed while the fit was reading them")

// eachChecked runs the stream, and fails unless it has at least two rows, all finite and of one length.
func (s Stream) eachChecked(yield func(data.Matrix) error) error {
	rows, cols := 0, 0
	err := s(func(block data.Matrix) error {
		cols = cmp.Or(cols, block.Cols)
		if err := block.CheckQueries(cols); err != nil || block.Rows == 0 {
			return err
		}
		if err := block.CheckFinite(rows); err != nil {
			return err
		}
		rows += block.Rows
		return yield(block)
	})
	if err == nil && rows < 2 {
		return data.NewMatrix(rows, 1).CheckSamples(2)
	}
	return err
}
