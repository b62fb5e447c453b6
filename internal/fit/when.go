package fit

import (
	"context"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/base/setting"
	"github.com/kernflow/kernflow/internal/model"
	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/internal/model/condition"
	"github.com/kernflow/kernflow/internal/series"
)

var errNoneCounts = setting.Errorf("{when} leaves no row to learn from; check its names and limits")

// Counting returns the table's samples that count by a spec's condition.
func (t Table) Counting(spec model.Spec) Table {
	rule := spec.Condition()
	if rule == nil {
		return t
	}
	return func(ctx context.Context, yield func(*codec.Batch, int64) error) error {
		all, kept := 0, 0
		err := t(ctx, func(batch *codec.Batch, total int64) error {
			verdicts, err := rule.Judge(batch, spec.Rules, true)
			if err == nil {
				batch, err = batch.Take(condition.Holding(verdicts))
			}
			if err != nil {
				return err
			}
			all, kept = all+len(verdicts), kept+batch.Rows()
			return yield(batch, total)
		})
		if err == nil && all > 0 && kept == 0 {
			return errNoneCounts
		}
		return err
	}
}

// countingRows returns those of a Joiner's rows that count.
func countingRows(rows *codec.Batch) (*codec.Batch, error) {
	if _, judged := rows.Column(series.VerdictColumn); !judged || rows.Rows() == 0 {
		return rows, nil
	} else if counting := condition.Holding(column.Floats(rows, series.VerdictColumn)); len(counting) > 0 {
		return rows.Take(counting)
	}
	return nil, errNoneCounts
}
