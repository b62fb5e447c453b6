package numerics

import (
	"context"

	"github.com/kernflow/kernflow/numerics/internal/data"
	"github.com/kernflow/kernflow/numerics/internal/lwlr"
)

// Cases finds the rows that are most like a query, by a model's own distance. It keeps to the model's window, and never changes.
type Cases struct {
	features int
	cases    lwlr.Cases
}

// NewCases returns Cases without any rows.
func (m *LWLR) NewCases() Cases { return Cases{m.model.Features(), m.model.NewCases()} }

// NewCases returns Cases without any rows. They measure in scaled features.
func (m *OLS) NewCases() Cases {
	return Cases{len(m.plane.Slopes), lwlr.NewCases(m.plane.Scaling, m.config.Window)}
}

// Add returns Cases that also have the given rows. All rows are numbered in the order in which they came, from 0.
func (c Cases) Add(ctx context.Context, rows Matrix) (_ Cases, err error) {
	if err = data.Matrix(rows).CheckQueries(c.features); err != nil {
		return c, err
	} else if err = data.Matrix(rows).CheckFinite(0); err == nil {
		c.cases, err = c.cases.Add(ctx, data.Matrix(rows))
	}
	return c, err
}

// Nearest returns the numbers of up to count rows for each query, nearest first. A query with a missing number gets none.
func (c Cases) Nearest(ctx context.Context, queries Matrix, count int) ([][]int, error) {
	if err := data.Matrix(queries).CheckQueries(c.features); err != nil {
		return nil, err
	}
	return c.cases.Nearest(ctx, data.Matrix(queries), max(count, 0))
}
