// Package report has the stages that see a job's results in order, on their way to the output.
package report

import (
	"slices"
	"strings"
	"time"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/flow"
	"github.com/kernflow/kernflow/internal/compute/vec"
	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/internal/report/alarm"
	"github.com/kernflow/kernflow/internal/report/score"
)

// Batch is some results on their way to the output.
type Batch struct {
	column.Rows
	flow.Stamp
	// Stored is when the broker took the query.
	Stored time.Time
	// Varying says that the columns which pass through may differ from batch to batch.
	Varying bool
}

// A Stage sees every batch of a job, in order, and returns its rows, changed or not.
// Whatever it must remember through a restart is a field of [Progress].
type Stage func(Batch) (*codec.Batch, error)

// Progress is the state of the stages. A sink stores it in its checkpoint.
type Progress struct {
	// Failed counts the batches that have no rows.
	Failed int         `json:"failed,omitempty"`
	Tally  score.Tally `json:"tally"`
	Watch  alarm.Watch `json:"watch,omitzero"`
}

// Collector takes a job's results through its stages, the last of which writes them.
type Collector struct {
	Progress
	// Fields gives the results' roles.
	Fields column.Fields
	Stages []Stage
	// Step is what the Watch made of the current batch.
	Step alarm.Step
	// OnFailure decides whether a batch without rows stops the job.
	OnFailure func(flow.Result) error
}

// Write takes a batch through the stages. If one fails, Progress stays as it was, so a later sink can start with the same batch.
func (c *Collector) Write(r flow.Result) error {
	if r.Err != nil {
		c.Failed++
		return c.OnFailure(r)
	}
	before := c.Progress
	err := c.pass(r, c.Stages)
	if err != nil {
		c.Progress = before
	}
	return err
}

func (c *Collector) pass(r flow.Result, stages []Stage) (err error) {
	b := Batch{column.Rows{Batch: r.Rows, Fields: c.Fields}, r.Stamp, r.Time, r.Varying}
	for _, stage := range stages {
		if b.Batch, err = stage(b); err != nil {
			return err
		}
	}
	return nil
}

// Observe is a stage that changes nothing.
func Observe(see func(column.Rows)) Stage {
	return func(b Batch) (*codec.Batch, error) {
		see(b.Rows)
		return b.Batch, nil
	}
}

// DropColumns is a stage that removes the named columns.
func DropColumns(names []string) Stage {
	return func(b Batch) (*codec.Batch, error) {
		return codec.NewBatch(column.Without(b.Batch, names)...)
	}
}

// AddStamps adds columns that say which query, model and samples gave each row.
func AddStamps(b Batch) (*codec.Batch, error) {
	n := b.Batch.Rows()
	return column.Join(b.Columns(), []codec.Column{
		codec.Ints("query_seq", slices.Repeat([]int64{int64(b.Query)}, n), nil),
		codec.Strings("model_digest", slices.Repeat([]string{b.Digest}, n), nil),
		codec.Ints("last_sample_seq", slices.Repeat([]int64{int64(b.LastSample)}, n), nil),
	})
}

// AddResiduals adds a column of each target less its prediction.
func AddResiduals(b Batch) (*codec.Batch, error) {
	var added []codec.Column
	for _, f := range b.Fields {
		if own := (column.Rows{Batch: b.Batch, Fields: b.Fields.For(f.Of)}); f.Role == column.Prediction {
			residuals := slices.Clone(own.Floats(column.Target))
			vec.AddScaled(residuals, -1, own.Floats(column.Prediction))
			added = append(added, codec.Floats(strings.TrimSuffix(f.Name, string(f.Role))+"residual", residuals))
		}
	}
	return column.Join(b.Columns(), added)
}

// WriteTo is a stage that hands each batch to an output.
func WriteTo(write func(*codec.Batch) error) Stage {
	return func(b Batch) (*codec.Batch, error) { return b.Batch, write(b.Batch) }
}
