package fit

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/base/feedback"
	"github.com/kernflow/kernflow/internal/base/setting"
	"github.com/kernflow/kernflow/internal/base/words"
	"github.com/kernflow/kernflow/internal/compute/parallel"
	"github.com/kernflow/kernflow/internal/fit/audit"
	"github.com/kernflow/kernflow/internal/model"
	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/internal/series"
	"github.com/kernflow/kernflow/numerics"
)

// History is what a model with series or groups is fitted on.
type History struct {
	Readings *codec.Batch
	// Labels is nil if they are among the readings.
	Labels *codec.Batch
	// Calibration, if not nil, holds the normal readings that set a monitor's limits.
	Calibration *codec.Batch
	// Continues says that more readings follow, so the last labels are not usable yet.
	Continues bool
}

// Join returns the history's samples, or without a target its rows, and the Joiner that made them.
func (h History) Join(config series.Config, wanted func(group string, row int64) bool) (*codec.Batch, *series.Joiner, error) {
	j := series.New(config, series.Options{Inline: h.Labels == nil, History: true, SamplesOnly: config.Target != "", Wanted: wanted})
	if h.Labels != nil {
		if err := j.Labels(h.Labels); err != nil {
			return nil, nil, err
		}
	}
	if err := j.Readings(h.Readings, time.Time{}); err != nil {
		return nil, nil, err
	}
	if h.Continues {
		j.EndOfFile()
	} else {
		j.End()
	}
	out, err := j.Take()
	if err != nil || config.Target == "" {
		return out.Rows, j, err
	}
	samples, err := out.FinalSamples(config.Target)
	return samples, j, err
}

