package model

import (
	"testing"

	"github.com/kernflow/kernflow/internal/model/drift"
	"github.com/kernflow/kernflow/internal/series"
)

func TestAFrozenModelLearnsOnlyItsBias(t *testing.T) {
	fitted := meanModel(t, []float64{1, 3}, 2)
	for want, m := range map[float64]*Model{2: fitted, 2 + 0.5*(4-2): fitted.WithCorrection(&drift.Correction{Share: 0.5, Rate: 1})} {
		wantClose(t, answers(t, taught(t, reloaded(m.Frozen()), labelled(6, 4)))[:1], []float64{want}, 1e-9)
	}
}

func TestAFrozenModelPromisesItsOwnError(t *testing.T) {
	m := features{groups: true}.fit(t).Promising(0.69)
	if got := m.Frozen().Promised(); got != 0.69 {
		t.Errorf("without a frozen error, it promises %v", got)
	}
	m.FrozenRMSE = 1.26
	if frozen := reloaded(m.Frozen()); frozen.Promised() != 1.26 || frozen.Report().Promised != 1.26 || m.Promised() != 0.69 {
		t.Errorf("it promises %v, and %v when frozen", m.Promised(), frozen.Promised())
	}
}

func TestAFrozenSeriesNeedsNoWeights(t *testing.T) {
	spec := Spec{Features: []string{"a", "b"}, Target: "y", Weight: "w", Correction: &drift.Correction{Share: 1, Rate: 1}}
	spec.Series = new(spec.WithColumns(series.Config{Settings: series.Settings{Time: "t"}}))
	m := plane(t, spec, with(curvedRows(1, 10), "w", func(i int) float64 { return float64(i + 1) }))
	if rows := taught(t, reloaded(m.Frozen()), labelled(1)).LearnedRows(); rows != 1 || m.Series.Weight != "w" {
		t.Errorf("took %d labels, and left the original with the weight %q", rows, m.Series.Weight)
	}
}
