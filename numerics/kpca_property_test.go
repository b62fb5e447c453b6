package numerics

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"
)

func plainKernel(c KPCAConfig, x, y []float64) float64 {
	switch c.Kernel {
	case KernelGaussian:
		return math.Exp(-c.Gamma * math.Pow(floats.Distance(x, y, 2), 2))
	case KernelExponential:
		return math.Exp(-c.Gamma * floats.Distance(x, y, 2))
	case KernelPseudoCauchy:
		return 1 / (1 + c.Gamma*math.Pow(floats.Distance(x, y, 2), c.Power))
	case KernelPolynomial:
		return math.Pow(c.Gamma*floats.Dot(x, y)+*c.Coef0, float64(c.Degree))
	case KernelTanh:
		return math.Tanh(c.Gamma*floats.Dot(x, y) + *c.Coef0)
	}
	return floats.Dot(x, y)
}

// plainKPCA follows the definitions, on unscaled rows, with gonum's full solver.
func plainKPCA(t *testing.T, c KPCAConfig, x, queries Matrix) (values, scores []float64, trace float64) {
	n := x.Rows
	kernelRow := func(q []float64) (row []float64) {
		for j := range n {
			row = append(row, plainKernel(c, q, x.Row(j)))
		}
		return row
	}
	var means, centred []float64
	for i := range n {
		means = append(means, stat.Mean(kernelRow(x.Row(i)), nil))
	}
	centredRow := func(q []float64) []float64 {
		row := kernelRow(q)
		floats.AddConst(stat.Mean(means, nil)-stat.Mean(row, nil), row)
		return floats.SubTo(row, row, means)
	}
	for i := range n {
		centred = append(centred, centredRow(x.Row(i))...)
	}
	var full mat.EigenSym
	var vectors mat.Dense
	if !full.Factorize(mat.NewSymDense(n, centred), true) {
		t.Fatal("gonum failed")
	}
	full.VectorsTo(&vectors)
	values = full.Values(nil)
	slices.Reverse(values)
	for i := range queries.Rows {
		row := centredRow(queries.Row(i))
		for k := range c.Components {
			v := mat.Col(nil, n-1-k, &vectors)
			scores = append(scores, math.Copysign(1, floats.Max(v)+floats.Min(v))*floats.Dot(row, v)/math.Sqrt(values[k]))
		}
	}
	return values, scores, floats.Sum(values)
}

func TestKPCAMatchesTheDefinitions(t *testing.T) {
	configs := []KPCAConfig{
		{}, {Gamma: 1.5}, {Kernel: KernelExponential}, {Kernel: KernelLinear},
		{Kernel: KernelPseudoCauchy}, {Kernel: KernelPseudoCauchy, Power: 2}, {Kernel: KernelPseudoCauchy, Power: 0.4},
		{Kernel: KernelPolynomial, Degree: 3, Coef0: new(0.0)}, {Kernel: KernelPolynomial, Degree: 6},
		{Kernel: KernelTanh, Gamma: 6, Coef0: new(-0.1)}, {Kernel: KernelTanh, Gamma: 1e-12, Coef0: new(0.0)},
	}
	for seed, config := range configs {
		for _, shape := range []struct {
			samples, features int
			apart             float64
		}{{9, 4, 0}, {261, 5, 0}, {30, 530, 0}, {101, 259, 0}, {14, 4203, 0}, {100, 4, 1e6}} {
			if shape.apart > 0 && seed > 2 || shape.features > 200 && seed == 1 {
				continue // Not radial, or a kernel matrix so near the identity that its eigenvectors are arbitrary.
			}
			t.Run(fmt.Sprint(seed, config.Kernel, shape), func(t *testing.T) {
				rng := rand.New(rand.NewPCG(uint64(seed), 1))
				x, queries := withOffset(taperedRows(rng, shape.samples, shape.features), 0.5), taperedRows(rng, 53, shape.features)
				for i := range x.Rows / 5 {
					x.Row(i)[1] += shape.apart
					queries.Row(i)[1] += shape.apart
				}
				config.Scale, config.Components = ScaleNone, 3
				values, scores, trace := plainKPCA(t, mustFitKPCA(t, x, config).Config(), x, queries)
				underEveryVecSet(t, func(t *testing.T) {
					m := mustFitKPCA(t, x, config)
					agreeWithin(t, "eigenvalues", m.Eigenvalues(), values[:3], 1e-10)
					agreeWithin(t, "trace", []float64{m.Trace()}, []float64{trace}, 1e-10)
					agreeWithin(t, "scores", mustProject(t, m, queries).Scores.Data, scores, 1e-9)
				})
			})
		}
	}
}

