package connector

import (
	"context"
	"encoding/json"
	"time"

	"github.com/kernflow/kernflow/codec"
)

// Destination takes a job's results in order. After a restart it is given again all that followed its last Save.
type Destination interface {
	// Restore opens the destination where a checkpoint left it. It comes before any other call but Problem and Close.
	Restore(ctx context.Context, saved Checkpoint) error
	// Align returns rows with the columns that Write needs. isResult tells the model's own columns from those that pass through.
	// It fails with a [Misfit] if the rows cannot follow the earlier ones.
	Align(rows Rows, isResult func(column string) (bool, error)) (*codec.Batch, error)
	// Write waits through outages. Rows that are refused one by one are set aside and listed, and are no error.
	Write(ctx context.Context, rows Rows) ([]Refusal, error)
	// Save makes what was written durable, and returns the destination's position.
	// That must marshal as a JSON object, whose keys go into the checkpoint beside the sink's own.
	Save() (position any, err error)
	// Idle is called while no results come, and reports whether the position has changed, as when a file was rotated.
	Idle() (changed bool, err error)
	// Finish completes the output of a job that has ended.
	Finish(ctx context.Context) error
	// Problem says why the destination is out of reach, or is empty. It is safe for concurrent use.
	Problem() string
	Close()
}

// Checkpoint is what a sink last stored.
type Checkpoint struct {
	// JSON has the keys that Save gave, among others. It is nil for a new sink.
	JSON json.RawMessage
	// Rows counts the results before it.
	Rows int64
	// Log tells the model's log from that of a model with the same name, as on another broker. Dir is the checkpoint's folder.
	Log, Dir string
}

// Rows are the results of one query, or a part of them.
type Rows struct {
	*codec.Batch
	// Query is the query's sequence in the model's log, and Stored is when the broker took it.
	Query  uint64
	Stored time.Time
	// Varying says that later batches may have other columns, or other types.
	Varying bool
}

// Refusal is one row that a destination would not take.
type Refusal struct {
	// Key names the row, and KeptIn says where it went instead.
	Key, Reason, KeptIn string
}

// Misfit says that the results' columns have changed in a way that the destination cannot follow.
type Misfit struct{ Cause error }

func (m Misfit) Error() string { return m.Cause.Error() }
func (m Misfit) Unwrap() error { return m.Cause }
