package kpca

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/kernflow/kernflow/internal/compute/kdtree"
	"github.com/kernflow/kernflow/internal/compute/parallel"
	"github.com/kernflow/kernflow/internal/compute/vec"
	"github.com/kernflow/kernflow/numerics/internal/data"
	"github.com/kernflow/kernflow/numerics/internal/eigen"
)

const (
	// maxKernelBytes bounds the half of the kernel matrix that an exact fit holds.
	maxKernelBytes = 8 << 30
	// Above maxFullSamples a fit finds at most maxComponents, because its time grows with their cube.
	maxFullSamples, maxComponents = 3000, 256
	// An eigenvalue counts as positive above this share of its upper bound, the number of samples times the kernel's bound.
	eigenvalueNoise = 1e-14
)

// ErrKernelTooLarge says that the kernel matrix of an exact fit would exceed maxKernelBytes.
var ErrKernelTooLarge = errors.New("the kernel matrix is too large")

// Fit finds the leading components. A monitor's limits come from the calibration rows, or if nil from held-out samples.
func Fit(ctx context.Context, samples Stream, config Config, calibration *data.Matrix) (m *Model, err error) {
	var glitches []int
	if config.Monitor {
		if samples, glitches, err = withoutGlitches(samples); err != nil {
			return nil, err
		}
	}
	if m, err = fitComponents(ctx, samples, config); err != nil {
		return nil, err
	}
	if m.Glitches = glitches; config.Reconstruct {
		m.inverse, err = m.fitInverse(ctx)
	}
	if err == nil && config.Monitor {
		err = m.calibrate(ctx, samples, calibration)
	}
	return m, err
}

func fitComponents(ctx context.Context, samples Stream, config Config) (*Model, error) {
	fit := fitExact
	if config.Landmarks > 0 {
		fit = fitLandmarks
	}
	m, err := fit(ctx, samples, config)
	if err != nil || config.Kernel != Linear {
		return m, err
	}
	// A linear kernel's axes give the same scores as its samples, whose mean is 0.
	c, kept := m.components, len(m.Values)
	c.samples, err = data.Multiply(ctx, c.weights.Slice(0, kept), c.samples)
	c.weights, c.grandMean = data.NewMatrix(kept+1, kept), 0
	for k := range kept {
		c.weights.Row(k)[k] = 1
	}
	return newModel(m.basis.config, m.scaling, c), err
}

// prepare learns the scaling from the statistics of all samples, scales some of them in place, and chooses a missing gamma.
func prepare(ctx context.Context, all *data.ColumnStats, some data.Matrix, config Config) (_ Config, scaling exactScaling, err error) {
	if scaling, err = newScaling(all, config); err != nil {
		return config, scaling, err
	}
	for i := range some.Rows {
		scaling.apply(some.Row(i), some.Row(i))
	}
	if config.Kernel.HasOrigin() {
		config.Gamma = cmp.Or(config.Gamma, 1/float64(some.Cols))
	} else if config.Gamma == 0 && config.Kernel.Radial() {
		config.Gamma, err = defaultGamma(ctx, some, config)
	}
	return config, scaling, err
}

func fitExact(ctx context.Context, samples Stream, config Config) (*Model, error) {
	var x data.Matrix
	err := samples.eachChecked(func(block data.Matrix) error {
		// Past the limit, rows are only counted, so that the error can give the full size.
		x.Rows, x.Cols = x.Rows+block.Rows, block.Cols
		if checkExactSize(x.Rows, config.Components) == nil {
			if x.Data == nil {
				x.Data = vec.Large(len(block.Data))[:0]
			}
			x.Data = append(x.Data, block.Data...)
		}
		return nil
	})
	if err := cmp.Or(err, checkExactSize(x.Rows, config.Components)); err != nil {
		return nil, err
	}
	config, scaling, err := prepare(ctx, data.StatsOf(x), x, config)
	if err != nil {
		return nil, err
	}
	basis := newKernelBasis(config, x)
	matrix, err := basis.matrix(ctx, x)
	if err != nil {
		return nil, err
	}
	c, err := exactComponents(ctx, &basis.kernelFunction, matrix)
	if err != nil {
		return nil, err
	}
	c.samples = x
	return newModel(config, scaling, c), nil
}

