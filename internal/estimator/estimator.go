// Package estimator joins the methods of numerics and classify to named columns.
package estimator

import (
	"context"
	"time"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/column"
	"github.com/kernflow/kernflow/numerics"
)

// Estimator computes columns from a batch of queries. It never changes.
type Estimator interface {
	// Answer returns the columns that Results lists, in that order.
	Answer(context.Context, *codec.Batch) ([]codec.Column, error)
	Results() column.Fields
	// Cost estimates the time for one query on one core.
	Cost() time.Duration
	// Describe adds the estimator's part to a model's report.
	Describe(*Report)
	// MarshalBinary stores the fitted state. The model stores the names of the columns.
	MarshalBinary() ([]byte, error)
}

// Learner is an Estimator that may take live samples.
type Learner interface {
	Estimator
	Learns() bool
	// Learn returns an estimator that also holds the samples.
	Learn(context.Context, numerics.Samples) (Learner, error)
	// Window is how many of the newest samples count, or 0 for all.
	Window() int
}

func statusColumn(statuses []numerics.Status) codec.Column {
	text := make([]string, len(statuses))
	for i, s := range statuses {
		text[i] = s.String()
	}
	return codec.Strings(string(column.Status), text, nil)
}

func floats(role column.Role, values []float64) codec.Column {
	return codec.Floats(string(role), values)
}
