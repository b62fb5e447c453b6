package series

import (
	"math"
	"slices"

	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/internal/model/drift"
)

// Continue takes over what is still true of the past of an earlier model's Joiner, which must not be used again.
// Call it on a new Joiner, after NumberFrom and UseParts. The old one's parts must stay until a Save no longer lists them.
func (j *Joiner) Continue(old *Joiner) {
	was, is := old.config, j.config
	// A model that keeps its samples knows them by their rows' numbers, so those stay, and are never used again.
	j.NextRow = max(j.NextRow, old.NextRow)
	j.out.first = j.NextRow
	if !is.continues(was) {
		for _, g := range old.Groups {
			j.Problems.Dropped += int64(len(g.Clock.Queue) + len(g.Doubted))
		}
		return
	}
	j.Habits.Summer, j.Habits.Codings = old.Habits.Summer, old.Habits.Codings
	j.Pushed, j.NextLabel, j.Levels = j.NextRow, old.NextLabel, old.Levels
	j.Parts, j.LastPart, j.shelf.err = old.Parts, old.LastPart, old.shelf.err
	j.Timer = old.Timer
	if j.Timer.Queued = 0; !is.ByLine() {
		j.Timer.Stored = nil
	}
	columns := j.columnsIn(old)
	for _, l := range old.Layouts {
		j.Layouts = append(j.Layouts, layout{l.Width, pick(l.Columns, columns, -1)})
	}
	spellings := is.spellings()
	for _, g := range old.Groups {
		if name := spellings.Find(g.Name); old.byName[name] == nil { // the new samples may spell it otherwise
			g.Name, old.byName[name] = name, g
		}
		if !j.knows(g.Name) && is.ByLine() {
			continue
		}
		j.Groups = append(j.Groups, g)
		j.carryReadings(g, old, columns[:len(j.inputs)])
		g.Past.Cells = pickColumns(g.Past.Cells, len(g.Past.Rows), columns)
		// With a step, a row is found by its very time, so that those off the step do no harm. Without one, lags count rows.
		if is.Every == 0 && (was.Every > 0 || was.ByLine() != is.ByLine()) {
			j.forgetRows(g)
		}
		if !is.sharesLabels(was) {
			g.forgetLabels()
		}
		j.carryHeld(g)
		if is.Target == "" {
			j.unsealLags(&g.Past)
			g.Past.Sealed = nil
		}
	}
	j.index()
}

// sharesLabels reports whether an earlier model's labels mean the same to this one.
func (c Config) sharesLabels(was Config) bool {
	return was.Target == c.Target && column.SameWords(was.Columns[was.Target].Words, c.Columns[c.Target].Words)
}

// continues reports whether an earlier model's groups and times mean the same to this one.
func (c Config) continues(was Config) bool {
	return was.By == c.By && was.Time == c.Time && was.Elapsed == c.Elapsed && was.Timezone == c.Timezone
}

// MakeWayFor follows Replaced. It makes rows of the waiting readings, if the next model cannot take them over. next is nil for one that is no series.
func (j *Joiner) MakeWayFor(next *Config) {
	if next == nil || !next.continues(j.config) || next.ByLine() && !j.config.ByLine() {
		j.EndOfFile()
	}
}

// columnsIn returns, for each of a row's cells, the one that means the same to another Joiner, or -1.
func (j *Joiner) columnsIn(old *Joiner) (columns []int) {
	for input, name := range j.inputs {
		at := slices.Index(old.inputs, name)
		if at >= 0 && old.isCategory[at] != j.isCategory[input] {
			at = -1
		}
		columns = append(columns, at)
	}
	for i := range j.config.Recent {
		if i < old.config.Recent && j.config.sharesLabels(old.config) {
			columns = append(columns, len(old.inputs)+i)
		} else {
			columns = append(columns, -1)
		}
	}
	return columns
}

// pick returns some of a list's values. The index -1 gives absent.
func pick[T any](list []T, indices []int, absent T) []T {
	picked := slices.Repeat([]T{absent}, len(indices))
	for i, index := range indices {
		if index >= 0 {
			picked[i] = list[index]
		}
	}
	return picked
}

// carryReadings keeps the readings that are in no row yet. inputs has each input's index in the old Joiner, or -1.
func (j *Joiner) carryReadings(g *group, old *Joiner, inputs []int) {
	g.Values, g.ValueTimes = pick(g.Values, inputs, math.NaN()), pick(g.ValueTimes, inputs, noTime)
	if g.Newest != noTime && (old.step != j.step || old.config.ByLine()) {
		g.Open = ceilTo(max(g.Newest, g.Past.timeBack(0)+1), j.step)
	}
	j.carryClock(g, old, inputs)
}

func (j *Joiner) forgetRows(g *group) {
	for _, due := range g.Past.Due {
		r, _ := j.row(g, due.Place)
		j.noteNoRow(g.Name, label{Time: due.Time, Value: r.Mark.Label})
	}
	g.Past = past{Runs: g.Past.Runs}
}

// forgetLabels leaves the rows as if they had never had any.
func (g *group) forgetLabels() {
	g.Early, g.Recent, g.Guard.Held, g.Past.Due, g.Past.Runs, g.Labelled = nil, nil, nil, nil, nil, g.Past.made()
	g.Clock.Orphans = nil
	for at := range g.Past.Rows {
		g.Past.Rows[at].Mark = unmarked
	}
	for i, b := range g.Past.Sealed {
		blank := *b // a new block, so that no cache has it
		blank.Marks, blank.Changes = extent{}, nil
		g.Past.Sealed[i] = &blank
	}
}

// carryHeld gives the labels that are held back the new model's features, and its range to be judged by.
func (j *Joiner) carryHeld(g *group) {
	held := g.Guard.Held
	g.Guard = drift.Guard[sample]{Range: j.config.Groups[g.Name]}
	for _, h := range held {
		if place := j.placeNumbered(g, h.Row.Row); place >= 0 {
			h.Row.Features = j.appendFeatures(nil, g, place)
			g.Guard.Held = append(g.Guard.Held, h)
			j.noteHeld(g, h.Row)
		}
	}
}

// fillIn completes the features of an earlier model's row with what is known without readings:
// its time, and the labels that were usable when it was made.
func (j *Joiner) fillIn(features []float64, g *group, r *row) {
	if j.timeInput >= 0 {
		features[j.timeInput] = secondsOf(r.Time)
	}
	recent := features[len(features)-j.config.Recent:]
	for _, l := range slices.Backward(g.Recent) {
		if len(recent) > 0 && l.Row < r.Number && l.Usable <= r.Number {
			if math.IsNaN(recent[0]) {
				recent[0] = l.Value
			}
			recent = recent[1:]
		}
	}
}
