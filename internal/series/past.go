package series

import (
	"math"
	"sort"
)

// past has a group's newest rows, after Dropped older ones. Cells has the inputs and then the recent labels of each.
type past struct {
	Rows    []row
	Cells   []float64
	Dropped int64
}

// row is kept for later rows' lags, and for its label.
type row struct {
	// Arrival is that of its label.
	Time, Number, Arrival int64
	// Label is the newest to arrive, and Released the one that was last acted on. Both start as NaN.
	Label, Released, Weight float64
	// Learned says that the model was given a label for the row.
	Learned bool
}

// width is the number of a kept row's cells.
func (j *Joiner) width() int { return len(j.inputs) + j.config.Recent }

// made counts the rows, with those that are no longer kept.
func (p *past) made() int64 { return p.Dropped + int64(len(p.Rows)) }

// timeBack returns the time of the newest row (0) or of the one before it (1), or noTime.
func (p *past) timeBack(rows int) int64 {
	if rows >= len(p.Rows) {
		return noTime
	}
	return p.Rows[len(p.Rows)-1-rows].Time
}

// dropAfter takes back the rows after a time, whose clock was wrong.
func (j *Joiner) dropAfter(g *group, t int64) {
	n := g.rowAt(t) + 1
	g.Past.Rows, g.Past.Cells = g.Past.Rows[:n], g.Past.Cells[:n*j.width()]
}

// appendNewest appends the features of the newest row.
func (j *Joiner) appendNewest(dst []float64, g *group) []float64 {
	return j.appendFeatures(dst, g, len(g.Past.Rows)-1)
}

// keepRow adds a row with these inputs, gives it out, and drops the rows that have waited long enough.
func (j *Joiner) keepRow(g *group, t int64, inputs []float64) {
	g.Past.Cells = append(g.Past.Cells, inputs...)
	for i := range j.config.Recent {
		value := math.NaN()
		if i < len(g.Recent) {
			value = g.Recent[len(g.Recent)-1-i].Value
		}
		g.Past.Cells = append(g.Past.Cells, value)
	}
	g.Past.Rows = append(g.Past.Rows, row{Time: t, Number: j.NextRow, Label: math.NaN(), Released: math.NaN()})
	j.emitRow(g)
	// Time goes by the row before the newest, whose clock may yet prove wrong.
	for n := len(g.Past.Rows); n > j.longest+j.config.delay()+1 && (j.config.Target == "" || g.Past.Rows[j.longest].Time < g.Past.Rows[n-2].Time-j.wait); n-- {
		g.Past.Rows, g.Past.Cells, g.Past.Dropped = g.Past.Rows[1:], g.Past.Cells[j.width():], g.Past.Dropped+1
	}
}

// appendFeatures appends a kept row's inputs, their lags, and its recent labels.
func (j *Joiner) appendFeatures(dst []float64, g *group, at int) []float64 {
	cells := g.Past.Cells[at*j.width():][:j.width()]
	dst = append(dst, cells[:len(j.inputs)]...)
	for _, lag := range j.config.Lags {
		earlier := j.rowBefore(g, at, lag)
		for _, input := range j.lagged {
			if earlier < 0 {
				dst = append(dst, math.NaN())
			} else {
				dst = append(dst, g.Past.Cells[earlier*j.width()+input])
			}
		}
	}
	return append(dst, cells[len(j.inputs):]...)
}

// rowBefore returns the row some steps before another, or a negative number. The steps of an outage count.
func (j *Joiner) rowBefore(g *group, at, steps int) int {
	t := g.Past.Rows[at].Time - int64(steps)*j.step
	if j.config.Every == 0 || at >= steps && g.Past.Rows[at-steps].Time == t {
		return at - steps
	}
	if found := g.rowAt(t); found >= 0 && g.Past.Rows[found].Time == t {
		return found
	}
	return -1
}

// rowAt returns the newest kept row at or before a time, or -1.
func (g *group) rowAt(t int64) int {
	return sort.Search(len(g.Past.Rows), func(i int) bool { return g.Past.Rows[i].Time > t }) - 1
}

// rowNumbered returns -1 if that row is no longer kept.
func (g *group) rowNumbered(number int64) int {
	at := sort.Search(len(g.Past.Rows), func(i int) bool { return g.Past.Rows[i].Number >= number })
	if at == len(g.Past.Rows) || g.Past.Rows[at].Number != number {
		return -1
	}
	return at
}
