package model

import (
	"context"
	"time"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/internal/model/drift"
	"github.com/kernflow/kernflow/internal/model/estimator"
	"github.com/kernflow/kernflow/internal/series"
	"github.com/kernflow/kernflow/numerics"
)

// base is the innermost layer. It answers with an estimator, and teaches it.
type base struct {
	spec      *Spec
	estimator estimator.Estimator
	// learned has the live samples that are in the estimator's window.
	learned sampleLog
}

func (b base) answer(ctx context.Context, queries *codec.Batch) ([]codec.Column, error) {
	return b.estimator.Answer(ctx, queries)
}

func (b base) learns() bool {
	learner, ok := b.estimator.(estimator.Learner)
	return ok && learner.Learns()
}

// learner may be called only if the layer learns.
func (b base) learner() estimator.Learner { return b.estimator.(estimator.Learner) }

func (b base) learn(ctx context.Context, s samples) (layer, update, error) {
	set := NewSampleSet(*b.spec)
	if err := set.Add(s.Batch); err != nil || set.X.Rows == 0 {
		return b, update{}, err
	}
	before, added := b.learner(), set.Encoded(*b.spec, s.encoding).Samples
	after, err := before.Learn(ctx, added)
	if err != nil {
		return nil, update{}, err
	}
	b.estimator, b.learned = after, b.learned.with(set, b.spec.holds(after.Window()))
	if r, ok := after.(recaller); ok && after.Window() == 0 {
		b.learned = b.learned.beside(r, b.spec, s.encoding)
	}
	times := column.Floats(s.Batch, series.TimeColumn)
	scores := func(ctx context.Context, n int) ([]Score, error) {
		scores, err := scoreInTurn(ctx, before, added, n)
		for i := range scores {
			scores[i].Time = times[set.RowOf(len(added.Y)-len(scores)+i)-1]
		}
		return scores, err
	}
	return b, update{rows: set.X.Rows, scores: scores}, nil
}

// scoreInTurn predicts each of the last n samples with a learner that has learned all before it.
func scoreInTurn(ctx context.Context, learner estimator.Learner, s numerics.Samples, n int) (scores []Score, err error) {
	learned := 0
	for i := max(len(s.Y)-n, 0); i < len(s.Y); i++ {
		if i > learned {
			earlier := numerics.Samples{X: numerics.Matrix{Rows: i - learned, Cols: s.X.Cols, Data: s.X.Data[learned*s.X.Cols : i*s.X.Cols]}, Y: s.Y[learned:i]}
			if s.Weights != nil {
				earlier.Weights = s.Weights[learned:i]
			}
			if learner, err = learner.Learn(ctx, earlier); err != nil {
				return nil, err
			}
		}
		row, err := learner.PredictRow(ctx, s.X.Row(i))
		if err != nil {
			return nil, err
		}
		learned, scores = i, append(scores, Score{Label: s.Y[i], Outcome: drift.Outcome{Error: s.Y[i] - row.Prediction, HalfWidth: row.Towards(s.Y[i])}})
	}
	return scores, nil
}

func (b base) snapshot(s *state) (err error) {
	s.samples.Batch, err = b.learned.batch(b.spec)
	return err
}

func (b base) restore(ctx context.Context, s state) (layer, error) {
	if s.samples.Batch == nil {
		return b, nil
	}
	restored, _, err := b.learn(ctx, s.samples)
	return restored, err
}

func (b base) results() column.Fields { return b.estimator.Results() }
func (b base) cost() time.Duration    { return b.estimator.Cost() }
func (b base) store(p *parts)         { p.estimator = b.estimator }

func (b base) describe(r *Report) {
	b.estimator.Describe(&r.Report)
	r.learnedRows = b.learned.rows(b.spec)
}
