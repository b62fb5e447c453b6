package lwlr

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/kernflow/kernflow/internal/base/effort"
	"github.com/kernflow/kernflow/internal/compute/vec"
	"github.com/kernflow/kernflow/numerics/internal/data"
	"github.com/kernflow/kernflow/numerics/internal/grid"
)

// stream is samples that arrive in turn at a model that takes the grid path whatever that costs.
type stream struct {
	data.Samples
	config Config
	// versions are the models so far, from the first fit on.
	versions []*Model
	// ends has, for each, how many of the samples it has been given.
	ends map[*Model]int
}

func newStream(t *testing.T, samples data.Samples, config Config, first int) *stream {
	t.Helper()
	config.Scale = data.ScaleNone
	m := onEveryPath(mustFit(t, samples.Slice(0, first), config))["grid"]
	m.plan.validFor = math.MaxInt
	return &stream{Samples: samples, config: config, versions: []*Model{m}, ends: map[*Model]int{m: first}}
}

func (s *stream) newest() *Model { return s.versions[len(s.versions)-1] }

func (s *stream) given() int { return s.ends[s.newest()] }

func (s *stream) hasMore() bool { return s.given() < s.X.Rows }

func (s *stream) advance(t *testing.T, n int) *Model {
	t.Helper()
	from := s.given()
	to := min(from+n, s.X.Rows)
	s.versions = append(s.versions, mustAdd(t, s.newest(), s.Slice(from, to)))
	s.ends[s.newest()] = to
	return s.newest()
}

func (s *stream) windowOf(m *Model) data.Samples {
	return s.Slice(0, s.ends[m]).Newest(s.config.Window)
}

func (s *stream) check(t *testing.T, m *Model, queries data.Matrix) (compared int) {
	t.Helper()
	return checkAccuracy(t, newReference(s.X, s.windowOf(m), s.config), queries, mustPredict(t, m, queries, data.Outputs{}))
}

// answeredByGrid counts the queries that need no other path, and says when the grid that served them was built.
func answeredByGrid(m *Model, queries data.Matrix) (answered int, builtAt int) {
	w, g, scaled := newWorker(m), m.acquireGrid(grid.Targets, queries.Rows), m.scaling.Scaled(queries)
	defer m.grids[grid.Targets].Release(g)
	for i := range scaled.Rows {
		if sums := newGridSums(w.perQuery).readPlain(scaled.Row(i), g); sums != nil {
			if _, accurate := w.moments.solve(sums, scaled.Row(i), false); accurate {
				answered++
			}
		}
	}
	return answered, g.BuiltAt
}

func TestASlidingGridIsAccurate(t *testing.T) {
	defer func(before vec.Set) { _ = vec.Use(before) }(vec.Active())
	seeds, sets, compared, byGrid := effort.Cases(72), vec.Supported(), 0, 0
	if testing.Short() {
		seeds = 18
	}
	for seed := range seeds {
		rng := rand.New(rand.NewPCG(uint64(seed), 11))
		shape, features := shapes[seed%6], 1+seed/6%3
		config := Config{
			Degree: []Degree{Linear, Constant, Quadratic}[rng.IntN(4)%3], Ridge: []float64{0, 0, 0.01}[rng.IntN(3)],
			Bandwidth: 0.04 * float64(features) * math.Pow(5, rng.Float64()), Window: []int{800, 800, 1200}[features-1] * (2 + rng.IntN(2)) * min(seed%7, 1),
		}
		samples := drawSamples(rng, 8000, features, shape.draw)
		if rng.IntN(3) == 0 {
			samples.Weights = drawWeights(rng, samples.X.Rows)
		}
		if rng.IntN(2) == 0 { // any trace of these would show once they have left
			for i := range 300 {
				samples.Y[i] *= 1e6
			}
		}
		t.Run(fmt.Sprintf("%d %s %d %+v", seed, shape.name, features, config), func(t *testing.T) {
			if err := vec.Use(sets[rng.IntN(len(sets))]); err != nil {
				t.Fatal(err)
			}
			s := newStream(t, samples, config, 2500)
			for step := 0; s.hasMore(); step++ {
				m := s.advance(t, 1+rng.IntN([]int{2, 10, 60, 900}[step%4]))
				if step%7 == 6 { // a version that the grid has passed
					m = s.versions[max(len(s.versions)-2-rng.IntN(6), 0)]
				}
				queries := drawQueries(rng, 5, s.windowOf(m).X)
				if answered, _ := answeredByGrid(m, queries); step%3 == 0 {
					compared, byGrid = compared+s.check(t, m, queries), byGrid+answered
				}
			}
		})
	}
	if compared < 50*seeds || byGrid < 30*seeds {
		t.Errorf("only %d answers were compared, and %d came from a grid", compared, byGrid)
	}
}

// A grid that always fell back, or was made anew each time, would be accurate too.
func TestASlidingGridGoesOnAnswering(t *testing.T) {
	t.Parallel()
	const window, turnovers = 4000, 2*grid.Turnovers + 1
	for features, bandwidth := range map[int]float64{1: 0.01, 2: 0.05, 3: 0.2} {
		if features == grid.MaxAxes && testing.Short() {
			continue
		}
		s := newStream(t, uniformSamples(1, window*(1+turnovers), features), Config{Bandwidth: bandwidth, Window: window}, window)
		builds, asked, answered := map[int]bool{}, 0, 0
		for ; s.hasMore(); asked += 2 {
			n, builtAt := answeredByGrid(s.advance(t, 25), uniformSamples(uint64(asked), 2, features).X)
			builds[builtAt], answered = true, answered+n
		}
		if len(builds) != 3 || answered < asked*97/100 {
			t.Errorf("%d features: %d grids answered %d of %d queries, want 3 and nearly all", features, len(builds), answered, asked)
		}
		if queries := uniformSamples(2, 10, features).X; s.check(t, s.newest(), queries) != queries.Rows {
			t.Errorf("%d features: not every query was compared", features)
		}
	}
}

