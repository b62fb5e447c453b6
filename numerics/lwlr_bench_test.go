package numerics

import (
	"runtime"
	"testing"
	"time"

	"github.com/kernflow/kernflow/numerics/internal/grid"
)

func BenchmarkLWLR(b *testing.B) {
	for _, c := range []struct {
		name                       string
		samples, features, queries int
		config                     LWLRConfig
	}{
		{"dense", 100_000, 8, 1024, LWLRConfig{Bandwidth: 0.4}},
		{"one-row", 10_000, 8, 1, LWLRConfig{Bandwidth: 0.4}},
		{"tree", 1_000_000, 4, 10_000, LWLRConfig{Bandwidth: 0.04}},
		{"neighbors", 100_000, 8, 10_000, LWLRConfig{Neighbors: 200}},
		{"grid", 1_000_000, 2, 65_536, LWLRConfig{Bandwidth: 0.02}},
		{"grid-3d", 1_000_000, 3, 65_536, LWLRConfig{Bandwidth: 0.05}},
	} {
		b.Run(c.name, func(b *testing.B) {
			c.config.Scale = ScaleNone
			samples, queries, start := uniformSamples(1, c.samples, c.features), uniformSamples(2, c.queries, c.features).X, time.Now()
			m := mustFitLWLR(b, samples, c.config)
			mustPredict(b, m, queries, Outputs{})
			first := time.Since(start)
			for b.Loop() {
				mustPredict(b, m, queries, Outputs{})
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*c.queries), "ns/query")
			b.ReportMetric((first - b.Elapsed()/time.Duration(b.N)).Seconds(), "s/build")
		})
	}
}

func heapBytes() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

// BenchmarkManySamples compares 10 million samples of two features with 100,000.
// Memory is measured after a far query has made the model build its tree as well as its grid.
func BenchmarkManySamples(b *testing.B) {
	queries, config := uniformSamples(2, 65_536, 2).X, LWLRConfig{Scale: ScaleNone, Bandwidth: 0.02}
	var models [2]*LWLR
	var memory float64
	for i, n := range []int{100_000, 10_000_000} {
		before := heapBytes()
		models[i] = mustFitLWLR(b, uniformSamples(1, n, 2), config)
		mustPredict(b, models[i], queries, Outputs{})
		mustPredict(b, models[i], Matrix{Rows: 1, Cols: 2, Data: []float64{-0.2, 0.5}}, Outputs{})
		memory = (heapBytes() - before) / float64(24*n)
	}
	var took [2]time.Duration
	for b.Loop() {
		for i, m := range models {
			start := time.Now()
			mustPredict(b, m, queries, Outputs{})
			took[i] += time.Since(start)
		}
	}
	b.ReportMetric(float64(took[1])/float64(took[0]), "query-cost-ratio")
	b.ReportMetric(memory, "memory/raw")
}

// BenchmarkLiveWindow alternates 10 samples and 10 queries through a window of 100,000, beside the same model frozen.
// The window turns over often enough for every periodic rebuild to count.
func BenchmarkLiveWindow(b *testing.B) {
	const window, batch, stretch = 100_000, 10, 10_000
	for _, c := range []struct {
		name                string
		features, turnovers int
		config              LWLRConfig
	}{
		{"dense", 8, 1, LWLRConfig{Bandwidth: 0.4}},
		{"tree", 4, 1, LWLRConfig{Bandwidth: 0.04}},
		{"neighbors", 8, 1, LWLRConfig{Neighbors: 200}},
		{"grid-1d", 1, 2 * grid.Turnovers, LWLRConfig{Bandwidth: 0.02}},
		{"grid-2d", 2, 2 * grid.Turnovers, LWLRConfig{Bandwidth: 0.02}},
		{"grid-2d-wide", 2, 2 * grid.Turnovers, LWLRConfig{Bandwidth: 0.2}},
		{"grid-3d", 3, grid.Turnovers + 1, LWLRConfig{Bandwidth: 0.05}},
		{"grid-3d-mid", 3, grid.Turnovers + 1, LWLRConfig{Bandwidth: 0.1}},
		{"grid-3d-wide", 3, grid.Turnovers + 1, LWLRConfig{Bandwidth: 0.25}},
	} {
		b.Run(c.name, func(b *testing.B) {
			c.config.Scale, c.config.Window = ScaleNone, window
			rows := c.turnovers * window
			samples, queries := uniformSamples(1, window+rows, c.features), uniformSamples(2, rows, c.features).X
			frozen, first := mustFitLWLR(b, samples.slice(0, window), c.config), mustFitLWLR(b, samples.slice(0, window), c.config)
			for _, m := range []*LWLR{frozen, first} {
				mustPredict(b, m, queries.slice(0, stretch), Outputs{}) // its tree or grid is ready before the clock starts
			}
			ask := func(m *LWLR, at int) {
				if _, err := m.Predict(b.Context(), queries.slice(at, at+batch), Outputs{}); err != nil { // t.Helper is too slow here
					b.Fatal(err)
				}
			}
			var frozenTime, liveTime time.Duration
			for b.Loop() {
				live := first
				// Each model has the caches to itself for a stretch, and noise reaches both.
				for from := 0; from < rows; from += stretch {
					start := time.Now()
					for at := from; at < from+stretch; at += batch {
						ask(frozen, at)
					}
					middle := time.Now()
					for at := from; at < from+stretch; at += batch {
						var err error
						if live, err = live.Add(b.Context(), samples.slice(window+at, window+at+batch)); err != nil {
							b.Fatal(err)
						}
						ask(live, at)
					}
					frozenTime, liveTime = frozenTime+middle.Sub(start), liveTime+time.Since(middle)
				}
			}
			b.ReportMetric(float64(frozenTime)/float64(liveTime), "live/frozen-rate")
			b.ReportMetric(float64(liveTime)/float64(b.N*rows), "live-ns/query")
		})
	}
}

// BenchmarkLoneQuery asks a new model on the sorted path for one row at a time, each far from the others.
func BenchmarkLoneQuery(b *testing.B) {
	const asked = 200
	samples, queries := uniformSamples(1, 300_000, 1), uniformSamples(2, asked+1, 1).X
	var took time.Duration
	for b.Loop() {
		m := mustFitLWLR(b, samples, LWLRConfig{Span: 0.3, Kernel: WeightTricube})
		mustPredict(b, m, queries.slice(asked, asked+1), Outputs{}) // sorts the samples
		start := time.Now()
		for i := range asked {
			if _, err := m.Predict(b.Context(), queries.slice(i, i+1), Outputs{}); err != nil {
				b.Fatal(err)
			}
		}
		took += time.Since(start)
	}
	b.ReportMetric(float64(took)/float64(b.N*asked), "ns/query")
}
