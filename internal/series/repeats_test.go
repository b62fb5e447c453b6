package series

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/kernflow/kernflow/codec"
)

func TestOnlyRepeatedResultsAreTakenForThem(t *testing.T) {
	const n = 3000
	for seed := range uint64(10) {
		rng, times, walk := rand.New(rand.NewPCG(seed, 5)), make([]float64, n), make([]float64, n)
		for i := 1; i < n; i++ {
			times[i], walk[i] = float64(i), 0.995*walk[i-1]+0.1*rng.NormFloat64()
		}
		taken := 0
		for name, test := range map[string]struct {
			at   func(i int) float64
			want bool
		}{
			"a result each minute": {func(i int) float64 { return walk[i/60*60] }, true},
			"coarse results":       {func(i int) float64 { return math.Round(walk[i/60*60] * 4) }, true},
			"results at any time": {func(i int) float64 {
				if rng.IntN(40) == 0 {
					taken = i
				}
				return walk[taken]
			}, true},
			"measured":        {func(i int) float64 { return walk[i] }, false},
			"coarse":          {func(i int) float64 { return math.Round(walk[i] * 4) }, false},
			"coarse and slow": {func(i int) float64 { return math.Round(20*math.Sin(float64(i)/200)) / 10 }, false},
			"two digits": {func(i int) float64 {
				v := math.Exp(float64(i) / 600)
				s := math.Pow10(1 - int(math.Log10(v)))
				return math.Round(v*s) / s
			}, false},
			"zero at night":    {func(i int) float64 { return max(math.Sin(float64(i)/20), 0) }, false},
			"yes or no":        {func(i int) float64 { return float64(i / 50 % 2) }, false},
			"a few set levels": {func(i int) float64 { return []float64{0, 80, 50, 100}[i/50%4] }, false},
		} {
			labels := make([]float64, n)
			for i := range labels {
				labels[i] = test.at(i)
			}
			found, note, err := eachSecond("a").MeasureLabelling(must(codec.NewBatch(codec.Floats("t", times), codec.Floats("y", labels))))
			check(t, err)
			if (found.RepeatedFor > 0) != test.want || (note != "") != test.want {
				t.Errorf("seed %d, %s: %v, %q", seed, name, found, note)
			}
		}
	}
}

func TestARepeatedResultIsOneLabel(t *testing.T) {
	for _, every := range []time.Duration{0, time.Second} {
		c := eachSecond("a")
		c.Every, c.RepeatedFor = every, 4*time.Second
		s := newStored(t, c, tinySizes)
		s.readings("t,a,y;0,0,5;1,1,5;2,2,5")
		s.restart()
		s.readings("t,a,y;3,3,5;4,4,6;5,5,6;6,6,6")
		s.labels("t,y;1,5;2,5;4,6;5,6")
		s.want(s.samples, "0,5,0,0;4,6,4,0")

		s.samples = nil
		s.count(7, 20)
		s.labels("t,y;0,4;10,7;14,7")
		s.want(s.samples, "0,4,0,1;10,7,10,0;14,7,14,0") // a correction, and two results that were sent once each
	}
}
