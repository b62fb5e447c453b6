package vec

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestMomentsSumRuns(t *testing.T) {
	eachSet(t, func(t *testing.T) {
		rng := rand.New(rand.NewPCG(11, 12))
		all := []*Moments{NewMoments(QuadraticAxes, true)}
		for axes := range MaxMomentAxes {
			all = append(all, NewMoments(axes+1, false))
		}
		for _, b := range all {
			const n = 700
			axes := len(b.Centre) - 1
			for trial := range 12 {
				from := MomentSamples{Rows: Rows{random(t, rng, (axes+1)*n+NearBlock), n}, MinKey: -1}
				if !b.quadratic {
					from.Data[n-1] = 1e200 // its distance overflows
				}
				if trial%2 == 1 {
					from.SqrtWeights = random(t, rng, n+NearBlock)
				}
				if trial/2%2 == 1 {
					from.Keys = random(t, rng, n+NearBlock)
				}
				b.H2, b.Tricube = 5, trial/4 == 1
				copy(b.Centre, random(t, rng, axes+1))
				got, want := make([]float64, b.count()), make([]float64, b.count())
				b.Open(from)
				for _, run := range [][2]int{{n - 1, n}, {64, 128}, {5, 5}, {rng.IntN(99), n - rng.IntN(99)}, {3, 35}} {
					b.Add(run[0], run[1])
					for sample := run[0]; sample < run[1]; sample++ {
						addSample(want, b, from, sample)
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

func addSample(sums []float64, b *Moments, from MomentSamples, sample int) {
	r2, factors := 0.0, []float64{1}
	for j, centre := range b.Centre {
		diff := from.Data[j*from.Stride+sample] - centre
		factors = append(factors, diff)
		if j < len(b.Centre)-1 {
			r2 += diff * diff
		}
	}
	if b.quadratic {
		factors = slices.Insert(factors, 3, factors[1]*factors[1], factors[1]*factors[2], factors[2]*factors[2])
	}
	weight := math.Exp(-r2 / b.H2 / 2)
	if b.Tricube {
		weight = math.Pow(max(1-math.Pow(r2/b.H2, 1.5), 0), 3)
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
