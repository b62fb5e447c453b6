package alarm

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/model/column"
)

// Episode is one alarm, from the row that raised it to the last before it cleared.
type Episode struct {
	// Number counts from 1, over all groups.
	Number int64  `json:"number"`
	Group  string `json:"group,omitempty"`
	// First and Last number rows from 1. Start and End are their times, if they have any.
	First int64  `json:"first"`
	Last  int64  `json:"last"`
	Start string `json:"start,omitempty"`
	End   string `json:"end,omitempty"`
	Rows  int64  `json:"rows"`
	// Peak is the greatest statistic, as a multiple of its limit.
	Peak float64 `json:"peak"`

	// Suspects are joined by semicolons. Open says that the alarm has not cleared.
	Suspects string `json:"-"`
	Open     bool   `json:"-"`
}

// Watch is the memory of a job's rows, and is stored in a sink's checkpoint. It never changes.
type Watch struct {
	// Units go by their groups' names in Go's quotes, as JSON would change text that is not UTF-8.
	Units    map[string]*unit `json:"units,omitempty"`
	Episodes int64            `json:"episodes,omitempty"`
}

// Step is what a Watch made of a batch.
type Step struct {
	Next Watch
	// Rows has the verdicts over time in place of the lone rows', and no evidence.
	Rows *codec.Batch
	// Raised has the episodes that began, as they were then, and Cleared those that ended.
	Raised, Cleared []Episode
}

// HasEvidence reports whether rows are a monitor's results that no Watch has followed yet.
func HasEvidence(rows *codec.Batch) bool {
	c, ok := rows.Column(string(column.Evidence))
	return ok && c.Type() == "binary"
}

// Follow takes the next batch that HasEvidence, after some rows. An episode starts once its cause has lasted for raiseAfter rows.
func (w Watch) Follow(rows column.Rows, before int64, raiseAfter int) (Step, error) {
	step, results := Step{Next: Watch{map[string]*unit{}, w.Episodes}}, NewResults(rows.Rows())
	maps.Copy(step.Next.Units, w.Units)
	evidence, _ := rows.Column(string(column.Evidence))
	groups, grouped := rows.Find(column.GroupOf)
	times, timed := rows.Find(column.Time)
	_, values := evidence.Raw()
	own := map[string]*unit{}
	var e Evidence
	for i, value := range values {
		if len(value) == 0 { // a row that could not be judged neither raises nor clears an alarm
			continue
		} else if err := e.read(value); err != nil {
			return step, err
		}
		var group string
		if grouped {
			group = column.LevelAt(groups, i)
		}
		u := own[group]
		if u == nil {
			u = cmp.Or(w.Units[strconv.Quote(group)], &unit{}).clone()
			own[group], step.Next.Units[strconv.Quote(group)] = u, u
		}
		v := u.take(&e)
		if u.Episode != nil && u.Quiet > e.ClearAfter {
			step.Cleared = append(step.Cleared, u.episode(false))
			u.Episode = nil
		} else if u.Episode != nil || u.Over >= max(raiseAfter, 1) {
			var time string
			if timed {
				time = string(times.AppendText(nil, i))
			}
			step.extend(u, group, before+int64(i)+1, time)
			v.alarm, v.suspects, results.episode[i] = true, u.suspects(byBlame), u.Episode.Number
		}
		results.set(i, &e, v)
	}
	columns := column.Without(rows.Batch, []string{evidence.Name()})
	for _, verdicts := range results.Columns() {
		at := slices.IndexFunc(columns, func(c codec.Column) bool { return c.Name() == verdicts.Name() })
		if at < 0 {
			return step, errEvidence
		}
		columns[at] = verdicts
	}
	var err error
	step.Rows, err = codec.NewBatch(columns...)
	return step, err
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
	e.Last, e.End, e.Rows, e.Peak = row, time, e.Rows+1, max(e.Peak, u.Statistics[0], u.Statistics[1])
	if u.Over > 0 {
		u.shareBlame()
	}
	if e.Rows == 1 {
		s.Raised = append(s.Raised, u.episode(true))
	}
}

func (u *unit) episode(open bool) Episode {
	var names []string
	for _, s := range u.suspects(byShare) {
		names = append(names, string(u.Sensors[s].Name))
	}
	e := *u.Episode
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
