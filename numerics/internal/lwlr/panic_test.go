package lwlr

import (
	"math/rand/v2"
	"testing"

	"github.com/kernflow/kernflow/numerics/internal/data"
	"github.com/kernflow/kernflow/numerics/internal/grid"
	"github.com/kernflow/kernflow/numerics/internal/store"
)

func mustPanic(t *testing.T, call func()) {
	t.Helper()
	defer func() {
		if recover() == nil {
			t.Fatal("no panic")
		}
	}()
	call()
}

// withoutSamples runs a call that panics once it reads the samples of these segments.
func withoutSamples(t *testing.T, segments []*store.Segment, call func()) {
	t.Helper()
	for _, s := range segments {
		saved := s.Samples.Data
		s.Samples.Data = nil
		defer func() { s.Samples.Data = saved }()
	}
	mustPanic(t, call)
}

func TestAModelAnswersAfterAPanicOnAnyPath(t *testing.T) {
	t.Parallel()
	rng := rand.New(rand.NewPCG(1, 2))
	samples, config := drawSamples(rng, 5000, 2, shapes[0].draw), Config{Bandwidth: 0.1, Scale: data.ScaleNone}
	queries := drawQueries(rng, 200, samples.X)
	for path := range onEveryPath(mustFit(t, samples, config)) {
		t.Run(path, func(t *testing.T) {
			m := onEveryPath(mustFit(t, samples, config))[path]
			withoutSamples(t, m.Segments, func() { _, _ = m.Predict(t.Context(), queries, data.Outputs{}) })
			if g := m.acquireGrid(grid.Targets, 1); g != nil {
				m.grids[grid.Targets].Release(g)
				if g.Readers != 0 {
					t.Errorf("the grid still has %d readers", g.Readers)
				}
			}
			checkAccuracy(t, newReference(samples.X, samples, config), queries, mustPredict(t, m, queries, data.Outputs{}))
		})
	}
}
