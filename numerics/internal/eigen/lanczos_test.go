package eigen

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/kernflow/kernflow/internal/base/effort"
)

// hardSpectrum has runs of equal and nearly equal eigenvalues, shorter and longer than a block, and may end in zeros or negative ones.
func hardSpectrum(rng *rand.Rand, n int) (values []float64) {
	rank, decay, longest := []int{n, n, 5, 70}[rng.IntN(4)], []float64{0.5, 0.9, 0.99}[rng.IntN(3)], []int{1, 7, 9, 30}[rng.IntN(4)]
	for level := 1.0; len(values) < rank; level *= decay {
		spread := []float64{0, 0, 1e-15, 1e-13, 1e-11, 1e-8}[rng.IntN(6)]
		for range 1 + rng.IntN(longest) {
			values = append(values, level+spread*rng.Float64())
		}
	}
	values = append(values[:rank], make([]float64, n-rank)...)
	for i := range []int{0, 0, 3, n / 2}[rng.IntN(4)] {
		values[n-1-i] = -2 * rng.Float64()
	}
	return values
}

func TestManyPairsMatchTheFullSolverOnHardSpectra(t *testing.T) {
	for seed := range uint64(effort.Cases(40)) {
		rng := rand.New(rand.NewPCG(seed, 5))
		n := maxDense + 1 + rng.IntN(100)
		if seed%4 == 0 {
			n += 250 // Too large for a whole reduction, where the pairs are few.
		}
		k, dense := []int{17, 24, 40, 90, n}[seed%5], withSpectrum(rng, hardSpectrum(rng, n))
		t.Run(fmt.Sprintf("seed %d, %d of %d", seed, k, n), func(t *testing.T) {
			var full mat.EigenSym
			if !full.Factorize(dense, false) {
				t.Fatal("gonum failed")
			}
			want := full.Values(nil)
			slices.Reverse(want)
			check := func(t *testing.T) {
				pairs, err := Leading(t.Context(), tiled(t, dense), Want{Count: k})
				if err != nil {
					t.Fatal(err)
				}
				checkPairs(t, dense, pairs, want[:k], max(want[0], -want[n-1]))
			}
			if seed < 5 {
				onEverySet(t, check)
			} else {
				check(t)
			}
		})
	}
}

// With five distinct eigenvalues, five blocks leave no residual, and hold only 8 of the 12 copies of each.
func TestCopiesBeyondTheBlockAreFound(t *testing.T) {
	for _, n := range []int{283, 400} {
		values := make([]float64, n)
		for i := range values {
			values[i] = float64(max(4-i/12, 0)) / 4
		}
		dense := withSpectrum(rand.New(rand.NewPCG(6, 6)), values)
		pairs, err := Leading(t.Context(), tiled(t, dense), Want{Count: 20})
		if err != nil {
			t.Fatal(err)
		}
		checkPairs(t, dense, pairs, values[:20], 1)
	}
}

func TestManyPairsNeedOnlyPartOfTheReduction(t *testing.T) {
	values := make([]float64, 500)
	for i := range values {
		values[i] = 1 / float64(1+i)
	}
	dense := withSpectrum(rand.New(rand.NewPCG(7, 7)), values)
	s := newLanczos(tiled(t, dense), Want{Count: 50})
	pairs, err := s.solve(t.Context())
	if err != nil || s.size > 300 {
		t.Fatalf("%d vectors, %v", s.size, err)
	}
	checkPairs(t, dense, pairs, values[:50], 1)
}

// endsAfter is a context that ends once it has been asked so many times.
type endsAfter struct {
	context.Context
	left atomic.Int64
}

func (c *endsAfter) Err() error {
	if c.left.Add(-1) < 0 {
		return context.Canceled
	}
	return nil
}

func TestManyPairsStopAtAnyStage(t *testing.T) {
	a, ctx := tiled(t, randomSymmetric(260)), &endsAfter{Context: t.Context()}
	ctx.left.Store(math.MaxInt64)
	if _, err := Leading(ctx, a, Want{Count: 60}); err != nil {
		t.Fatal(err)
	}
	for asked := math.MaxInt64 - ctx.left.Load() - 5; asked > 0; asked -= 251 {
		ctx.left.Store(asked)
		if _, err := Leading(ctx, a, Want{Count: 60}); !errors.Is(err, context.Canceled) {
			t.Fatalf("a context that ended at question %d gave %v", asked, err)
		}
	}
}

func TestManyPairsOfAMatrixThatIsNotFinite(t *testing.T) {
	dense := randomSymmetric(300)
	dense.SetSym(5, 200, math.NaN())
	if _, err := Leading(t.Context(), tiled(t, dense), Want{Count: 40}); !errors.Is(err, ErrNoConvergence) {
		t.Errorf("got %v", err)
	}
}

// BenchmarkAllPairs gives the reason not to call gonum, which cannot stop at the leading pairs either.
func BenchmarkAllPairs(b *testing.B) {
	dense := randomSymmetric(1000)
	b.Run("own", func(b *testing.B) {
		for b.Loop() {
			if _, err := Leading(b.Context(), tiled(b, dense), Want{Count: 1000}); err != nil {
				b.Fatal(err)
			}
		}
	})
	b.Run("gonum", func(b *testing.B) {
		for b.Loop() {
			new(mat.EigenSym).Factorize(dense, true)
		}
	})
}
