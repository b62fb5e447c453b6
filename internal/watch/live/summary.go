// Package live sums up how a running model is doing: its error on live labels, its rows and its alarms.
package live

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/kernflow/kernflow/flow"
)

// Summary is the Live part of a model's status.
type Summary struct {
	// Digest is that of the model whose errors these are. It lags behind a push.
	Digest string `json:"digest,omitempty"`
	Method string `json:"method"`
	Target string `json:"target,omitempty"`
	// OfTargets says that each unit is one of several targets. Their errors are in different units, and so are not pooled.
	OfTargets bool `json:"of_targets,omitempty"`
	// Grouped says that the model has units. By names their column, and Units counts them.
	Grouped bool   `json:"grouped,omitempty"`
	By      string `json:"by,omitempty"`
	Units   int    `json:"units,omitempty"`
	// TakeTurns says that the units are one plant's modes, so only one has rows at a time.
	TakeTurns bool `json:"take_turns,omitempty"`
	// Interval is the coverage that the model aims at, or 0.
	Interval float64 `json:"interval,omitempty"`
	// Statuses counts all rows since the model's first push.
	Statuses map[string]int64 `json:"statuses"`
	// Figures pool the units. With units, their Gaps are those of the rows that belong to none.
	Figures

	// Listed has all of a few units, or the worst of many that have a problem. Unlisted counts the others that have one.
	Listed   []Unit `json:"listed_units,omitempty"`
	Unlisted int    `json:"unlisted_units,omitempty"`
	// UnitPause is the median Pause of the units' rows.
	UnitPause float64 `json:"unit_pause,omitempty"`
}

// mostListed bounds the units in a status, which is read often, and in the metrics.
const mostListed = 20

// Unit is how one value of --by stands.
type Unit struct {
	Name string `json:"name"`
	Rows int64  `json:"rows"`
	Figures
	// Statistic is the greater of the newest row's T² and SPE, as a multiple of its limit.
	Statistic *float64 `json:"statistic,omitempty"`
	// Awaited is when the model's rows began, or began again after an outage. The unit is not silent for longer than since then.
	Awaited time.Time `json:"awaited,omitzero"`
}

// Figures are what a model and each of its units have alike.
type Figures struct {
	// Promised is the RMSE that the fit measured, or 0.
	Promised float64 `json:"promised_rmse,omitempty"`
	Accuracy
	// Misfit is set while the latest labels, whose figures it has, are worse than promised.
	Misfit *Accuracy `json:"misfit,omitempty"`

	LastRow   Arrival `json:"last_row,omitzero"`
	LastLabel Arrival `json:"last_label,omitzero"`
	Gaps
	// Alarms is nil unless the model monitors.
	Alarms *Alarms `json:"alarms,omitempty"`
}

// Arrival is when something last came, and how regularly it does.
type Arrival struct {
	Time time.Time `json:"time"`
	// Count is the number of batches. Pause is about the longest recent gap between two, in seconds, or 0 if no more are expected.
	Count int64   `json:"count"`
	Pause float64 `json:"pause,omitempty"`
}

// Alarms counts the rows in alarm, and the episodes.
type Alarms struct {
	Rows     int64 `json:"rows"`
	Episodes int64 `json:"episodes"`
	// Open counts the episodes that have not cleared. Suspects are those of the newest.
	Open     int    `json:"open"`
	Suspects string `json:"suspects,omitempty"`
	// Missing names the sensors that the last row lacked.
	Missing string `json:"missing,omitempty"`
}

// Of returns a model's summary, or nil if no worker has recorded one.
func Of(m flow.ModelStatus) (s *Summary) {
	if json.Unmarshal(m.Live, &s) != nil {
		return nil
	}
	return s
}

// IsOf reports whether the errors are those of a model. The record of an earlier release does not say.
func (s *Summary) IsOf(digest string) bool { return s.Digest == digest || s.Digest == "" }

// Rows counts the rows of every status.
func (s *Summary) Rows() (rows int64) {
	for _, n := range s.Statuses {
		rows += n
	}
	return rows
}

func (a *Arrival) add(at time.Time, expectMore bool) {
	if at.Before(a.Time) {
		return
	}
	if !expectMore {
		a.Count, a.Pause = 0, 0
	} else if a.Count > 0 {
		// A long pause is forgotten over some ten times its length, so a nightly one is not.
		pause := at.Sub(a.Time).Seconds()
		a.Pause = max(pause, a.Pause-pause/10)
	}
	a.Time, a.Count = at, a.Count+1
}

// isFeed reports whether enough batches have come to expect more.
func (a Arrival) isFeed() bool {
	const leastBatches = 10
	return a.Count >= leastBatches && a.Pause > 0
}

// isLate reports whether a feed has been silent for far longer than its usual pauses.
func (a Arrival) isLate(now time.Time) bool { return a.isFeed() && outlasts(now.Sub(a.Time), a.Pause) }

func outlasts(age time.Duration, pause float64) bool {
	const usualPauses = 5
	return age > time.Minute && age.Seconds() > usualPauses*pause
}

// Age spells a length of time in its largest unit.
func Age(d time.Duration) string {
	switch {
	case d < 2*time.Minute:
		return fmt.Sprintf("%d s", max(int(d.Seconds()), 0))
	case d < 2*time.Hour:
		return fmt.Sprintf("%d min", int(d.Minutes()))
	case d < 48*time.Hour:
		return fmt.Sprintf("%d h", int(d.Hours()))
	}
	return fmt.Sprintf("%d days", int(d.Hours()/24))
}
