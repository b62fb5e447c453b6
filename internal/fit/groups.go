package fit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync/atomic"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/base/feedback"
	"github.com/kernflow/kernflow/internal/base/setting"
	"github.com/kernflow/kernflow/internal/base/words"
	"github.com/kernflow/kernflow/internal/compute/parallel"
	"github.com/kernflow/kernflow/internal/model"
	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/numerics"
)

// split gives the one group "" if the config has none. It leaves out rows without a group.
func (c Config) split(rows *codec.Batch) ([]column.Group, error) {
	if c.By == "" {
		return []column.Group{{Rows: rows}}, nil
	}
	groups, err := column.GroupBy(rows, c.By, new(column.Spellings).Add)
	return slices.DeleteFunc(groups, func(g column.Group) bool { return g.Name == "" }), err
}

// calibrations returns the normal rows of each group.
func (c Config) calibrations(ctx context.Context, readings Table) (map[string]Table, error) {
	if readings == nil {
		return nil, nil
	}
	rows, _, err := Data{Rows: readings}.Join(ctx, c.Join, nil)
	if err != nil {
		return nil, err
	}
	groups, err := c.split(rows)
	tables := map[string]Table{}
	for _, g := range groups {
		tables[column.LevelKey(g.Name)] = InMemory(g.Rows)
	}
	return tables, err
}

// pendingIn counts, for each group, the complete samples that follow its usable ones.
func (c Config) pendingIn(groups []column.Group, usable *codec.Batch) (map[string]int, error) {
	known, err := c.split(usable)
	if err != nil {
		return nil, err
	}
	rows, pending := map[string]int{}, map[string]int{}
	for _, g := range known {
		rows[column.LevelKey(g.Name)] = g.Rows.Rows()
	}
	for _, g := range groups {
		set, n := model.NewSampleSet(c.forRows().Spec), g.Rows.Rows()
		if err := set.Add(g.Rows.Slice(min(rows[column.LevelKey(g.Name)], n), n)); err != nil {
			return nil, err
		}
		pending[g.Name] = set.X.Rows
	}
	return pending, nil
}

// fitGroups chooses each group's model on the samples. It holds only those that are usable, which are the first of each group.
func (c Config) fitGroups(ctx context.Context, samples, usable *codec.Batch, calibration Table, to feedback.Reporter) (*Result, error) {
	normal, err := c.calibrations(ctx, calibration)
	if err != nil {
		return nil, err
	}
	// All groups spell a class alike.
	if samples, err = column.Respell(samples, c.Label, column.LabelAt, new(column.Spellings).Add); err != nil {
		return nil, err
	}
	var pending map[string]int
	fitGroup := func(g column.Group, to feedback.Reporter) (*Result, error) {
		own := c.forRows()
		if own.pending = pending[g.Name]; c.By != "" {
			own.When = "" // the model around the groups has it
		}
		d := Data{Rows: InMemory(g.Rows), Calibration: normal[column.LevelKey(g.Name)]}
		if c.Method == model.Monitor {
			own.sampleTimes, own.calibrationTimes = c.timesOf(ctx, d.Rows), c.timesOf(ctx, d.Calibration)
		}
		return fitRows(ctx, own, d, to)
	}
	groups, err := c.split(samples)
	if err == nil && usable.Rows() < samples.Rows() {
		pending, err = c.pendingIn(groups, usable)
	}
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
		if errors.Is(failures[i], errStops) { // to leave the unit out would leave it unwatched
			return nil, fmt.Errorf("%s %.60q: %w", c.By, groups[i].Name, failures[i])
		} else if failures[i] != nil {
			leftOut, reason = append(leftOut, groups[i].Name), cmp.Or(reason, fmt.Errorf("%s %.60q: %w", c.By, groups[i].Name, failures[i]))
			continue
		}
		models[groups[i].Name], spec.Correction = r.Model, r.Correction
		spec.Classes = slices.Compact(slices.Sorted(slices.Values(append(spec.Classes, r.Classes...))))
		pooled.Dropped, pooled.Imputed = pooled.Dropped+r.Dropped, pooled.Imputed+r.Imputed
		if t := r.Tuning; t != nil {
			rows := float64(t.Rows)
			tuning.Rows, tuning.RMSE, tuning.OLSRMSE = tuning.Rows+t.Rows, tuning.RMSE+rows*t.RMSE*t.RMSE, tuning.OLSRMSE+rows*t.OLSRMSE*t.OLSRMSE
			tuning.Loss, tuning.UsualLoss = tuning.Loss+rows*t.Loss, tuning.UsualLoss+rows*t.UsualLoss
			pooled.Tuning, pooled.Validation = &tuning, r.Validation
		}
	}
	if len(models) == 0 {
		return nil, fmt.Errorf("no group can be fitted; %w", reason)
	} else if reason != nil {
		to.Noticef("leaving out %s that cannot be fitted, whose rows will be unknown_group: %s; %s", words.Plural(len(leftOut), "group"), words.SomeOf(leftOut), setting.WithFlags(reason))
	}
	tuning.RMSE, tuning.OLSRMSE = math.Sqrt(tuning.RMSE/float64(tuning.Rows)), math.Sqrt(tuning.OLSRMSE/float64(tuning.Rows))
	tuning.Loss, tuning.UsualLoss = tuning.Loss/float64(tuning.Rows), tuning.UsualLoss/float64(tuning.Rows)
	spec.By = c.By
	pooled.Model = model.Grouped(spec, models)
	return pooled, nil
}
