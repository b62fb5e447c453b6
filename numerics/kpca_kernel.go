package numerics

import (
	"context"
	"fmt"
	"math"

	"github.com/kernflow/kernflow/internal/eigen"
	"github.com/kernflow/kernflow/internal/vec"
)

const (
	// maxExpandedExponent bounds γ|x|² where the Gaussian kernel takes its
	// distances from |x|² + |y|² − 2x·y, which then errs by less than about 1e-13.
	maxExpandedExponent = 128
	// smallTanh is the argument below which tanh by way of exp loses too many digits.
	smallTanh = 0.01
)

// kernelFunction is a kernel, and what it knows of the size of its arguments.
type kernelFunction struct {
	config KPCAConfig
	// reach bounds γx·y + coef0 among the samples, or x·y for the other kernels.
	reach float64
}

// newKernelFunction takes the greatest squared length of a scaled sample.
func newKernelFunction(config KPCAConfig, longest float64) kernelFunction {
	if config.Kernel.hasOrigin() {
		longest = config.Gamma*longest + math.Abs(*config.Coef0)
	}
	return kernelFunction{config: config, reach: longest}
}

// kernelBasis evaluates a kernel between any rows and a fixed set of scaled samples.
type kernelBasis struct {
	kernelFunction
	*panels
}

func newKernelBasis(config KPCAConfig, x Matrix) *kernelBasis {
	longest, form := 0.0, formProduct
	for i := range x.Rows {
		longest = max(longest, vec.Dot(x.Row(i), x.Row(i)))
	}
	switch {
	case config.Kernel == KernelGaussian && config.Gamma*longest <= maxExpandedExponent:
		form = formExpanded
	case config.Kernel.radial():
		form = formDistance
	}
	return &kernelBasis{newKernelFunction(config, longest), newPanels(x, form)}
}

// bound returns the size that the kernel can reach among the samples, which sets that of its rounding errors.
func (k *kernelFunction) bound() float64 {
	switch {
	case k.config.Kernel == KernelLinear, k.config.Kernel == KernelTanh && k.reach < smallTanh:
		return k.reach
	case k.config.Kernel == KernelPolynomial:
		return math.Pow(k.reach, float64(k.config.Degree))
	}
	return 1
}

func (k *kernelFunction) checkRange() error {
	if !(k.bound() < 1e290 && k.reach < 1e305) {
		return overflows(k.config)
	}
	return nil
}

func overflows(config KPCAConfig) error {
	return fmt.Errorf("the %s kernel overflows on these samples; scale the features, or lower gamma or the degree", config.Kernel)
}

// selfValues returns k(x, x) for rows that are ready for pairing.
func (k *kernelBasis) selfValues(dst, spare []float64, rows Matrix) []float64 {
	dst = dst[:rows.Rows]
	clear(dst)
	for i := 0; i < rows.Rows && k.form == formProduct; i++ {
		dst[i] = vec.Dot(rows.Row(i), rows.Row(i))
	}
	k.finish(dst, spare)
	return dst
}

// matrix returns the kernel between all pairs of x, which are the basis's own samples.
func (k *kernelBasis) matrix(ctx context.Context, x Matrix) (*eigen.Symmetric, error) {
	if err := k.checkRange(); err != nil {
		return nil, err
	}
	return eigen.NewSymmetric(ctx, x.Rows, func() func(eigen.Block) {
		rows, spare := newMatrix(min(x.Rows, eigen.Tile), k.depth), make([]float64, eigen.Tile*panelWidth)
		return func(b eigen.Block) {
			if b.Col == 0 {
				for i := range b.Rows {
					copy(rows.Row(i), x.Row(b.Row+i))
					k.complete(rows.Row(i))
				}
			}
			tile := b.Data[:b.Rows*panelWidth]
			k.pair(tile, spare, rows.slice(0, b.Rows), b.Col)
			if b.Row == b.Col && k.form == formExpanded {
				for i := range b.Rows {
					tile[i*panelWidth+i] = 0
				}
			}
			k.finish(tile, spare)
		}
	})
}

// finish turns squared distances or products into the kernel's values.
func (k *kernelFunction) finish(x, spare []float64) {
	c := &k.config
	switch c.Kernel {
	case KernelGaussian:
		vec.Decay(x, x, c.Gamma)
	case KernelExponential:
		vec.Sqrt(x)
		vec.Decay(x, x, c.Gamma)
	case KernelPseudoCauchy:
		if c.Power == 1 {
			vec.Sqrt(x)
		} else if c.Power != 2 {
			vec.Log(x)
			vec.Decay(x, x, -c.Power/2)
		}
		vec.Affine(x, c.Gamma, 1)
		vec.Reciprocal(x)
	case KernelPolynomial:
		vec.Affine(x, c.Gamma, *c.Coef0)
		raise(x, spare, c.Degree)
	case KernelTanh:
		vec.Affine(x, c.Gamma, *c.Coef0)
		if k.reach < smallTanh {
			for i, v := range x {
				x[i] = math.Tanh(v)
			}
			return
		}
		vec.Decay(x, x, -2)
		vec.Affine(x, 1, 1)
		vec.Reciprocal(x)
		vec.Affine(x, -2, 1)
	}
}

// raise sets x to a power of 1 or more, by repeated squaring.
func raise(x, spare []float64, power int) {
	for ; power%2 == 0; power /= 2 {
		vec.Product(x, x, x)
	}
	if power == 1 {
		return
	}
	square := spare[:copy(spare, x)]
	for power /= 2; power > 0; power /= 2 {
		vec.Product(square, square, square)
		if power%2 == 1 {
			vec.Product(x, x, square)
		}
	}
}
