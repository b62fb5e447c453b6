package lwlr

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/kernflow/kernflow/internal/compute/parallel"
	"github.com/kernflow/kernflow/numerics/internal/data"
	"github.com/kernflow/kernflow/numerics/internal/store"
)

// Cases finds the rows nearest to a query. It is immutable.
type Cases struct {
	scaling data.Scaling
	// metric may be nil. Of several maps, the last measures.
	metric *Metric
	// placed has the rows where distance is measured, each with its number for a target.
	placed *Model
}

// NewCases has no rows yet, and measures in scaled features.
func NewCases(scaling data.Scaling, window int) Cases {
	return Cases{scaling: scaling, placed: &Model{config: Config{Window: window}, plan: plan{indexed: true}}}
}

// NewCases has no rows yet, and measures as the model does.
func (m *Model) NewCases() Cases {
	c := NewCases(m.scaling, m.config.Window)
	c.metric, c.placed.config.Near, c.placed.plan.indexed = m.config.Metric, m.config.Near, m.config.Near == 0
	return c
}

func (c Cases) place(ctx context.Context, rows data.Matrix) (data.Matrix, error) {
	if rows = c.scaling.Scaled(rows); c.metric == nil {
		return rows, nil
	}
	placed, _, err := c.metric.place(ctx, c.metric.members()-1, rows)
	return placed, err
}

// Add returns cases that also have some finite rows, which are numbered on from the others.
func (c Cases) Add(ctx context.Context, rows data.Matrix) (Cases, error) {
	placed, err := c.place(ctx, rows)
	if err != nil || rows.Rows == 0 {
		return c, err
	}
	added := store.NewColumns(placed.Rows, placed.Cols, false)
	for i := range placed.Rows {
		for j, v := range placed.Row(i) {
			added.Column(j)[i] = v
		}
		added.Targets()[i] = float64(c.placed.Arrived + i)
	}
	c.placed = new(*c.placed)
	c.placed.History = c.placed.History.Add(added, c.placed.config.Window)
	return c, nil
}

// Nearest returns the numbers of up to count cases for each query, nearest first. Of equally near ones, the newer come first.
func (c Cases) Nearest(ctx context.Context, queries data.Matrix, count int) ([][]int, error) {
	type found struct{ r2, number float64 }
	numbers := make([][]int, queries.Rows)
	placed, err := c.place(ctx, queries)
	if count = min(count, c.placed.Count); err != nil || count == 0 {
		return numbers, err
	}
	return numbers, parallel.For(ctx, placed.Rows, checkBlock, func(from, to int) {
		scan := newScanner(c.placed)
		for i := from; i < to; i++ {
			if data.FirstNonFinite(placed.Row(i)) >= 0 {
				continue
			}
			var best []found
			limit := math.Min(scan.kthDistance(placed.Row(i), count)*(1+tieTolerance), noLimit)
			scan.within(placed.Row(i), limit, func(chunk store.Columns, r2 []float64) {
				for at, number := range chunk.Targets() {
					best = append(best, found{r2[at], number})
				}
				slices.SortFunc(best, func(a, b found) int { return cmp.Or(cmp.Compare(a.r2, b.r2), cmp.Compare(b.number, a.number)) })
				best = best[:min(len(best), count)]
			})
			for _, f := range best {
				numbers[i] = append(numbers[i], int(f.number))
			}
		}
	})
}
