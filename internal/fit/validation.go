package fit

import (
	"context"
	"slices"

	"github.com/kernflow/kernflow/internal/fit/order"
	"github.com/kernflow/kernflow/internal/model"
	"github.com/kernflow/kernflow/numerics"
)

// Use is what a caller knows of a model's queries and samples. Knowing nothing, a fit takes the queries for new rows.
type Use struct {
	// Smooths says that the queries are the samples, or a grid across them.
	Smooths bool
	// Queries, if not nil, returns some columns of the first queries, or nil.
	Queries func(names []string) [][]float64
	// Dates, if not nil, returns the times of the first samples, or nil.
	Dates func() []float64
}

// asksLaterRows reports whether the samples are in the order of time, and the queries may follow them.
func (c Config) asksLaterRows(samples *model.SampleSet) bool {
	const fewest, mostLookedAt = 50, 4000
	if c.Use.Smooths || samples.X.Rows < fewest || order.Sorted(samples.Y) {
		return false
	}
	var names []string
	var places []int
	for j, name := range c.Inputs() {
		if !slices.Contains(c.Categories, name) {
			names, places = append(names, name), append(places, j)
		}
	}
	numbers := func(rows int) [][]float64 {
		columns := make([][]float64, len(names))
		for k, j := range places {
			for i := range rows {
				columns[k] = append(columns[k], samples.X.Row(i)[j])
			}
		}
		return columns
	}
	first := numbers(min(samples.X.Rows, mostLookedAt))
	switch {
	case len(first) == 1 && order.Sorted(first[0]): // a curve
		return false
	case !order.Drift(first) && (c.Use.Dates == nil || !order.Sorted(c.Use.Dates())):
		return false
	}
	return c.Use.Queries == nil || !order.Among(numbers(samples.X.Rows), c.Use.Queries(names))
}

// tuneForUse is tune, and chooses the validation if the config has none. Where errors are correlated in time, a row's neighbours
// give its answer away, so leaving one out would promise a fraction of the error on later rows. The config gets the choice.
func (r *Result) tuneForUse(ctx context.Context, c *Config, samples *model.SampleSet, rows numerics.Samples) (numerics.LWLRConfig, error) {
	if byTime := *c; c.Tune.Validation == "" && !c.hasWidth() && c.asksLaterRows(samples) {
		byTime.Tune.Validation = numerics.Forward
		if config, err := r.tune(ctx, byTime, rows); err == nil && r.Tuning.Serial {
			*c = byTime
			return config, nil
		}
	}
	return r.tune(ctx, *c, rows)
}
