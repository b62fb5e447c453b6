package kpca

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/kernflow/kernflow/numerics/internal/data"
)

// taperedRows are normal, with deviations from 1.5 down to 0.3.
func taperedRows(rng *rand.Rand, rows, cols int) data.Matrix {
	x := data.NewMatrix(rows, cols)
	for i := range x.Data {
		deviation := 1.5 - 1.2*float64(i%cols)/float64(max(cols-1, 1))
		x.Data[i] = math.Round(deviation*rng.NormFloat64()*0x1p20) / 0x1p20
	}
	return x
}

func TestDefaultGammaUsesTheMedian(t *testing.T) {
	rng := rand.New(rand.NewPCG(4, 4))
	for _, n := range []int{2, 3, 4, 49, 97, 98, 200, 2100} {
		x := taperedRows(rng, n, 2)
		slices.Sort(x.Data[:n]) // A subset must not be just the first rows.
		var all []float64
		for i := range n {
			for j := range i {
				all = append(all, floats.Distance(x.Row(i), x.Row(j), 2))
			}
		}
		slices.Sort(all)
		gamma, err := defaultGamma(t.Context(), x, Config{Kernel: Exponential})
		if err != nil {
			t.Fatal(err)
		}
		tolerance := 1e-14
		if n > medianSamples {
			tolerance = 0.02
		}
		if want := (all[len(all)/2] + all[(len(all)-1)/2]) / 2; !(math.Abs(1/gamma-want) <= tolerance*want) {
			t.Errorf("the median of %d samples is %v, want %v", n, 1/gamma, want)
		}
	}
}

func TestTheAdvisedSizeIsAccepted(t *testing.T) {
	if err := checkExactSize(46000, 2); err != nil {
		t.Error(err)
	}
}

func BenchmarkDefaultGamma(b *testing.B) {
	x := taperedRows(rand.New(rand.NewPCG(1, 1)), 10000, 32)
	for b.Loop() {
		if _, err := defaultGamma(b.Context(), x, Config{Kernel: Gaussian}); err != nil {
			b.Fatal(err)
		}
	}
}
