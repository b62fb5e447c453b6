package live

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/flow"
	"github.com/kernflow/kernflow/internal/model"
	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/internal/report/alarm"
	"github.com/kernflow/kernflow/internal/report/score"
	"github.com/kernflow/kernflow/numerics"
)

var scoreColumns = []string{"label", "error", "half_width"}

// Scores returns the errors of up to most labels from the model's last Learn, as the batch that [Recorder.Scores] takes.
func Scores(ctx context.Context, m *model.Model, most int) (*codec.Batch, error) {
	scores, err := m.Scores(ctx, most)
	if err != nil {
		return nil, err
	}
	x := numerics.Matrix{Rows: len(scores), Cols: len(scoreColumns)}
	for _, s := range scores {
		x.Data = append(x.Data, s.Label, s.Error, s.HalfWidth)
	}
	return codec.NewBatch(column.Split(x, scoreColumns)...)
}

// Recorder keeps one model's Summary and History up to date from its results and labels. One worker at a time runs it.
type Recorder struct {
	state
	unwrap func(flow.Model) *model.Model
	// fields gives the roles of the current model's results.
	fields column.Fields
	// limits divide T² and SPE for the chart. A monitor's results are multiples of their limits already, and a KPCA's are not.
	limits [2]float64
}

// NewRecorder carries on from a stored state, or nil. unwrap gives the model inside one of the worker's.
func NewRecorder(stored []byte, unwrap func(flow.Model) *model.Model) *Recorder {
	r := &Recorder{state: decode(stored), unwrap: unwrap}
	if r.Summary.Statuses == nil {
		r.Summary.Statuses = map[string]int64{}
	}
	if r.Jobs == nil {
		r.Jobs = map[string]*job{}
	}
	return r
}

// Use switches to the model that is now served. A new model starts without errors, and keeps the counts of rows and alarms.
func (r *Recorder) Use(current flow.Model, digest string) {
	if r.fields != nil && digest == r.Digest {
		return
	}
	m, s := r.unwrap(current), &r.Summary
	r.fields, r.limits = slices.Concat(m.Results(), m.KeyFields(m.Results().Names())), [2]float64{1, 1}
	if limits := m.Report().Limits; limits != nil && m.Method == model.KPCA {
		r.limits = [2]float64{limits.T2, limits.SPE}
	} else if m.Method == model.KPCA {
		r.limits = [2]float64{math.NaN(), math.NaN()} // each group has its own
	}
	if digest == r.Digest {
		return
	}
	if m.Method != s.Method || m.Target != s.Target {
		r.History.Rows, r.History.Trend, r.Jobs, s.LastLabel = nil, steps{}, map[string]*job{}, Arrival{}
	}
	r.Digest, r.History.Labels = digest, nil
	s.Method, s.Target, s.Grouped, s.Promised, s.Interval = m.Method, m.Target, m.By != "", m.Promised(), m.Interval
	if len(r.fields.Names(column.Alarm)) == 0 {
		s.Alarms = nil
	} else if s.Alarms == nil {
		s.Alarms = &Alarms{}
	}
	r.sumUpLabels()
}

// Scores adds labels, each with the error that the model made before it learned that label.
func (r *Recorder) Scores(scores *codec.Batch, stored time.Time) {
	columns, err := column.Numbers(scores, scoreColumns)
	if err != nil {
		return
	}
	h, s := &r.History, &r.Summary
	for i, label := range columns[0] {
		if miss := columns[1][i]; miss*miss < 1e300 {
			h.Labels = append(h.Labels, [4]number{number(stored.Unix()), number(label), number(miss), number(columns[2][i])})
		}
	}
	// Labels count for a day, unless that leaves too few.
	const day, leastLabels = 24 * 60 * 60, 30
	for h.Labels = newest(h.Labels, mostLabels); len(h.Labels) > leastLabels && h.Labels[0][0] < number(stored.Unix()-day); {
		h.Labels = h.Labels[1:]
	}
	s.LastLabel.add(stored, true)
	if r.sumUpLabels(); s.RMSE != nil {
		h.Trend.addTrend(stored.Unix(), *s.RMSE, *s.Bias, latest)
	}
}

// sumUpLabels sets the summary's error figures from the recent labels.
func (r *Recorder) sumUpLabels() {
	var errors score.Regression
	for _, l := range r.History.Labels {
		// The history stores errors, so each label is measured from its prediction, which loses no digits.
		miss, halfWidth := float64(l[2]), float64(l[3])
		errors.Add(miss, 0, -halfWidth, halfWidth)
	}
	s := &r.Summary
	s.Labels, s.RMSE, s.Bias, s.Coverage = int(errors.Rows), score.Known(errors.RMSE()), score.Known(errors.Bias()), score.Known(errors.Coverage())
}

