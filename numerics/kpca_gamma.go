package numerics

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/kernflow/kernflow/internal/kdtree"
	"github.com/kernflow/kernflow/internal/parallel"
)

// medianSamples is the most samples whose distances set the default gamma.
const medianSamples = 2000

// defaultGamma suits a radial kernel to the median distance between the scaled samples.
func defaultGamma(ctx context.Context, x Matrix, config KPCAConfig) (float64, error) {
	squares, err := squaredDistances(ctx, seededSubset(x, medianSamples))
	if err != nil {
		return 0, err
	}
	return gammaFor(medianDistance(squares), config)
}

// medianDistance is 0 only if all squared distances are.
func medianDistance(squares []float64) float64 {
	if median := medianRoot(squares); median > 0 {
		return median
	}
	// Most pairs are copies of each other, and only the others tell of a width.
	if squares = slices.DeleteFunc(squares, func(r2 float64) bool { return r2 == 0 }); len(squares) == 0 {
		return 0
	}
	return medianRoot(squares)
}

func gammaFor(median float64, config KPCAConfig) (float64, error) {
	if median == 0 {
		return 0, errors.New("the samples are all alike, so their distances give no gamma; give samples that differ")
	}
	gamma := 1 / median
	switch config.Kernel {
	case KernelGaussian:
		gamma = 1 / (2 * median * median)
	case KernelPseudoCauchy:
		gamma = math.Pow(median, -config.Power)
	}
	if gamma == 0 || math.IsInf(gamma, 0) {
		return 0, fmt.Errorf("the median distance of %g gives no usable gamma; scale the features", median)
	}
	return gamma, nil
}

// seededSubset returns up to count rows of x, the same ones every time.
func seededSubset(x Matrix, count int) Matrix {
	if x.Rows <= count {
		return x
	}
	return x.pick(seededRows(rand.New(rand.NewPCG(1, 1)), x.Rows, count))
}

// squaredDistances returns one number for each pair of rows.
func squaredDistances(ctx context.Context, x Matrix) ([]float64, error) {
	samples, out := newPanels(x, formDistance), make([]float64, x.Rows*(x.Rows-1)/2)
	return out, parallel.Chunks(ctx, x.Rows, projectBlock, func() func(from, to int) {
		tile, spare := make([]float64, projectBlock*panelWidth), make([]float64, projectBlock*panelWidth)
		return func(from, to int) {
			for first := 0; first < to-1; first += panelWidth {
				samples.pair(tile, spare, x.slice(from, to), first)
				for i := max(from, first+1); i < to; i++ {
					copy(out[i*(i-1)/2+first:], tile[(i-from)*panelWidth:][:min(panelWidth, i-first)])
				}
			}
		}
	})
}

// medianRoot returns the median of the square roots of x, which it reorders.
func medianRoot(x []float64) float64 {
	half := len(x) / 2
	kdtree.Partition(x, half)
	if len(x)%2 == 1 {
		return math.Sqrt(x[half])
	}
	return (math.Sqrt(slices.Max(x[:half])) + math.Sqrt(x[half])) / 2
}

// Collapse is a sign that the kernel is too narrow for the samples.
type Collapse struct {
	// Kept estimates the size of new rows' scores, as a share of the samples' own.
	Kept float64
	// Gamma is the default for these samples, which is much smaller than the model's.
	Gamma float64
}

// Collapse returns nil unless new rows would crowd towards the origin.
//
// A sample's score owes a share of (mean eigenvalue / its component's eigenvalue)
// to its kernel value with itself, which a new row does not have.
func (m *KPCA) Collapse(ctx context.Context) (*Collapse, error) {
	config := m.basis.config
	kept := max(1-m.trace/float64(m.count-1)/meanOf(m.values), 0)
	if kept > 0.5 || !config.Kernel.radial() || m.samples.Rows < 2 {
		return nil, nil
	}
	gamma, err := defaultGamma(ctx, m.samples, config)
	if err != nil || config.Gamma < 2*gamma {
		return nil, err
	}
	return &Collapse{Kept: kept, Gamma: gamma}, nil
}
