package alarm

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/numerics"
)

// Episode is one alarm, from the row that raised it to the last before it cleared.
type Episode struct {
	// Number counts from 1, over all groups.
	Number int64  `json:"number"`
	Group  string `json:"group,omitempty"`
	// First and Last number rows from 1. Start and End are the times of those rows, if the model has a column of time.
	First int64  `json:"first"`
	Last  int64  `json:"last"`
	Start string `json:"start,omitempty"`
	End   string `json:"end,omitempty"`
	Rows  int64  `json:"rows"`
	// Peak is the greatest statistic, as a multiple of its limit. PeakOf names it. A KPCA has one only with [T2Ratio] and [SPERatio].
	Peak   float64 `json:"peak"`
	PeakOf string  `json:"peak_of,omitempty"`

	// Suspects are joined by semicolons. Open says that the alarm has not cleared.
	Suspects string `json:"-"`
	Open     bool   `json:"-"`
	// Reading says in its own units how wrong the first suspect was at its worst. It is empty for a state, and for a KPCA.
	Reading string `json:"-"`
}

// Watch is what must be remembered of a job's rows so far. It is immutable, and a sink stores it in its checkpoint.
type Watch struct {
	// Units has the state of each group. The keys are quoted as in Go, as JSON would change text that is not UTF-8.
	Units map[string]*unit `json:"units,omitempty"`
	// Episodes counts the alarms that have been raised.
	Episodes int64 `json:"episodes,omitempty"`
}

// Resume returns a Watch whose groups have been over a limit for the given numbers of rows.
func Resume(streaks map[string]int) Watch {
	w := Watch{Units: map[string]*unit{}}
	for group, rows := range streaks {
		w.Units[strconv.Quote(group)] = &unit{Over: rows}
	}
	return w
}

// Step is what a Watch made of a batch.
type Step struct {
	Next Watch
	// Rows is the batch with each row judged in the light of those before it, and without the encoded statistics.
	Rows *codec.Batch
	// Raised has the episodes that began, as they were then, and Cleared those that ended.
	Raised, Cleared []Episode
}

// Follow takes the next batch of a job, after the given number of rows. An episode starts once its cause has lasted for raiseAfter rows.
// It returns ErrNoAlarms for the results of a model that raises none.
func (w Watch) Follow(rows column.Rows, before int64, raiseAfter int) (Step, error) {
	detector := detectorOf(rows)
	if detector == nil {
		return Step{}, ErrNoAlarms
	}
	step := Step{Next: Watch{map[string]*unit{}, w.Episodes}}
	maps.Copy(step.Next.Units, w.Units)
	groups, grouped := rows.Find(column.GroupOf)
	times, timed := rows.Find(column.Time)
	statuses, hasStatuses := rows.Find(column.Status)
	copies := map[string]*unit{} // of the units that this batch changes
	modes, takeTurns := rows.Find(column.Mode)
	var mode string
	for i := range rows.Rows() {
		excluded := !detector.answered(i) && hasStatuses && column.LabelAt(statuses, i) == numerics.Excluded.String()
		if takeTurns {
			if now := column.LevelAt(modes, i); excluded || now != "" && now != mode {
				mode = now
				step.leaveAllBut(mode, copies)
			}
		}
		if !detector.answered(i) && !excluded { // such a row neither raises nor clears an alarm
			continue
		}
		var group string
		if grouped {
			group = column.LevelAt(groups, i)
		}
		u := copies[group]
		if u == nil {
			u = cmp.Or(w.Units[strconv.Quote(group)], &unit{}).clone()
			copies[group], step.Next.Units[strconv.Quote(group)] = u, u
		}
		if excluded { // a stop ends an alarm, and the running means start afresh after it
			if u.Episode != nil {
				step.Cleared = append(step.Cleared, u.episode(false))
			}
			*u = unit{}
			continue
		}
		cause, clearAfter, err := detector.detect(i, u)
		if err != nil {
			return step, err
		}
		u.count(cause)
		if u.Episode != nil && u.Quiet > clearAfter {
			step.Cleared = append(step.Cleared, u.episode(false))
			u.Episode = nil
		} else if u.Episode != nil || u.Over >= max(raiseAfter, 1) {
			var time string
			if timed {
				time = string(times.AppendText(nil, i))
			}
			step.extend(u, group, before+int64(i)+1, time)
		}
		detector.write(i, u)
		for s := 0; u.Episode == nil && !cause && s < len(u.Sensors); s++ {
			u.Sensors[s].Worst = worstReading{}
		}
	}
	columns := column.Without(rows.Batch, []string{string(column.Evidence)})
	for _, judged := range detector.columns() {
		at := slices.IndexFunc(columns, func(c codec.Column) bool { return c.Name() == judged.Name() })
		if at < 0 {
			return step, errDamaged
		}
		columns[at] = judged
	}
	var err error
	step.Rows, err = codec.NewBatch(columns...)
	return step, err
}

