// Package pipeline puts sources, the bus, stages and outputs together for the commands.
//
// Rows go from a table to a producer (send), through the broker and its workers, and
// then through stages to an output (collector). Run does all of it in one process.
package pipeline

import (
	"slices"
	"time"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/flow"
	"github.com/kernflow/kernflow/internal/alarm"
	"github.com/kernflow/kernflow/internal/column"
	"github.com/kernflow/kernflow/internal/score"
	"github.com/kernflow/kernflow/internal/vec"
)

// batch is some results on their way to the output.
type batch struct {
	column.Rows
	flow.Stamp
	// stored is when the broker took the query.
	stored  time.Time
	varying bool
}

// A stage sees every batch of a job, in order, and returns its rows, changed or not.
// Whatever it must remember through a restart is a field of [Progress].
type stage func(batch) (*codec.Batch, error)

// Progress is the state of the stages. A sink stores it in its checkpoint.
type Progress struct {
	// Failed counts the batches that have no rows.
	Failed int         `json:"failed,omitempty"`
	Tally  score.Tally `json:"tally"`
	Watch  alarm.Watch `json:"watch,omitzero"`
}

// collector takes a job's results through its stages, the last of which writes them.
type collector struct {
	Progress
	// fields gives the results' roles.
	fields column.Fields
	stages []stage
	// step is what the Watch made of the current batch.
	step alarm.Step
	// failed decides whether a batch without rows stops the job.
	failed func(flow.Result) error
}

// write leaves the state as it was if it fails, so a later sink can start with the same batch.
func (c *collector) write(r flow.Result) error {
	if r.Err != nil {
		c.Failed++
		return c.failed(r)
	}
	before := c.Progress
	err := c.pass(r, c.stages)
	if err != nil {
		c.Progress = before
	}
	return err
}

func (c *collector) pass(r flow.Result, stages []stage) (err error) {
	b := batch{column.Rows{Batch: r.Rows, Fields: c.fields}, r.Stamp, r.Time, r.Varying}
	for _, stage := range stages {
		if b.Batch, err = stage(b); err != nil {
			return err
		}
	}
	return nil
}

// observe is a stage that changes nothing.
func observe(see func(column.Rows)) stage {
	return func(b batch) (*codec.Batch, error) {
		see(b.Rows)
		return b.Batch, nil
	}
}

func dropColumns(names []string) stage {
	return func(b batch) (*codec.Batch, error) {
		return codec.NewBatch(column.Without(b.Batch, names)...)
	}
}

func addStamps(b batch) (*codec.Batch, error) {
	n := b.Batch.Rows()
	return column.Join(b.Columns(), []codec.Column{
		codec.Ints("query_seq", slices.Repeat([]int64{int64(b.Query)}, n), nil),
		codec.Strings("model_digest", slices.Repeat([]string{b.Digest}, n), nil),
		codec.Ints("last_sample_seq", slices.Repeat([]int64{int64(b.LastSample)}, n), nil),
	})
}

func addResiduals(b batch) (*codec.Batch, error) {
	residuals := slices.Clone(b.Floats(column.Target))
	vec.AddScaled(residuals, -1, b.Floats(column.Prediction))
	return column.Join(b.Columns(), []codec.Column{codec.Floats("residual", residuals)})
}

func writeTo(write func(*codec.Batch) error) stage {
	return func(b batch) (*codec.Batch, error) { return b.Batch, write(b.Batch) }
}
