package model

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/stat"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/internal/model/drift"
	"github.com/kernflow/kernflow/internal/series"
	"github.com/kernflow/kernflow/numerics"
)

func with(rows *codec.Batch, name string, value func(i int) float64) *codec.Batch {
	values := make([]float64, rows.Rows())
	for i := range values {
		values[i] = value(i)
	}
	return must(codec.NewBatch(append(column.Without(rows, []string{name}), codec.Floats(name, values))...))
}

// numbered gives rows the numbers from first on, and labels that are usable some rows later.
func numbered(rows *codec.Batch, first, delay int) *codec.Batch {
	rows = with(rows, series.RowColumn, func(i int) float64 { return float64(first + i) })
	return with(rows, series.UsableColumn, func(i int) float64 { return float64(first + i + delay) })
}

func taught(t *testing.T, m *Model, batches ...*codec.Batch) *Model {
	t.Helper()
	for _, rows := range batches {
		var err error
		if m, _, err = m.Learn(t.Context(), rows); err != nil {
			t.Fatal(err)
		}
	}
	return m
}

// meanModel predicts the mean of its window, which can be worked out by hand.
func meanModel(t *testing.T, labels []float64, window int) *Model {
	spec := Spec{Features: []string{"a", "b"}, Target: "y", Keep: KeepNone}
	set := NewSampleSet(spec)
	if err := set.Add(with(curvedRows(1, len(labels)), "y", func(i int) float64 { return labels[i] })); err != nil {
		t.Fatal(err)
	}
	return fitLWLR(t, spec, set, numerics.LWLRConfig{Bandwidth: 1e9, Degree: numerics.Constant, Window: window})
}

func TestALabelIsComparedWithTheAnswerThatItsRowHad(t *testing.T) {
	const window, delay = 5, 3
	labels := []float64{1, 2, 3, 4, 5, 9, 7, 8, 6, 12, 10, 11, 15, 13}
	rows := numbered(with(curvedRows(2, len(labels)-window), "y", func(i int) float64 { return labels[window+i] }), 0, delay)
	replay := must(meanModel(t, labels[:window], window).Replay(t.Context(), rows, 1, false))
	for i, outcome := range replay.Outcomes {
		known := max(i-delay+1, 0)
		if want := labels[window+i] - stat.Mean(labels[known:][:window], nil); math.Abs(outcome.Error-want) > 1e-9 || replay.Known[i] != known {
			t.Errorf("label %d has the error %v after %d others, want %v after %d", i, outcome.Error, replay.Known[i], want, known)
		}
	}
	// With a rate of 1, the bias is a share of the last error.
	m := taught(t, meanModel(t, labels[:window], window).WithCorrection(&drift.Correction{Share: 0.5, Rate: 1}), rows)
	wantClose(t, answers(t, m)[:1], []float64{stat.Mean(labels[len(labels)-window:], nil) + 0.5*(13-stat.Mean([]float64{7, 8, 6, 12, 10}, nil))}, 1e-9)
}

func TestACorrectedLabelIsAsIfItHadBeenRight(t *testing.T) {
	for _, method := range []string{LWLR, OLS} {
		for _, window := range []int{0, 30} {
			plain, rows := fitRows(t, method, curvedRows(1, 40), "", window), numbered(curvedRows(2, 200), 0, 2)
			y := column.Floats(rows, "y")
			typo := with(rows, "y", func(i int) float64 { return y[i] + map[int]float64{190: 7}[i] })
			replaces := func(b *codec.Batch) *codec.Batch {
				return with(b, series.ReplacesColumn, func(int) float64 { return 1 })
			}
			withdrawal := with(rows.Slice(180, 181), "y", func(int) float64 { return math.NaN() })
			m := taught(t, plain.WithCorrection(&drift.Correction{}), typo, replaces(rows.Slice(190, 191)), replaces(withdrawal))
			wantClose(t, answers(t, m), answers(t, taught(t, plain, rows.Slice(0, 180), rows.Slice(181, 200))), 1e-8)
		}
	}
}

