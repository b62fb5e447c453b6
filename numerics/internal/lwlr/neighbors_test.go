package lwlr

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/kernflow/kernflow/internal/base/effort"
	"github.com/kernflow/kernflow/numerics/internal/data"
)

func TestTheBoundLiesAmongTheSortedDistances(t *testing.T) {
	t.Parallel()
	rng := rand.New(rand.NewPCG(1, 9))
	draws := []func() float64{
		rng.Float64, func() float64 { return float64(rng.IntN(4)) }, func() float64 { return math.Exp(-700 * rng.Float64()) },
		func() float64 { return 1 + float64(rng.IntN(50))*0x1p-52 }, func() float64 { return noLimit * rng.Float64() },
	}
	for trial := range 2000 {
		var c candidates
		n := 1 + rng.IntN(1<<rng.IntN(10))
		c.grow(n)
		c.count = n
		for i := range n {
			c.rows.Data[i] = draws[trial%len(draws)]()
		}
		k, slack, sorted := 1+rng.IntN(n), trial%3*5, slices.Sorted(slices.Values(c.distances()))
		if got := c.bound(k, slack, []float64{noLimit, sorted[n-1]}[trial%2]); !slices.Contains(sorted[k-1:min(k+slack, n)], got) {
			t.Fatalf("%v is not number %d to %d of %v", got, k, k+slack, sorted)
		}
	}
}

func TestFewNeighborsInUpToEightDimensionsAreAccurateInAnyBatch(t *testing.T) {
	compared, seeds := 0, effort.Cases(60)
	for seed := range seeds {
		rng := rand.New(rand.NewPCG(uint64(seed), 11))
		shape := shapes[seed%6]
		config := Config{
			Kernel: []Shape{Tricube, Epanechnikov}[rng.IntN(2)], Degree: []Degree{Linear, Constant}[rng.IntN(3)/2], Scale: data.ScaleZ,
			Ridge: []float64{0, 0.01}[rng.IntN(2)], Neighbors: 12 << rng.IntN(6),
		}
		samples := drawSamples(rng, 1500+rng.IntN(1500), 5+rng.IntN(4), shape.draw)
		if seed%5 < 2 {
			samples.Weights = drawWeights(rng, samples.X.Rows)
		}
		t.Run(fmt.Sprintf("%d %s %d %+v", seed, shape.name, samples.X.Cols, config), func(t *testing.T) {
			first := samples.Slice(0, samples.X.Rows-rng.IntN(3)*150)
			m := onEveryPath(mustAdd(t, mustFit(t, first, config), samples.Slice(first.X.Rows, samples.X.Rows)))["tree"]
			queries, want := drawQueries(rng, 150, samples.X), data.Outputs{Slopes: seed%2 == 0}
			some := queries.Slice(0, 12)
			got := predictOnEverySet(t, m, some, want)
			compared += checkAccuracy(t, newReference(first.X, samples, config), some, got...) / len(got)
			for i, value := range mustPredict(t, m, queries, want).Value {
				if alone := mustPredict(t, m, queries.Slice(i, i+1), want).Value[0]; math.Float64bits(alone) != math.Float64bits(value) {
					t.Fatalf("query %d gives %v alone, and %v in a batch", i, alone, value)
				}
			}
		})
	}
	if compared < 6*seeds {
		t.Errorf("only %d answers were compared", compared)
	}
}

func TestQueriesAmongEqualSamplesGetTheirCellsMean(t *testing.T) {
	t.Parallel()
	rng := rand.New(rand.NewPCG(2, 9))
	samples := drawSamples(rng, 3000, 4, shapes[0].draw)
	sums, counts := map[[4]float64]float64{}, map[[4]float64]float64{}
	for i, y := range samples.Y {
		for j := range 4 {
			samples.X.Row(i)[j] = float64(rng.IntN(2))
		}
		sums[[4]float64(samples.X.Row(i))] += y
		counts[[4]float64(samples.X.Row(i))]++
	}
	got := mustPredict(t, mustFit(t, samples, Config{Neighbors: 20}), samples.X.Slice(0, 500), data.Outputs{Diagnostics: true})
	for i, value := range got.Value {
		cell := [4]float64(samples.X.Row(i))
		if !(math.Abs(value-sums[cell]/counts[cell]) < 1e-9 && math.Abs(got.EffectiveN[i]-counts[cell]) < 1e-6) || got.Distance[i] != 0 {
			t.Fatalf("%v: %v from %v samples at %v, want %v from %v", cell, value, got.EffectiveN[i], got.Distance[i], sums[cell]/counts[cell], counts[cell])
		}
	}
}

func TestAFlatSheetInAMapsSpaceNeedsNoQR(t *testing.T) {
	t.Parallel()
	rng := rand.New(rand.NewPCG(3, 9))
	flat, sheet := drawSamples(rng, 2000, 2, shapes[0].draw), data.NewMatrix(2000, 8)
	for i := range sheet.Data {
		// The two directions are orthogonal and of length 1, so the fit is that in the plane.
		x := flat.X.Row(i / 8)
		sheet.Data[i] = (x[0] + x[1]*float64(1-i%2*2)) / math.Sqrt(8)
	}
	for _, ridge := range []float64{1e-4, 0} {
		config := Config{Scale: data.ScaleNone, Kernel: Tricube, Neighbors: 30, Ridge: ridge}
		reference, queries := newReference(flat.X, flat, config), sheet.Slice(0, 50)
		config.curved = true
		m := mustFit(t, data.Samples{X: sheet, Y: flat.Y}, config)
		if n := checkAccuracy(t, reference, flat.X.Slice(0, 50), mustPredict(t, m, queries, data.Outputs{})); n != 50 {
			t.Errorf("with a ridge of %v, %d answers were compared", ridge, n)
		}
		w := newWorker(m)
		for i := 0; i < queries.Rows && ridge > 0; i++ {
			if w.solve(m.scaling.Scaled(queries).Row(i), nil, false).sol == nil {
				t.Fatalf("query %d took QR", i)
			}
		}
	}
}
