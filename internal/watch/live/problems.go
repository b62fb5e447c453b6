package live

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/kernflow/kernflow/flow"
	"github.com/kernflow/kernflow/internal/base/words"
	"github.com/kernflow/kernflow/internal/series"
)

// Problem is one sentence on what is wrong and what to do. It is listed for as long as its cause lasts.
type Problem struct {
	// Key stays the same meanwhile, although Text may not. No other problem of the model has it.
	Key string `json:"key"`
	// Unit is set if the problem is one unit's. Text then names it.
	Unit string `json:"unit,omitempty"`
	Text string `json:"text"`
	// Urgent marks an alarm, or a fault that stops the rows.
	Urgent bool `json:"urgent,omitempty"`

	kind kind
}

// kind orders problems, gravest first.
type kind int

const (
	raisedAlarm kind = iota
	blocked
	noWorker
	noRows
	noAnswers
	// Those from here on are not urgent.
	deadSensor
	pipeline
	neverRows
	misfit
	noLabels
	failedBatch
	passingNote
	moreUnits
	noProblem
)

type problems []Problem

func (p *problems) add(k kind, key, unit, text string) {
	if unit != "" {
		key += "/" + unit
	}
	*p = append(*p, Problem{key, unit, text, k < deadSensor, k})
}

// sorted keeps the gravest problem of each key.
func (p problems) sorted() []Problem {
	slices.SortStableFunc(p, func(a, b Problem) int { return cmp.Compare(a.kind, b.kind) })
	seen := map[string]bool{}
	return slices.DeleteFunc(p, func(problem Problem) bool {
		repeated := seen[problem.Key]
		seen[problem.Key] = true
		return repeated
	})
}

// BrokerProblems returns what is wrong apart from any model.
func BrokerProblems(status flow.Status) []Problem {
	var p problems
	if status.Store != "" {
		p.add(blocked, "store", "", status.Store)
	}
	for _, problem := range status.Problems {
		call, _, _ := strings.Cut(problem, ":")
		p.add(pipeline, "stuck/"+call, "", "a worker is stuck "+problem+"; see its log")
	}
	return p.sorted()
}

// Problems returns all that is wrong with a model from [flow.Bus.Health] or [flow.Bus.Status], gravest first.
// Of many units it names the worst, and counts the rest.
func Problems(m flow.ModelStatus, now time.Time) []Problem { return allProblems(m, Of(m), now) }

func allProblems(m flow.ModelStatus, s *Summary, now time.Time) []Problem {
	p := problems(s.Problems(now))
	switch {
	case len(m.Workers) == 0:
		p.add(noWorker, "no_worker", "", cmp.Or(m.Blocked, "no worker serves it; start a `worker`"))
	case m.Blocked != "":
		p.add(blocked, "blocked", "", m.Blocked)
	}
	for _, warning := range m.KeyedWarnings {
		p.add(pipeline, warning.Key, "", warning.Text)
	}
	s = cmp.Or(s, &Summary{})
	for _, note := range m.KeyedNotes {
		const longest = 200
		text := fmt.Sprintf("%.*s; see its view, and check the source", longest, strings.Split(note.Text, ";")[0])
		switch {
		case note.Key == "":
		case note.Lasting:
			p.add(deadSensor, note.Key, unitName(note.Group), text)
		case !s.hasGoneOn(note.Changed, strings.HasPrefix(note.Key, series.LabelKinds), now):
			p.add(passingNote, "note/"+note.Key, unitName(note.Group), text)
		}
	}
	for _, f := range m.LastFailures {
		if !s.hasGoneOn(f.Time, f.Job == "" && f.Feed != "readings", now) {
			p.add(failedBatch, "failed", "", words.Plural(m.Failed, "batch")+" failed or lost rows; see the reasons in its view, and mend the source")
		}
	}
	return p.sorted()
}

// hasGoneOn reports whether rows, or labels, have come for long enough since a mishap to show that its cause has gone.
func (s *Summary) hasGoneOn(mishap time.Time, ofLabels bool, now time.Time) bool {
	feed := s.LastRow
	if ofLabels && s.LastLabel.Count > 0 {
		feed = s.LastLabel
	}
	return feed.Time.After(mishap) && outlasts(now.Sub(mishap), feed.Pause)
}

// Problems returns what is wrong with a model's answers and feeds, gravest first. The summary may be nil.
func (s *Summary) Problems(now time.Time) []Problem {
	if s == nil {
		return nil
	}
	var p problems
	say := func(k kind, key, format string, args ...any) { p.add(k, key, "", fmt.Sprintf(format, args...)) }
	if s.LastRow.isLate(now) {
		say(noRows, "no_rows", noRowsText, Age(now.Sub(s.LastRow.Time)))
	}
	if s.LastLabel.isLate(now) {
		say(noLabels, "no_labels", noLabelsText, Age(now.Sub(s.LastLabel.Time)))
	}
	if s.By == "" {
		s.diagnose(s.Interval, "check the source for an empty sensor", say)
		return p.sorted()
	}
	Figures{Gaps: s.Gaps}.diagnose(0, fmt.Sprintf("their %s is empty or unknown to the model, so check the source, or fit again", s.By), say)
	for _, u := range s.Listed {
		p = append(p, s.unitProblems(u, now)...)
	}
	if s.Unlisted > 0 {
		say(moreUnits, "more_units", "there are problems in %s; the model's view lists them all", words.Plural(s.Unlisted, "more unit"))
	}
	return p.sorted()
}

