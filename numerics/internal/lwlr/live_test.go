package lwlr

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/kernflow/kernflow/numerics/internal/data"
)

func mustAdd(t testing.TB, m *Model, samples data.Samples) *Model {
	t.Helper()
	next, err := m.Add(t.Context(), samples)
	if err != nil {
		t.Fatal(err)
	}
	return next
}

func TestASmallSampleBatchRebuildsNoIndex(t *testing.T) {
	t.Parallel()
	all := drawSamples(rand.New(rand.NewPCG(1, 2)), 22_000, 4, shapes[0].draw)
	m := mustFit(t, all.Slice(0, 20_000), Config{Bandwidth: 0.1, Window: 20_000})
	base := m.Segments[0].Index()
	for from := 20_000; from < all.X.Rows; from += 10 {
		m = mustAdd(t, m, all.Slice(from, from+10))
		if m.Segments[0].Index() != base || len(m.Segments) > 4 || m.Path() != "tree" {
			t.Fatalf("after %d samples there are %d segments on the %s path, or the base was rebuilt", from, len(m.Segments), m.Path())
		}
	}
}

// Early rows are a million times larger than later ones, so any trace of them would show.
func TestLiveModelsAnswerFromTheirWindowAlone(t *testing.T) {
	t.Parallel()
	for seed := range 24 {
		rng := rand.New(rand.NewPCG(uint64(seed), 3))
		config := Config{Scale: data.ScaleNone, Kernel: kernels[seed%len(kernels)], Window: []int{0, 40, 700, 2500}[seed/4%4], Bandwidth: 0.02}
		if config.Kernel.compact() || config.Window == 40 {
			config.Bandwidth = 0.3
		}
		all, end := drawSamples(rng, 6000, 1+seed%3, shapes[seed/2%6].draw), 500+rng.IntN(2500)
		for i := range 400 {
			all.Y[i] *= 1e6
		}
		t.Run(fmt.Sprintf("%d %+v", seed, config), func(t *testing.T) {
			m, compared := mustFit(t, all.Slice(0, end), config), 0
			for step := 0; end < all.X.Rows; step++ {
				next := min(end+1+rng.IntN([]int{10, 10, 100, 900}[step%4]), all.X.Rows)
				old, oldEnd := m, end
				m, end = mustAdd(t, m, all.Slice(end, next)), next
				if step%5 > 0 {
					continue
				}
				// The earlier version must be untouched.
				for model, last := range map[*Model]int{m: end, old: oldEnd} {
					kept := all.Slice(last-model.Count, last)
					if want := min(last, config.Window); config.Window > 0 && kept.X.Rows != want || config.Window == 0 && kept.X.Rows != last {
						t.Fatalf("the model holds %d of %d samples", kept.X.Rows, last)
					}
					queries := drawQueries(rand.New(rand.NewPCG(uint64(last), 4)), 5, kept.X)
					compared += checkAccuracy(t, newReference(all.X, kept, config), queries, mustPredict(t, model, queries, data.Outputs{}))
				}
			}
			if compared == 0 {
				t.Error("nothing was compared")
			}
		})
	}
}

// Kernels read on past a model's samples, into the room where the next model's are written. The race detector must not mind.
func TestAModelAnswersWhileItTakesSamples(t *testing.T) {
	t.Parallel()
	for _, config := range []Config{{Neighbors: 20}, {Bandwidth: 0.02}, {Bandwidth: 0.3, Kernel: Tricube}} {
		for _, weighted := range []bool{false, true} {
			samples, queries := uniformSamples(1, 2070, 2), uniformSamples(2, 3, 2).X
			config.Scale = data.ScaleNone
			if weighted {
				samples.Weights = slices.Repeat([]float64{2}, len(samples.Y))
			}
			m := mustFit(t, samples.Slice(0, 2000), config)
			for n := 2000; n < len(samples.Y); n++ {
				var adding errgroup.Group
				old := m
				adding.Go(func() (err error) {
					m, err = old.Add(t.Context(), samples.Slice(n, n+1))
					return err
				})
				got := mustPredict(t, old, queries, data.Outputs{Diagnostics: true})
				if err := adding.Wait(); err != nil {
					t.Fatal(err)
				}
				if n%10 == 0 && checkAccuracy(t, newReference(samples.X, samples.Slice(0, n), old.config), queries, got) != queries.Rows {
					t.Fatal("not every query was compared")
				}
			}
		}
	}
}
