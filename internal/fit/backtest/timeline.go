package backtest

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/base/feedback"
	"github.com/kernflow/kernflow/internal/compute/alike"
	"github.com/kernflow/kernflow/internal/fit"
	"github.com/kernflow/kernflow/internal/fit/training"
	"github.com/kernflow/kernflow/internal/model"
	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/internal/series"
	"github.com/kernflow/kernflow/internal/table/input"
	"github.com/kernflow/kernflow/numerics"
)

// timeline is the history and then the readings to replay.
type timeline struct {
	// labels is nil if they are among the readings.
	readings, labels, later *codec.Batch
}

func (t timeline) history() fit.Data {
	return fit.Data{Rows: fit.InMemory(t.readings), Labels: t.labels, Continues: true}
}

// readTimeline completes the config's features.
func readTimeline(ctx context.Context, c *fit.Config, files Files, to feedback.Reporter) (t timeline, err error) {
	if t.readings, t.labels, err = training.ReadHistory(ctx, files.History, files.Labels, c, to); err != nil {
		return t, err
	}
	later := input.Readings{Config: c.WithColumns(c.Join), Keep: c.Keep}
	if t.labels == nil {
		later.Labels = input.Required
	}
	t.later, err = files.Later.Under(c.Rules).ReadReadings(ctx, later, to)
	return t, err
}

// continueFrom returns what a Joiner at the history's end makes of the later readings.
func (t timeline) continueFrom(j *series.Joiner) (series.Output, error) {
	j.History, j.SamplesOnly = false, false
	j.ForgetProblems()
	if err := j.CheckFollows(t.later); err != nil {
		return series.Output{}, err
	}
	if err := j.Readings(t.later, time.Time{}); err != nil {
		return series.Output{}, err
	}
	j.End()
	return j.Take()
}

// preparePlain is for a model on plain samples. It scales the features as a fit on the whole history would, though its last labels have not arrived.
func (t *timeline) preparePlain(c *fit.Config) (err error) {
	for _, rows := range []**codec.Batch{&t.readings, &t.later} { // scaling would hide the codes
		if *rows, err = c.Rules.Apply(*rows, c.Inputs(), c.Categories); err != nil {
			return err
		}
	}
	spec := c.Spec
	spec.Target = series.LabelColumn
	if c.Weight != "" {
		spec.Weight = series.WeightColumn
	}
	all := model.NewSampleSet(spec)
	if err := all.Add(t.readings); err != nil {
		return err
	}
	history := all.X
	if usable := slices.IndexFunc([]int{0, 1}, func(i int) bool { return i >= history.Rows || all.RowOf(i) > t.readings.Rows()-c.Join.Delay+1 }); usable >= 0 {
		return fmt.Errorf("a delay of %d leaves %d complete rows of the history usable at the start, and a fit needs 2", c.Join.Delay, usable)
	}
	if c.Tunes() || c.When != "" || len(c.Periodic) > 0 { // such a fit sees the whole history, and a condition or a period is in the readings' own units
		return nil
	}
	scaled := c.OLS.Scale != numerics.ScaleNone
	c.LWLR.Scale, c.OLS.Scale = numerics.ScaleNone, numerics.ScaleNone
	for _, input := range column.Split(history, c.Inputs()) {
		if scaled && !slices.Contains(c.Categories, input.Name()) {
			t.standardise(input.Name(), input)
		}
	}
	return nil
}

func (t *timeline) standardise(name string, history codec.Column) {
	known, _ := history.Floats() // it is made of them
	known = slices.DeleteFunc(slices.Clone(known), math.IsNaN)
	if len(known) < 2 || alike.Constant(known) {
		return
	}
	first := known[0]
	floats.AddConst(-first, known)
	deviation := cmp.Or(stat.StdDev(known, nil), 1)
	for _, rows := range []**codec.Batch{&t.readings, &t.later} {
		values := slices.Clone(column.Floats(*rows, name))
		for i, v := range values {
			values[i] = (v - first) / deviation
		}
		*rows, _ = codec.NewBatch(append(column.Without(*rows, []string{name}), codec.Floats(name, values))...) // the same columns
	}
}