const (
	noRowsText   = "no row has come for %s; check its ingest, and the source behind it"
	noLabelsText = "no label has come for %s, so the live error is old; check the ingest of labels"
)

// UnitProblems counts those of one of the Listed units.
func (s *Summary) UnitProblems(u Unit, now time.Time) int { return len(s.unitProblems(u, now)) }

// unitProblems leaves it to the model to say that all units are silent.
func (s *Summary) unitProblems(u Unit, now time.Time) []Problem {
	var p problems
	say := func(k kind, key, format string, args ...any) {
		p.add(k, key, u.Name, fmt.Sprintf("%s %.60q: ", s.By, u.Name)+fmt.Sprintf(format, args...))
	}
	u.diagnose(s.Interval, "check the source for an empty sensor", say)
	if s.TakeTurns {
		return p.sorted()
	}
	if silent := s.isSilent(u); silent && u.LastRow.Count == 0 {
		say(neverRows, "no_rows", "no row has come yet, while others send theirs; check its source, or fit again without it")
	} else if silent {
		say(noRows, "no_rows", noRowsText, Age(now.Sub(u.LastRow.Time)))
	}
	if u.LastLabel.isLate(s.LastLabel.Time) {
		say(noLabels, "no_labels", noLabelsText, Age(now.Sub(u.LastLabel.Time)))
	}
	return p.sorted()
}

// isSilent reports whether the other units have gone on without one. Until it has a rhythm of its own, it is held to theirs.
func (s *Summary) isSilent(u Unit) bool {
	last, pause := u.LastRow.Time, u.LastRow.Pause
	if u.Awaited.After(last) {
		last = u.Awaited
	}
	if !u.LastRow.isFeed() {
		if pause = max(pause, s.UnitPause); s.UnitPause == 0 || last.IsZero() {
			return false
		}
	}
	return outlasts(s.LastRow.Time.Sub(last), pause)
}

// diagnose says what is wrong with the rows and labels that have come. advice is for those without an answer.
func (f Figures) diagnose(interval float64, advice string, say func(k kind, key, format string, args ...any)) {
	list := func(names string) string { return words.SomeOf(strings.Split(cmp.Or(names, "its sensors"), ";")) }
	a := cmp.Or(f.Alarms, &Alarms{})
	if a.Open == 1 {
		say(raisedAlarm, "alarm", "an alarm is raised; check %s", list(a.Suspects))
	} else if a.Open > 1 {
		say(raisedAlarm, "alarm", "%d alarms are raised; for the newest, check %s", a.Open, list(a.Suspects))
	}
	if f.Outage >= deadAfter {
		say(noAnswers, "unanswered", "the latest %s got no answer; %s", words.Plural(f.Outage, "row"), advice)
	} else if f.Unanswered > mostUnanswered {
		say(noAnswers, "unanswered", "%.0f%% of the latest rows got no answer; %s", 100*f.Unanswered, advice)
	}
	if a.Missing != "" {
		say(deadSensor, "sensor", "there is no reading of %s, so it is estimated; check that sensor", list(a.Missing))
	} else if f.Imputed >= deadAfter {
		say(deadSensor, "sensor", "the latest %s lack a reading, which is filled in; check the source for an empty sensor", words.Plural(f.Imputed, "row"))
	}
	m := f.Misfit
	if m == nil || m.RMSE == nil || m.Bias == nil {
		return
	}
	const refit = "check the sensors and the labels, and fit again on recent data"
	side := "above"
	if *m.Bias < 0 {
		side = "below"
	}
	off := fmt.Sprintf("the last %d labels lie %.3g %s their predictions on average", m.Labels, math.Abs(*m.Bias), side)
	switch high, biased := m.isHigh(f.Promised, holdsTo), m.isBiased(f.Promised, holdsTo); {
	case high && biased:
		say(misfit, "error", "the live error is %.3g, where the fit promised %.3g, and %s; %s", *m.RMSE, f.Promised, off, refit)
	case high:
		say(misfit, "error", "the live error is %.3g, where the fit promised %.3g, on the last %d labels; %s", *m.RMSE, f.Promised, m.Labels, refit)
	case biased:
		say(misfit, "error", "%s; %s", off, refit)
	case m.Coverage != nil:
		say(misfit, "error", "only %.0f%% of recent labels lie in the %.6g%% interval; fit again on recent data", 100**m.Coverage, 100*interval)
	}
}
