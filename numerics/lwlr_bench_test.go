package numerics

import (
	"math/rand/v2"
	"testing"
)

func BenchmarkLWLR(b *testing.B) {
	for _, c := range []struct {
		name                       string
		samples, features, queries int
		config                     LWLRConfig
	}{
		{"dense", 100_000, 8, 1024, LWLRConfig{Bandwidth: 0.4}},
		{"one-row", 10_000, 8, 1, LWLRConfig{Bandwidth: 0.4}},
	} {
		b.Run(c.name, func(b *testing.B) {
			rng := rand.New(rand.NewPCG(1, 1))
			c.config.Scale = ScaleNone
			m := mustFitLWLR(b, drawSamples(rng, c.samples, c.features, lwlrShapes[0].draw), c.config)
			queries := drawSamples(rng, c.queries, c.features, lwlrShapes[0].draw).X
			mustPredict(b, m, queries, Outputs{})
			for b.Loop() {
				mustPredict(b, m, queries, Outputs{})
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*c.queries), "ns/query")
		})
	}
}
