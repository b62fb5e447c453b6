package numerics

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/kernflow/kernflow/internal/compute/record"
)

// shiftingSamples change their scale, by up to 16 orders of magnitude, their offset and their plane every so many rows.
func shiftingSamples(rng *rand.Rand, rows, cols, every int, weighted bool) Samples {
	s := noisyPlane(rng, rows, cols)
	var scale, offset, slope float64
	for i := range rows {
		if i%every == 0 {
			scale, slope = math.Pow(10, 16*rng.Float64()-8), rng.NormFloat64()
			offset = []float64{0, 1e6}[rng.IntN(2)] * scale
		}
		floats.Scale(scale, s.X.Row(i))
		s.X.Row(i)[0] += offset
		s.Y[i] *= slope * scale
		if weighted {
			s.Weights = append(s.Weights, float64(rng.IntN(4)))
		}
	}
	return s
}

// valuesByQR returns the fitted values from gonum's QR, with the features measured from the last sample.
func valuesByQR(t *testing.T, s Samples) []float64 {
	n, size := s.X.Rows, s.X.Cols+1
	x, weighted, y := mat.NewDense(n, size, nil), mat.NewDense(n, size, nil), mat.NewVecDense(n, nil)
	for i := range n {
		x.Set(i, 0, 1)
		floats.SubTo(x.RawRowView(i)[1:], s.X.Row(i), s.X.Row(n-1))
		root := math.Sqrt(s.internal().Weight(i))
		floats.ScaleTo(weighted.RawRowView(i), root, x.RawRowView(i))
		y.SetVec(i, root*s.Y[i])
	}
	var b, values mat.VecDense
	// The condition number counts the columns' units, which do not matter to QR.
	if err := b.SolveVec(weighted, y); err != nil && !errors.As(err, new(mat.Condition)) {
		t.Fatal(err)
	}
	values.MulVec(x, &b)
	return values.RawVector().Data
}

func TestOLSWindowMatchesAFreshFitAsTheScaleChanges(t *testing.T) {
	for seed, window := range []int{40, 128, 129, 256, 257, 385, 700, 1024, 1500, 2100} {
		rng := rand.New(rand.NewPCG(uint64(seed), 8))
		s := shiftingSamples(rng, 25*window, min([]int{1, 3, 8, 3, 35}[seed%5], window/20), window*3/2, seed%2 == 1)
		m := mustFitOLS(t, s.slice(0, 30), OLSConfig{Window: window})
		for end := 30; end < s.X.Rows; {
			for range 8 {
				next := min(end+1+rng.IntN([]int{1, 10, window / 2}[rng.IntN(3)]), s.X.Rows)
				m, end = mustAddOLS(t, m, s.slice(end, next)), next
			}
			counted := s.slice(max(end-window, 0), end)
			fresh, what := mustFitOLS(t, counted, OLSConfig{}), fmt.Sprintf("window %d after %d samples", window, end)
			got, size := mustPredictOLS(t, m, counted.X).Value, floats.Norm(counted.Y, math.Inf(1))
			// An offset of 1e6 deviations between two parts of a window costs any method as many digits.
			tolerance := 1e-8
			if (end-1)/(window*3/2) == max(end-window, 0)/(window*3/2) {
				tolerance = 1e-13
				agreeWithin(t, what+": statistics", append(m.Summary().StdErrors, m.Summary().RSquared), append(fresh.Summary().StdErrors, fresh.Summary().RSquared), 1e-11)
			}
			if m.Samples() != fresh.Samples() || m.Summary().Freedom != fresh.Summary().Freedom ||
				!slices.Equal(mustPredictOLS(t, m, s.X).Status, mustPredictOLS(t, fresh, s.X).Status) {
				t.Fatalf("%s: the counts or statuses differ", what)
			}
			if distance := floats.Distance(got, mustPredictOLS(t, fresh, counted.X).Value, math.Inf(1)); !(distance <= tolerance*size) {
				t.Fatalf("%s: the values are %g from a fresh fit's", what, distance/size)
			}
			if window > 1000 || mustPredictOLS(t, m, counted.X.slice(0, 1)).Status[0] == RankDeficient {
				continue // gonum forms all of Q, and finds no least norm.
			}
			if distance := floats.Distance(got, valuesByQR(t, counted), math.Inf(1)); !(distance <= tolerance*size) {
				t.Fatalf("%s: the values are %g from gonum's", what, distance/size)
			}
		}
	}
}

func mustReloadOLS(t *testing.T, m *OLS, change func(record.Arrays)) *OLS {
	t.Helper()
	stored, err := m.MarshalBinary()
	if err != nil {
		t.Fatal(err)
	}
	var config OLSConfig
	arrays, err := record.Decode(stored, &config)
	if err != nil {
		t.Fatal(err)
	}
	change(arrays)
	if stored, err = record.Encode(config, arrays); err != nil {
		t.Fatal(err)
	}
	if m, err = UnmarshalOLS(stored); err != nil {
		t.Fatal(err)
	}
	return m
}

