package fit

import (
	"context"
	"fmt"

	"github.com/kernflow/kernflow/internal/base/feedback"
	"github.com/kernflow/kernflow/internal/base/setting"
	"github.com/kernflow/kernflow/internal/base/words"
	"github.com/kernflow/kernflow/internal/model"
	"github.com/kernflow/kernflow/internal/model/estimator"
	"github.com/kernflow/kernflow/numerics"
)

func fitMonitor(ctx context.Context, c Config, samples *model.SampleSet, to feedback.Reporter) (*Result, error) {
	if len(c.Categories) > 0 {
		return nil, setting.Invalidf("a monitor takes numbers, and %q holds text; if that is a mode or a unit, give it as {by}, and if its words mean a gap, list them in {missing}", c.Categories[0])
	}
	if c.calibration != nil {
		c.Monitor.Calibration = &c.calibration.X
	}
	sensors := map[string]int{}
	for s, name := range c.Join.Features {
		for _, lagged := range c.Join.Lagged([]string{name}, c.Join.Lags...) {
			sensors[lagged] = s
		}
	}
	c.Monitor.Sensors = make([]int, len(c.Features))
	for j, name := range c.Features {
		if s, lagged := sensors[name]; lagged {
			c.Monitor.Sensors[j] = s
		} else {
			c.Monitor.Sensors[j] = j
		}
	}
	monitor, found, err := numerics.FitMonitor(ctx, samples.X, c.Monitor)
	if err != nil {
		return nil, err
	}
	c.reportFindings(found, samples, to)
	if rows, enough := monitor.Limits().Rows, 200; rows < enough {
		to.Noticef("the limits rest on only %s, so they are rough; give a longer normal period", words.Plural(rows, "row"))
	}
	return &Result{Model: model.New(c.Spec, nil, nil, estimator.Monitor(c.Features, monitor)), Dropped: samples.Dropped, Imputed: samples.Imputed}, nil
}

func (c Config) reportFindings(found numerics.MonitorFindings, samples *model.SampleSet, to feedback.Reporter) {
	place := func(r numerics.Reading) string {
		set, rows := samples, "row"
		if r.Calibration {
			set, rows = c.calibration, "calibration row"
		}
		if r.Rows > 1 {
			return fmt.Sprintf("%q in %ss %d to %d", c.Features[r.Sensor], rows, set.RowOf(r.Row), set.RowOf(r.Row+r.Rows-1))
		}
		return fmt.Sprintf("%q in %s %d", c.Features[r.Sensor], rows, set.RowOf(r.Row))
	}
	var places []string
	for _, glitch := range found.Glitches {
		places = append(places, place(glitch))
	}
	if places != nil {
		to.Noticef("leaving out %s, far from all others: %s", words.Plural(len(places), "reading"), words.SomeOf(places))
	}
	list := func(sensors []int, format string) {
		var names []string
		for _, s := range sensors {
			names = append(names, c.Features[s])
		}
		if names != nil {
			to.Noticef(format, words.SomeOf(names))
		}
	}
	list(found.Constant, "constant in the normal data, so any change is an alarm: %s")
	list(found.Empty, "not watched, for too few values: %s")
	list(found.Counters, "not watched, as they only rise, like a clock or a total: %s")
	list(found.Moved, "not watched, as they are constant in the samples but not in the calibration rows: %s")
	if found.Unusual != nil {
		to.Noticef("some normal rows are unlike the rest, most of all %s, so the limits are wide and small faults will pass; cut out stops and faults, or give each mode a model with {by}", place(*found.Unusual))
	}
}
