package input

import (
	"context"
	"slices"

	"github.com/kernflow/kernflow/internal/base/feedback"
	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/internal/table"
)

// FirstNumbers returns some columns of a table's first rows. It returns nil for a pipe, which cannot be read twice, and
// on any error, which it leaves to whoever reads the whole table.
func (s Source) FirstNumbers(ctx context.Context, names []string) [][]float64 {
	return s.peek(ctx, func(*table.Reader) []string { return names })
}

// FirstDates is like FirstNumbers, for the first column of dates.
func (s Source) FirstDates(ctx context.Context) []float64 {
	return slices.Concat(s.peek(ctx, func(r *table.Reader) []string {
		for _, c := range r.Columns() {
			if c.Time {
				return []string{c.Name}
			}
		}
		return nil
	})...)
}

func (s Source) peek(ctx context.Context, choose func(*table.Reader) []string) [][]float64 {
	const rows = 1 << 14
	if !s.IsFile() {
		return nil
	}
	r, err := s.Open(ctx, feedback.Discard)
	if err != nil {
		return nil
	}
	defer r.Close()
	names := choose(r)
	fields := make([]table.Field, len(names))
	for j, name := range names {
		at, err := r.Find(name)
		if err != nil {
			return nil
		}
		fields[j] = table.Field{Column: at, Name: name, Number: true, Lenient: true}
	}
	if len(fields) == 0 {
		return nil
	}
	r.Select(fields)
	batch, err := r.Next(ctx, rows)
	if err != nil {
		return nil
	}
	columns, _ := column.Numbers(batch, names) // they were read as numbers
	return columns
}