func checkExactSize(samples, components int) error {
	if size := eigen.Bytes(samples); size > maxKernelBytes {
		return fmt.Errorf("%w: that of %d samples would take %.2f GiB, and the limit is %d GiB; fit on at most 46,000 samples, or approximate with Landmarks",
			ErrKernelTooLarge, samples, size/(1<<30), maxKernelBytes>>30)
	}
	return checkComponents(samples, components)
}

func checkComponents(order, components int) error {
	if order > maxFullSamples && components > maxComponents {
		return fmt.Errorf("a fit on more than %d samples or landmarks finds at most %d components, and this needs more; ask for fewer components or less variance",
			maxFullSamples, maxComponents)
	}
	return nil
}

func exactComponents(ctx context.Context, kernel *kernelFunction, matrix *eigen.Symmetric) (components, error) {
	means, err := matrix.Centre(ctx)
	if err != nil {
		return components{}, err
	}
	c := components{Count: matrix.Order(), grandMean: data.Mean(means), Trace: matrix.Trace()}
	pairs, err := leadingComponents(ctx, matrix, kernel, c.Count, c.Trace)
	if err != nil {
		return c, err
	}
	c.Values, c.weights = pairs.Values, data.NewMatrix(len(pairs.Values)+1, c.Count)
	for k, v := range pairs.Vectors {
		scale := 1 / math.Sqrt(c.Values[k])
		if needsSignFlip(v) {
			scale = -scale
		}
		// Centring the weights has the effect of centring each query's kernel row.
		vec.SubScalar(c.weights.Row(k), v, data.Mean(v))
		vec.Affine(c.weights.Row(k), scale, 0)
		c.offsets = append(c.offsets, -vec.Dot(c.weights.Row(k), means))
	}
	vec.Affine(c.weights.Row(len(c.Values)), 0, 1/float64(c.Count))
	return c, nil
}

func noVariance(config Config) error {
	return fmt.Errorf("the %s kernel finds no variance in the samples; give samples that differ, or change the kernel's settings or the scale", config.Kernel)
}

// leadingComponents returns the clearly positive eigenpairs that Components, or Variance of the trace, asks for.
func leadingComponents(ctx context.Context, matrix *eigen.Symmetric, kernel *kernelFunction, samples int, trace float64) (eigen.Pairs, error) {
	config, noise := kernel.config, eigenvalueNoise*float64(samples)*kernel.bound()
	n := matrix.Order()
	limit, request, goal := min(config.Components, n), min(config.Components, n), math.Inf(1)
	if config.Variance > 0 {
		if trace < -noise {
			return eigen.Pairs{}, errors.New("the centred kernel matrix has a negative trace, so variance has no meaning; ask for a number of components")
		}
		limit, request, goal = n, vec.Lanes, config.Variance*trace*(1-1e-12)
		if config.Capped {
			limit = min(n, maxComponents)
		}
	}
	for {
		pairs, err := eigen.Leading(ctx, matrix, eigen.Want{Count: request, Sum: goal, Noise: noise, Tolerance: kernel.tolerance})
		if errors.Is(err, eigen.ErrNoConvergence) {
			return pairs, fmt.Errorf("%w; ask for fewer components or choose another gamma", err)
		} else if err != nil {
			return pairs, err
		}
		kept, sum := 0, 0.0
		for kept < min(limit, len(pairs.Values)) && sum < goal && pairs.Values[kept] > noise {
			sum += pairs.Values[kept]
			kept++
		}
		if kept == 0 {
			return pairs, noVariance(config)
		}
		if kept < len(pairs.Values) || kept == limit || sum >= goal {
			return eigen.Pairs{Values: pairs.Values[:kept], Vectors: pairs.Vectors[:kept]}, nil
		}
		// No further eigenvalue is larger than the last, so at least this many are needed.
		needed := kept + int(min(math.Ceil((goal-sum)/pairs.Values[kept-1]), float64(limit-kept)))
		if err := checkComponents(n, needed); err != nil {
			return pairs, err
		}
		request = vec.Pad(max(needed, min(2*needed, maxComponents)))
	}
}

// needsSignFlip reports whether the largest entry of v is negative; among ties, the first.
func needsSignFlip(v []float64) bool {
	largest := max(vec.Max(v), -vec.Min(v))
	at := slices.IndexFunc(v, func(x float64) bool { return math.Abs(x) >= largest-1e-9 })
	return at >= 0 && v[at] < 0
}

