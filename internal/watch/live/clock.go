package live

import (
	"math"
	"slices"
	"time"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/internal/series"
	"github.com/kernflow/kernflow/internal/table/scalar"
)

func (r *Recorder) isTimed() bool {
	return r.spec.Series != nil && r.spec.Series.Time != "" && !r.Untimed
}

func secondsOf(t time.Time) float64 { return float64(t.UnixMilli()) / 1e3 }

// timesOf returns the rows' own times, or if they have none, that of their arrival.
func (r *Recorder) timesOf(rows column.Rows, arrived time.Time) []float64 {
	if r.isTimed() {
		times, notation, err := r.ownTimes(rows)
		if at := slices.IndexFunc(times, finite); at >= 0 {
			r.setClock(r.ownClock(times[at], notation))
		}
		if err == nil {
			return times
		} else if r.Clock.Kind != Arrived { // others could be read, so these are only left out of the charts
			return slices.Repeat([]float64{math.NaN()}, rows.Rows())
		}
		r.Untimed = true
	}
	return slices.Repeat([]float64{secondsOf(arrived)}, rows.Rows())
}

// ownTimes gives the notation AsNumber unless the times are text, as a timestamp's type does not tell how it was written.
func (r *Recorder) ownTimes(rows column.Rows) ([]float64, series.Notation, error) {
	config := r.spec.Series
	times, ok := rows.Find(column.Time)
	if !ok { // they are a replaced model's
		return slices.Repeat([]float64{math.NaN()}, rows.Rows()), series.AsNumber, nil
	}
	isText := times.Kind() == codec.KindText
	if isText {
		times = retyped(rows.Labels(column.Time), r.spec.Rules.Columns[config.Time].Dates)
	}
	columns := []codec.Column{times.Renamed(config.Time)}
	if clock, ok := rows.Column(config.TimeOfDay); ok && config.TimeOfDay != "" {
		columns = append(columns, clock)
	}
	batch, err := codec.NewBatch(columns...)
	if err != nil {
		return nil, series.AsNumber, err
	}
	seconds, notation, err := config.Seconds(batch)
	if !isText {
		notation = series.AsNumber
	}
	return seconds, notation, err
}

// retyped spells times that have passed through as they were typed as ISO 8601, or as the numbers that they are.
func retyped(texts []string, order string) codec.Column {
	numbers, allNumbers := make([]float64, len(texts)), true
	for i, text := range texts {
		if texts[i] = string(scalar.ISODate([]byte(text), order)); allNumbers {
			numbers[i] = float64(parseNumber(texts[i]))
			allNumbers = finite(numbers[i]) || text == ""
		}
	}
	if allNumbers {
		return codec.Floats("", numbers)
	}
	return codec.Strings("", texts, nil)
}

// ownClock is the clock of a time in the model's series.
func (r *Recorder) ownClock(time float64, notation series.Notation) Clock {
	const year2001 = 1e9 // no count of seconds from some start gets so far
	switch config := r.spec.Series; {
	case config.Elapsed && time < year2001:
		return Clock{Kind: Elapsed}
	case config.Timezone == "" && (notation == series.Local || notation == series.AsNumber && config.Notation == series.Local):
		return Clock{Kind: Local}
	default:
		return Clock{Instant, config.Timezone}
	}
}

// setClock starts the charts again if their times would mean something else.
func (r *Recorder) setClock(next Clock) {
	if (next.Kind == Arrived) != (r.Clock.Kind == Arrived) || (next.Kind == Elapsed) != (r.Clock.Kind == Elapsed) {
		for _, u := range r.units {
			for i := range u.labels {
				u.labels[i].Time = math.NaN()
			}
			u.Points, u.Trend, u.changed, u.labelled = nil, steps{}, true, true
		}
	}
	r.Clock = next
}