// Result counts a batch of the named job. A result with neither rows nor an error ends the job.
func (r *Recorder) Result(name string, result flow.Result) {
	at := cmp.Or(result.Time, time.Now())
	if result.Rows == nil {
		if result.Err == nil {
			r.endJob(name, at)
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
	if n := float64(rows.Rows()); n > 0 {
		share := float64(statuses[numerics.NoSupport]+statuses[numerics.InvalidInput]+statuses[numerics.UnknownGroup]) / n
		s.Unanswered = share + (s.Unanswered-share)*math.Exp(-n/100)
	}
	s.LastRow.add(at, name == flow.DefaultJob)
	r.History.Load.addLoad(time.Now().Unix(), rows.Rows(), 0)
	if s.Alarms != nil {
		r.addAlarms(name, rows, at)
	} else if s.Target != "" {
		rows.Batch = rows.Slice(max(rows.Rows()-mostRows, 0), rows.Rows())
		r.addRows(at, rows.Floats(column.Prediction), rows.Floats(column.Lower), rows.Floats(column.Upper))
	}
}

func (r *Recorder) addRows(at time.Time, a, b, c []float64) {
	for i := max(len(a)-mostRows, 0); i < len(a); i++ {
		r.History.Rows = append(r.History.Rows, [4]number{number(at.Unix()), number(a[i]), number(b[i]), number(c[i])})
	}
	r.History.Rows = newest(r.History.Rows, mostRows)
}

func (r *Recorder) addAlarms(name string, rows column.Rows, at time.Time) {
	a := r.Summary.Alarms
	j := r.job(name, at)
	step, err := j.Watch.Follow(rows, j.Rows, 0)
	if err != nil {
		return
	}
	j.Watch, j.Rows, rows.Batch = step.Next, j.Rows+int64(rows.Rows()), step.Rows
	for _, e := range newest(step.Raised, mostEpisodes) {
		r.History.Episodes = append(r.History.Episodes, Episode{Episode: e, Job: name, Raised: at.Unix()})
	}
	r.History.Episodes, a.Episodes = newest(r.History.Episodes, mostEpisodes), a.Episodes+int64(len(step.Raised))
	r.update(name, step.Cleared, at.Unix())

	t2, spe, raised := slices.Clone(rows.Floats(column.T2)), slices.Clone(rows.Floats(column.SPE)), rows.Floats(column.Alarm)
	missing, estimates := rows.Find(column.Absent)
	last, peak := -1, [2]float64{}
	for i, over := range raised {
		if t2[i], spe[i] = t2[i]/r.limits[0], spe[i]/r.limits[1]; t2[i] >= 0 && spe[i] >= 0 {
			peak = [2]float64{max(peak[0], t2[i]), max(peak[1], spe[i])}
		}
		if over == 1 {
			a.Rows++
		}
		if !math.IsNaN(over) {
			last = i
		}
	}
	if r.addRows(at, t2, spe, raised); last < 0 {
		return
	}
	r.History.Trend.addTrend(at.Unix(), peak[0], peak[1], greatest)
	if a.Missing = ""; estimates {
		a.Missing = string(missing.AppendText(nil, last))
	}
}

// job returns the state of the named job. To make room for a new job, it ends the one that has been silent longest.
func (r *Recorder) job(name string, at time.Time) *job {
	const mostJobs = 8
	if r.Jobs[name] == nil {
		if len(r.Jobs) >= mostJobs {
			r.endJob(slices.MinFunc(slices.Sorted(maps.Keys(r.Jobs)), func(a, b string) int { return cmp.Compare(r.Jobs[a].Last, r.Jobs[b].Last) }), at)
		}
		r.Jobs[name] = &job{}
	}
	r.Jobs[name].Last = at.Unix()
	return r.Jobs[name]
}

func (r *Recorder) endJob(name string, at time.Time) {
	if j := r.Jobs[name]; j != nil {
		r.update(name, j.Watch.Open(), at.Unix())
	}
	if delete(r.Jobs, name); r.Summary.Alarms != nil {
		r.Summary.Alarms.Open, r.Summary.Alarms.Missing = 0, ""
	}
}

// update refreshes the listed episodes of a job. cleared is when they ended, or 0 if they are still open.
func (r *Recorder) update(job string, episodes []alarm.Episode, cleared int64) {
	for i := range r.History.Episodes {
		listed := &r.History.Episodes[i]
		at := slices.IndexFunc(episodes, func(e alarm.Episode) bool { return e.Number == listed.Number })
		if at >= 0 && listed.Job == job && listed.Cleared == 0 {
			listed.Episode, listed.Suspects, listed.Cleared = episodes[at], episodes[at].Suspects, cleared
		}
	}
}

// Save returns the summary, and the state from which another worker can carry on.
// A state above limit bytes is stored without the running means and open episodes, which then start again.
func (r *Recorder) Save(backlog uint64, limit int) (summary json.RawMessage, stored []byte, err error) {
	r.History.Load.addLoad(time.Now().Unix(), 0, backlog)
	if a := r.Summary.Alarms; a != nil {
		a.Open, a.Suspects = 0, ""
		for _, name := range slices.Sorted(maps.Keys(r.Jobs)) {
			open := r.Jobs[name].Watch.Open()
			if r.update(name, open, 0); len(open) > 0 {
				a.Open, a.Suspects = a.Open+len(open), open[len(open)-1].Suspects
			}
		}
	}
	if summary, err = json.Marshal(r.Summary); err != nil {
		return nil, nil, err
	}
	if stored, err = r.encode(); err != nil || len(stored) <= limit {
		return summary, stored, err
	}
	smaller := state{Digest: r.Digest, Summary: r.Summary, History: r.History}
	smaller.History.Episodes = slices.DeleteFunc(slices.Clone(r.History.Episodes), func(e Episode) bool { return e.Cleared == 0 })
	stored, err = smaller.encode()
	return summary, stored, err
}
