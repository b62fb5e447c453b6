package kpca

import (
	"context"
	"fmt"
	"math"

	"github.com/kernflow/kernflow/internal/compute/parallel"
	"github.com/kernflow/kernflow/internal/compute/vec"
	"github.com/kernflow/kernflow/numerics/internal/data"
	"github.com/kernflow/kernflow/numerics/internal/eigen"
)

// Config is a numerics.KPCAConfig that has been checked and has its defaults filled in. A Gamma of 0 is chosen by the fit.
type Config struct {
	Scale                              data.Scale
	Kernel                             Kernel
	Gamma, Power, Variance, Confidence float64
	Coef0                              *float64
	Degree, Components, Landmarks      int
	Monitor, Reconstruct               bool
	// Capped stops at maxComponents, even if those fall short of the Variance.
	Capped bool
}

// Kernel names a kernel function.
type Kernel string

// The kernels.
const (
	Gaussian     Kernel = "gaussian"
	Exponential  Kernel = "exponential"
	PseudoCauchy Kernel = "pseudo-cauchy"
	Polynomial   Kernel = "polynomial"
	Tanh         Kernel = "tanh"
	Linear       Kernel = "linear"
)

// Radial reports whether the kernel is a function of distance.
func (k Kernel) Radial() bool { return k == Gaussian || k == Exponential || k == PseudoCauchy }

// HasOrigin reports whether moving all rows changes the centred kernel matrix.
func (k Kernel) HasOrigin() bool { return k == Polynomial || k == Tanh }

const (
	// maxExpandedExponent bounds γ|x|² where the Gaussian kernel takes its
	// distances from |x|² + |y|² − 2x·y, which then errs by less than about 1e-13.
	maxExpandedExponent = 128
	// smallTanh is the argument below which tanh by way of exp loses too many digits.
	smallTanh = 0.01
)

// kernelFunction is a kernel, with a bound on its argument.
type kernelFunction struct {
	// tolerance is as in an eigen.Want.
	tolerance float64
	config    Config
	// maxArgument bounds γx·y + coef0 among the samples, or x·y for the other kernels.
	maxArgument float64
}

// newKernelFunction takes the greatest squared length of a scaled sample.
func newKernelFunction(config Config, maxNorm2 float64) kernelFunction {
	if config.Kernel.HasOrigin() {
		maxNorm2 = config.Gamma*maxNorm2 + math.Abs(*config.Coef0)
	}
	return kernelFunction{config: config, maxArgument: maxNorm2}
}

// kernelBasis evaluates a kernel between any rows and a fixed set of scaled samples.
type kernelBasis struct {
	kernelFunction
	*panels
}

func newKernelBasis(config Config, x data.Matrix) *kernelBasis {
	maxNorm2, form := 0.0, formProduct
	for i := range x.Rows {
		maxNorm2 = max(maxNorm2, vec.Dot(x.Row(i), x.Row(i)))
	}
	switch {
	case config.Kernel == Gaussian && config.Gamma*maxNorm2 <= maxExpandedExponent:
		form = formExpanded
	case config.Kernel.Radial():
		form = formDistance
	}
	return &kernelBasis{newKernelFunction(config, maxNorm2), newPanels(x, form)}
}

// bound returns the kernel's largest value among the samples, which scales its rounding errors.
func (k *kernelFunction) bound() float64 {
	switch {
	case k.config.Kernel == Linear, k.config.Kernel == Tanh && k.maxArgument < smallTanh:
		return k.maxArgument
	case k.config.Kernel == Polynomial:
		return math.Pow(k.maxArgument, float64(k.config.Degree))
	}
	return 1
}

func (k *kernelFunction) checkRange() error {
	if !(k.bound() < 1e290 && k.maxArgument < 1e305) {
		return overflows(k.config)
	}
	return nil
}

func overflows(config Config) error {
	return fmt.Errorf("the %s kernel overflows on these samples; scale the features, or lower gamma or the degree", config.Kernel)
}

