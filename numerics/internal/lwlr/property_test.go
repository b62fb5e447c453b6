package lwlr

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/stat"

	"github.com/kernflow/kernflow/internal/compute/vec"
	"github.com/kernflow/kernflow/numerics/internal/data"
)

// shapes draw one row each, of about unit size.
var shapes = []struct {
	name string
	draw func(rng *rand.Rand, row []float64)
}{
	{"uniform", func(rng *rand.Rand, row []float64) { fillRow(row, rng.Float64) }},
	{"clustered", func(rng *rand.Rand, row []float64) {
		centre := []float64{0, 3, 5000}[rng.IntN(3)]
		fillRow(row, func() float64 { return centre + 0.3*rng.NormFloat64() })
	}},
	{"heavy-tailed", func(rng *rand.Rand, row []float64) {
		fillRow(row, func() float64 { return 0.2 * rng.NormFloat64() / (1e-3 + rng.Float64()) })
	}},
	{"duplicated", func(rng *rand.Rand, row []float64) {
		fillRow(row, func() float64 { return float64(rng.IntN(6)) / 4 })
	}},
	{"collinear", func(rng *rand.Rand, row []float64) {
		fillRow(row, rng.Float64)
		row[len(row)-1] = 2 * row[0]
	}},
	{"far-offset", func(rng *rand.Rand, row []float64) {
		fillRow(row, rng.Float64)
		row[0] += 1.75e9
	}},
}

func fillRow(row []float64, draw func() float64) {
	for j := range row {
		row[j] = draw()
	}
}

func drawSamples(rng *rand.Rand, n, features int, draw func(*rand.Rand, []float64)) data.Samples {
	s := data.Samples{X: data.NewMatrix(n, features), Y: make([]float64, n)}
	for i := range n {
		draw(rng, s.X.Row(i))
		s.Y[i] = 100 + math.Sin(5*s.X.Row(i)[0]) + math.Cos(s.X.Row(i)[features-1]) + 0.1*rng.NormFloat64()
	}
	return s
}

func uniformSamples(seed uint64, n, features int) data.Samples {
	return drawSamples(rand.New(rand.NewPCG(seed, 1)), n, features, shapes[0].draw)
}

// drawQueries lie on samples, beside them, in the gaps between them and outside.
func drawQueries(rng *rand.Rand, n int, x data.Matrix) data.Matrix {
	queries, bounds, columns := data.NewMatrix(n, x.Cols), data.NewExtent(x.Cols), x.Transposed()
	for j := range x.Cols {
		bounds.Low[j], bounds.High[j] = slices.Min(columns.Row(j)), slices.Max(columns.Row(j))
	}
	for i := range n {
		a, b, share := x.Row(rng.IntN(x.Rows)), x.Row(rng.IntN(x.Rows)), rng.Float64()
		for j := range x.Cols {
			queries.Row(i)[j] = []float64{
				a[j], a[j] + 0.05*rng.NormFloat64(), a[j] + share*(b[j]-a[j]), bounds.High[j], bounds.Low[j] - 2*share,
			}[i%5]
		}
	}
	return queries
}

// checkAccuracy holds predictions to the reference: the same status, and within
// 1e-8 of the target's deviation. It returns how many values it compared.
func checkAccuracy(t *testing.T, ref *reference, queries data.Matrix, got ...*data.Predictions) (compared int) {
	t.Helper()
	deviation := stat.StdDev(ref.Y, nil)
	for i := range queries.Rows {
		want := ref.predict(queries.Row(i))
		// Near the rank tolerance, the reference's own rounding exceeds the promised accuracy.
		if want.nearRankLimit {
			continue
		}
		for _, p := range got {
			if p.Status[i] != want.status || math.IsNaN(p.Value[i]) != math.IsNaN(want.value) {
				t.Fatalf("query %d: got %v (%v), want %v (%v)", i, p.Value[i], p.Status[i], want.value, want.status)
			}
			if want.status == data.NoSupport || want.minSingular < 1e3 {
				continue
			}
			compared++
			if math.Abs(p.Value[i]-want.value) > 1e-8*deviation+1e-10*math.Abs(want.value-ref.Y[0]) {
				t.Fatalf("query %d (%v): got %v, want %v", i, want.status, p.Value[i], want.value)
			}
			for j, slope := range p.Slopes.Row(i) {
				if math.Abs(slope-want.slopes[j]) > 1e-6*(deviation/ref.divisor[j]+math.Abs(slope)) {
					t.Fatalf("query %d (%v): slopes %v, want %v", i, want.status, p.Slopes.Row(i), want.slopes)
				}
			}
		}
	}
	return compared
}

// predictOnEverySet switches the vector kernels of the whole process, so its test must not be parallel.
func predictOnEverySet(t *testing.T, m *Model, queries data.Matrix, want data.Outputs) (all []*data.Predictions) {
	t.Helper()
	defer func(before vec.Set) { _ = vec.Use(before) }(vec.Active())
	for _, set := range vec.Supported() {
		if err := vec.Use(set); err != nil {
			t.Fatal(err)
		}
		p, err := m.Predict(t.Context(), queries, want)
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, p)
	}
	return all
}

var kernels = []Shape{Gaussian, Exponential, Sharp, Tricube, Epanechnikov}

func TestLWLRMatchesTheReference(t *testing.T) {
	compared := 0
	for seed := range 288 {
		rng := rand.New(rand.NewPCG(uint64(seed), 1))
		shape := shapes[seed%6]
		config := Config{
			Kernel: kernels[seed/6%len(kernels)], Degree: []Degree{Linear, Constant, Quadratic}[seed/24%3], Scale: []data.Scale{data.ScaleZ, data.ScaleNone}[rng.IntN(2)],
			Bandwidth: 0.05 * math.Pow(60, rng.Float64()), Ridge: []float64{0, 0, 0.01}[rng.IntN(3)],
		}
		samples := drawSamples(rng, 20+rng.IntN(400), 1+rng.IntN(4), shape.draw)
		t.Run(fmt.Sprintf("%d %s %d %+v", seed, shape.name, samples.X.Cols, config), func(t *testing.T) {
			m, err := Fit(t.Context(), samples, config)
			if err != nil {
				t.Fatal(err)
			}
			queries := drawQueries(rng, 35, samples.X)
			got := predictOnEverySet(t, m, queries, data.Outputs{Slopes: seed%5 < 2})
			compared += checkAccuracy(t, newReference(samples.X, samples, config), queries, got...) / len(got)
		})
	}
	if compared < 6000 {
		t.Errorf("only %d answers were compared", compared)
	}
}
