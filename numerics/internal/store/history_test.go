package store

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/stat"
)

// columnsOf has one feature, which is the negative of the target.
func columnsOf(targets ...float64) Columns {
	c := NewColumns(len(targets), 1, false)
	for i, y := range targets {
		c.Column(0)[i], c.Targets()[i] = -y, y
	}
	return c
}

func TestAHistoryHoldsWhatAPlainSliceWould(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for _, window := range []int{0, 5, 300, 2000} {
		var h History
		var all []float64
		for range 150 {
			added := make([]float64, 1+rng.IntN([]int{3, 40, 700}[rng.IntN(3)]))
			for i := range added {
				added[i] = rng.NormFloat64()
			}
			h, all = h.Add(columnsOf(added...), window), append(all, added...)
			want := all
			if window > 0 {
				want = all[max(len(all)-window, 0):]
			}
			if !slices.Equal(h.All().Targets(), want) || h.Arrived != len(all) || h.Low[0] != -slices.Max(want) || h.High[0] != -slices.Min(want) {
				t.Fatalf("window %d, after %d samples: %d are held, from %v to %v", window, len(all), h.Count, h.Low, h.High)
			}
			if mean, deviation := stat.MeanStdDev(want, nil); math.Abs(h.TargetMean-mean) > 1e-12 || math.Abs(h.TargetStdDev()-deviation) > 1e-12 {
				t.Fatalf("window %d, after %d samples: got %v ± %v, want %v ± %v", window, len(all), h.TargetMean, h.TargetStdDev(), mean, deviation)
			}
		}
	}
}

func TestTwoSuccessorsDoNotShareTheirNewSamples(t *testing.T) {
	parent := History{}.Add(columnsOf(1), 0).Add(columnsOf(2), 0)
	first, second := parent.Add(columnsOf(3), 0), parent.Add(columnsOf(4), 0)
	if got := slices.Concat(parent.All().Targets(), first.All().Targets(), second.All().Targets()); !slices.Equal(got, []float64{1, 2, 1, 2, 3, 1, 2, 4}) {
		t.Errorf("got %v", got)
	}
}
