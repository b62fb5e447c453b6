package pipeline

import (
	"context"
	"time"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/client"
	"github.com/kernflow/kernflow/internal/feedback"
	"github.com/kernflow/kernflow/internal/input"
	"github.com/kernflow/kernflow/internal/output"
	"github.com/kernflow/kernflow/internal/table"
)

// Ask answers a table by request-reply, in batches that fit a message for models of usual width.
func Ask(ctx context.Context, conn *client.Conn, name string, r *table.Reader, out *output.Table, to feedback.Reporter) error {
	lookUp, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	d, err := conn.Describe(lookUp, name)
	if err != nil {
		return err
	}
	if _, err := input.SelectQueries(r, specOf(d), d.Results, to); err != nil {
		return err
	}
	if err := input.EachBatch(ctx, r, max(1000/(1+len(r.Empty().Columns())/50), 1), func(queries *codec.Batch) error {
		ctx, cancel := context.WithTimeout(ctx, time.Minute)
		defer cancel()
		results, _, err := conn.Ask(ctx, name, queries)
		if err != nil {
			return err
		}
		return out.Write(results)
	}); err != nil {
		return err
	}
	return out.Commit()
}
