package model

import (
	"context"
	"errors"

	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/numerics"
)

// Reconstruct returns the features that give a KPCA's scores. Both go row by row.
func (m *Model) Reconstruct(ctx context.Context, scores []float64) (rows []float64, err error) {
	p := m.parts()
	var step any = p.estimator
	if len(p.transforms) > 0 {
		step = p.transforms[0]
	}
	projection, ok := step.(interface {
		Reconstruct(context.Context, numerics.Matrix) (numerics.Matrix, error)
	})
	if !ok || len(m.Categories) > 0 {
		return nil, errors.New("only the scores of a KPCA without categories or groups lead back to rows")
	}
	count := len(m.Results().Names(column.Score))
	placed, err := projection.Reconstruct(ctx, numerics.Matrix{Rows: len(scores) / count, Cols: count, Data: scores})
	if err != nil || len(m.Periodic) == 0 {
		return placed.Data, err
	}
	for rest := placed.Data; len(rest) > 0; {
		for _, name := range m.Features {
			if period := m.Period(name); period > 0 {
				rows, rest = append(rows, valueAt(rest[0], rest[1], period)), rest[2:]
			} else {
				rows, rest = append(rows, rest[0]), rest[1:]
			}
		}
	}
	return rows, nil
}
