package grid

import (
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/kernflow/kernflow/internal/compute/parallel"
	"github.com/kernflow/kernflow/numerics/internal/lsq"
	"github.com/kernflow/kernflow/numerics/internal/store"
)

// alwaysPays makes the cache provide a grid for any query.
var alwaysPays = Costs{Saving: 1e12, Sample: 1}

func randomColumns(rng *rand.Rand, n, axes int) store.Columns {
	c := store.NewColumns(n, axes, false)
	for j := range c.Width() {
		for i := range n {
			c.Column(j)[i] = rng.Float64()
		}
	}
	return c
}

// checkMoments holds Σw, Σw·x, Σw·y, Σw·x² and Σw·x·y, for the first feature, to their error bound around the direct sums.
func checkMoments(t *testing.T, g *Grid, h *store.History, bandwidth float64, query []float64) {
	t.Helper()
	sums := lsq.Moments{Data: make([]float64, lsq.MomentCount(1)), Stride: 1, Centre: query, Bandwidth: bandwidth}
	if !NewReader(len(query), bandwidth, []int{0}, nil).Add(&sums, g, h.TargetMean) {
		t.Fatalf("no tile covers %v", query)
	}
	samples, want, point := h.All(), make([]float64, 5), make([]float64, len(query))
	for i := range samples.Count {
		samples.Point(point, i)
		u, x, y := floats.Distance(point, query, 2)/bandwidth, point[0]-query[0], samples.Targets()[i]-h.TargetMean
		floats.AddScaled(want, math.Exp(-u*u/2), []float64{1, x, y, x * x, x * y})
	}
	b := sums.ErrorBound
	for k, factors := range [][2]float64{{b.Constant, b.Constant}, {b.Constant, b.Linear}, {b.Constant, b.Target}, {b.Linear, b.Linear}, {b.Linear, b.Target}} {
		if bound := math.Sqrt(factors[0] * factors[1]); !(math.Abs(sums.Data[k]-want[k]) <= bound && bound < 1e-11*want[0]) {
			t.Errorf("moment %d at %v is %v within %g, want %v", k, query, sums.Data[k], bound, want[k])
		}
	}
}

func TestMomentsAreWithinTheirErrorBound(t *testing.T) {
	for axes := 1; axes <= MaxAxes; axes++ {
		rng := rand.New(rand.NewPCG(uint64(axes), 1))
		h := store.History{}.Add(randomColumns(rng, 3000, axes), 0)
		g := (*Cache)(nil).Next(nil, &h).Acquire(&h, 1, Kernel{Bandwidth: 0.2}, alwaysPays)
		for range 10 {
			checkMoments(t, g, &h, 0.2, []float64{rng.Float64(), rng.Float64(), rng.Float64()}[:axes])
		}
	}
}

func TestAGridThatPanicsWhileSlidingIsNotUsedAgain(t *testing.T) {
	const bandwidth = 0.1
	rng, query := rand.New(rand.NewPCG(3, 4)), []float64{0.5}
	first := store.History{}.Add(randomColumns(rng, 4900, 1), 0)
	cache := (*Cache)(nil).Next(nil, &first)
	g := cache.Acquire(&first, 1, Kernel{Bandwidth: bandwidth}, alwaysPays)
	checkMoments(t, g, &first, bandwidth, query)
	cache.Release(g)

	// A last tile without memory fails the slide after the real ones have taken the new samples.
	g.tiles = append(g.tiles, parallel.Lazy[tile]{})
	g.tiles[len(g.tiles)-1].Value.Store(g.newTile(index{}))
	next := first.Add(randomColumns(rng, 100, 1), 0)
	cache = cache.Next(&first, &next)
	func() {
		defer func() {
			if recover() == nil {
				t.Fatal("no panic")
			}
		}()
		cache.Acquire(&next, 1, Kernel{Bandwidth: bandwidth}, alwaysPays)
	}()
	g.tiles = g.tiles[:len(g.tiles)-1]
	checkMoments(t, cache.Acquire(&next, 1, Kernel{Bandwidth: bandwidth}, alwaysPays), &next, bandwidth, query)
}
