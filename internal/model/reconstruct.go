package model

import (
	"context"
	"errors"

	"github.com/kernflow/kernflow/numerics"
)

// Reconstruct returns the features that give a KPCA's scores.
func (m *Model) Reconstruct(ctx context.Context, scores numerics.Matrix) (numerics.Matrix, error) {
	p := m.parts()
	var step any = p.estimator
	if len(p.transforms) > 0 {
		step = p.transforms[0]
	}
	projection, ok := step.(interface {
		Reconstruct(context.Context, numerics.Matrix) (numerics.Matrix, error)
	})
	if !ok || len(m.Categories) > 0 {
		return numerics.Matrix{}, errors.New("only the scores of a KPCA without categories or groups lead back to rows")
	}
	placed, err := projection.Reconstruct(ctx, scores)
	if err != nil || len(m.Periodic) == 0 {
		return placed, err
	}
	rows := numerics.Matrix{Rows: placed.Rows, Cols: len(m.Features)}
	for rest := placed.Data; len(rest) > 0; {
		for _, name := range m.Features {
			if period := m.Period(name); period > 0 {
				rows.Data, rest = append(rows.Data, valueAt(rest[0], rest[1], period)), rest[2:]
			} else {
				rows.Data, rest = append(rows.Data, rest[0]), rest[1:]
			}
		}
	}
	return rows, nil
}