// selfValues returns k(x, x) for augmented rows.
func (k *kernelBasis) selfValues(dst, scratch []float64, rows data.Matrix) []float64 {
	dst = dst[:rows.Rows]
	clear(dst)
	for i := 0; i < rows.Rows && k.form == formProduct; i++ {
		dst[i] = vec.Dot(rows.Row(i), rows.Row(i))
	}
	k.evaluate(dst, scratch)
	return dst
}

// matrix returns the kernel between all pairs of x, which are the basis's own samples.
func (k *kernelBasis) matrix(ctx context.Context, x data.Matrix) (*eigen.Symmetric, error) {
	if err := k.checkRange(); err != nil {
		return nil, err
	}
	if isWide(x) && k.form != formDistance {
		return k.wideMatrix(ctx, x)
	} else if x.Cols >= panelDepth && k.form != formDistance {
		return k.deepMatrix(ctx, x)
	}
	return eigen.NewSymmetric(ctx, x.Rows, func() func(eigen.Block) {
		rows, scratch := data.NewMatrix(min(x.Rows, eigen.Tile), k.depth), make([]float64, eigen.Tile*panelWidth)
		return func(b eigen.Block) {
			if b.Col == 0 {
				for i := range b.Rows {
					copy(rows.Row(i), x.Row(b.Row+i))
					k.augment(rows.Row(i))
				}
			}
			tile := b.Data[:b.Rows*panelWidth]
			k.pair(tile, scratch, rows.Slice(0, b.Rows), b.Col)
			if b.Row == b.Col && k.form == formExpanded {
				for i := range b.Rows {
					tile[i*panelWidth+i] = 0
				}
			}
			k.evaluate(tile, scratch)
		}
	})
}

