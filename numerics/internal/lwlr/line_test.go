package lwlr

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/kernflow/kernflow/internal/base/effort"
	"github.com/kernflow/kernflow/numerics/internal/data"
)

func drawLineConfig(rng *rand.Rand) Config {
	config := Config{
		Kernel: kernels[min(rng.IntN(7), 3+rng.IntN(2))], Degree: []Degree{Linear, Constant, Quadratic}[rng.IntN(3)],
		Scale: []data.Scale{data.ScaleZ, data.ScaleNone}[rng.IntN(2)], Ridge: []float64{0, 0, 0.01}[rng.IntN(3)],
	}
	switch kind := rng.IntN(4); {
	case kind == 0 && config.Kernel != Gaussian:
		config.Bandwidth = 0.02 * math.Pow(100, rng.Float64())
	case kind == 1:
		config.Neighbors = 1 + rng.IntN(300)
	default:
		config.Span = min(0.02+1.1*rng.Float64(), 1)
	}
	return config
}

func TestTheSortedPathIsAccurate(t *testing.T) {
	t.Parallel()
	compared := 0
	for seed := range effort.Cases(300) {
		rng := rand.New(rand.NewPCG(uint64(seed), 12))
		shape, config := shapes[seed%6], drawLineConfig(rng)
		samples := drawSamples(rng, 400+rng.IntN(5000), 1, shape.draw)
		if seed%7 < 2 {
			samples.Weights = drawWeights(rng, samples.X.Rows)
		}
		queries := drawQueries(rng, 20, samples.X)
		if seed%11 == 0 { // such as times in nanoseconds, whose high powers overflow
			floats.Scale(0x1p60, samples.X.Data)
			floats.Scale(0x1p60, queries.Data)
			config.Scale, config.Bandwidth, config.Ridge = data.ScaleNone, config.Bandwidth*0x1p60, 0
			if config.Degree == Quadratic && shape.name == "duplicated" { // the least norm mixes units, which the reference cannot do at this scale
				config.Degree = Linear
			}
		}
		t.Run(fmt.Sprintf("%d %s %+v", seed, shape.name, config), func(t *testing.T) {
			m := onEveryPath(mustFit(t, samples, config))["sorted"]
			compared += checkAccuracy(t, newReference(samples.X, samples, config), queries, mustPredict(t, m, queries, data.Outputs{Slopes: seed%5 < 2}))
		})
	}
	if compared < 14*effort.Cases(300) {
		t.Errorf("only %d answers were compared", compared)
	}
}

func TestTheSortedPathFollowsAWindow(t *testing.T) {
	t.Parallel()
	compared := 0
	for seed := range effort.Cases(36) {
		rng := rand.New(rand.NewPCG(uint64(seed), 13))
		shape, config := shapes[seed%6], drawLineConfig(rng)
		config.Scale, config.Window = data.ScaleNone, []int{0, 400, 3000}[seed/6%3]
		all, end := drawSamples(rng, 8000, 1, shape.draw), 500+rng.IntN(3000)
		for i := range 400 {
			all.Y[i] *= 1e6
		}
		if seed%5 == 0 {
			all.Weights = drawWeights(rng, all.X.Rows)
		}
		t.Run(fmt.Sprintf("%d %s %+v", seed, shape.name, config), func(t *testing.T) {
			m := onEveryPath(mustFit(t, all.Slice(0, end), config))["sorted"]
			m.plan.validFor = math.MaxInt
			for step := 0; end < all.X.Rows; step++ {
				next := min(end+1+rng.IntN([]int{3, 10, 100, 900}[step%4]), all.X.Rows)
				m, end = mustAdd(t, m, all.Slice(end, next)), next
				kept := all.Slice(0, end).Newest(config.Window)
				queries := drawQueries(rng, 5, kept.X)
				got := mustPredict(t, m, queries, data.Outputs{})
				if len(m.sorted) > 8 {
					t.Fatalf("the index has %d parts", len(m.sorted))
				} else if step%5 == 0 {
					compared += checkAccuracy(t, newReference(all.X, kept, config), queries, got)
				}
			}
		})
	}
	if compared < 20*effort.Cases(36) {
		t.Errorf("only %d answers were compared", compared)
	}
}

