package local

import (
	"context"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/base/feedback"
	"github.com/kernflow/kernflow/internal/fit"
	"github.com/kernflow/kernflow/internal/model"
	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/internal/model/estimator"
	"github.com/kernflow/kernflow/internal/table/input"
)

// Resident is a model that stays ready for call after call, each with a matrix of its features.
// It answers as a [Job] does, as it exists only for models to which a job's reader and stages add nothing.
type Resident struct {
	model  *model.Model
	report estimator.Report
	cost   time.Duration
}

// NewResident returns nil if the model needs a whole job.
func NewResident(m *model.Model) *Resident {
	if !m.TakesMatrix() || m.NeedsLabels() || len(m.Results().Names(column.Alarm)) > 0 || !needNoReader(m.Rules.Missing) {
		return nil
	}
	for _, rule := range m.Rules.Columns {
		if rule.Unit+rule.Decimal+rule.Dates != "" || !needNoReader(rule.Missing) {
			return nil
		}
	}
	r := &Resident{model: m.Frozen().WithKeep(model.KeepNone), cost: m.Cost()}
	if m.Method == model.LWLR { // only that can be warned of
		r.report = m.Report().Report
	}
	return r
}

// needNoReader reports whether a model finds these codes for a gap by itself, even in numbers that once had 32 bits.
func needNoReader(codes []string) bool {
	return !slices.ContainsFunc(codes, func(word string) bool {
		code, err := strconv.ParseFloat(word, 64)
		return err != nil || code == math.Trunc(code) && code != float64(float32(code))
	})
}

// Answer gives write the results in order. The values go row by row.
func (r *Resident) Answer(ctx context.Context, values []float64, write func(*codec.Batch) error, to feedback.Reporter) error {
	queries, err := codec.FromMatrix(r.model.Features, values)
	if err != nil {
		return err
	}
	fit.WarnIfSlow(r.report, r.cost, int64(queries.Rows()), to)
	return input.InChunks(queries, rowsPerBatch(r.cost), func(rows *codec.Batch) error {
		results, err := r.model.Answer(ctx, rows)
		if err != nil {
			return err
		}
		return write(results)
	})
}
