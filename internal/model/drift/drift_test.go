package drift

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestFarLabelsAreLearnedOnlyWhenThreeAgree(t *testing.T) {
	for _, c := range []struct {
		name            string
		labels, learned []float64
	}{
		{"within two widths", []float64{110, 10}, []float64{110, 10}},
		{"a typo", []float64{60, 6000, 61}, []float64{60, 61}},
		{"a shift", []float64{200, 60, 210, 190, 205}, []float64{60, 200, 210, 190, 205}},
		{"on both sides", []float64{200, -100, 210}, nil},
		{"far apart", []float64{200, 2000, 20000}, nil},
		{"too long ago", slices.Concat([]float64{200}, slices.Repeat([]float64{60}, 9), []float64{210, 190}), slices.Repeat([]float64{60}, 9)},
	} {
		guard := Guard[float64]{Range: RangeOf(slices.Repeat([]float64{50, 70}, 5))}
		var learned []float64
		for _, label := range c.labels {
			if earlier, ok := guard.Admit(label, func() float64 { return label }); ok {
				learned = append(append(learned, earlier...), label)
			}
		}
		if !slices.Equal(learned, c.learned) {
			t.Errorf("%s: learned %v, want %v", c.name, learned, c.learned)
		}
	}
}

func TestAdmitAllAgreesWithAdmit(t *testing.T) {
	random, quick := rand.New(rand.NewPCG(1, 2)), 0
	for range 200 {
		all := Guard[int]{Range: Range{-1, 1, 5 + random.IntN(6)}}
		each, labels := all, []float64{3 * random.NormFloat64(), 3 * random.NormFloat64()}
		if !all.AdmitAll(labels) {
			labels = nil // it must have done nothing
		}
		for _, label := range labels {
			if _, ok := each.Admit(label, func() int { return 0 }); ok {
				quick++
			}
		}
		if all.Range != each.Range || len(each.Held) > 0 {
			t.Fatalf("%v give %v, want %v", labels, all, each)
		}
	}
	if quick == 0 {
		t.Error("no batch was quick")
	}
}

func TestIntervalsSettleAtTheWantedCoverage(t *testing.T) {
	const labels = 20_000
	for _, halfWidth := range []float64{0.2, 5} {
		random, inside := rand.New(rand.NewPCG(3, 4)), 0.0
		var s State
		for range labels {
			o := Outcome{Error: random.NormFloat64(), HalfWidth: halfWidth}
			if math.Abs(o.Error) <= halfWidth*math.Exp(s.Stretch) {
				inside++
			}
			s = Correction{}.Next(s, s, o, 0, 0.9)
		}
		if math.Abs(inside/labels-0.9) > 0.005 {
			t.Errorf("intervals that start at ±%v hold %v of the labels", halfWidth, inside/labels)
		}
	}
}

func TestABiasIsChosenForAnOffsetAndNotForNoise(t *testing.T) {
	for offset, wanted := range map[float64]bool{0: false, 3: true} {
		random := rand.New(rand.NewPCG(5, 6))
		var r Replay
		for i := range 2000 {
			r.Outcomes, r.Known = append(r.Outcomes, Outcome{Error: offset + random.NormFloat64()}), append(r.Known, i)
		}
		c := ChooseBias([]Replay{r})
		if left, _ := SquaredError([]Replay{r}, c); c.Share > 0 != wanted || left > 1.25 {
			t.Errorf("the offset %v gets %+v, which leaves a squared error of %v", offset, c, left)
		}
	}
}

func TestLabelsThatComeTogetherDoNotOvershootTheWidth(t *testing.T) {
	for _, size := range []float64{0.5, 8} {
		var now, then State
		for range 1000 {
			now = Correction{}.Next(now, then, Outcome{Error: size, HalfWidth: 1}, 0, 0.95)
		}
		if over := math.Exp(now.Stretch) / size; over < 0.45 || over > 2.4 {
			t.Errorf("after errors of %v, the half width is %.3g times that", size, over)
		}
	}
}
