package numerics

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/kernflow/kernflow/internal/eigen"
	"github.com/kernflow/kernflow/internal/vec"
)

const (
	// maxKernelBytes bounds the half of the kernel matrix that an exact fit holds.
	maxKernelBytes = 8 << 30
	// Above maxFullSamples a fit finds at most maxComponents, because its time grows with their cube.
	maxFullSamples, maxComponents = 3000, 256
	// An eigenvalue is clearly positive above this share of the most that the
	// kernel matrix could have (the samples times the kernel's bound).
	eigenvalueNoise = 1e-14
)

// FitKPCA finds the leading components of the rows of x.
func FitKPCA(ctx context.Context, x Matrix, config KPCAConfig) (*KPCA, error) {
	return FitKPCAStream(ctx, x.stream, config)
}

// FitKPCAStream is like FitKPCA. With Landmarks, its memory does not grow with the samples.
func FitKPCAStream(ctx context.Context, samples Stream, config KPCAConfig) (*KPCA, error) {
	if _, err := config.resolved(1); err != nil {
		return nil, err
	}
	m, err := fitComponents(ctx, samples, config)
	if err == nil && config.Monitor {
		err = m.calibrate(ctx, samples, config.Calibration)
	}
	if err != nil {
		return nil, err
	}
	return m, nil
}

func fitComponents(ctx context.Context, samples Stream, config KPCAConfig) (*KPCA, error) {
	fit := fitExact
	if config.Landmarks > 0 {
		fit = fitLandmarks
	}
	m, err := fit(ctx, samples, config)
	if err != nil || config.Kernel != KernelLinear {
		return m, err
	}
	// A linear kernel's axes give the same scores as its samples, whose mean is 0.
	c, kept := m.components, m.Components()
	c.samples, err = multiply(ctx, c.weights.slice(0, kept), c.samples)
	c.weights, c.grandMean = newMatrix(kept+1, kept), 0
	for k := range kept {
		c.weights.Row(k)[k] = 1
	}
	return newKPCA(m.Config(), m.scaling, c), err
}

// prepareKPCA settles the settings and the scaling, and scales some of the samples in place.
func prepareKPCA(ctx context.Context, all *runningMoments, some Matrix, config KPCAConfig) (_ KPCAConfig, by kpcaScaling, err error) {
	if config, err = config.resolved(some.Cols); err != nil {
		return config, by, err
	}
	if by, err = newKPCAScaling(all, config); err != nil {
		return config, by, err
	}
	for i := range some.Rows {
		by.apply(some.Row(i), some.Row(i))
	}
	if config.Gamma == 0 && config.Kernel.radial() {
		config.Gamma, err = defaultGamma(ctx, some, config)
	}
	return config, by, err
}

func fitExact(ctx context.Context, samples Stream, config KPCAConfig) (*KPCA, error) {
	x, err := samples.collect(func(rows int) error { return checkExactSize(rows, config.Components) })
	if err != nil {
		return nil, err
	}
	var moments runningMoments
	moments.add(x)
	config, by, err := prepareKPCA(ctx, &moments, x, config)
	if err != nil {
		return nil, err
	}
	basis := newKernelBasis(config, x)
	matrix, err := basis.matrix(ctx, x)
	if err != nil {
		return nil, err
	}
	c, err := exactComponents(ctx, &basis.kernelFunction, matrix)
	if c.samples = x; err != nil {
		return nil, err
	}
	return newKPCA(config, by, c), nil
}

func checkExactSize(samples, components int) error {
	if size := eigen.Bytes(samples); size > maxKernelBytes {
		return fmt.Errorf("the kernel matrix of %d samples would take %.2f GiB, and the limit is %d GiB; fit on at most 46,000 samples, or approximate with --landmarks 1000",
			samples, size/(1<<30), maxKernelBytes>>30)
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
	c := components{count: matrix.Order(), grandMean: meanOf(means), trace: matrix.Trace()}
	pairs, err := leadingComponents(ctx, matrix, kernel, c.count, c.trace)
	if err != nil {
		return c, err
	}
	c.values, c.weights = pairs.Values, newMatrix(len(pairs.Values)+1, c.count)
	for k, v := range pairs.Vectors {
		scale := 1 / math.Sqrt(c.values[k])
		if pointsDown(v) {
			scale = -scale
		}
		// Centring the weights has the effect of centring each query's kernel row.
		vec.Gaps(c.weights.Row(k), v, meanOf(v))
		vec.Affine(c.weights.Row(k), scale, 0)
		c.offsets = append(c.offsets, -vec.Dot(c.weights.Row(k), means))
	}
	vec.Affine(c.weights.Row(len(c.values)), 0, 1/float64(c.count))
	return c, nil
}

func noVariance(config KPCAConfig) error {
	return fmt.Errorf("the %s kernel finds no variance in the samples; give samples that differ, or change the kernel's settings or the scale", config.Kernel)
}

// leadingComponents returns the clearly positive eigenpairs that Components, or Variance of the trace, asks for.
func leadingComponents(ctx context.Context, matrix *eigen.Symmetric, kernel *kernelFunction, samples int, trace float64) (eigen.Pairs, error) {
	config, noise := kernel.config, eigenvalueNoise*float64(samples)*kernel.bound()
	n := matrix.Order()
	most, ask, goal := min(config.Components, n), min(config.Components, n), math.Inf(1)
	if config.Variance > 0 {
		if trace < -noise {
			return eigen.Pairs{}, errors.New("the centred kernel matrix has a negative trace, so variance has no meaning; ask for a number of components")
		}
		most, ask, goal = n, vec.Lanes, config.Variance*trace*(1-1e-12)
	}
	for {
		pairs, err := eigen.Leading(ctx, matrix, eigen.Want{Count: ask, Sum: goal, Noise: noise})
		if errors.Is(err, eigen.ErrNoConvergence) {
			return pairs, fmt.Errorf("%w; ask for fewer components or choose another gamma", err)
		} else if err != nil {
			return pairs, err
		}
		kept, sum := 0, 0.0
		for kept < min(most, len(pairs.Values)) && sum < goal && pairs.Values[kept] > noise {
			sum += pairs.Values[kept]
			kept++
		}
		if kept == 0 {
			return pairs, noVariance(config)
		}
		if kept < len(pairs.Values) || kept == most || sum >= goal {
			return eigen.Pairs{Values: pairs.Values[:kept], Vectors: pairs.Vectors[:kept]}, nil
		}
		// No further eigenvalue is larger than the last, so at least this many are needed.
		needed := kept + int(min(math.Ceil((goal-sum)/pairs.Values[kept-1]), float64(n-kept)))
		if err := checkComponents(n, needed); err != nil {
			return pairs, err
		}
		ask = vec.Pad(max(needed, min(2*needed, maxComponents)))
	}
}

// pointsDown reports whether the largest entry of v is negative; among ties, the first.
func pointsDown(v []float64) bool {
	largest := max(vec.Max(v), -vec.Min(v))
	at := slices.IndexFunc(v, func(x float64) bool { return math.Abs(x) >= largest-1e-9 })
	return at >= 0 && v[at] < 0
}
