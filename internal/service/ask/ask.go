// Package ask answers a table by request-reply.
package ask

import (
	"context"
	"time"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/base/feedback"
	"github.com/kernflow/kernflow/internal/service/client"
	"github.com/kernflow/kernflow/internal/service/served"
	"github.com/kernflow/kernflow/internal/table"
	"github.com/kernflow/kernflow/internal/table/input"
	"github.com/kernflow/kernflow/internal/table/output"
)

// Ask answers a table by request-reply, in batches that fit a message for models of usual width.
func Ask(ctx context.Context, conn *client.Conn, name string, r *table.Reader, out *output.Table, to feedback.Reporter) error {
	lookUp, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	d, err := conn.Describe(lookUp, name)
	if err != nil {
		return err
	}
	spec, err := served.SpecOf(d)
	if err != nil {
		return err
	}
	rows, err := input.OpenRows(ctx, r, spec, d.Results, input.Source{}, to)
	if err != nil {
		return err
	}
	if spec.Series != nil && spec.Series.LooksBack() {
		to.Notice("ask does not know the feed's past, so lags and recent labels come from these rows alone, and the first have none")
	}
	if err := rows.Each(ctx, max(1000/(1+max(len(r.Empty().Columns()), len(d.Features))/50), 1), func(queries *codec.Batch) error {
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
