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
	if err := x.checkSamples(2); err != nil {
		return nil, err
	}
	config, err := config.resolved(x.Cols)
	if err != nil {
		return nil, err
	}
	if err := checkExactSize(x.Rows, config.Components); err != nil {
		return nil, err
	}
	by, x, err := fitKPCAScaling(x, config)
	if err != nil {
		return nil, err
	}
	if config.Gamma == 0 && config.Kernel.radial() {
		if config.Gamma, err = defaultGamma(ctx, x, config); err != nil {
			return nil, err
		}
	}
	basis := newKernelBasis(config, x)
	found, err := fitSpectrum(ctx, basis, x)
	if err != nil {
		return nil, err
	}
	return newKPCA(by, x, basis, found), nil
}

func checkExactSize(samples, components int) error {
	if size := eigen.Bytes(samples); size > maxKernelBytes {
		return fmt.Errorf("the kernel matrix of %d samples would take %.2f GiB, and the limit is %d GiB; fit on at most 46,000 samples",
			samples, size/(1<<30), maxKernelBytes>>30)
	}
	if samples > maxFullSamples && components > maxComponents {
		return fmt.Errorf("a fit on more than %d samples finds at most %d components, and this needs more; ask for fewer components or less variance",
			maxFullSamples, maxComponents)
	}
	return nil
}

// spectrum is what a fit learns from the kernel matrix.
type spectrum struct {
	values []float64
	// vectors has a unit eigenvector in each row.
	vectors Matrix
	// means are those of the rows of the kernel matrix, and trace is that of the centred one.
	means []float64
	trace float64
}

func fitSpectrum(ctx context.Context, basis *kernelBasis, x Matrix) (spectrum, error) {
	config := basis.config
	if !(basis.bound() < 1e290 && basis.reach < 1e305) {
		return spectrum{}, fmt.Errorf("the %s kernel overflows on these samples; scale the features, or lower gamma or the degree", config.Kernel)
	}
	matrix, err := basis.matrix(ctx, x)
	if err != nil {
		return spectrum{}, err
	}
	means, err := matrix.Centre(ctx)
	if err != nil {
		return spectrum{}, err
	}
	pairs, err := leadingComponents(ctx, matrix, config, eigenvalueNoise*float64(x.Rows)*basis.bound())
	if errors.Is(err, eigen.ErrNoConvergence) {
		return spectrum{}, fmt.Errorf("%w; ask for fewer components or choose another gamma", err)
	} else if err != nil {
		return spectrum{}, err
	}
	if len(pairs.Values) == 0 {
		return spectrum{}, fmt.Errorf("the %s kernel finds no variance in the samples; give samples that differ, or change the kernel's settings or the scale", config.Kernel)
	}
	for _, v := range pairs.Vectors {
		orient(v)
	}
	vectors := Matrix{Rows: len(pairs.Values), Cols: x.Rows, Data: slices.Concat(pairs.Vectors...)}
	return spectrum{values: pairs.Values, vectors: vectors, means: means, trace: matrix.Trace()}, nil
}

// leadingComponents returns the eigenpairs above noise that Components or Variance asks for.
func leadingComponents(ctx context.Context, matrix *eigen.Symmetric, config KPCAConfig, noise float64) (eigen.Pairs, error) {
	n := matrix.Order()
	most, ask, goal := min(config.Components, n), min(config.Components, n), math.Inf(1)
	if config.Variance > 0 {
		if matrix.Trace() < -noise {
			return eigen.Pairs{}, errors.New("the centred kernel matrix has a negative trace, so variance has no meaning; ask for a number of components")
		}
		most, ask, goal = n, vec.Lanes, config.Variance*matrix.Trace()*(1-1e-12)
	}
	for {
		pairs, err := eigen.Leading(ctx, matrix, eigen.Want{Count: ask, Sum: goal, Noise: noise})
		if err != nil {
			return pairs, err
		}
		kept, sum := 0, 0.0
		for kept < min(most, len(pairs.Values)) && sum < goal && pairs.Values[kept] > noise {
			sum += pairs.Values[kept]
			kept++
		}
		if kept < len(pairs.Values) || kept == most || sum >= goal {
			return eigen.Pairs{Values: pairs.Values[:kept], Vectors: pairs.Vectors[:kept]}, nil
		}
		// No further eigenvalue is larger than the last, so at least this many are needed.
		needed := kept + int(min(math.Ceil((goal-sum)/pairs.Values[kept-1]), float64(n-kept)))
		if err := checkExactSize(n, needed); err != nil {
			return pairs, err
		}
		ask = vec.Pad(max(needed, min(2*needed, maxComponents)))
	}
}

// orient makes the largest entry of v positive; among ties, the first.
func orient(v []float64) {
	largest := max(vec.Max(v), -vec.Min(v))
	if v[slices.IndexFunc(v, func(x float64) bool { return math.Abs(x) >= largest-1e-9 })] < 0 {
		vec.Affine(v, -1, 0)
	}
}
