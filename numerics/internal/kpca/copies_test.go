package kpca

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/kernflow/kernflow/numerics/internal/data"
)

func normalRows(seed uint64, rows, cols int) data.Matrix {
	rng, x := rand.New(rand.NewPCG(seed, 1)), data.NewMatrix(rows, cols)
	for i := range x.Data {
		x.Data[i] = rng.NormFloat64()
	}
	return x
}

func streamOf(blocks ...data.Matrix) Stream {
	return func(yield func(data.Matrix) error) error {
		for _, block := range blocks {
			if err := yield(block); err != nil {
				return err
			}
		}
		return nil
	}
}

func projected(t *testing.T, samples Stream, config Config, queries data.Matrix) (*Model, *Projections) {
	t.Helper()
	m, err := Fit(t.Context(), samples, config, nil)
	if err != nil {
		t.Fatal(err)
	}
	p, err := m.Project(t.Context(), queries)
	if err != nil {
		t.Fatal(err)
	}
	return m, p
}

func sameSizes(a, b []float64) bool {
	return slices.EqualFunc(a, b, func(a, b float64) bool { return math.Abs(math.Abs(a)-math.Abs(b)) < 1e-7 })
}

func TestAsManyLandmarksAsDistinctRowsGiveTheExactFit(t *testing.T) {
	x := normalRows(1, 12, 3)
	samples, config := streamOf(x.Pick(make([]int, 500)), x), Config{Kernel: Gaussian, Gamma: 0.1, Scale: data.ScaleNone, Components: 3}
	_, want := projected(t, samples, config, x)
	config.Landmarks = 12
	if _, got := projected(t, samples, config, x); !sameSizes(got.Scores.Data, want.Scores.Data) {
		t.Errorf("got %v, want %v", got.Scores.Data, want.Scores.Data)
	}
	// The few other rows are now too rare for the random subset.
	if m, _ := projected(t, streamOf(x.Pick(make([]int, 50_000)), x), config, x); m.samples.Rows != 12 {
		t.Errorf("%d landmarks", m.samples.Rows)
	}
}

func TestSpareLandmarksAreBoundedAndReplaceOnlyCopies(t *testing.T) {
	x, spares := normalRows(1, 10_000, 2), newDistinctRows(20)
	spares.add(x)
	if got := spares.replaceCopies(x.Slice(0, 20), unscaled(2)); len(spares.rows) > 25 || !slices.Equal(got.Data, x.Data[:40]) {
		t.Errorf("%d spares, and the landmarks %v", len(spares.rows), got.Data)
	}
}

func TestHeldOutRowsHaveNoCopyInTheFit(t *testing.T) {
	for _, size := range [][2]int{{103, 1}, {103, 4}, {12_003, 1}, {6000, 2}, {500, 30}} {
		x, n := normalRows(1, size[0], 2), size[0]*size[1]
		folds, _, err := heldOutWithCopies(streamOf(slices.Repeat([]data.Matrix{x}, size[1])...), n)
		if err != nil {
			t.Fatal(err)
		}
		for f, held := range folds {
			count, plain := 0, heldOut(n)[f]
			for i := range n {
				row := x.Row(i % x.Rows)
				if held(i, row) != held(i%x.Rows, row) || size[1] == 1 && held(i, row) != plain(i) {
					t.Fatalf("%v: row %d is on the wrong side of fold %d", size, i, f)
				} else if held(i, row) {
					count++
				}
			}
			if count < n/6 || count > n/3 {
				t.Errorf("%v: fold %d holds out %d rows", size, f, count)
			}
		}
	}
}

func TestCopiesLeaveAMonitorsFalseAlarmsAsPromised(t *testing.T) {
	x, config := normalRows(1, 150, 10), Config{Kernel: Gaussian, Gamma: 0.05, Components: 40, Monitor: true, Confidence: 0.95}
	for name, samples := range map[string]Stream{"three exports": streamOf(x, x, x), "a long rest": streamOf(x, x.Pick(make([]int, 150)))} {
		m, p := projected(t, samples, config, normalRows(2, 2000, 10))
		// Each of the two limits lets up to 5% through.
		alarms := len(slices.DeleteFunc(p.Alarm, func(alarm bool) bool { return !alarm }))
		if alarms < 20 || alarms > 400 || m.Limits.Rows != 150 {
			t.Errorf("%s: %d alarms in 2,000 normal rows, with limits from %d", name, alarms, m.Limits.Rows)
		}
	}
}

func TestAColumnOfRoundingChangesNoScore(t *testing.T) {
	x, wider := normalRows(1, 60, 2), data.Matrix{Rows: 60, Cols: 3}
	for i := range x.Rows {
		wider.Data = append(append(wider.Data, x.Row(i)...), []float64{3e12, math.Nextafter(3e12, 0)}[i%2])
	}
	for _, landmarks := range []int{0, 20} {
		config := Config{Kernel: Gaussian, Components: 3, Landmarks: landmarks}
		_, want := projected(t, streamOf(x), config, x)
		if _, got := projected(t, streamOf(wider.Slice(0, 1), wider.Slice(1, 60)), config, wider); !sameSizes(got.Scores.Data, want.Scores.Data) {
			t.Errorf("with %d landmarks the scores differ", landmarks)
		}
	}
}
