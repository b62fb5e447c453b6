package chart

import (
	"math"
	"strconv"
	"time"

	"golang.org/x/text/language"
	"golang.org/x/text/message"
	"gonum.org/v1/plot"
	"gonum.org/v1/plot/vg"
)

// Axis says how one coordinate is shown.
type Axis struct {
	Label string
	// Floor, if above 0, makes the axis logarithmic. Smaller values are drawn at it.
	Floor float64
	// Whole keeps ticks on whole numbers.
	Whole bool
	// Time shows seconds since 1970 as dates.
	Time bool
	// Span lists values that the axis holds even if no layer reaches them.
	Span []float64
	// Sparse gives a small panel fewer ticks.
	Sparse bool
	// Names replace the numbers 0, 1, 2 and so on.
	Names []string
}

// scale maps an axis's values to the range from 0 to 1. Gonum gets only that
// range, because its own ticks fail on ranges that are tiny or overflow.
type scale struct {
	Axis
	low, high float64
	ticks     plot.ConstantTicks
}

func newScale(a Axis) *scale { return &scale{Axis: a, low: math.Inf(1), high: math.Inf(-1)} }

func finite(x float64) bool { return math.Abs(x) <= math.MaxFloat64 }

// position keeps far enough from overflow for the sums that follow.
func (s *scale) position(value float64) float64 {
	if s.Floor > 0 {
		return math.Log10(max(value, s.Floor))
	}
	return min(max(value, -1e307), 1e307)
}

func (s *scale) cover(values ...float64) {
	for _, v := range values {
		if finite(v) {
			s.low, s.high = min(s.low, s.position(v)), max(s.high, s.position(v))
		}
	}
}

func (s *scale) empty() bool { return s.low > s.high }

func (s *scale) share(position float64) float64 { return (position - s.low) / (s.high - s.low) }

// settle fixes the range, and sets up the drawn axis, whose label has this much room.
func (s *scale) settle(axis *plot.Axis, room vg.Length) {
	if s.Floor > 0 {
		s.Label += " (log scale)"
	}
	axis.Min, axis.Max, axis.Padding = 0, 1, 0
	axis.Label.TextStyle.Font, axis.Tick.Label.Font = lettering(11).Font, lettering(10).Font
	axis.Label.Text, axis.Label.Padding, axis.Tick.Length = fitted(lettering(11), s.Label, room), 4, 4
	if !s.empty() {
		s.widen()
		s.chooseTicks()
	}
	axis.Tick.Marker = s.ticks
}

func (s *scale) widen() {
	size, pad := max(math.Abs(s.low), math.Abs(s.high)), 0.03*(s.high-s.low)
	switch {
	case s.Names != nil:
		s.low, s.high, pad = 0, float64(len(s.Names)-1), 0.5
	case s.Whole:
		pad = max(pad, 0.5)
	case s.Floor > 0:
		pad = max(pad, (0.85-(s.high-s.low))/2)
	case size < 1e-290:
		pad = 1
	case pad < 1e-14*size: // constant, but for rounding
		pad = size / 10
	}
	s.low, s.high = s.low-pad, s.high+pad
}

func (s *scale) chooseTicks() {
	if s.Time && s.chooseDates() {
		return
	}
	if s.Floor > 0 && s.high-s.low < 3 { // too few powers of ten to read the axis by
		for power := int(math.Floor(s.low)); float64(power) <= s.high; power++ {
			for _, multiple := range []float64{1, 2, 5} {
				value := multiple * math.Pow10(power)
				if share := s.share(math.Log10(value)); share >= 0 && share <= 1 {
					s.ticks = append(s.ticks, plot.Tick{Value: share, Label: strconv.FormatFloat(value, 'g', 6, 64)})
				}
			}
		}
		return
	}
	step := roundStep((s.high - s.low) / 8)
	if s.Sparse {
		step = roundStep((s.high - s.low) / 5)
	}
	if s.Whole || s.Floor > 0 {
		step = max(step, 1)
	}
	if s.Names != nil {
		step = 1
	}
	for i := math.Ceil(s.low / step); i*step <= s.high; i++ {
		s.ticks = append(s.ticks, plot.Tick{Value: s.share(i * step), Label: s.tickLabel(i*step, step)})
	}
}

// roundStep returns the first of 1, 2, 5, 10, 20 and so on, in both directions, that is at least least.
func roundStep(least float64) float64 {
	unit := math.Pow(10, math.Floor(math.Log10(least)))
	for _, multiple := range []float64{1, 2, 5} {
		if multiple*unit >= least {
			return multiple * unit
		}
	}
	return 10 * unit
}

func (s *scale) tickLabel(position, step float64) string {
	size, lastDigit := max(math.Abs(s.low), math.Abs(s.high)), int(math.Floor(math.Log10(step)+1e-9))
	switch {
	case s.Names != nil:
		return fitted(lettering(10), s.Names[int(position)], widestEntry)
	case s.Floor > 0:
		return strconv.FormatFloat(math.Pow10(int(position)), 'g', 6, 64)
	case position == 0:
		return "0"
	case s.Whole && size >= 1e4:
		return message.NewPrinter(language.English).Sprint(int64(position))
	case size < 1e-4 || size >= 1e10:
		return strconv.FormatFloat(position, 'g', max(int(math.Floor(math.Log10(size)))-lastDigit+1, 1), 64)
	}
	return strconv.FormatFloat(position, 'f', max(-lastDigit, 0), 64)
}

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
