package series

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/kernflow/kernflow/codec"
)

// Order returns a file's lines in the order in which a Joiner takes them, with notes on it, or nil if that is their own.
func (c Config) Order(b *codec.Batch) (order []int, notes []string, err error) {
	j := New(c, Options{})
	l, err := j.read(b, false)
	if err != nil {
		return nil, nil, err
	}
	order, repeated := l.order()
	j.Problems.noteOrder(order != nil, repeated)
	return order, j.Notes(), nil
}

// CheckFollows fails if some readings are from before the rows that were made.
func (j *Joiner) CheckFollows(b *codec.Batch) error {
	trial := New(j.config, Options{}) // so that j's habits stay as they are
	trial.Habits.Summer = summer{Repeats: slices.Clone(j.Habits.Summer.Repeats), Streams: maps.Clone(j.Habits.Summer.Streams)}
	l, err := trial.read(b, false)
	for i := 0; err == nil && i < len(l.times); i++ {
		name := l.groups.all()[l.groups.at(i)]
		if g, t := j.byName[name], l.times[i]; g != nil && t != noTime && t < g.Newest && g.Newest-t > j.jump {
			return fmt.Errorf("the later readings must follow the history, which ends%s, but one is%s",
				j.where(example{Group: name, Time: g.Newest}), j.where(example{Group: name, Time: t}))
		}
	}
	return err
}

// MeasureNotation returns how a history's times are written.
func (c Config) MeasureNotation(b *codec.Batch) (Notation, error) {
	l, err := c.readKeys(b.Slice(0, min(b.Rows(), 1000)))
	if err != nil {
		return 0, err
	}
	return l.notation(), nil
}

// CheckTimes finds what is wrong with a batch's times.
func (c Config) CheckTimes(b *codec.Batch, areLabels bool) error {
	l, err := c.readKeys(b)
	if err != nil {
		return err
	}
	return c.checkNotation(l, cmp.Or(c.Required(areLabels), l.notation()))
}

// MeasurePace returns the median time between the first readings of a history.
func (c Config) MeasurePace(b *codec.Batch) (time.Duration, error) {
	const most = 100_000
	l, err := c.readKeys(b.Slice(0, min(b.Rows(), most)))
	if err != nil {
		return 0, err
	}
	byGroup := make([][]int64, len(l.groups.all()))
	for i, t := range l.times {
		if t != noTime {
			byGroup[l.groups.at(i)] = append(byGroup[l.groups.at(i)], t)
		}
	}
	var gaps []int64
	for _, times := range byGroup {
		slices.Sort(times)
		times = slices.Compact(times)
		for i := 1; i < len(times); i++ {
			gaps = append(gaps, times[i]-times[i-1])
		}
	}
	if gaps == nil {
		return 0, nil
	}
	slices.Sort(gaps)
	const longest = 100 * 365 * 24 * time.Hour
	return time.Duration(min(gaps[len(gaps)/2], longest.Microseconds())) * time.Microsecond, nil
}

type place struct {
	time int64
	line int
}

// order sorts lines by time, unless each group's are in order. repeated has the start of each hour that came twice.
func (l *lines) order() (order []int, repeated []int64) {
	forward, backward := l.directions(nil)
	if backward == 0 {
		return nil, l.repeated
	}
	places := make([]place, l.count)
	for i, t := range l.times {
		places[i] = place{t, i}
	}
	slices.SortFunc(places, func(a, b place) int {
		if a.time != b.time {
			return cmp.Compare(a.time, b.time)
		} else if backward > forward { // the newest come first
			return b.line - a.line
		}
		return a.line - b.line
	})
	order = make([]int, l.count)
	for i, p := range places {
		order[i] = p.line
	}
	return order, l.repeated
}

var hour = time.Hour.Microseconds()

func floorTo(t, step int64) int64 { return t - (t%step+step)%step }
func ceilTo(t, step int64) int64  { return -floorTo(-t, step) }