func TestASnapshotGivesBackAModelThatGoesOnAlike(t *testing.T) {
	for seed := range uint64(24) {
		rng := rand.New(rand.NewPCG(seed, 3))
		first := func() *Model {
			history := curvedRows(rng.Uint64(), 40)
			m := fitRows(t, []string{LWLR, OLS}[seed%2], history, "", []int{0, 25}[seed/2%2])
			m.Interval = 0.9
			m.estimator = must(m.restoreMethod(must(m.estimator.MarshalBinary())))
			if seed/4%3 > 0 {
				m = m.WithCorrection(&drift.Correction{Share: 0.6, Rate: 0.2, Delay: 4})
			}
			if seed/4%3 < 2 {
				m = m.Guarding(column.Floats(history, "y"))
			}
			return m
		}
		one := first()
		spec := one.Spec
		spec.By = "g"
		file := must(Grouped(spec, map[string]*Model{"0": one, "1": first()}).Encode())
		rows := with(curvedRows(seed, 400), "g", func(int) float64 { return float64(rng.IntN(2)) })
		y := column.Floats(rows, "y")
		rows = with(rows, "y", func(i int) float64 { return y[i] + map[int]float64{0: 500, 1: 3}[rng.IntN(12)] })
		if seed/4%3 == 2 {
			rows = numbered(rows, 0, 9)
		}
		steady, restarted := must(Decode(file)), must(Decode(file))
		for from := 0; from < rows.Rows(); {
			to := min(from+1+rng.IntN(40), rows.Rows())
			steady, restarted = taught(t, steady, rows.Slice(from, to)), taught(t, restarted, rows.Slice(from, to))
			if from = to; rng.IntN(2) == 0 {
				restarted = taught(t, must(Decode(file)), must(codec.Decode(must(codec.Encode(must(restarted.Learned()))))))
			}
		}
		queries := with(curvedRows(9, 20), "g", func(i int) float64 { return float64(i % 2) })
		for _, name := range []string{"prediction", "upper"} {
			wantClose(t, column.Floats(must(restarted.Answer(t.Context(), queries)), name), column.Floats(must(steady.Answer(t.Context(), queries)), name), 1e-6)
		}
	}
}

func TestAWildSampleIsHeldBackAndAShiftIsFollowed(t *testing.T) {
	history := slices.Repeat([]float64{50, 70}, 5)
	labelled := func(labels ...float64) *codec.Batch {
		return with(curvedRows(2, len(labels)), "y", func(i int) float64 { return labels[i] })
	}
	fitted := must(Decode(must(meanModel(t, history, 4).Guarding(history).Encode())))
	m, rows, err := fitted.Learn(t.Context(), labelled(64, 6400, 56))
	if err != nil || rows != 2 || !strings.Contains(m.Remark(), "row 2: 6400 is far outside the earlier labels, 50 to 70") {
		t.Errorf("learned %d rows, with the remark %q and the error %v", rows, m.Remark(), err)
	}
	wantClose(t, answers(t, m)[:1], []float64{(50 + 70 + 64 + 56) / 4.0}, 1e-9)
	m = taught(t, m, labelled(200), labelled(210))
	wantClose(t, answers(t, m)[:1], []float64{(50 + 70 + 64 + 56) / 4.0}, 1e-9)
	m = taught(t, m, labelled(190), labelled(220))
	wantClose(t, answers(t, m)[:1], []float64{205}, 1e-9)
	if m.Remark() != "" {
		t.Errorf("the remark %q has stayed", m.Remark())
	}
	// A model from before there was a guard takes all.
	wantClose(t, answers(t, taught(t, meanModel(t, history, 2), labelled(64, 6400)))[:1], []float64{3232}, 1e-9)
}
