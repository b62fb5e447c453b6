package numerics

import (
	"fmt"
	"math/rand/v2"
	"testing"
)

func BenchmarkKPCAFit(b *testing.B) {
	for _, c := range []struct{ samples, features, components int }{{1000, 32, 8}, {10000, 32, 8}, {2000, 32, 64}, {2000, 32, 200}, {1500, 1000, 50}, {200, 20000, 8}} {
		b.Run(fmt.Sprintf("%dx%d/%d", c.samples, c.features, c.components), func(b *testing.B) {
			x := taperedRows(rand.New(rand.NewPCG(1, 1)), c.samples, c.features)
			for b.Loop() {
				mustFitKPCA(b, x, KPCAConfig{Scale: ScaleNone, Gamma: 0.5 / float64(c.features), Components: c.components})
			}
		})
	}
}

func BenchmarkKPCAProject(b *testing.B) {
	for _, c := range []struct {
		kernel                     Kernel
		samples, features, queries int
	}{
		{KernelGaussian, 4000, 32, 4800}, {KernelPseudoCauchy, 4000, 32, 4800}, {KernelGaussian, 4000, 32, 1},
		{KernelGaussian, 200, 20000, 192}, {KernelGaussian, 200, 20000, 1},
	} {
		b.Run(fmt.Sprintf("%s/%dx%d/%d", c.kernel, c.samples, c.features, c.queries), func(b *testing.B) {
			rng := rand.New(rand.NewPCG(1, 1))
			m := mustFitKPCA(b, taperedRows(rng, c.samples, c.features), KPCAConfig{Scale: ScaleNone, Kernel: c.kernel, Components: 8})
			queries := taperedRows(rng, c.queries, c.features)
			for b.Loop() {
				mustProject(b, m, queries)
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*c.queries), "ns/query")
		})
	}
}
