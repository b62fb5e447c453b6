package file

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/base/feedback"
	"github.com/kernflow/kernflow/internal/connector"
	"github.com/kernflow/kernflow/internal/table/output"
)

type destination struct {
	file *output.Resumable
	dir  string
}

// NewDestination touches no file. dir is the folder of the sink's checkpoint.
func NewDestination(config output.ResumableConfig, dir string, to feedback.Reporter) (connector.Destination, error) {
	file, err := output.NewResumable(config, dir, to)
	if err != nil {
		return nil, err
	}
	return destination{file, dir}, nil
}

func (d destination) Restore(ctx context.Context, saved connector.Checkpoint) error {
	if saved.JSON == nil {
		return d.file.Restore(ctx, nil, 0)
	}
	var state struct {
		output.State
		Remote any `json:"remote"`
	}
	if err := json.Unmarshal(saved.JSON, &state); err != nil {
		return fmt.Errorf("the checkpoint in %s is damaged: %w", d.dir, err)
	} else if state.Remote != nil {
		return fmt.Errorf("the checkpoint in %s is that of a sink to a server; use another --state", d.dir)
	}
	return d.file.Restore(ctx, &state.State, saved.Rows)
}

func (d destination) Align(rows connector.Rows, _ func(string) (bool, error)) (*codec.Batch, error) {
	aligned, err := d.file.Align(rows.Batch, rows.Varying)
	if _, changed := errors.AsType[output.ColumnsChanged](err); changed {
		return nil, connector.Misfit{Cause: err}
	}
	return aligned, err
}

func (d destination) Write(_ context.Context, rows connector.Rows) ([]connector.Refusal, error) {
	return nil, d.file.Write(rows.Batch)
}

func (d destination) Save() (any, error)               { return d.file.Save() }
func (d destination) Idle() (bool, error)              { return d.file.FollowRotation() }
func (d destination) Finish(ctx context.Context) error { return d.file.Finish(ctx) }
func (d destination) Problem() string                  { return "" }
func (d destination) Close()                           { d.file.Close() }