// A path that fell back on QR would be accurate too, and quadratic.
func TestTheSortedPathNeedsNoQROnHardShapes(t *testing.T) {
	t.Parallel()
	for _, shape := range shapes {
		for _, config := range []Config{{Span: 0.3}, {Span: 0.75}, {Span: 0.3, Degree: Quadratic}, {Span: 0.6, Kernel: Epanechnikov}, {Span: 0.3, Kernel: Gaussian}, {Span: 0.3, Kernel: Sharp}} {
			if shape.name == "duplicated" && config.Span < 0.6 { // rank deficient, which QR decides on a handful of merged samples
				continue
			}
			samples := drawSamples(rand.New(rand.NewPCG(3, 14)), 100_000, 1, shape.draw)
			if slow := secondPasses(t, mustFit(t, samples, config), samples.X.Slice(0, 4000), data.Outputs{}); slow > 40 {
				t.Errorf("%s, %+v: up to %d of 4000 queries took QR", shape.name, config, slow)
			}
		}
	}
}

func TestRobustRoundsOnTheSortedPathMatchTheFullSum(t *testing.T) {
	t.Parallel()
	for _, shape := range shapes {
		rng := rand.New(rand.NewPCG(4, 15))
		samples := drawSamples(rng, 1500, 1, shape.draw)
		for i := 0; i < len(samples.Y); i += 17 {
			samples.Y[i] += 30
		}
		predict := func(exact bool) []float64 {
			return mustPredict(t, mustFit(t, samples, Config{Span: 0.25, Robust: 3, Exact: exact}), samples.X, data.Outputs{}).Value
		}
		agreeWithin(t, shape.name, predict(false), predict(true), 1e-9)
	}
}

// The full sum is held to the reference elsewhere, which would be slow on so many samples.
func TestPatchesAreAccurate(t *testing.T) {
	t.Parallel()
	usable := 0
	for seed := range effort.Cases(18) {
		rng := rand.New(rand.NewPCG(uint64(seed), 16))
		shape, config := shapes[seed%6], Config{Span: 0.11 + 0.85*rng.Float64(), Degree: []Degree{Linear, Quadratic, Constant}[seed/6], Ridge: float64(seed%2) / 100}
		if seed%5 == 0 {
			config.Span, config.Bandwidth, config.Kernel = 0, 1, Tricube
		}
		samples := drawSamples(rng, 120_000, 1, shape.draw)
		if seed%4 == 0 {
			samples.Weights, samples.Y[0] = drawWeights(rng, samples.X.Rows), 1e5
		}
		// Some queries lie close together, so that they share a patch.
		queries, inOrder := drawQueries(rng, 100, samples.X), slices.Sorted(slices.Values(samples.X.Data))
		for i := range 70 {
			queries.Rows, queries.Data = queries.Rows+1, append(queries.Data, inOrder[60_000+i*(1+seed)])
		}
		predict := func(config Config) (*Model, *data.Predictions) {
			first := samples.X.Rows - seed%3/2*500
			m := mustAdd(t, mustFit(t, samples.Slice(0, first), config), samples.Slice(first, samples.X.Rows))
			return m, mustPredict(t, m, queries, data.Outputs{})
		}
		m, got := predict(config)
		config.Exact = true
		_, want := predict(config)
		for i, value := range want.Value {
			if got.Status[i] != want.Status[i] || want.Status[i] == data.OK && math.Abs(got.Value[i]-value) > 1e-8*m.TargetStdDev()+1e-10*math.Abs(value-m.TargetMean) {
				t.Fatalf("%d %s %+v, query %d: got %v (%v), want %v (%v)", seed, shape.name, config, i, got.Value[i], got.Status[i], value, want.Status[i])
			}
		}
		for width := range m.patches {
			for i, all := 0, m.patches[width].Value.Load(); all != nil && i < len(*all); i++ {
				if p := (*all)[i].Value.Load(); p != nil && p.usable {
					usable++
				}
			}
		}
	}
	if usable < 22*effort.Cases(18) {
		t.Errorf("only %d patches were used", usable)
	}
}