func TestTheDefaultGammaOfWideRowsIsFromTheirMedianDistance(t *testing.T) {
	for _, apart := range []float64{0, 1e7} { // far from their centre, products would lose the distances within a cluster
		x := taperedRows(rand.New(rand.NewPCG(1, 1)), 102, 2050)
		x.Row(0)[0] += apart
		var distances []float64
		for i := range x.Rows {
			for j := range i {
				distances = append(distances, floats.Distance(x.Row(i), x.Row(j), 2))
			}
		}
		slices.Sort(distances)
		median := distances[len(distances)/2]
		agreeWithin(t, "gamma", []float64{mustFitKPCA(t, x, KPCAConfig{Scale: ScaleNone}).Config().Gamma * 2 * median * median}, []float64{1}, 1e-11)
	}
}

func TestKPCAIgnoresAnOffset(t *testing.T) {
	rng := rand.New(rand.NewPCG(2, 2))
	x, queries := taperedRows(rng, 60, 3), taperedRows(rng, 10, 3)
	for _, kernel := range []Kernel{KernelGaussian, KernelExponential, KernelPseudoCauchy, KernelLinear, KernelPolynomial, KernelTanh} {
		for _, scale := range []Scale{ScaleZ, ScaleNone} {
			if scale == ScaleNone && (kernel == KernelPolynomial || kernel == KernelTanh) {
				continue
			}
			config := KPCAConfig{Scale: scale, Kernel: kernel}
			moved := mustProject(t, mustFitKPCA(t, withOffset(x, 1.75e9), config), withOffset(queries, 1.75e9))
			agreeWithin(t, fmt.Sprint(kernel, " ", scale), moved.Scores.Data, mustProject(t, mustFitKPCA(t, x, config), queries).Scores.Data, 1e-10)
		}
	}
}

func TestKPCAVarianceKeepsTheFewestComponents(t *testing.T) {
	x := taperedRows(rand.New(rand.NewPCG(3, 3)), 300, 6)
	config := KPCAConfig{Scale: ScaleNone, Kernel: KernelGaussian, Gamma: 0.1}
	values, _, trace := plainKPCA(t, config, x, Matrix{})
	sums := floats.CumSum(make([]float64, len(values)), values)
	for _, config.Variance = range []float64{0.1, 0.6, 0.85, 0.999} {
		want := 1 + slices.IndexFunc(sums, func(sum float64) bool { return sum >= config.Variance*trace })
		agreeWithin(t, fmt.Sprint("eigenvalues at ", config.Variance), mustFitKPCA(t, x, config).Eigenvalues(), values[:want], 1e-10)
	}
}

func TestKPCAScoresDoNotDependOnTheBatch(t *testing.T) {
	rng := rand.New(rand.NewPCG(5, 5))
	x, queries := taperedRows(rng, 101, 7), taperedRows(rng, 130, 7)
	underEveryVecSet(t, func(t *testing.T) {
		m := mustFitKPCA(t, x, KPCAConfig{Components: 9})
		all := mustProject(t, m, queries).Scores
		for i := range queries.Rows {
			agreeWithin(t, "scores", mustProject(t, m, queries.slice(i, i+1)).Scores.Data, all.Row(i), 0)
		}
	})
}
