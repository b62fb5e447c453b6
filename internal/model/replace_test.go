package model

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/internal/model/drift"
	"github.com/kernflow/kernflow/internal/model/estimator"
	"github.com/kernflow/kernflow/internal/series"
	"github.com/kernflow/kernflow/numerics"
)

func replacing(rows *codec.Batch, at int, label float64) *codec.Batch {
	changed := with(rows.Slice(at, at+1), "y", func(int) float64 { return label })
	return with(changed, series.ReplacesColumn, func(int) float64 { return 1 })
}

func TestLabelsReplacedAtAnyAgeEqualTheFinalLabels(t *testing.T) {
	const total = 3000
	for seed := range uint64(8) {
		rng, method, window := rand.New(rand.NewPCG(seed, 1)), []string{LWLR, OLS}[seed%2], []int{0, 700}[seed/2%2]
		plain, rows := fitRows(t, method, curvedRows(1, 40), "", window), numbered(curvedRows(seed+2, total), 0, 1+int(seed))
		final, corrected := slices.Clone(column.Floats(rows, "y")), plain.WithCorrection(&drift.Correction{})
		m := corrected
		for have := 0; have < total; {
			more := min(have+1+rng.IntN(200), total)
			m, have = taught(t, m, rows.Slice(have, more)), more
			if at := have - 1 - rng.IntN(min(have, 1<<rng.IntN(12))); !math.IsNaN(final[at]) {
				final[at] = []float64{rng.Float64(), rng.Float64(), math.NaN()}[rng.IntN(3)]
				m = taught(t, m, replacing(rows, at, final[at]))
			}
			if rng.IntN(10) == 0 {
				m = must(corrected.Restore(t.Context(), must(m.Snapshot())))
			}
		}
		wantClose(t, answers(t, m), answers(t, taught(t, plain, with(rows, "y", func(i int) float64 { return final[i] }))), 1e-7)
	}
}

// countingLearner counts the samples that it and its successors learn.
type countingLearner struct {
	estimator.Learner
	count *int
}

func (c countingLearner) Learn(ctx context.Context, s numerics.Samples) (_ estimator.Learner, err error) {
	*c.count += s.X.Rows
	c.Learner, err = c.Learner.Learn(ctx, s)
	return c, err
}

func TestReplacingALabelRelearnsInStepWithItsAge(t *testing.T) {
	const total = 20_000
	learned, rows := 0, numbered(curvedRows(2, total), 0, 1)
	fitted := fitRows(t, OLS, curvedRows(1, 40), "", 0).rebuilt(func(p *parts) {
		p.estimator, p.Correction = countingLearner{p.estimator.(estimator.Learner), &learned}, &drift.Correction{}
	})
	live := fitted
	for from := 0; from < total; from += 10 {
		live = taught(t, live, rows.Slice(from, from+10))
	}
	for name, m := range map[string]*Model{"live": live, "restored": must(fitted.Restore(t.Context(), must(live.Snapshot())))} {
		for _, age := range []int{1, 100, 1000, 100} {
			learned = 0
			m = taught(t, m, replacing(rows, total-age, 1))
			// Two estimators learn each label.
			if most := 2 * markGrowth * (age + leastMarkGap); learned > most {
				t.Errorf("%s: a label of age %d had %d samples learned, want at most %d", name, age, learned, most)
			}
		}
	}
}