// medianSamples is the most samples whose distances set the default gamma.
const medianSamples = 2000

// defaultGamma chooses a radial kernel's gamma from the median distance between the scaled samples.
func defaultGamma(ctx context.Context, x data.Matrix, config Config) (float64, error) {
	squares, err := squaredDistances(ctx, randomSubset(x, medianSamples))
	if err != nil {
		return 0, err
	}
	return gammaFor(medianDistance(squares), config)
}

// medianDistance is 0 only if all squared distances are.
func medianDistance(squares []float64) float64 {
	if median := medianRoot(squares); median > 0 || slices.Max(squares) == 0 {
		return median
	}
	// Most pairs are duplicates, so use the pairs that differ.
	return medianRoot(slices.DeleteFunc(squares, func(r2 float64) bool { return r2 == 0 }))
}

func gammaFor(median float64, config Config) (float64, error) {
	if median == 0 {
		return 0, errors.New("the samples are all alike, so their distances give no gamma; give samples that differ")
	}
	gamma := 1 / median
	switch config.Kernel {
	case Gaussian:
		gamma = 1 / (2 * median * median)
	case PseudoCauchy:
		gamma = math.Pow(median, -config.Power)
	}
	if gamma == 0 || math.IsInf(gamma, 0) {
		return 0, fmt.Errorf("the median distance of %g gives no usable gamma; scale the features", median)
	}
	return gamma, nil
}

// randomSubset returns up to count rows of x, the same ones every time.
func randomSubset(x data.Matrix, count int) data.Matrix {
	if x.Rows <= count {
		return x
	}
	return x.Pick(data.RandomRows(rand.New(rand.NewPCG(1, 1)), x.Rows, count))
}

// squaredDistances returns one number for each pair of rows.
func squaredDistances(ctx context.Context, x data.Matrix) ([]float64, error) {
	if isWide(x) {
		g, err := newGram(ctx, x)
		if squares := g.squaredDistances(); squares != nil || err != nil {
			return squares, err
		}
	}
	samples, out := newPanels(x, formDistance), make([]float64, x.Rows*(x.Rows-1)/2)
	return out, parallel.Chunks(ctx, x.Rows, projectBlock, func() func(from, to int) {
		tile, scratch := make([]float64, projectBlock*panelWidth), make([]float64, projectBlock*panelWidth)
		return func(from, to int) {
			for first := 0; first < to-1; first += panelWidth {
				samples.pair(tile, scratch, x.Slice(from, to), first)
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

// Collapse returns the fields of a numerics.Collapse, or zeros if the kernel is wide enough.
func (m *Model) Collapse(ctx context.Context) (kept, gamma float64, err error) {
	config := m.basis.config
	kept = max(1-m.Trace/float64(m.Count-1)/data.Mean(m.Values), 0)
	if kept > 0.5 || !config.Kernel.Radial() || m.samples.Rows < 2 {
		return 0, 0, nil
	}
	// No two samples are further apart than twice the longest, which mostly spares their distances.
	if least, err := gammaFor(2*math.Sqrt(m.basis.maxArgument), config); err == nil && config.Gamma < 2*least {
		return 0, 0, nil
	}
	gamma, err = defaultGamma(ctx, m.samples, config)
	if err != nil || config.Gamma < 2*gamma {
		return 0, 0, err
	}
	return kept, gamma, nil
}

// Stream passes all samples to yield in blocks, the same on every call.
type Stream func(yield func(block data.Matrix) error) error

func inOneBlock(x data.Matrix) Stream {
	return func(yield func(data.Matrix) error) error { return yield(x) }
}

// filter passes on the rows for which keep is true. It asks once about each.
func (s Stream) filter(keep rowTest) Stream {
	return func(yield func(data.Matrix) error) error {
		seen := 0
		return s(func(block data.Matrix) error {
			for from, to := 0, 0; from < block.Rows; from = to + 1 {
				for to = from; to < block.Rows && keep(seen+to, block.Row(to)); {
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
		// A finite sum of squares spares the look at each value.
		if !(vec.Dot(block.Data, block.Data) <= math.MaxFloat64) {
			if err := block.CheckFinite(rows); err != nil {
				return err
			}
		}
		rows += block.Rows
		return yield(block)
	})
	if err == nil && rows < 2 {
		return data.NewMatrix(rows, 1).CheckSamples(2)
	}
	return err
}