func TestOLSWindowIsTheSameHoweverItsSamplesCame(t *testing.T) {
	for seed, window := range []int{2, 127, 128, 256, 300, 1024, 3000} {
		rng := rand.New(rand.NewPCG(uint64(seed), 9))
		s := shiftingSamples(rng, 9000, 3, 700, window > 2 && seed%2 == 0)
		first := mustFitOLS(t, s.slice(0, 20), OLSConfig{Window: window})
		for m, end := first, 20; end < s.X.Rows; {
			next := min(end+[]int{1, 128 - end%128, 1 + rng.IntN(400)}[rng.IntN(3)], s.X.Rows)
			older, copied := m, mustReloadOLS(t, m, func(record.Arrays) {})
			mustAddOLS(t, m, s.slice(0, 200)) // Another future of the same model must not disturb this one.
			m, end = mustAddOLS(t, m, s.slice(end, next)), next
			if !reflect.DeepEqual(older, copied) {
				t.Fatalf("window %d, before sample %d: the model differs from its stored copy", window, end)
			}
			if !reflect.DeepEqual(m, mustAddOLS(t, first, s.slice(20, end))) {
				t.Fatalf("window %d, after %d samples: the model differs from that of one batch", window, end)
			}
		}
	}
}

func TestOLSWindowLoadsFromAFileWithoutItsStart(t *testing.T) {
	s := noisyPlane(rand.New(rand.NewPCG(5, 5)), 2000, 3)
	m := mustFitOLS(t, s.slice(0, 1500), OLSConfig{Window: 700})
	back, more := mustReloadOLS(t, m, func(arrays record.Arrays) { delete(arrays, "start") }), s.slice(1500, 2000)
	agreeWithin(t, "coefficients", olsCoefficients(mustAddOLS(t, back, more)), olsCoefficients(mustAddOLS(t, m, more)), 1e-13)
}

// Features are constant, constant but for rounding, or collinear for a while, and whole blocks weigh nothing.
func TestOLSWindowJudgesFeaturesAsAFreshFitDoes(t *testing.T) {
	const window = 600
	rng := rand.New(rand.NewPCG(6, 6))
	s := noisyPlane(rng, 5000, 4)
	s.Weights = slices.Repeat([]float64{1}, s.X.Rows)
	clear(s.Weights[3100:3500])
	for i := range s.X.Rows {
		row := s.X.Row(i)
		row[1] = float64(i / 1024)
		if i < 900 || i > 1700 {
			row[2] = 0.3 + 0x1p-54*float64(rng.IntN(3))
		}
		if i > 2000 && i < 2900 {
			row[3] = 2*row[0] + 1
		}
	}
	config := OLSConfig{Scale: ScaleNone, Window: window}
	m := mustFitOLS(t, s.slice(0, window), config)
	for end := window + 50; end <= s.X.Rows; end += 50 {
		m = mustAddOLS(t, m, s.slice(end-50, end))
		fresh := mustFitOLS(t, s.slice(end-window, end), OLSConfig{Scale: ScaleNone})
		got, want := mustPredictOLS(t, m, s.X), mustPredictOLS(t, fresh, s.X)
		if !slices.Equal(got.Status, want.Status) || m.Summary().Freedom != fresh.Summary().Freedom ||
			!slices.EqualFunc(got.Slopes.Row(0), want.Slopes.Row(0), func(a, b float64) bool { return (a == 0) == (b == 0) }) {
			t.Fatalf("after %d samples: slopes %v, want %v, or the statuses differ", end, got.Slopes.Row(0), want.Slopes.Row(0))
		}
		agreeWithin(t, fmt.Sprint("values after ", end), got.Value[end-window:end], want.Value[end-window:end], 1e-11)
	}
}

func TestOLSWindowRefusesWhatAFreshFitDoes(t *testing.T) {
	s := noisyPlane(rand.New(rand.NewPCG(7, 7)), 600, 2)
	s.Weights = slices.Repeat([]float64{1}, 600)
	m := mustFitOLS(t, s, OLSConfig{Window: 600})
	huge := Samples{X: s.X, Y: slices.Clone(s.Y), Weights: s.Weights}
	huge.Y[300] = 1e300
	for name, samples := range map[string]Samples{"no weight": {X: s.X, Y: s.Y, Weights: make([]float64, 600)}, "an overflow": huge} {
		if _, err := m.Add(t.Context(), samples); err == nil {
			t.Errorf("%s was accepted", name)
		}
	}
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	for _, count := range []int{1, 600} {
		if _, err := m.Add(ended, s.slice(0, count)); !errors.Is(err, context.Canceled) {
			t.Errorf("an ended context gave %v", err)
		}
	}
}

func BenchmarkOLSWindow(b *testing.B) {
	s := noisyPlane(rand.New(rand.NewPCG(1, 1)), 200_000, 8)
	for _, window := range []int{1000, 100_000} {
		config := OLSConfig{Window: window}
		b.Run(fmt.Sprint("fit/", window), func(b *testing.B) {
			for b.Loop() {
				mustFitOLS(b, s.slice(0, window), config)
			}
		})
		b.Run(fmt.Sprint("add/", window), func(b *testing.B) {
			m, i := mustFitOLS(b, s, config), 0
			for b.Loop() {
				m, i = mustAddOLS(b, m, s.slice(i, i+1)), (i+1)%s.X.Rows
			}
		})
	}
}
