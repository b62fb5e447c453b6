package numerics

import (
	"math/rand/v2"
	"testing"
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
func withoutSamples(t *testing.T, segments []*segment, call func()) {
	t.Helper()
	for _, s := range segments {
		data := s.samples.data
		s.samples.data = nil
		defer func() { s.samples.data = data }()
	}
	mustPanic(t, call)
}

func TestAModelAnswersAfterAPanicOnAnyPath(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	samples, config := drawSamples(rng, 5000, 2, lwlrShapes[0].draw), LWLRConfig{Bandwidth: 0.1, Scale: ScaleNone}
	queries := drawQueries(rng, 200, samples.X)
	for path := range onEveryPath(mustFitLWLR(t, samples, config)) {
		t.Run(path, func(t *testing.T) {
			m := onEveryPath(mustFitLWLR(t, samples, config))[path]
			for _, s := range m.segments {
				s.sorted.made.Store(nil)
			}
			withoutSamples(t, m.segments, func() { _, _ = m.Predict(t.Context(), queries, Outputs{}) })
			if g := m.grids.newest.grid; g != nil && g.readers != 0 {
				t.Errorf("the grid still has %d readers", g.readers)
			}
			checkContract(t, newLWLRReference(samples.X, samples, config), queries, mustPredict(t, m, queries, Outputs{}))
		})
	}
}

func TestAGridThatPanicsWhileSlidingIsNotUsedAgain(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	s := newStream(t, drawSamples(rng, 5000, 1, lwlrShapes[0].draw), LWLRConfig{Bandwidth: 0.1}, 4900)
	queries := drawQueries(rng, 200, s.X)
	s.check(t, s.newest(), queries)
	// A last tile with no room fails the slide after the real ones have taken the new samples.
	g := s.newest().grids.newest.grid
	tiles := g.tiles
	g.tiles = make([]lazy[gridTile], len(tiles)+1)
	for i := range tiles {
		g.tiles[i].made.Store(tiles[i].made.Load())
	}
	g.tiles[len(tiles)].made.Store(g.layOut(gridPlace{}))
	m := s.advance(t, 100)
	mustPanic(t, func() { _, _ = m.Predict(t.Context(), queries, Outputs{}) })
	g.tiles = g.tiles[:len(tiles)]
	s.check(t, m, queries)
}
