package chart

import (
	"time"

	"gonum.org/v1/plot"
)

const (
	day = 24 * 60 * 60
	// The labels of dates are wide, so few fit.
	mostDates = 6
)

// calendarSteps go up to the point from which years are counted like other numbers.
var calendarSteps = []struct {
	seconds float64
	months  int
	layout  string
}{
	{1, 0, time.DateTime}, {5, 0, time.DateTime}, {15, 0, time.DateTime}, {30, 0, time.DateTime},
	{60, 0, toMinutes}, {300, 0, toMinutes}, {900, 0, toMinutes}, {1800, 0, toMinutes},
	{3600, 0, toMinutes}, {3 * 3600, 0, toMinutes}, {6 * 3600, 0, toMinutes}, {12 * 3600, 0, toMinutes},
	{day, 0, time.DateOnly}, {2 * day, 0, time.DateOnly}, {7 * day, 0, time.DateOnly}, {14 * day, 0, time.DateOnly},
	{30 * day, 1, "2006-01"}, {91 * day, 3, "2006-01"}, {182 * day, 6, "2006-01"},
}

const toMinutes = "2006-01-02 15:04"

// chooseDates sets ticks at round times in UTC, unless the range is too short or too far out for a calendar.
func (s *scale) chooseDates() bool {
	least := (s.high - s.low) / mostDates
	if least < 0.5 || s.low < -6e10 || s.high > 2.5e11 {
		return false
	}
	seconds, months, layout := 0.0, 12*int(roundStep(max(least/(365*day), 1))), "2006"
	for _, step := range calendarSteps {
		if step.seconds >= least {
			seconds, months, layout = step.seconds, step.months, step.layout
			break
		}
	}
	at := time.Unix(int64(s.low), 0).UTC()
	if months > 0 {
		at = time.Date(0, time.Month(1+(12*at.Year()+int(at.Month())-1)/months*months), 1, 0, 0, 0, 0, time.UTC)
		seconds = 0
	} else {
		at = at.Truncate(time.Duration(seconds) * time.Second)
	}
	for ; float64(at.Unix()) <= s.high; at = at.AddDate(0, months, 0).Add(time.Duration(seconds) * time.Second) {
		if share := s.share(float64(at.Unix())); share >= 0 {
			s.ticks = append(s.ticks, plot.Tick{Value: share, Label: at.Format(layout)})
		}
	}
	return true
}
