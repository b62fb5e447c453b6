package model

import (
	"context"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/internal/series"
)

// JoinConfig returns the model's Series, or without one, a config by which each line of a table is a row.
func (s Spec) JoinConfig() series.Config {
	if s.Series != nil {
		c := *s.Series
		c.Rules = s.Rules.With(c.Rules)
		return c
	}
	c := s.WithColumns(series.Config{Groups: s.labelRanges}) // so that the Joiner holds back the labels that the model would, and no others
	if s.Correction != nil {
		c.Delay = s.Correction.Delay
	}
	return c
}

// WithColumns returns a config that has the spec's columns and rules. Its features must have no lags yet.
func (s Spec) WithColumns(c series.Config) series.Config {
	c.Features, c.Near, c.Categories, c.By, c.Target, c.Weight = s.Features, s.Near, s.Categories, s.By, s.Target, s.Weight
	c.Rules = s.Rules.With(c.Rules)
	return c
}

// Follow does in one process what workers do with a Joiner's output: it answers the rows and learns the samples, in their order.
func (m *Model) Follow(ctx context.Context, joined series.Output, take func(results *codec.Batch) error) (_ *Model, err error) {
	// Results are handed on in batches of about this many rows, or steps.
	const mostRows, mostSteps = 1 << 14, 256
	if m.Series == nil {
		// Without a series, live samples have no row numbers. Dropping them here gives the same answers as live.
		if joined.Samples, err = codec.NewBatch(column.Without(joined.Samples, []string{series.RowColumn})...); err != nil {
			return nil, err
		}
	}
	var gathered []*codec.Batch
	flush := func() error {
		results, err := codec.Concat(gathered...)
		if gathered = nil; err != nil {
			return err
		}
		return take(results)
	}
	for step := range joined.Steps(mostRows) {
		if step.Learn {
			m, _, err = m.Learn(ctx, step.Rows)
		} else {
			var results *codec.Batch
			if results, err = m.Answer(ctx, step.Rows); err == nil {
				gathered = append(gathered, results)
			}
		}
		if err == nil && (len(gathered) == mostSteps || !step.Learn && step.Rows.Rows() > mostSteps) {
			err = flush()
		}
		if err != nil {
			return nil, err
		}
	}
	if joined.Rows.Rows() == 0 {
		noResults, err := m.Answer(ctx, joined.Rows) // it gives a table its columns
		if err != nil {
			return nil, err
		}
		gathered = append(gathered, noResults)
	} else if gathered == nil {
		return m, nil
	}
	return m, flush()
}
