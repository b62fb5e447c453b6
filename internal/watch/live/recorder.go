package live

import (
	"cmp"
	"encoding/json"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/kernflow/kernflow/flow"
	"github.com/kernflow/kernflow/internal/model"
	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/internal/report/alarm"
)

// Recorder keeps one model's record up to date from its results and labels. One worker at a time runs it.
type Recorder struct {
	state
	unwrap func(flow.Model) *model.Model
	// spec is the current model's, and fields gives the roles of its results.
	spec   model.Spec
	fields column.Fields
	// saved has each job's watch as last stored, and removed the units that have gone since.
	saved   map[string]alarm.Watch
	removed []string
	// pooled says that the summary's Accuracy is that of the units' labels.
	pooled bool
}

// NewRecorder carries on from a stored state, or nil. unwrap gives the model inside one of the worker's.
func NewRecorder(stored map[string][]byte, unwrap func(flow.Model) *model.Model) *Recorder {
	r := &Recorder{state: decode(stored), unwrap: unwrap}
	r.saved = r.readWatches(stored)
	return r
}

// Use switches to the model that is now served. A new model starts without errors, and keeps the counts of rows and alarms.
func (r *Recorder) Use(current flow.Model, digest string) {
	if r.fields != nil && digest == r.Digest {
		return
	}
	m, s := r.unwrap(current), &r.Summary
	r.spec, r.fields = m.Spec, slices.Concat(m.Results(), m.KeyFields(m.Results().Names()))
	models := map[string]*model.Model{}
	for i, own := range m.ByTarget() {
		if m.By == "" {
			models[unitOf("", r.targets()[i])] = own
		}
		for _, group := range own.GroupNames() {
			models[unitOf(group, r.targets()[i])] = own.Group(group)
		}
	}
	if digest != r.Digest {
		r.makeWayFor(m, models)
	}
	r.Digest, s.Method, s.Target, s.Interval, s.Grouped, s.By = digest, m.Method, targetsOf(m), m.Interval, unitsBy(m) != "", unitsBy(m)
	s.Digest, s.TakeTurns = digest, m.TakesTurns()
	monitors := len(r.fields.Names(column.Alarm)) > 0
	s.setMonitors(monitors)
	var squares, promises float64
	for name, own := range models {
		u := r.units[name]
		if u == nil {
			u = &unit{Unit: Unit{Name: name}, changed: true}
			r.units[name] = u
		}
		u.setMonitors(monitors)
		u.Promised, u.limits = own.Promised(), limitsOf(own)
		if u.Promised > 0 {
			squares, promises = squares+u.Promised*u.Promised, promises+1
		}
	}
	// A replay of a series measures only the whole model's error, and more truly than a unit's own fit.
	own := math.Sqrt(squares / max(promises, 1))
	s.Promised = cmp.Or(m.Promised(), own)
	for _, u := range r.units {
		if u.Promised > 0 {
			u.Promised *= s.Promised / own
		} else if promises == 0 {
			u.Promised = s.Promised
		}
	}
	if s.OfTargets = m.Targets != nil; s.OfTargets {
		s.Promised = 0
	}
}

func (f *Figures) setMonitors(monitors bool) {
	if !monitors {
		f.Alarms = nil
	} else if f.Alarms == nil {
		f.Alarms = &Alarms{}
	}
}

func limitsOf(m *model.Model) [2]float64 {
	if m.Method == model.KPCA {
		if limits := m.Report().Limits; limits != nil {
			return [2]float64{limits.T2, limits.SPE}
		}
	}
	return [2]float64{1, 1}
}

// makeWayFor forgets what does not hold for a model that was pushed.
func (r *Recorder) makeWayFor(m *model.Model, units map[string]*model.Model) {
	s := &r.Summary
	// The record of an earlier release has no By.
	alike := m.Method == s.Method && targetsOf(m) == s.Target && (unitsBy(m) == s.By || s.Grouped && s.By == "") && (s.Alarms != nil) == (len(r.fields.Names(column.Alarm)) > 0)
	for _, name := range slices.Sorted(maps.Keys(r.Jobs)) { // no row would ever clear the alarm of a unit that has gone
		r.endAlarms(name, func(group string) bool { return !alike || units[unitName(group)] == nil })
	}
	for name, u := range r.units {
		if !alike || units[name] == nil {
			r.removed = append(r.removed, name)
			delete(r.units, name)
			continue
		}
		u.labels, u.Accuracy, u.Misfit, u.changed, u.labelled = nil, Accuracy{}, nil, true, true
		if u.Alarms == nil { // old errors are not to be drawn against the new promise
			u.Trend = steps{}
		}
	}
	if !alike {
		s.LastLabel, s.Gaps = Arrival{}, Gaps{}
	}
	if r.Untimed, r.pooled = false, false; !r.isTimed() {
		r.setClock(Clock{Kind: Arrived})
	}
}

// Save returns the summary, and the parts of the state that have changed.
func (r *Recorder) Save(backlog uint64) (summary json.RawMessage, changed map[string][]byte, err error) {
	now := time.Now()
	r.Load.addLoad(now.Unix(), 0, backlog)
	r.listOpen()
	s := &r.Summary
	if s.Listed, s.Unlisted, s.Units, s.Misfit = nil, 0, 0, nil; s.Grouped {
		r.sumUpUnits(now)
	} else if u := r.units[""]; u != nil {
		s.Accuracy, s.Misfit, s.Gaps = u.Accuracy, u.Misfit, u.Gaps
		if s.Alarms != nil {
			s.Alarms.Missing = u.Alarms.Missing
		}
	}
	if summary, err = json.Marshal(s); err != nil {
		return nil, nil, err
	}
	s.Listed = nil // the units have parts of their own
	changed, err = r.changes()
	return summary, changed, err
}

func (r *Recorder) sumUpUnits(now time.Time) {
	s := &r.Summary
	var pauses []float64
	var labels [][]label
	for _, name := range slices.Sorted(maps.Keys(r.units)) {
		u := r.units[name]
		if labels = append(labels, u.labels); u.LastRow.isFeed() {
			pauses = append(pauses, u.LastRow.Pause)
		}
		if u.Awaited.IsZero() && s.LastRow.Count > 0 {
			u.Awaited, u.changed = s.LastRow.Time, true
		}
	}
	if !r.pooled {
		if s.Accuracy, r.pooled = accuracyOf(labels...), true; s.OfTargets {
			s.RMSE, s.Bias = nil, nil
		}
	}
	if s.Units, s.UnitPause = len(r.units), 0; pauses != nil {
		slices.Sort(pauses)
		s.UnitPause = pauses[len(pauses)/2]
	}
	if s.Alarms != nil {
		s.Alarms.Missing = ""
	}
	for _, u := range r.ranked(now) {
		switch {
		case s.Units > mostListed && len(u.Problems) == 0:
		case len(s.Listed) < mostListed:
			s.Listed = append(s.Listed, u.Unit)
		default:
			s.Unlisted++
		}
	}
}
