package lwlr

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/kernflow/kernflow/numerics/internal/data"
)

func drawWeights(rng *rand.Rand, n int) []float64 {
	weights := make([]float64, n)
	for i := range weights {
		weights[i] = float64(min(rng.IntN(5), 1)) * math.Exp(5+2*rng.NormFloat64())
	}
	return weights
}

// interval follows the definition with explicit matrices, and returns std_error, the half-width and effective_n.
func (r *reference) interval(query []float64, level float64) []float64 {
	w, _ := r.weights(query)
	var rows []float64
	for i := range w {
		rows = append(append(rows, 1), r.expand(func(j int) float64 { return (r.X.Row(i)[j] - query[j]) / r.divisor[j] })...)
	}
	size := len(rows) / len(w)
	a, diagonal, y := mat.NewDense(len(w), size, rows), mat.NewDiagDense(len(w), w), mat.NewVecDense(len(w), r.Y)
	var normal, weighted, smoother, used mat.Dense
	weighted.Mul(a.T(), diagonal)
	normal.Mul(&weighted, a)
	for j := 1; j < size; j++ {
		normal.Set(j, j, normal.At(j, j)+r.config.Ridge)
	}
	var svd mat.SVD
	svd.Factorize(&normal, mat.SVDFull)
	svd.SolveTo(&smoother, &weighted, svd.Rank(1e-12))
	used.Mul(&smoother, weighted.T())
	var b, fitted mat.VecDense
	b.MulVec(&smoother, y)
	fitted.MulVec(a, &b)
	f, variance := 1-used.Trace(), 0.0
	for i, weight := range w {
		variance += weight * math.Pow(r.Y[i]-fitted.AtVec(i), 2) / f
	}
	leverage, squares := floats.Dot(smoother.RawRowView(0), smoother.RawRowView(0)), floats.Dot(w, w)
	if f/squares < 1 {
		return []float64{math.NaN(), math.NaN(), 1 / squares}
	}
	return []float64{math.Sqrt(variance * leverage), distuv.StudentsT{Sigma: 1, Nu: f / squares}.Quantile((1+level)/2) * math.Sqrt(variance*(1+leverage)), 1 / squares}
}

func TestIntervalsAndDiagnosticsMatchTheDefinition(t *testing.T) {
	for seed := range 48 {
		rng := rand.New(rand.NewPCG(uint64(seed), 7))
		config := Config{Kernel: kernels[seed%len(kernels)], Degree: []Degree{Linear, Constant, Quadratic}[seed/4%3], Bandwidth: 0.9 + rng.Float64(), Ridge: []float64{0, 0.05}[seed/12%2]}
		if seed%5 == 0 {
			config.Bandwidth, config.Neighbors = 0, 60
		}
		shape := shapes[seed/24*4] // uniform, then collinear, which takes the path by QR
		samples := drawSamples(rng, 300+seed%2*1200, 2, shape.draw)
		if seed%3 == 0 {
			samples.Weights = drawWeights(rng, samples.X.Rows)
		}
		t.Run(fmt.Sprintf("%d %s %+v", seed, shape.name, config), func(t *testing.T) {
			queries, ref := drawSamples(rng, 9, 2, shape.draw).X, newReference(samples.X, samples, config)
			for path, m := range onEveryPath(mustFit(t, samples, config)) {
				p := mustPredict(t, m, queries, data.Outputs{Interval: 0.9, Diagnostics: true})
				for i := range 3 {
					nearest := math.Inf(1)
					for k := range samples.X.Rows {
						x, q := samples.X.Row(k), queries.Row(i)
						nearest = min(nearest, math.Hypot((x[0]-q[0])/ref.divisor[0], (x[1]-q[1])/ref.divisor[1]))
					}
					got, want := []float64{p.StdError[i], (p.Upper[i] - p.Lower[i]) / 2, p.EffectiveN[i], p.Distance[i]}, append(ref.interval(queries.Row(i), 0.9), nearest)
					if !slices.EqualFunc(got, want, func(a, b float64) bool { return math.Abs(a/b-1) < 1e-6 || math.IsNaN(a) && math.IsNaN(b) }) {
						t.Fatalf("%s, query %d: got %v, want %v", path, i, got, want)
					}
				}
			}
		})
	}
}

func TestIntervalsFollowChangingNoise(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 8))
	draw := func(n int) data.Samples {
		s := data.Samples{X: data.NewMatrix(n, 1), Y: make([]float64, n)}
		for i := range n {
			x := rng.Float64()
			s.X.Data[i], s.Y[i] = x, math.Sin(8*x)+(0.05+0.5/(1+math.Exp(20*(0.5-x))))*rng.NormFloat64()
		}
		return s
	}
	samples, fresh := draw(3000), draw(6000)
	p := mustPredict(t, mustFit(t, samples, mustTune(t, samples, Config{}, TuneConfig{}).Config), fresh.X, data.Outputs{Interval: 0.95})
	var rows, covered [2]float64
	for i, y := range fresh.Y {
		half := int(2 * fresh.X.Data[i])
		rows[half]++
		if p.Lower[i] <= y && y <= p.Upper[i] {
			covered[half]++
		}
	}
	for half, name := range []string{"quiet", "noisy"} {
		share := covered[half] / rows[half]
		t.Logf("%s: %.3f", name, share)
		if share < 0.93 || share > 0.97 {
			t.Fail()
		}
	}
}
