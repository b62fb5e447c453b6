package fit

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strconv"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/base/feedback"
	"github.com/kernflow/kernflow/internal/base/setting"
	"github.com/kernflow/kernflow/internal/model"
	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/internal/series"
	"github.com/kernflow/kernflow/numerics"
)

// fitHistory makes rows of readings and labels, chooses what the config leaves to a replay, and fits each group.
func fitHistory(ctx context.Context, c Config, h Data, to feedback.Reporter) (*Result, error) {
	readings, err := h.Rows.whole(ctx)
	if err != nil {
		return nil, err
	}
	h.Rows = InMemory(readings) // each choice of lags joins them again
	c.Join = c.WithColumns(c.Join)
	if c.Join.Time != "" || c.followsErrors() && !c.Use.Smooths {
		c.Tune.Validation = cmp.Or(c.Tune.Validation, numerics.Forward)
	}
	if c.Join.Time != "" {
		if c.Join.Pace, err = c.Join.MeasurePace(readings); err != nil {
			return nil, err
		}
	}
	if (c.followsErrors() || h.Continues) && c.Target != "" {
		var note string
		if c.Join.Labelling, note, err = c.Join.MeasureLabelling(cmp.Or(h.Labels, readings)); err != nil {
			return nil, err
		} else if note != "" {
			to.Notice(note)
		}
	}
	if err := c.Join.CheckNames(); err != nil {
		return nil, err
	}
	usable, j, err := h.Join(ctx, c.Join, nil)
	if err != nil {
		return nil, err
	}
	if err := c.review(usable, j, to); err != nil {
		return nil, err
	}
	samples, err := h.allSamples(ctx, c.Join, usable)
	if err != nil {
		return nil, err
	}
	if err := c.settleFamily(column.Floats(samples, c.Target), func(i int) int { return int(column.Floats(samples, series.RowColumn)[i]) + 1 }); err != nil {
		return nil, err
	}
	chosen, err := choose(ctx, c, h.ended(), samples, to)
	if err == nil && c.AutoLags {
		if usable, j, err = h.Join(ctx, chosen.Join, nil); err == nil {
			samples, err = h.allSamples(ctx, chosen.Join, usable)
		}
	}
	if err != nil {
		return nil, err
	} else if !c.Tunes() {
		samples = usable
	}
	if c = chosen.Config; c.Explain && c.Join.Time == "" {
		if samples, err = withIDs(samples, readings); err != nil {
			return nil, err
		}
	}
	if chosen.labels > 0 {
		c.FrozenRMSE = chosen.frozenRMSE(ctx)
	}
	result, err := c.fitGroups(ctx, samples, usable, h.Calibration, to)
	if err != nil {
		return nil, err
	}
	if c.followsErrors() && result.Learns() {
		result.Model = result.WithCorrection(&chosen.correction)
	}
	if c.Join.Ordered() {
		result.Series = new(j.Config())
		for name := range result.Series.Groups {
			if c.Join.By != "" && result.Group(name) == nil {
				delete(result.Series.Groups, name)
			}
		}
	}
	result.Replayed, result.ReplayRMSE = chosen.labels, math.Sqrt(chosen.squaredError)
	if result.Replayed > 0 {
		result.Model = result.Promising(result.ReplayRMSE)
	} else if result.Tuning != nil {
		result.Model = result.Promising(result.Tuning.RMSE)
	}
	result.Joiner = j
	return result, nil
}

// withIDs gives each sample the id of its line, or that line's number.
func withIDs(samples, lines *codec.Batch) (*codec.Batch, error) {
	ids, names := make([]string, samples.Rows()), column.Rows{Batch: lines, Fields: column.Fields{{Name: model.IDColumn, Role: column.Label}}}.Labels(column.Label)
	for i, row := range column.Floats(samples, series.RowColumn) {
		ids[i] = cmp.Or(names[int(row)], strconv.Itoa(int(row)+1))
	}
	return codec.NewBatch(append(column.Without(samples, []string{model.IDColumn}), codec.Strings(model.IDColumn, ids, nil))...)
}

func (d Data) ended() Data {
	d.Continues = false
	return d
}

// allSamples returns the usable samples, and then those whose labels are in the history but have yet to arrive.
func (d Data) allSamples(ctx context.Context, config series.Config, usable *codec.Batch) (*codec.Batch, error) {
	if !d.Continues {
		return usable, nil
	}
	samples, _, err := d.ended().Join(ctx, config, nil)
	return samples, err
}

// review gives the notices about a history, and fails if it has nothing to learn from.
func (c Config) review(samples *codec.Batch, j *series.Joiner, to feedback.Reporter) error {
	for _, note := range j.Notes() {
		to.Notice(note)
	}
	set := model.NewSampleSet(c.Spec)
	if err := set.Add(samples); err != nil {
		return err
	}
	switch {
	case samples.Rows() == 0 && j.Excluded() > 0:
		return errNoneCounts
	case set.X.Rows > set.Dropped || c.Join.ByLine():
	case set.X.Rows > 0:
		to.Noticef("most rows lack a value; if tags have their own rates, give a {hold} longer than the slowest")
	case samples.Rows() == 0:
		return setting.Errorf("no label belongs to a row; check that the labels and the readings cover the same times")
	default:
		rarest := slices.Index(set.Gaps, slices.Max(set.Gaps))
		return setting.Errorf("no row has every feature, and %q is missing from %d of %d; if tags have their own rates, give {every} and a {hold} longer than the slowest",
			c.SampleColumns()[rarest], set.Gaps[rarest], samples.Rows())
	}
	return nil
}

// forRows returns the config of one group's fit, on the features that its rows have.
func (c Config) forRows() Config {
	c.Features, c.Categories, c.By = slices.Concat(c.Join.Features, c.Join.Derived()), c.Join.AllCategories(), ""
	if c.Explain || len(c.Periodic) > 0 {
		c.Sources = c.Join.Sources()
	}
	return c
}