// All targets are equal, so the rounding left in a vacated region would give a plausible answer.
func TestAVacatedRegionHasNoSupport(t *testing.T) {
	t.Parallel()
	for features := 1; features <= 2; features++ {
		samples := uniformSamples(3, 6000, features)
		for i := range samples.Y {
			samples.Y[i] = 7
			if i >= 1000 || i%2 == 0 {
				samples.X.Row(i)[0] += 1.6
			}
		}
		s := newStream(t, samples, Config{Bandwidth: 0.015, Degree: Constant, Window: 3000}, 3000)
		queries := uniformSamples(4, 50, features).X
		for s.hasMore() {
			mustPredict(t, s.advance(t, 100), queries.Slice(0, 1), data.Outputs{})
			if got := mustPredict(t, s.newest(), queries, data.Outputs{}); s.given() >= 4000 && slices.ContainsFunc(got.Status, func(s data.Status) bool { return s != data.NoSupport }) {
				t.Fatalf("%d features, after %d samples: the statuses are %v", features, s.given(), got.Status)
			}
		}
	}
}

func TestAGridFollowsAGrowingFeature(t *testing.T) {
	t.Parallel()
	const window = 3000
	for _, direction := range []float64{1, -1} {
		samples := uniformSamples(5, 8*window, 2)
		for i := range samples.Y {
			samples.X.Row(i)[0] = 1.75e9 + direction*float64(i)/window
		}
		s := newStream(t, samples, Config{Bandwidth: 0.05, Window: window}, window)
		builds, asked, answered := map[int]bool{}, 0, 0
		for ; s.hasMore(); asked += 20 {
			m := s.advance(t, 20)
			latest := s.windowOf(m).Newest(20).X
			n, builtAt := answeredByGrid(m, latest)
			builds[builtAt], answered = true, answered+n
			mustPredict(t, m, latest, data.Outputs{})
			if asked%1000 == 0 && s.check(t, m, latest.Slice(17, 20)) != 3 {
				t.Error("not every query was compared")
			}
		}
		if len(builds) > 16 || answered < asked/2 {
			t.Errorf("direction %v: %d grids answered %d of %d queries", direction, len(builds), answered, asked)
		}
	}
}

func TestBranchesOfAModelKeepTheirOwnSamples(t *testing.T) {
	t.Parallel()
	trunk := newStream(t, uniformSamples(6, 2200, 2), Config{Bandwidth: 0.1, Window: 2000}, 2000)
	queries := uniformSamples(7, 5, 2).X
	for range 3 { // the tail now has room to grow
		trunk.check(t, trunk.advance(t, 10), queries)
	}
	branch := *trunk
	branch.Y, branch.versions = slices.Clone(trunk.Y), slices.Clone(trunk.versions)
	for i := trunk.given(); i < len(branch.Y); i++ {
		branch.Y[i] += 5
	}
	for trunk.hasMore() {
		trunk.advance(t, 10)
		branch.advance(t, 10)
		for _, s := range []*stream{trunk, &branch} {
			if s.check(t, s.newest(), queries)+s.check(t, s.versions[3], queries) != 2*queries.Rows {
				t.Fatal("not every query was compared")
			}
		}
	}
}

func TestVersionsAnswerWhileLaterOnesArrive(t *testing.T) {
	t.Parallel()
	for features := 1; features <= 2; features++ {
		s := newStream(t, uniformSamples(8, 2600, features), Config{Bandwidth: 0.1, Window: 1500}, 1500)
		queries, got := uniformSamples(9, 300, features).X, map[*Model]*data.Predictions{}
		var readers errgroup.Group
		readers.SetLimit(4)
		for s.hasMore() {
			m, out := s.advance(t, 11), new(data.Predictions)
			got[m] = out
			readers.Go(func() error {
				p, err := m.Predict(t.Context(), queries, data.Outputs{})
				if err == nil {
					*out = *p
				}
				return err
			})
		}
		if err := readers.Wait(); err != nil {
			t.Fatal(err)
		}
		for m, p := range got {
			if checkAccuracy(t, newReference(s.X, s.windowOf(m), s.config), queries.Slice(0, 2), p) != 2 {
				t.Fatal("not every query was compared")
			}
		}
	}
}

// Whatever is added to a grid point while it holds a heavy sample is rounded at that sample's size.
func TestAHeavySampleLeavesNoTrace(t *testing.T) {
	t.Parallel()
	const window = 6000
	for weight := 1e7; weight < 1e13; weight *= 3 {
		samples := uniformSamples(10, 2*window+100, 1)
		samples.Weights = slices.Repeat([]float64{1}, len(samples.Y))
		samples.Weights[window] = weight
		s := newStream(t, samples, Config{Bandwidth: 0.1, Degree: Constant, Window: window}, window)
		queries := samples.X.Slice(window, window+4)
		for s.hasMore() {
			answeredByGrid(s.advance(t, 10), queries)
		}
		if s.check(t, s.newest(), queries) != queries.Rows {
			t.Fatal("not every query was compared")
		}
	}
}
