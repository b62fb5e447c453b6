package model

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/internal/series"
)

func TestAWildSampleIsHeldBackAndAShiftIsFollowed(t *testing.T) {
	history := slices.Repeat([]float64{50, 70}, 5)
	fitted := must(Decode(must(meanModel(t, history, 4).Guarding(history).Encode())))
	m, rows, err := fitted.Learn(t.Context(), labelled(64, 6400, 56))
	if err != nil || rows != 2 || !strings.Contains(m.Warning(), "row 2: 6400 is far outside the earlier labels, 50 to 70") {
		t.Errorf("learned %d rows, with the warning %q and the error %v", rows, m.Warning(), err)
	}
	wantClose(t, answers(t, m)[:1], []float64{(50 + 70 + 64 + 56) / 4.0}, 1e-9)
	m = taught(t, m, labelled(200), labelled(210))
	wantClose(t, answers(t, m)[:1], []float64{(50 + 70 + 64 + 56) / 4.0}, 1e-9)
	m = taught(t, m, labelled(190), labelled(220))
	wantClose(t, answers(t, m)[:1], []float64{205}, 1e-9)
	if m.Warning() != "" {
		t.Errorf("the warning %q has stayed", m.Warning())
	}
	// A model from before there was a guard takes all.
	wantClose(t, answers(t, taught(t, meanModel(t, history, 2), labelled(64, 6400)))[:1], []float64{3232}, 1e-9)
}

func TestHeldLabelsWaitThroughASnapshot(t *testing.T) {
	history := slices.Repeat([]float64{50, 70}, 5)
	fitted := meanModel(t, history, 3).Guarding(history)
	restored := must(fitted.Restore(t.Context(), must(taught(t, fitted, labelled(200, 210)).Snapshot())))
	if restored.LearnedRows() != 0 {
		t.Errorf("learned %d held labels", restored.LearnedRows())
	}
	wantClose(t, answers(t, taught(t, restored, labelled(190)))[:1], []float64{200}, 1e-9)
}

func TestTheSamplesOfAModelWithoutAGuardAreScreened(t *testing.T) {
	history := slices.Repeat([]float64{50, 70}, 5)
	stored := must(taught(t, meanModel(t, history, 3), labelled(64, 6400, 56)).Snapshot())
	wantClose(t, answers(t, must(meanModel(t, history, 2).Guarding(history).Restore(t.Context(), stored)))[:1], []float64{60}, 1e-9)
}

// The first labels of a file can be much steadier than the history. That must not make a usual label wild.
func TestAFileOfLabelsIsJudgedAsLiveLabelsAre(t *testing.T) {
	history := slices.Repeat([]float64{50, 70}, 5)
	one := meanModel(t, history, 2).Guarding(history)
	rows := with(labelled(append(slices.Repeat([]float64{60, 60.1}, 6), 6400, 68, 52)...), "g", func(int) float64 { return 0 })
	for _, m := range []*Model{reloaded(one), reloaded(grouped(one))} {
		joiner := series.New(m.JoinConfig(), series.Options{Inline: true})
		if err := joiner.Readings(rows, time.Time{}); err != nil {
			t.Fatal(err)
		}
		joiner.End()
		followed := taught(t, m, must(codec.NewBatch(column.Without(must(joiner.Take()).Samples, []string{series.RowColumn})...)))
		for _, learned := range []*Model{followed, taught(t, m, rows)} {
			wantClose(t, result(t, learned, rows.Slice(0, 1), "prediction"), []float64{(68 + 52) / 2}, 1e-9)
		}
	}
}
