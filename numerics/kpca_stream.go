package numerics

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
)

// Stream shows yield all samples, in blocks that need stay valid only during the
// call, and stops at its first error. A fit runs it several times, and must see the same rows.
type Stream func(yield func(block Matrix) error) error

// stream shows yield the whole matrix, as one block.
func (m Matrix) stream(yield func(Matrix) error) error { return yield(m) }

// split passes on the rows for which keep is true, given their number.
func (s Stream) split(keep func(row int) bool) Stream {
	return func(yield func(Matrix) error) error {
		seen := 0
		return s(func(block Matrix) error {
			for from, to := 0, 0; from < block.Rows; from = to + 1 {
				for to = from; to < block.Rows && keep(seen+to); {
					to++
				}
				if to > from {
					if err := yield(block.slice(from, to)); err != nil {
						return err
					}
				}
			}
			seen += block.Rows
			return nil
		})
	}
}

// collect copies all rows into one matrix, and lets check refuse their number as it grows.
func (s Stream) collect(check func(rows int) error) (all Matrix, err error) {
	count := 0
	err = s.checked()(func(block Matrix) error {
		// The rest is only counted, so that the refusal can give the full size.
		if count += block.Rows; check(count) == nil {
			all = Matrix{Rows: count, Cols: block.Cols, Data: append(all.Data, block.Data...)}
		}
		return nil
	})
	return all, cmp.Or(err, check(count))
}

var errSamplesChanged = errors.New("the samples changed while the fit was reading them")

// checked fails unless the stream has at least two rows, all finite and of one length.
func (s Stream) checked() Stream {
	return func(yield func(Matrix) error) error {
		rows, cols := 0, 0
		err := s(func(block Matrix) error {
			cols = cmp.Or(cols, block.Cols)
			if err := block.checkQueries(cols); err != nil || block.Rows == 0 {
				return err
			}
			if i := firstNonFinite(block.Data); i >= 0 {
				return fmt.Errorf("sample %d has %v in feature %d; samples must be finite", rows+i/cols+1, block.Data[i], i%cols+1)
			}
			rows += block.Rows
			return yield(block)
		})
		if err == nil && rows < 2 {
			return newMatrix(rows, 1).checkSamples(2)
		}
		return err
	}
}

// reservoir keeps a seeded, uniform subset of the rows that it is shown.
type reservoir struct {
	size, seen int
	rng        *rand.Rand
	rows       [][]float64
}

func newReservoir(size int) *reservoir {
	return &reservoir{size: size, rng: rand.New(rand.NewPCG(1, 1))}
}

func (r *reservoir) add(block Matrix) {
	for i := range block.Rows {
		if r.seen++; r.seen <= r.size {
			r.rows = append(r.rows, slices.Clone(block.Row(i)))
		} else if at := r.rng.IntN(r.seen); at < r.size {
			copy(r.rows[at], block.Row(i))
		}
	}
}

func (r *reservoir) matrix() Matrix {
	return Matrix{Rows: len(r.rows), Cols: len(r.rows[0]), Data: slices.Concat(r.rows...)}
}
