package live

import (
	"cmp"
	"time"

	"github.com/kernflow/kernflow/flow"
	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/internal/report/score"
	"github.com/kernflow/kernflow/numerics"
)

// share is one unit's rows of a batch. The rows of no unit have a share without one.
type share struct {
	unit *unit
	rows []int
}

// Result counts a batch of the named job. A result with neither rows nor an error ends the job.
func (r *Recorder) Result(job string, result flow.Result) {
	at := cmp.Or(result.Time, time.Now())
	if result.Rows == nil {
		if result.Err == nil {
			r.endJob(job)
		}
		return
	}
	rows, s := column.Rows{Batch: result.Rows, Fields: r.fields}, &r.Summary
	var statuses score.Statuses
	statuses.Add(rows)
	for status, n := range statuses {
		if n > 0 {
			s.Statuses[numerics.Status(status).String()] += n
		}
	}
	if s.LastRow.isLate(at) {
		r.resume(at)
	}
	s.LastRow.add(at, job == flow.DefaultJob)
	r.Load.addLoad(time.Now().Unix(), rows.Rows(), 0)
	gaps := gapsOf(rows, statuses)
	for i, target := range r.targets() {
		shares := r.split(rows, target)
		if s.Grouped && i == 0 {
			s.addStrays(shares, rows.Rows())
		}
		for _, own := range shares {
			if u := own.unit; u != nil {
				u.Rows, u.changed = u.Rows+int64(len(own.rows)), true
				u.LastRow.add(at, job == flow.DefaultJob)
				u.addGaps(gaps, own.rows)
			}
		}
		if s.Alarms != nil {
			r.addAlarms(job, rows, shares, at)
		} else if s.Target != "" {
			r.addPredictions(column.Rows{Batch: rows.Batch, Fields: rows.Fields.For(target)}, shares, at)
		}
	}
}

// resume is for the first row after an outage, which is not to make all other units look silent.
func (r *Recorder) resume(at time.Time) {
	for _, u := range r.units {
		if !r.Summary.isSilent(u.Unit) {
			u.Awaited, u.changed = at, true
		}
	}
}

func (r *Recorder) split(rows column.Rows, target string) []share {
	if r.spec.By == "" {
		all := share{r.units[unitOf("", target)], make([]int, rows.Rows())}
		for i := range all.rows {
			all.rows[i] = i
		}
		return []share{all}
	}
	groups, ok := rows.Find(column.GroupOf)
	if !ok { // they are a replaced model's
		return nil
	}
	numbers, names := column.Number(groups, column.LevelAt)
	shares := make([]share, len(names))
	for i, name := range names {
		shares[i].unit = r.units[unitOf(name, target)]
	}
	for row, i := range numbers {
		shares[i].rows = append(shares[i].rows, row)
	}
	return shares
}

// addPredictions reads only the rows that stay in a chart, as a job can have millions a second.
func (r *Recorder) addPredictions(rows column.Rows, shares []share, at time.Time) {
	most := rowBudget.each(len(r.units))
	var kept []int
	var units []*unit
	for _, own := range shares {
		for _, row := range newest(own.rows, most) {
			if own.unit != nil {
				kept, units = append(kept, row), append(units, own.unit)
			}
		}
	}
	var err error
	if rows.Batch, err = rows.Take(kept); err != nil {
		return
	}
	times, predictions, lower, upper := r.timesOf(rows, at), rows.Floats(column.Prediction), rows.Floats(column.Lower), rows.Floats(column.Upper)
	for i, u := range units {
		u.addPoint([4]float64{times[i], predictions[i], lower[i], upper[i]}, most)
	}
}

func (u *unit) addPoint(p [4]float64, most int) {
	if finite(p[0]) {
		u.Points = newest(append(u.Points, p), most)
	}
}