// evaluate turns squared distances or products into the kernel's values.
func (k *kernelFunction) evaluate(x, scratch []float64) {
	c := &k.config
	switch c.Kernel {
	case Gaussian:
		vec.Decay(x, x, c.Gamma)
	case Exponential:
		vec.Sqrt(x)
		vec.Decay(x, x, c.Gamma)
	case PseudoCauchy:
		if c.Power == 1 {
			vec.Sqrt(x)
		} else if c.Power != 2 {
			vec.Log(x)
			vec.Decay(x, x, -c.Power/2)
		}
		vec.Affine(x, c.Gamma, 1)
		vec.Reciprocal(x)
	case Polynomial:
		vec.Affine(x, c.Gamma, *c.Coef0)
		power(x, scratch, c.Degree)
	case Tanh:
		vec.Affine(x, c.Gamma, *c.Coef0)
		if k.maxArgument < smallTanh {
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

// power sets x to a power of 1 or more, by repeated squaring.
func power(x, scratch []float64, exponent int) {
	for ; exponent%2 == 0; exponent /= 2 {
		vec.Product(x, x, x)
	}
	if exponent == 1 {
		return
	}
	square := scratch[:copy(scratch, x)]
	for exponent /= 2; exponent > 0; exponent /= 2 {
		vec.Product(square, square, square)
		if exponent%2 == 1 {
			vec.Product(x, x, square)
		}
	}
}

// derivatives turns the output of pair into the factors f for which the kernel's gradient is f·y, or for a
// radial kernel f·(y − x). A radial kernel's factors lack a common scale, which avoids underflow. It is returned for the Gaussian kernel, and is otherwise 1.
func (k *kernelBasis) derivatives(x []float64) (scale float64) {
	c, nearest := &k.config, vec.Min(x)
	for i, v := range x {
		r := math.Sqrt(v)
		switch {
		case c.Kernel == Linear:
			x[i] = 1
		case c.Kernel == Polynomial:
			x[i] = float64(c.Degree) * c.Gamma * math.Pow(c.Gamma*v+*c.Coef0, float64(c.Degree-1))
		case c.Kernel == Gaussian:
			x[i] = math.Exp(c.Gamma * (nearest - v))
		case v == 0:
			x[i] = 0
		case c.Kernel == Exponential:
			x[i] = math.Exp(c.Gamma*(math.Sqrt(nearest)-r)) / r
		default:
			rp := math.Pow(r, c.Power)
			x[i] = rp / v / ((1 + c.Gamma*rp) * (1 + c.Gamma*rp))
		}
	}
	if c.Kernel == Gaussian {
		return 2 * c.Gamma * math.Exp(-c.Gamma*nearest)
	}
	return 1
}

const (
	// panelWidth is how many samples are paired with a block of rows at a time.
	panelWidth = eigen.Tile
	// panelDepth is how many features are taken at a time, which keeps wide data in cache.
	panelDepth = 256
)

// pairForm says what is computed for a row and a sample.
type pairForm int

const (
	formProduct pairForm = iota
	// formDistance sums squared differences.
	formDistance
	// formExpanded gives the squared distance as [x, |x|², 1]·[−2y, 1, |y|²], which is faster but can cancel.
	formExpanded
)

// panels hold samples across the vector lanes: panelWidth at a time, feature by feature.
type panels struct {
	form pairForm
	// depth is the length of an augmented row.
	count, depth int
	samples      data.Matrix
	// data waits for its first use, as a model that is only stored, or scores only its own samples, has none.
	data parallel.Lazy[[]float64]
}

func newPanels(x data.Matrix, form pairForm) *panels {
	p := &panels{form: form, count: x.Rows, depth: x.Cols, samples: x}
	if form == formExpanded {
		p.depth += 2
	}
	return p
}

func (p *panels) layOut() *[]float64 {
	all, factor := vec.Large(vec.Pad(p.count)*p.depth), 1.0
	if p.form == formExpanded {
		factor = -2
	}
	for first := 0; first < p.count; first += panelWidth {
		panel, rows := p.panel(all, first), p.samples.Slice(first, min(first+panelWidth, p.count))
		// Writing in order is several times faster than reading in order.
		for j := range rows.Cols {
			out := panel.Data[j*panel.Stride:][:rows.Rows]
			for i := range out {
				out[i] = factor * rows.Data[i*rows.Cols+j]
			}
		}
		for i := 0; i < rows.Rows && p.form == formExpanded; i++ {
			extra := panel.Data[rows.Cols*panel.Stride+i:]
			extra[0], extra[panel.Stride] = 1, vec.Dot(rows.Row(i), rows.Row(i))
		}
	}
	return &all
}

// panel returns the panel that starts with the given sample. Its Stride is its padded width.
func (p *panels) panel(all []float64, first int) vec.Rows {
	return vec.Rows{Data: all[first*p.depth:], Stride: min(panelWidth, vec.Pad(p.count-first))}
}

// augment appends to a row's scaled features what formExpanded needs. The row has length depth.
func (p *panels) augment(row []float64) {
	if p.form == formExpanded {
		features := row[:p.depth-2]
		row[p.depth-2], row[p.depth-1] = vec.Dot(features, features), 1
	}
}

// pair sets tile[i*panelWidth+j] from row i and sample first+j. Columns past
// the last sample hold nothing of use. scratch is at least as long as tile.
func (p *panels) pair(tile, scratch []float64, rows data.Matrix, first int) {
	panel, out := p.panel(*p.data.Get(p.layOut), first), vec.Rows{Data: tile, Stride: panelWidth}
	for at := 0; at < p.depth; at += panelDepth {
		a := vec.Scalars{Data: rows.Data[at:], RowStride: rows.Cols, ColStride: 1}
		b := vec.Rows{Data: panel.Data[at*panel.Stride:], Stride: panel.Stride}
		depth := min(panelDepth, p.depth-at)
		switch {
		case p.form != formDistance && at == 0:
			vec.Mul(out, a, b, rows.Rows, panel.Stride, depth)
		case p.form != formDistance:
			vec.MulAdd(out, a, b, rows.Rows, panel.Stride, depth)
		case at == 0:
			vec.Distances(out, a, b, rows.Rows, panel.Stride, depth)
		default:
			vec.Distances(vec.Rows{Data: scratch, Stride: panelWidth}, a, b, rows.Rows, panel.Stride, depth)
			vec.AddScaled(tile, 1, scratch)
		}
	}
}
