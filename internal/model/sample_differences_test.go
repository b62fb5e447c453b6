package model

import (
	"math"
	"slices"
	"testing"

	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/numerics"
)

func TestManySamplesTakeLittleRoomBesideTheEstimatorAndComeBackExactly(t *testing.T) {
	const total = 30_000
	rows := curvedRows(5, total)
	a := column.Floats(rows, "a")
	rows = with(rows, "c", func(i int) float64 {
		if odd := []float64{0, math.Copysign(0, -1), 5e-324, -1e100, 1e-200}; i%1000 < len(odd) && i > 100 {
			return odd[i%1000]
		}
		return a[(i*7)%total] / 3
	})
	rows = with(rows, "w", func(i int) float64 { return 0.1 + float64(i%9)/7 })
	spec := Spec{Method: LWLR, Features: []string{"c", "a", "b"}, Target: "y", Weight: "w"}
	set := NewSampleSet(spec)
	if err := set.Add(rows.Slice(0, 50)); err != nil {
		t.Fatal(err)
	}
	first := fitLWLR(t, spec, set, numerics.LWLRConfig{Neighbors: 20})
	early := taught(t, first, rows.Slice(50, 51), rows.Slice(51, 9000))
	late := taught(t, early, rows.Slice(9000, 10_000), rows.Slice(10_000, total-10), rows.Slice(total-10, total))
	for m, end := range map[*Model]int{early: 9000, late: total, must(first.Restore(t.Context(), must(late.Snapshot()))): total} {
		stored := must(m.readSnapshot(must(m.Snapshot()))).State.samples.Batch
		for _, name := range spec.SampleColumns() {
			sameBits := func(a, b float64) bool { return math.Float64bits(a) == math.Float64bits(b) }
			if !slices.EqualFunc(column.Floats(stored, name), column.Floats(rows.Slice(50, end), name), sameBits) || m.LearnedRows() != end-50 {
				t.Errorf("column %s of %d samples has changed, or they count as %d", name, end-50, m.LearnedRows())
			}
		}
		log := m.layers.(base).learned
		size := 8 * log.numbers.size()
		for _, d := range log.older {
			size += len(slices.Concat(d.varints...))
		}
		if raw := 8 * 5 * (end - 50); size > raw/6 {
			t.Errorf("the log takes %d bytes for %d", size, raw)
		}
	}
}
