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

	"github.com/kernflow/kernflow/internal/base/effort"
	"github.com/kernflow/kernflow/internal/compute/vec"
	"github.com/kernflow/kernflow/numerics/internal/data"
	"github.com/kernflow/kernflow/numerics/internal/grid"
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
	a, y := mat.NewDense(len(w), size, rows), mat.NewVecDense(len(w), r.Y)
	var normal, weighted, smoother, used mat.Dense
	weighted.Apply(func(_, i int, v float64) float64 { return v * w[i] }, a.T())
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
	t.Parallel()
	for seed := range effort.Cases(48) {
		rng := rand.New(rand.NewPCG(uint64(seed), 7))
		config := Config{Kernel: kernels[seed%len(kernels)], Degree: []Degree{Linear, Constant, Quadratic}[seed/4%3], Bandwidth: 0.9 + rng.Float64(), Ridge: []float64{0, 0.05}[seed/12%2]}
		if seed%5 == 0 {
			config.Bandwidth, config.Neighbors = 0, 60
		}
		shape := shapes[seed/effort.Cases(24)*4] // uniform, then collinear, which takes the path by QR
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
	t.Parallel()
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

// checkSpread holds intervals and diagnostics to those of a second pass over every sample, and returns how many it compared.
func checkSpread(t *testing.T, m *Model, queries data.Matrix, got *data.Predictions) (compared int) {
	t.Helper()
	slow := *m
	slow.plan, slow.config.Exact = plan{}, true
	for i := range queries.Rows {
		want := mustPredict(t, &slow, queries.Slice(i, i+1), data.Outputs{Interval: 0.95, Diagnostics: true})
		// A fit that its samples barely fix is sensitive to rounding in the second pass too.
		if want.Status[0] > data.Extrapolated || want.StdError[0] > 3*m.TargetStdDev() || want.EffectiveN[0] < 4 {
			continue
		}
		compared++
		limit := 1e-8 * m.TargetStdDev()
		for name, c := range map[string][3]float64{
			"std_error":   {got.StdError[i], want.StdError[0], limit},
			"half-width":  {got.Upper[i] - got.Value[i], want.Upper[0] - want.Value[0], limit},
			"effective_n": {got.EffectiveN[i], want.EffectiveN[0], 1e-7 * want.EffectiveN[0]},
			"distance":    {got.Distance[i], want.Distance[0], 1e-12 * want.Distance[0]},
		} {
			if math.Abs(c[0]-c[1]) > c[2] || math.IsNaN(c[0]) != math.IsNaN(c[1]) {
				t.Fatalf("query %d: %s is %v, want %v", i, name, c[0], c[1])
			}
		}
	}
	return compared
}

// The second pass is held to the definition above.
func TestIntervalsFromMomentsMatchTheSecondPass(t *testing.T) {
	t.Parallel()
	compared := map[string]int{}
	for seed := range effort.Cases(108) {
		rng := rand.New(rand.NewPCG(uint64(seed), 11))
		shape, features := shapes[seed%6], 1+seed/6%3
		config := Config{
			Scale: data.ScaleNone, Kernel: Gaussian, Bandwidth: 0.15 * math.Pow(4, rng.Float64()), Window: rng.IntN(2) * 1500,
			Degree: []Degree{Linear, Constant, Quadratic}[seed/18%3], Ridge: []float64{0, 0, 0.01}[rng.IntN(3)],
		}
		if seed >= effort.Cases(54) {
			config.Kernel, features = kernels[rng.IntN(len(kernels))], 1
			if seed%4 > 0 {
				config.Bandwidth, config.Span = 0, 0.05+0.9*rng.Float64()
			}
		}
		samples := drawSamples(rng, 2400, features, shape.draw)
		if rng.IntN(3) == 0 {
			samples.Weights = drawWeights(rng, samples.X.Rows)
		}
		if rng.IntN(4) == 0 { // so little noise that the residual sum cancels
			for i := range samples.Y {
				samples.Y[i] = (samples.X.Row(i)[0] - samples.X.Data[0]) + 1e-7*rng.NormFloat64()
			}
		}
		t.Run(fmt.Sprintf("%d %s %d %+v", seed, shape.name, features, config), func(t *testing.T) {
			queries := drawQueries(rng, 20, samples.X)
			for path, m := range onEveryPath(mustFit(t, samples.Slice(0, 2000), config)) {
				m.plan.validFor = math.MaxInt
				for _, m := range []*Model{m, mustAdd(t, m, samples.Slice(2000, 2030)), mustAdd(t, m, samples.Slice(2000, 2400))} {
					compared[path] += checkSpread(t, m, queries, mustPredict(t, m, queries, data.Outputs{Interval: 0.95, Diagnostics: true}))
				}
			}
		})
	}
	if least := effort.Cases(1000); compared["grid"] < least || compared["sorted"] < least || compared["unindexed"] < 2*least {
		t.Errorf("too few intervals were compared: %v", compared)
	}
}

// secondPasses counts the queries for which a worker sums over samples one by one, or solves by QR.
func secondPasses(t *testing.T, m *Model, queries data.Matrix, want data.Outputs) (count int) {
	t.Helper()
	out, _ := data.NewPredictions(queries.Cols, queries, want)
	call, w := &job{ctx: t.Context(), queries: m.scaling.Scaled(queries), want: want, out: out}, newWorker(m)
	for content := range call.grids {
		call.grids[content] = m.acquireGrid(grid.Content(content), 1)
	}
	for from := 0; from < queries.Rows; from += vec.Lanes {
		rows := []int{from, from + 1, from + 2, from + 3, from + 4, from + 5, from + 6, from + 7}
		w.residualSums().summed, w.perQuery.summed, w.line.worker = 0, 0, nil
		if w.answer(call, rows); w.residuals.summed+w.perQuery.summed > 0 || w.line.worker != nil {
			count += len(rows)
		}
	}
	return count
}

func TestFastPathsNeedNoSecondPass(t *testing.T) {
	t.Parallel()
	for path, config := range map[string]Config{"grid": {Bandwidth: 0.2}, "unindexed": {Bandwidth: 0.5}, "sorted": {Span: 0.3}} {
		for _, config.Degree = range []Degree{Constant, Linear, Quadratic} {
			features := map[string]int{"grid": 2, "unindexed": 4, "sorted": 1}[path]
			m := onEveryPath(mustFit(t, uniformSamples(1, 30_000, features), config))[path]
			if slow := secondPasses(t, m, uniformSamples(2, 400, features).X, data.Outputs{Interval: 0.95}); slow > 8 {
				t.Errorf("%s, %s: up to %d of 400 queries took a second pass", path, config.Degree, slow)
			}
		}
	}
}

func TestStudentsTMatchesGonum(t *testing.T) {
	t.Parallel()
	for _, level := range []float64{0.5, 0.95, 0.999} {
		for _, freedom := range []float64{200.5, 1000, 20_000} {
			want := distuv.StudentsT{Sigma: 1, Nu: freedom}.Quantile((1 + level) / 2)
			if got := data.StudentT(level, freedom); math.Abs(got/want-1) > 1e-10 {
				t.Errorf("level %v, freedom %v: got %v, want %v", level, freedom, got, want)
			}
		}
	}
}
