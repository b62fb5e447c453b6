package live

import (
	"cmp"
	"slices"
	"time"

	"github.com/kernflow/kernflow/flow"
)

// View is what the page draws of one model. Its charts are those of one unit.
type View struct {
	// Clock says what the times of Labels, Rows, Trend and Alarms are.
	Clock Clock `json:"clock"`
	// Unit is whose Labels, Rows and Trend these are. It is empty for a model without units.
	Unit string `json:"unit,omitempty"`
	// Labels and Rows are in the order of their times. Two can have the same time.
	Labels []Label `json:"labels"`
	Rows   []Row   `json:"rows"`
	// Trend has the live RMSE and bias, or the greatest T² and SPE of each step.
	Trend steps `json:"trend"`
	// Load has the rows and the greatest backlog of each step, for all units and on the server's clock.
	Load steps `json:"load"`
	// Alarms are those of all units: the open ones, and then the last that cleared. Each lot has the newest first.
	Alarms []Alarm `json:"episodes"`
	// Units has the worst first.
	Units []UnitView `json:"units,omitempty"`
}

// Clock says how to show a time, which is always a number of seconds.
type Clock struct {
	Kind string `json:"kind"`
	// Zone is the model's own, such as Europe/Berlin, if it has one.
	Zone string `json:"zone,omitempty"`
}

// The kinds of Clock.
const (
	// Arrived is for rows without a time. They have the instant at which the broker took them.
	Arrived = "arrival"
	// Instant is the rows' own time, since 1970 in UTC.
	Instant = "instant"
	// Local is the rows' own time in a zone that nobody named. Shown as UTC, it reads as it was written.
	Local = "local"
	// Elapsed is the rows' own time, where that is a plain number and no date.
	Elapsed = "number"
)

// Label is a label, with what the model said of its row before it learned that label.
type Label struct {
	Time       number `json:"time"`
	Unit       string `json:"unit,omitempty"`
	Label      number `json:"label"`
	Prediction number `json:"prediction"`
	Lower      number `json:"lower"`
	Upper      number `json:"upper"`
}

// Row is a result. A regression's has a prediction and its bounds. A monitor's has T² and SPE, as multiples of their limits.
type Row struct {
	Time       number  `json:"time"`
	Unit       string  `json:"unit,omitempty"`
	Prediction *number `json:"prediction,omitempty"`
	Lower      *number `json:"lower,omitempty"`
	Upper      *number `json:"upper,omitempty"`
	T2         *number `json:"t2,omitempty"`
	SPE        *number `json:"spe,omitempty"`
	Alarm      bool    `json:"alarm,omitempty"`
}

// Alarm is an episode.
type Alarm struct {
	// Number counts from 1 in each Job.
	Number int64  `json:"number"`
	Job    string `json:"job"`
	Unit   string `json:"unit,omitempty"`
	// Start and End are the times of the first and last rows. An alarm that is open has no End.
	Start number  `json:"start"`
	End   *number `json:"end,omitempty"`
	Open  bool    `json:"open,omitempty"`
	Rows  int64   `json:"rows"`
	// Peak is the greatest value of the statistic PeakOf, "T²" or "SPE", as a multiple of its limit.
	Peak   number `json:"peak"`
	PeakOf string `json:"peak_of,omitempty"`
	// Suspects are joined by semicolons.
	Suspects string `json:"suspects"`
	// Reading says how wrong the first suspect was at its worst.
	Reading string `json:"reading,omitempty"`
}

// UnitView is a line in the table of units.
type UnitView struct {
	Unit
	// Problems has the gravest first.
	Problems   []Problem `json:"problems"`
	OpenAlarms int       `json:"open_alarms,omitempty"`
}

// Record is all that the workers have recorded of a model. It is safe for concurrent use.
type Record struct{ state }

// Read takes the state that [flow.Bus.Recorded] gives.
func Read(parts map[string][]byte) *Record { return &Record{decode(parts)} }

// Problems is like the function [Problems], but leaves out no unit.
func (r *Record) Problems(m flow.ModelStatus, now time.Time) []Problem {
	s := r.Summary
	s.Listed, s.Unlisted = nil, 0
	for _, u := range r.ranked(now) {
		s.Listed = append(s.Listed, u.Unit)
	}
	return allProblems(m, &s, now)
}

// View has the charts of the named unit, or if there is none of that name, of the worst.
func (r *Record) View(name string, now time.Time) *View {
	v := &View{Clock: r.Clock, Load: r.Load, Units: r.ranked(now), Labels: []Label{}, Rows: []Row{}, Alarms: []Alarm{}}
	for _, u := range r.units {
		v.Alarms = append(v.Alarms, u.Open...)
	}
	slices.SortFunc(v.Alarms, func(a, b Alarm) int {
		return cmp.Or(cmp.Compare(b.Start, a.Start), cmp.Compare(b.Number, a.Number), cmp.Compare(a.Job, b.Job))
	})
	for _, a := range slices.Backward(r.Cleared) {
		v.Alarms = append(v.Alarms, a)
	}
	u := r.units[name]
	if u == nil && len(v.Units) > 0 {
		u = r.units[v.Units[0].Name]
	} else if u = cmp.Or(u, r.units[""]); u == nil {
		return v
	}
	v.Unit, v.Trend = u.Name, u.Trend
	for _, l := range u.labels {
		if prediction := l.Label - l.Error; finite(l.Time) {
			v.Labels = append(v.Labels, Label{number(l.Time), u.Name, number(l.Label), number(prediction), number(prediction - l.HalfWidth), number(prediction + l.HalfWidth)})
		}
	}
	for _, p := range u.Points {
		row, a, b, c := Row{Time: number(p[0]), Unit: u.Name}, number(p[1]), number(p[2]), number(p[3])
		if r.Summary.Alarms != nil {
			row.T2, row.SPE, row.Alarm = &a, &b, c == 1
		} else {
			row.Prediction, row.Lower, row.Upper = &a, &b, &c
		}
		v.Rows = append(v.Rows, row)
	}
	slices.SortStableFunc(v.Labels, func(a, b Label) int { return cmp.Compare(a.Time, b.Time) })
	slices.SortStableFunc(v.Rows, func(a, b Row) int { return cmp.Compare(a.Time, b.Time) })
	return v
}

// ranked returns the units, worst first, or nil for a model without any.
func (s *state) ranked(now time.Time) (units []UnitView) {
	if !s.Summary.Grouped {
		return nil
	}
	for _, u := range s.units {
		units = append(units, UnitView{u.Unit, s.Summary.unitProblems(u.Unit, now), len(u.Open)})
	}
	gravest := func(u UnitView) kind {
		if len(u.Problems) == 0 {
			return noProblem
		}
		return u.Problems[0].kind
	}
	// A sound monitor's statistic is noise, by which the table would be shuffled at every row.
	excess := func(u UnitView) float64 {
		if u.Statistic != nil && u.OpenAlarms > 0 {
			return *u.Statistic
		} else if u.RMSE != nil {
			return *cmp.Or(u.Misfit, &u.Accuracy).RMSE / cmp.Or(u.Promised, 1)
		}
		return 0
	}
	slices.SortFunc(units, func(a, b UnitView) int {
		return cmp.Or(cmp.Compare(gravest(a), gravest(b)), cmp.Compare(excess(b), excess(a)), cmp.Compare(a.Name, b.Name))
	})
	return units
}
