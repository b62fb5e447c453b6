package input

import (
	"context"
	"fmt"
	"math"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/base/setting"
	"github.com/kernflow/kernflow/internal/model"
	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/internal/table"
	"github.com/kernflow/kernflow/internal/table/timestamp"
)

// Grid returns a table with every combination of some evenly spaced values of each input, across the range that a table has.
func Grid(ctx context.Context, r *table.Reader, spec model.Spec, points int) (Source, error) {
	const mostRows = 10_000_000
	names := spec.Inputs()
	rows := math.Pow(float64(points), float64(len(names)))
	switch {
	case len(names) > 2 || len(spec.Categories) > 0 || spec.By != "" || spec.Series != nil && spec.Series.LooksBack():
		return Source{}, setting.Invalidf("{grid} needs a model of one or two numeric features, without {by} or {lags}; name them in {features}")
	case points < 2 || rows > mostRows:
		return Source{}, setting.Invalidf("{grid} is %d; it must be at least 2, and give at most 10 million rows", points)
	}
	fields, err := Fields(r, names, nil)
	if err != nil {
		return Source{}, err
	}
	r.Select(fields)
	low, high := [2]float64{math.Inf(1), math.Inf(1)}, [2]float64{math.Inf(-1), math.Inf(-1)}
	if err := EachBatch(ctx, r, 1<<16, func(b *codec.Batch) error {
		columns, err := column.Numbers(b, names)
		for j, values := range columns {
			for _, v := range values {
				if math.Abs(v) <= math.MaxFloat64 {
					low[j], high[j] = min(low[j], v), max(high[j], v)
				}
			}
		}
		return err
	}); err != nil {
		return Source{}, err
	}
	columns := make([]codec.Column, len(names))
	for j, name := range names {
		if low[j] > high[j] {
			return Source{}, fmt.Errorf("%s has no value of %q, so there is no range for a grid", r.Name(), name)
		}
		values, micros := make([]float64, int(rows)), make([]int64, int(rows))
		for i := range values {
			step := i % points
			if j+1 < len(names) {
				step = i / points
			}
			share := float64(step) / float64(points-1)
			values[i] = min(max((1-share)*low[j]+share*high[j], low[j]), high[j])
			micros[i], _ = timestamp.Micros(values[i])
		}
		if columns[j] = codec.Floats(name, values); r.Columns()[fields[j].Column].Time {
			columns[j] = codec.Times(name, micros, nil)
		}
	}
	grid, err := codec.NewBatch(columns...)
	if err != nil {
		return Source{}, err
	}
	content, err := codec.Encode(grid)
	return Source{Path: "the grid", Options: table.Options{Content: content}}, err
}
