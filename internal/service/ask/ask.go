// Package ask answers a table by request-reply.
package ask

import (
	"cmp"
	"context"
	"time"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/base/feedback"
	"github.com/kernflow/kernflow/internal/service"
	"github.com/kernflow/kernflow/internal/service/client"
	"github.com/kernflow/kernflow/internal/service/served"
	"github.com/kernflow/kernflow/internal/table"
	"github.com/kernflow/kernflow/internal/table/input"
	"github.com/kernflow/kernflow/internal/table/output"
)

// Settings name the model and its broker, and say how the table is read.
type Settings struct {
	Model string `required:"" placeholder:"NAME" help:"Model to ask."`
	input.Reading
	Broker client.Config `embed:""`
}

// Ask has a broker's workers answer a table. Nothing is stored there.
func (s Settings) Ask(ctx context.Context, queries input.Source, target output.Target, to feedback.Reporter) error {
	if err := cmp.Or(service.CheckNames("model", s.Model), s.CheckFor(queries.Path)); err != nil {
		return err
	}
	out, err := target.Create(queries.Path)
	if err != nil {
		return err
	}
	defer out.Discard()
	queries.Options.Queries = true
	r, err := queries.Open(ctx, to)
	if err != nil {
		return err
	}
	defer r.Close()
	return s.Broker.Briefly(ctx, to.Log, func(_ context.Context, conn *client.Conn) error {
		return answer(ctx, conn, s.Model, r, out, to) // without a deadline, as a pipe may stay open for ever
	})
}

// answer sends batches that fit a message for models of usual width.
func answer(ctx context.Context, conn *client.Conn, name string, r *table.Reader, out *output.Table, to feedback.Reporter) error {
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
