package vec

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestGaussianSumsRuns(t *testing.T) {
	eachSet(t, func(t *testing.T) {
		rng := rand.New(rand.NewPCG(11, 12))
		for axes := 1; axes <= MaxGaussianAxes; axes++ {
			const n = 700
			b := NewGaussianMoments(axes)
			for trial := range 12 {
				from := GaussianSamples{Rows: Rows{random(t, rng, (axes+1)*n+NearBlock), n}, MinKey: -1}
				from.Data[n-1] = 1e200 // its distance overflows
				if trial%2 == 1 {
					from.SqrtWeights = random(t, rng, n+NearBlock)
				}
				if trial/2%2 == 1 {
					from.Keys = random(t, rng, n+NearBlock)
				}
				b.Rate = 0.1
				copy(b.Centre, random(t, rng, axes+1))
				got, want := make([]float64, (axes+2)*(axes+3)/2), make([]float64, (axes+2)*(axes+3)/2)
				b.Open(from)
				for _, run := range [][2]int{{n - 1, n}, {64, 128}, {5, 5}, {rng.IntN(99), n - rng.IntN(99)}, {3, 35}} {
					b.Add(run[0], run[1])
					for sample := run[0]; sample < run[1]; sample++ {
						addGaussianSample(want, b, from, sample)
					}
				}
				b.Drain(got)
				if !slices.EqualFunc(got, want, func(a, b float64) bool { return near(a, b, 1e-13, 1e-10) }) {
					t.Fatalf("%d axes, trial %d: got %v, want %v", axes, trial, got, want)
				}
			}
		}
	})
}

func addGaussianSample(sums []float64, b *GaussianMoments, from GaussianSamples, sample int) {
	weight, factors := 1.0, []float64{1}
	for j, centre := range b.Centre {
		diff := from.Data[j*from.Stride+sample] - centre
		factors = append(factors, diff)
		if j < len(b.Centre)-1 {
			weight *= math.Exp(-b.Rate * diff * diff)
		}
	}
	if from.SqrtWeights != nil {
		weight *= from.SqrtWeights[sample] * from.SqrtWeights[sample]
	}
	if from.Keys != nil && from.Keys[sample] < from.MinKey {
		return
	}
	for i, a := range factors {
		for _, b := range factors[i:] {
			sums[0], sums = sums[0]+weight*a*b, sums[1:]
		}
	}
}
