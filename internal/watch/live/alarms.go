package live

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/flow"
	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/internal/report/alarm"
	"github.com/kernflow/kernflow/internal/report/score"
)

// secondsField stands in for the rows' time, so that episodes have theirs on the model's clock.
var secondsField = column.Field{Name: "kernflow_seconds", Role: column.Time}

func (r *Recorder) addAlarms(name string, rows column.Rows, shares []share, at time.Time) {
	times := r.timesOf(rows, at)
	t2, spe := relative(rows, shares)
	added := []codec.Column{codec.Floats(secondsField.Name, times), codec.Floats(string(alarm.T2Ratio), t2), codec.Floats(string(alarm.SPERatio), spe)}
	batch, err := codec.NewBatch(append(column.Without(rows.Batch, column.Names(added)), added...)...)
	if err != nil {
		return
	}
	j := r.job(name, at)
	step, err := j.watch.Follow(column.Rows{Batch: batch, Fields: slices.Concat(column.Fields{secondsField}, column.Named(alarm.T2Ratio, alarm.SPERatio), rows.Fields)}, j.Rows, 0)
	if err != nil {
		return
	}
	j.watch, j.Rows, rows.Batch = step.Next, j.Rows+int64(rows.Rows()), step.Rows
	r.Summary.Alarms.Episodes += int64(len(step.Raised))
	for _, e := range step.Raised {
		if u := r.units[unitName(e.Group)]; u != nil {
			u.Alarms.Episodes++
		}
	}
	r.listCleared(name, step.Cleared)

	t2, spe = relative(rows, shares) // a monitor's are now running means
	raised := rows.Floats(column.Alarm)
	missing, estimates := rows.Find(column.Absent)
	mostRows, mostSteps, strays := rowBudget.each(len(r.units)), trendBudget.each(len(r.units)), false
	for _, own := range shares {
		u, last := own.unit, -1
		if u == nil {
			strays = true
			continue
		}
		for _, i := range own.rows {
			if raised[i] == 1 {
				u.Alarms.Rows, r.Summary.Alarms.Rows = u.Alarms.Rows+1, r.Summary.Alarms.Rows+1
			}
			if !math.IsNaN(raised[i]) && finite(t2[i]+spe[i]) {
				u.Trend.addTrend(times[i], t2[i], spe[i], greatest, mostSteps)
				last = i
			}
		}
		for _, i := range newest(own.rows, mostRows) {
			u.addPoint([4]float64{times[i], t2[i], spe[i], raised[i]}, mostRows)
		}
		if last < 0 {
			continue
		} else if u.Statistic, u.Alarms.Missing = score.Known(max(t2[last], spe[last])), ""; estimates {
			u.Alarms.Missing = string(missing.AppendText(nil, last))
		}
	}
	if strays { // a replaced model may have answered them
		r.endAlarms(name, func(group string) bool { return r.units[unitName(group)] == nil })
	}
}

// relative returns T² and SPE as multiples of each unit's limits.
func relative(rows column.Rows, shares []share) (t2, spe []float64) {
	t2, spe = slices.Clone(rows.Floats(column.T2)), slices.Clone(rows.Floats(column.SPE))
	for _, own := range shares {
		for i := 0; own.unit != nil && i < len(own.rows); i++ {
			t2[own.rows[i]] /= own.unit.limits[0]
			spe[own.rows[i]] /= own.unit.limits[1]
		}
	}
	return t2, spe
}

// job returns the state of the named job. To make room for a new job, it ends the named one that has been silent longest.
func (r *Recorder) job(name string, at time.Time) *job {
	const mostJobs = 8
	if r.Jobs[name] == nil {
		if len(r.Jobs) >= mostJobs {
			named := slices.DeleteFunc(slices.Sorted(maps.Keys(r.Jobs)), func(name string) bool { return name == flow.DefaultJob })
			r.endJob(slices.MinFunc(named, func(a, b string) int { return cmp.Compare(r.Jobs[a].Last, r.Jobs[b].Last) }))
		}
		r.Jobs[name] = &job{}
	}
	r.Jobs[name].Last = at.Unix()
	return r.Jobs[name]
}

func (r *Recorder) endJob(name string) {
	if r.Jobs[name] != nil {
		r.endAlarms(name, func(string) bool { return true })
		delete(r.Jobs, name)
	}
	if r.Summary.LastRow.isFeed() || r.Jobs[flow.DefaultJob] != nil {
		return
	}
	for _, u := range r.units { // no further row is expected, to show that a sensor is back
		if u.Alarms != nil && u.Alarms.Missing != "" {
			u.Alarms.Missing, u.changed = "", true
		}
		if u.Imputed > 0 {
			u.Imputed, u.changed = 0, true
		}
	}
}

// endAlarms makes a job forget some groups.
func (r *Recorder) endAlarms(job string, ends func(group string) bool) {
	j := r.Jobs[job]
	var ended []alarm.Episode
	j.watch, ended = j.watch.Only(func(group string) bool { return !ends(group) })
	r.listCleared(job, ended)
}

func (r *Recorder) listCleared(job string, episodes []alarm.Episode) {
	for _, e := range newest(episodes, mostCleared) {
		e.Open = false
		r.Cleared = newest(append(r.Cleared, alarmOf(job, e)), mostCleared)
	}
}

// listOpen gives the summary and each unit the alarms that the watches have open.
func (r *Recorder) listOpen() {
	all := r.Summary.Alarms
	if all == nil {
		return
	}
	open := map[string][]Alarm{}
	all.Open, all.Suspects = 0, ""
	for _, name := range slices.Sorted(maps.Keys(r.Jobs)) {
		for _, e := range r.Jobs[name].watch.Open() {
			a := alarmOf(name, e)
			open[a.Unit], all.Open, all.Suspects = append(open[a.Unit], a), all.Open+1, a.Suspects
		}
	}
	for name, u := range r.units {
		u.changed = u.changed || len(u.Open) != len(open[name])
		if u.Open, u.Alarms.Open, u.Alarms.Suspects = open[name], len(open[name]), ""; len(u.Open) > 0 {
			u.Alarms.Suspects = u.Open[len(u.Open)-1].Suspects
		}
	}
}

func alarmOf(job string, e alarm.Episode) Alarm {
	a := Alarm{Number: e.Number, Job: job, Unit: unitName(e.Group), Start: parseNumber(e.Start), Open: e.Open, Rows: e.Rows, Peak: number(e.Peak), PeakOf: e.PeakOf, Suspects: e.Suspects, Reading: e.Reading}
	if !e.Open {
		a.End = new(parseNumber(e.End))
	}
	return a
}
