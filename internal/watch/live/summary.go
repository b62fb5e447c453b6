// Package live sums up how a running model is doing: its error on live labels, its rows and its alarms.
package live

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/kernflow/kernflow/flow"
	"github.com/kernflow/kernflow/internal/base/words"
)

// Summary is the Live part of a model's status.
type Summary struct {
	Method string `json:"method"`
	Target string `json:"target,omitempty"`
	// Grouped says that rows of several groups take turns.
	Grouped bool `json:"grouped,omitempty"`
	// Promised is the RMSE that the fit measured, and Interval the coverage that it aims at. Either can be 0.
	Promised float64 `json:"promised_rmse,omitempty"`
	Interval float64 `json:"interval,omitempty"`

	// Labels counts the recent labels, from which RMSE, Bias and Coverage come. Bias is the mean of label less prediction.
	Labels   int      `json:"labels"`
	RMSE     *float64 `json:"rmse,omitempty"`
	Bias     *float64 `json:"bias,omitempty"`
	Coverage *float64 `json:"coverage,omitempty"`

	LastRow   Arrival `json:"last_row,omitzero"`
	LastLabel Arrival `json:"last_label,omitzero"`
	// Statuses counts all rows since the model's first push.
	Statuses map[string]int64 `json:"statuses"`
	// Unanswered is the share of about the last hundred rows that had no answer.
	Unanswered float64 `json:"unanswered,omitempty"`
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

// late returns how long a feed has been silent, and whether that is far longer than its usual pauses.
func (a Arrival) late(now time.Time) (time.Duration, bool) {
	const leastBatches, usualPauses = 10, 5
	age := now.Sub(a.Time)
	return age, a.Count >= leastBatches && a.Pause > 0 && age > time.Minute && age.Seconds() > usualPauses*a.Pause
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

// Problem is one sentence on what is wrong and what to do.
type Problem struct {
	Text string `json:"text"`
	// Urgent marks an alarm, or a fault that stops the rows.
	Urgent bool `json:"urgent,omitempty"`
}

// Problems returns what is wrong with a model's answers and feeds. The summary may be nil.
func (s *Summary) Problems(now time.Time) (problems []Problem) {
	const leastLabels, worse, coverageSlack = 20, 2, 0.15
	if s == nil {
		return nil
	}
	add := func(urgent bool, format string, args ...any) {
		problems = append(problems, Problem{fmt.Sprintf(format, args...), urgent})
	}
	list := func(names string) string { return words.SomeOf(strings.Split(names, ";")) }
	if a := s.Alarms; a != nil && a.Open == 1 {
		add(true, "an alarm is raised; check %s", list(a.Suspects))
	} else if a != nil && a.Open > 1 {
		add(true, "%d alarms are raised; for the newest, check %s", a.Open, list(a.Suspects))
	}
	if age, late := s.LastRow.late(now); late {
		add(true, "no row has come for %s; check its ingest, and the source behind it", Age(age))
	}
	if s.Unanswered > 0.2 {
		add(true, "%.0f%% of the latest rows got no answer; check the source for an empty sensor, or an unknown group", 100*s.Unanswered)
	}
	if s.Alarms != nil && s.Alarms.Missing != "" {
		add(false, "there is no reading of %s, so it is estimated; check that sensor", list(s.Alarms.Missing))
	}
	switch {
	case s.Labels < leastLabels:
	case s.RMSE != nil && s.Promised > 0 && *s.RMSE > worse*s.Promised && *s.RMSE > 1e-9:
		add(false, "the live error is %.3g, where the fit promised %.3g; check the sensors and the labels, and fit again on recent data", *s.RMSE, s.Promised)
	case s.Coverage != nil && *s.Coverage < s.Interval-coverageSlack:
		add(false, "only %.0f%% of recent labels lie in the %.6g%% interval; fit again on recent data", 100**s.Coverage, 100*s.Interval)
	}
	if age, late := s.LastLabel.late(now); late {
		add(false, "no label has come for %s, so the live error is old; check the ingest of labels", Age(age))
	}
	return problems
}
