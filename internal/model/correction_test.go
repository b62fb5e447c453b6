package model

import (
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/stat"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/internal/model/drift"
	"github.com/kernflow/kernflow/internal/series"
)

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

func TestTheBiasMovesThePredictionTheIntervalAndTheBand(t *testing.T) {
	queries := curvedRows(2, 5)
	plain := plane(t, Spec{Features: []string{"a", "b"}, Interval: 0.9, Band: 0.95}, curvedRows(1, 40))
	m := plain.WithCorrection(&drift.Correction{Share: 0.5, State: drift.State{Mean: 6, Stretch: math.Log(2)}})
	centres := result(t, plain, queries, "prediction")
	for name, stretch := range map[string]float64{"prediction": 1, "band_lower": 1, "band_upper": 1, "lower": 2, "upper": 2} {
		want := slices.Clone(result(t, plain, queries, name))
		for i, centre := range centres {
			want[i] = centre + 3 + stretch*(want[i]-centre)
		}
		wantClose(t, result(t, m, queries, name), want, 1e-9)
	}
}

func TestLabelsWithoutRowsAreUsableAfterTheDelay(t *testing.T) {
	fitted := meanModel(t, []float64{1, 3}, 2).WithCorrection(&drift.Correction{Delay: 2})
	var errs []float64
	for _, score := range must(taught(t, fitted, labelled(5, 7, 9, 11)).Scores(t.Context(), 10)) {
		errs = append(errs, score.Error)
	}
	wantClose(t, errs, []float64{5 - 2, 7 - 2, 9 - 4, 11 - 6}, 1e-9)
}

func TestACorrectionNeverHitsALabelWithoutARow(t *testing.T) {
	m := taught(t, meanModel(t, []float64{1, 3}, 2).WithCorrection(&drift.Correction{}), labelled(5, 7))
	change := with(numbered(labelled(100, 100), 1, 1), series.ReplacesColumn, func(int) float64 { return 1 })
	wantClose(t, answers(t, taught(t, m, change))[:1], []float64{6}, 1e-9)
}