// leaveAllBut ends the alarms of a plant's other modes, which have no rows to clear them. Those start afresh, as after a stop.
func (s *Step) leaveAllBut(mode string, copies map[string]*unit) {
	for _, e := range s.Next.Open() {
		if e.Group != mode {
			e.Open, copies[e.Group] = false, &unit{}
			s.Cleared, s.Next.Units[strconv.Quote(e.Group)] = append(s.Cleared, e), copies[e.Group]
		}
	}
}

// extend adds a row to the unit's episode, or starts one with it.
func (s *Step) extend(u *unit, group string, row int64, time string) {
	if u.Episode == nil {
		s.Next.Episodes++
		u.Episode = &Episode{Number: s.Next.Episodes, Group: group, First: row, Start: time}
		for at := range u.Sensors {
			u.Sensors[at].Share = 0
		}
	}
	e := u.Episode
	e.Last, e.End, e.Rows = row, time, e.Rows+1
	for k, name := range [...]string{"T²", "SPE"} {
		if u.Statistics[k] > e.Peak {
			e.Peak, e.PeakOf = u.Statistics[k], name
		}
	}
	if u.Over > 0 {
		u.addShares()
	}
	if e.Rows == 1 {
		s.Raised = append(s.Raised, u.episode(true))
	}
}

func (u *unit) episode(open bool) Episode {
	var names []string
	e := *u.Episode
	for rank, s := range u.suspects(byShare) {
		if names = append(names, string(u.Sensors[s].Name)); rank == 0 {
			e.Reading = u.Sensors[s].Worst.describe(names[0])
		}
	}
	e.Suspects, e.Open = strings.Join(names, ";"), open
	return e
}

// Open returns the episodes that have not cleared, oldest first.
func (w Watch) Open() (open []Episode) {
	for _, u := range w.Units {
		if u != nil && u.Episode != nil {
			open = append(open, u.episode(true))
		}
	}
	slices.SortFunc(open, func(a, b Episode) int { return cmp.Compare(a.Number, b.Number) })
	return open
}

// Table has a row for each episode. The fields say whether there are groups and times.
func Table(episodes []Episode, fields column.Fields) (*codec.Batch, error) {
	n := len(episodes)
	number, first, last, rows, peak := make([]int64, n), make([]int64, n), make([]int64, n), make([]int64, n), make([]float64, n)
	group, start, end, suspects := make([]string, n), make([]string, n), make([]string, n), make([]string, n)
	for i, e := range episodes {
		number[i], first[i], rows[i], peak[i], group[i], start[i], suspects[i] = e.Number, e.First, e.Rows, e.Peak, e.Group, e.Start, e.Suspects
		if !e.Open {
			last[i], end[i] = e.Last, e.End
		}
	}
	var keys []codec.Column
	for _, name := range fields.Names(column.GroupOf) {
		keys = append(keys, texts(name, group))
	}
	columns := []codec.Column{numbers(string(column.Episode), number)}
	if len(fields.Names(column.Time)) > 0 {
		columns = append(columns, texts("start", start), texts("end", end))
	}
	return column.Join(keys, append(columns, numbers("start_row", first), numbers("end_row", last), numbers("rows", rows), codec.Floats("peak", peak), texts(string(column.Suspects), suspects)))
}