// FromHistory is Fit for a config that needs a History. It also returns the Joiner, at the history's end.
func FromHistory(ctx context.Context, c Config, h History, to feedback.Reporter) (_ *Result, j *series.Joiner, err error) {
	c.Join = c.WithColumns(c.Join)
	if c.Join.Time != "" {
		c.Tune.Validation = cmp.Or(c.Tune.Validation, numerics.Forward)
		if c.Join.Pace, err = c.Join.MeasurePace(h.Readings); err != nil {
			return nil, nil, err
		}
	}
	if err := c.Join.CheckNames(); err != nil {
		return nil, nil, err
	}
	samples, j, err := h.Join(c.Join, nil)
	if err != nil {
		return nil, nil, err
	}
	if err := c.review(samples, j, to); err != nil {
		return nil, nil, err
	}
	c.Audited = true
	chosen, err := choose(ctx, c, h, samples, to)
	if err == nil && c.AutoLags {
		samples, j, err = h.Join(chosen.Join, nil)
	}
	if err != nil {
		return nil, nil, err
	}
	c = chosen.Config
	result, err := c.fitGroups(ctx, samples, h.Calibration, to)
	if err != nil {
		return nil, nil, err
	}
	if c.followsErrors() && result.Learns() {
		result.Model = result.WithCorrection(&chosen.correction)
	}
	if c.Join.Ordered() {
		result.Series = new(j.Config())
		for name := range result.Series.Groups {
			if c.By != "" && result.Group(name) == nil {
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
	return result, j, nil
}

// review gives the notices about a history, and fails if it has nothing to learn from.
func (c Config) review(samples *codec.Batch, j *series.Joiner, to feedback.Reporter) error {
	for _, note := range j.Notes() {
		to.Notice(note)
	}
	set := model.NewSampleSet(c.Spec)
	if err := set.Add(samples); err != nil {
		return err
	} else if !c.Audited && c.Method != model.Monitor { // a monitor mends its samples, and says so itself
		ofRows := to
		if !c.Join.ByLine() {
			ofRows.Notice = func(text string) { to.Notice("among the rows that were made, which are not the file's lines: " + text) }
		}
		audit.Samples(c.Spec, set, ofRows)
	}
	switch {
	case set.X.Rows > set.Dropped || c.Join.ByLine():
	case set.X.Rows > 0:
		to.Noticef("most rows lack a value; if tags have their own rates, give a --hold longer than the slowest")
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
	return c
}

func (c Config) fitBatch(ctx context.Context, samples *codec.Batch, to feedback.Reporter) (*Result, error) {
	set := model.NewSampleSet(c.Spec)
	if err := set.Add(samples); err != nil {
		return nil, err
	}
	if samples := min(set.X.Rows, cmp.Or(c.LWLR.Window, set.X.Rows)); c.searched && c.LWLR.Span > 0 && samples > 0 {
		const leastNeighbors = 8
		c.LWLR.Span = min(max(c.LWLR.Span, leastNeighbors/float64(samples)), 1)
	}
	result, err := Fit(ctx, c, set, to)
	if err != nil && set.Dropped > 0 {
		return nil, fmt.Errorf("%w (after dropping %s with a missing value)", err, words.Plural(set.Dropped, "row"))
	}
	return result, err
}

// split gives the one group "" if the config has none. It leaves out rows without a group.
func (c Config) split(rows *codec.Batch) ([]column.Group, error) {
	if c.By == "" {
		return []column.Group{{Rows: rows}}, nil
	}
	groups, err := column.GroupBy(rows, c.By)
	return slices.DeleteFunc(groups, func(g column.Group) bool { return g.Name == "" }), err
}

// calibrations returns the normal rows of each group.
func (c Config) calibrations(readings *codec.Batch) (map[string]*model.SampleSet, error) {
	if readings == nil {
		return nil, nil
	}
	rows, _, err := History{Readings: readings}.Join(c.Join, nil)
	if err != nil {
		return nil, err
	}
	groups, err := c.split(rows)
	sets := map[string]*model.SampleSet{}
	for i := 0; i < len(groups) && err == nil; i++ {
		sets[groups[i].Name] = model.NewSampleSet(c.forRows().Spec)
		err = sets[groups[i].Name].Add(groups[i].Rows)
	}
	return sets, err
}

func (c Config) fitGroups(ctx context.Context, samples, calibration *codec.Batch, to feedback.Reporter) (*Result, error) {
	normal, err := c.calibrations(calibration)
	if err != nil {
		return nil, err
	}
	fitGroup := func(g column.Group, to feedback.Reporter) (*Result, error) {
		own := c.forRows()
		own.Calibration = normal[g.Name]
		return own.fitBatch(ctx, g.Rows, to)
	}
	groups, err := c.split(samples)
	switch {
	case err != nil:
		return nil, err
	case c.By == "":
		return fitGroup(groups[0], to)
	case len(groups) == 0:
		return nil, fmt.Errorf("no sample has a value in column %q", c.By)
	}
	results, failures, bar := make([]*Result, len(groups)), make([]error, len(groups)), to.Progress("groups")
	defer bar.Finish()
	var done atomic.Int64
	notices := make([][]string, len(groups))
	if err := parallel.For(ctx, len(groups), 1, func(i, _ int) {
		own := feedback.Discard
		if c.Method == model.Monitor { // its notices say what is not watched
			own.Notice = func(text string) {
				notices[i] = append(notices[i], fmt.Sprintf("%s %.60q: %s", c.By, groups[i].Name, text))
			}
		}
		results[i], failures[i] = fitGroup(groups[i], own)
		bar.Set(done.Add(1), int64(len(groups)))
	}); err != nil {
		return nil, err
	}
	const mostNotices = 10
	all := slices.Concat(notices...)
	if len(all) > mostNotices {
		all = append(all[:mostNotices], fmt.Sprintf("there are %s like these", words.Plural(len(all)-mostNotices, "more notice")))
	}
	for _, text := range all {
		to.Notice(text)
	}
	return c.pool(groups, results, failures, to)
}

// pool makes one model of those groups that could be fitted.
func (c Config) pool(groups []column.Group, results []*Result, failures []error, to feedback.Reporter) (*Result, error) {
	pooled, models, tuning := &Result{}, map[string]*model.Model{}, numerics.Tuning{}
	spec := c.forRows().Spec
	var leftOut []string
	var reason error
	for i, r := range results {
		if failures[i] != nil {
			leftOut, reason = append(leftOut, groups[i].Name), cmp.Or(reason, fmt.Errorf("%s %.60q: %w", c.By, groups[i].Name, failures[i]))
			continue
		}
		models[groups[i].Name], spec.Correction = r.Model, r.Correction
		spec.Classes = slices.Compact(slices.Sorted(slices.Values(append(spec.Classes, r.Classes...))))
		pooled.Dropped, pooled.Imputed = pooled.Dropped+r.Dropped, pooled.Imputed+r.Imputed
		if t := r.Tuning; t != nil {
			rows := float64(t.Rows)
			tuning.Rows, tuning.RMSE, tuning.OLSRMSE = tuning.Rows+t.Rows, tuning.RMSE+rows*t.RMSE*t.RMSE, tuning.OLSRMSE+rows*t.OLSRMSE*t.OLSRMSE
			pooled.Tuning, pooled.Validation = &tuning, r.Validation
		}
	}
	if len(models) == 0 {
		return nil, fmt.Errorf("no group can be fitted; %w", reason)
	} else if reason != nil {
		to.Noticef("leaving out %s that cannot be fitted, whose rows will be unknown_group: %s; %s", words.Plural(len(leftOut), "group"), words.SomeOf(leftOut), setting.WithFlags(reason))
	}
	tuning.RMSE, tuning.OLSRMSE = math.Sqrt(tuning.RMSE/float64(tuning.Rows)), math.Sqrt(tuning.OLSRMSE/float64(tuning.Rows))
	spec.By = c.By
	pooled.Model = model.Grouped(spec, models)
	return pooled, nil
}
