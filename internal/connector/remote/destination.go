package remote

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/connector"
	"github.com/kernflow/kernflow/internal/table/message"
)

// Position is a place among a job's results: after some rows of a query. The zero value is the start.
type Position struct {
	Query uint64 `json:"query"`
	// Time is when the broker stored the query, in nanoseconds. It tells a model's log from an earlier one with the same sequences.
	Time int64 `json:"time"`
	Rows int64 `json:"rows"`
}

// Rows are some results, and the position before them.
type Rows struct {
	*codec.Batch
	From Position
	// Varying says that a column's type may differ in later batches.
	Varying bool
}

// Key returns a row's value for [message.KeyColumn]. It is the same each time that the row is sent.
func (r Rows) Key(row int) string {
	return fmt.Sprintf("%d-%d-%d", r.From.Time, r.From.Query, r.From.Rows+int64(row))
}

// Part returns a range of the rows, which keep their keys.
func (r Rows) Part(from, to int) Rows {
	r.Batch, r.From.Rows = r.Slice(from, to), r.From.Rows+int64(from)
	return r
}

// Values returns the columns, with room for the key: another sink's key that has passed through is renamed.
func (r Rows) Values() []codec.Column {
	columns := r.Columns()
	if at := slices.IndexFunc(columns, func(c codec.Column) bool { return c.Name() == message.KeyColumn }); at >= 0 {
		name := message.KeyColumn
		for taken := true; taken; _, taken = r.Column(name) {
			name = "input_" + name
		}
		columns[at] = columns[at].Renamed(name)
	}
	return columns
}

// Writer is the part of a destination that is particular to one kind of server.
type Writer interface {
	// Open connects. It fails if it can tell that the server lacks rows before the position.
	Open(ctx context.Context, written Position, saved connector.Checkpoint) error
	// Write returns once the server has the rows. After a restart it may be given some again.
	Write(ctx context.Context, rows Rows) ([]connector.Refusal, error)
	Close()
}

// NewDestination numbers the rows for a writer, and keeps its position in the checkpoint.
func NewDestination(link *Link, w Writer) connector.Destination {
	return &destination{Link: link, writer: w}
}

type destination struct {
	*Link
	writer Writer
	// written is the position after the last row.
	written Position
	// resumed says that written came from a checkpoint. The next rows then start a query, even if it is the same one.
	resumed bool
}

type checkpoint struct {
	Remote *Position `json:"remote"`
}

func (d *destination) Restore(ctx context.Context, saved connector.Checkpoint) error {
	if saved.JSON != nil {
		var c checkpoint
		if err := json.Unmarshal(saved.JSON, &c); err != nil {
			return fmt.Errorf("the checkpoint is damaged: %w", err)
		} else if c.Remote == nil {
			return errors.New("the checkpoint is that of a sink to a file; use another --state")
		}
		d.written, d.resumed = *c.Remote, true
	}
	return d.writer.Open(ctx, d.written, saved)
}

func (d *destination) Write(ctx context.Context, rows connector.Rows) ([]connector.Refusal, error) {
	from := Position{Query: rows.Query}
	if !rows.Stored.IsZero() {
		from.Time = rows.Stored.UnixNano()
	}
	if from.Query == d.written.Query && !d.resumed { // a further part of one query's results
		from.Rows = d.written.Rows
	}
	refused, err := d.writer.Write(ctx, Rows{rows.Batch, from, rows.Varying})
	if err == nil && rows.Rows() > 0 {
		d.written, d.resumed = from, false
		d.written.Rows += int64(rows.Rows())
	}
	return refused, err
}

// Align changes nothing, as a server takes any columns.
func (d *destination) Align(rows connector.Rows, _ func(string) (bool, error)) (*codec.Batch, error) {
	return rows.Batch, nil
}

func (d *destination) Save() (any, error)           { return checkpoint{new(d.written)}, nil }
func (d *destination) Idle() (bool, error)          { return false, nil }
func (d *destination) Finish(context.Context) error { return nil }
func (d *destination) Close()                       { d.writer.Close() }
