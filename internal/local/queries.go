package local

import (
	"context"
	"iter"
	"sync/atomic"
	"time"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/base/feedback"
	"github.com/kernflow/kernflow/internal/fit"
	"github.com/kernflow/kernflow/internal/model"
	"github.com/kernflow/kernflow/internal/model/estimator"
	"github.com/kernflow/kernflow/internal/series"
	"github.com/kernflow/kernflow/internal/table"
	"github.com/kernflow/kernflow/internal/table/input"
)

// feedOf returns a table's rows as steps, and the model to take them. That learns nothing from the queries' labels but its bias.
func feedOf(m *model.Model, queries *input.Rows, progress *jobProgress) (*model.Model, feed) {
	if !queries.Joined() {
		return m, func(ctx context.Context, batchRows int, take func(iter.Seq[series.Step]) error) error {
			return queries.Each(ctx, batchRows, func(rows *codec.Batch) error {
				progress.add(rows)
				return take(oneStep(rows))
			})
		}
	}
	biased := m.Correction != nil && m.Correction.Share > 0
	return m.Frozen(), func(ctx context.Context, batchRows int, take func(iter.Seq[series.Step]) error) error {
		return queries.EachJoined(ctx, func(joined series.Output) error {
			if !biased {
				joined.Samples = joined.Samples.Slice(0, 0)
			}
			progress.add(joined.Rows)
			return takeJoined(m, joined, batchRows, take)
		})
	}
}

// jobProgress estimates how many rows a job has, and warns once if they will take long.
type jobProgress struct {
	report estimator.Report
	cost   time.Duration
	table  *table.Reader
	to     feedback.Reporter
	read   int64
	total  atomic.Int64
	warned bool
}

func (p *jobProgress) add(rows *codec.Batch) {
	p.read += int64(rows.Rows())
	p.total.Store(input.EstimateRows(p.table, p.read))
	p.warned = p.warned || fit.WarnIfSlow(p.report, p.cost, max(p.total.Load(), p.read), p.to)
}
