package fit

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/base/feedback"
	"github.com/kernflow/kernflow/internal/base/words"
	"github.com/kernflow/kernflow/internal/model"
	"github.com/kernflow/kernflow/internal/model/estimator"
	"github.com/kernflow/kernflow/numerics"
)

var errStops = errors.New("too much of the normal data is a stop or a dropout")

// placeOf names a stretch of rows. Those of a unit or a series are not the file's lines, so it adds any times.
func (c Config) placeOf(r numerics.Reading, samples *model.SampleSet) string {
	rows, times := "row", c.sampleTimes
	if r.Calibration {
		samples, rows, times = c.calibration, "calibration row", c.calibrationTimes
	}
	first, last := samples.RowOf(r.Row), samples.RowOf(r.Row+r.Rows-1)
	place := fmt.Sprintf("%s %d", rows, first)
	if last > first {
		place = fmt.Sprintf("%ss %d to %d", rows, first, last)
	}
	if c.Join.By+c.Join.ByTag != "" {
		place += " of this unit"
	}
	switch {
	case times == nil:
		return place
	case last > first:
		return fmt.Sprintf("%s (%s to %s)", place, times.AppendText(nil, first-1), times.AppendText(nil, last-1))
	}
	return fmt.Sprintf("%s (%s)", place, times.AppendText(nil, first-1))
}

// timesOf takes a series' rows, which are in memory. It returns nil if there are none, or they have no times.
func (c Config) timesOf(ctx context.Context, rows Table) *codec.Column {
	if rows == nil || c.Join.Time == "" {
		return nil
	}
	if all, err := rows.whole(ctx); err == nil {
		if times, ok := all.Column(c.Join.Time); ok {
			return &times
		}
	}
	return nil
}

func fitMonitor(ctx context.Context, c Config, samples *model.SampleSet, to feedback.Reporter) (*Result, error) {
	rows := samples.Encoded(c.Spec, nil).X
	panel, err := estimator.NewPanel(c.Encoded(nil), c.sensors(), rows, samples.Levels)
	if err != nil {
		return nil, err
	}
	if c.Monitor.Sensors = panel.Sensors(); c.calibration != nil {
		c.Monitor.Calibration = new(panel.Encode(c.calibration.Encoded(c.Spec, nil).X, c.calibration.Levels))
	}
	place := func(r numerics.Reading) string {
		name, _ := panel.Name(r.Sensor)
		return fmt.Sprintf("%q in %s", name, c.placeOf(r, samples))
	}
	monitor, found, err := numerics.FitMonitor(ctx, panel.Encode(rows, samples.Levels), c.Monitor)
	if stop, ok := errors.AsType[*numerics.StopError](err); ok {
		return nil, fmt.Errorf("%w: %.0f%% of the rows, most of all %s; cut them out, or give another period", errStops, 100*stop.Share, place(stop.Reading))
	} else if err != nil {
		return nil, err
	}
	reportFindings(found, panel, place, to)
	if rows, enough := monitor.Limits().Rows, 200; rows < enough {
		to.Noticef("the limits rest on only %s, so they are rough; give a longer normal period", words.Plural(rows, "row"))
	}
	return &Result{Model: model.New(c.Spec, nil, nil, estimator.Monitor(panel, monitor)), Dropped: samples.Dropped, Imputed: samples.Imputed}, nil
}

// sensors numbers the sensor of each feature. A lag is part of its sensor.
func (c Config) sensors() []int {
	var sensors []int
	sources, first := c.Join.Sources(), map[string]int{}
	for _, name := range c.Features {
		source := cmp.Or(sources[name], name)
		if source == name {
			first[name] = len(sensors)
		}
		for coordinate := range c.OnCircles([]string{name}) {
			sensors = append(sensors, first[source]+coordinate)
		}
	}
	return sensors
}

func reportFindings(found numerics.MonitorFindings, panel *estimator.Panel, place func(numerics.Reading) string, to feedback.Reporter) {
	leftOut := func(readings []numerics.Reading, noun, why string) {
		var places []string
		for _, r := range readings {
			places = append(places, place(r))
		}
		if places != nil {
			to.Noticef("leaving out %s, %s: %s", words.Plural(len(places), noun), why, words.SomeOf(places))
		}
	}
	leftOut(found.Stops, "period", "such as a stop, far from all other rows")
	leftOut(found.Dropouts, "dropout", "with one value over and over")
	leftOut(found.Glitches, "reading", "far from all others")
	list := func(sensors []int, format string) {
		var names []string
		for _, s := range sensors {
			if name, own := panel.Name(s); own {
				names = append(names, name)
			}
		}
		if names != nil {
			to.Noticef(format, words.SomeOf(names))
		}
	}
	list(found.Constant, "constant in the normal data, so any change is an alarm: %s")
	list(found.Wandering, "given wide limits, as they wander too slowly to have shown their range: %s")
	list(found.Empty, "not watched, for too few values: %s")
	list(found.Counters, "not watched, as they only rise, like a clock or a total: %s")
	list(found.Moved, "not watched, as they are constant in the samples but not in the calibration rows: %s")
	if found.Unusual != nil {
		to.Noticef("some normal rows are unlike the rest, most of all %s, so the limits are wide and small faults will pass; cut out stops and faults, or give each mode a model with {by}", place(*found.Unusual))
	}
}
