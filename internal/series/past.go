package series

import (
	"math"
	"slices"
	"sort"
)

// past has the rows of a group that wait for labels, or are the lags of others.
// A row's place counts the group's rows before it, while its number counts those of all groups.
type past struct {
	// Sealed has the older rows, and Rows and Cells the newer, from the place Dropped on.
	Sealed []*block
	Rows   []row
	// Cells has the inputs and then the recent labels of each row.
	Cells   []float64
	Dropped int64
	// Due has the rows whose labels wait out the delay, oldest first.
	Due []dueRow
	// Runs has the labels by time, without their repeats, if the target has those.
	Runs []run
}

type row struct {
	Time, Number int64
	Mark         mark
}

// mark is what labels have done to a row. It is the only part of a row that changes.
type mark struct {
	// Arrival is that of its label, or 0 if it has had none.
	Arrival int64
	// Label is the newest to arrive, and Released the one that was last acted on. Both start as NaN.
	Label, Released, Weight float64
	// Learned says that the model was given a label for the row.
	Learned bool
}

var unmarked = mark{Label: math.NaN(), Released: math.NaN()}

type dueRow struct{ Place, Time int64 }

// stretch is some rows in a run of places, from first on.
type stretch struct {
	first int64
	rows  []row
	cells []float64
}

// width is the number of a kept row's cells.
func (j *Joiner) width() int { return len(j.inputs) + j.config.Recent }

// made counts the rows, with those that are no longer kept.
func (p *past) made() int64 { return p.Dropped + int64(len(p.Rows)) }

// oldest is the place of the first row that is kept.
func (p *past) oldest() int64 {
	if len(p.Sealed) > 0 {
		return p.Sealed[0].Place
	}
	return p.Dropped
}

// timeBack returns the time of the newest row (0) or of the one before it (1), or noTime.
func (p *past) timeBack(rows int) int64 {
	if rows >= len(p.Rows) {
		return noTime
	}
	return p.Rows[len(p.Rows)-1-rows].Time
}

// blockAt returns the index of the block with a sealed row.
func (p *past) blockAt(place int64) int {
	return sort.Search(len(p.Sealed), func(i int) bool { return p.Sealed[i].Place > place }) - 1
}

// row returns a kept row and its cells. Only setMark may change it.
func (j *Joiner) row(g *group, place int64) (*row, []float64) {
	p, width := &g.Past, j.width()
	if at := int(place - p.Dropped); at >= 0 {
		return &p.Rows[at], p.Cells[at*width:][:width]
	}
	s := j.open(p.Sealed[p.blockAt(place)])
	at := int(place - s.first)
	return &s.rows[at], s.cells[at*width:][:width]
}

func (j *Joiner) setMark(g *group, place int64, m mark) {
	r, _ := j.row(g, place)
	r.Mark = m
	if p := &g.Past; place < p.Dropped {
		p.Sealed[p.blockAt(place)].change(place, m)
	}
}

// lastUpTo returns the newest kept row whose key is at most some value, with its place, or nil. The key rises with the place.
func (j *Joiner) lastUpTo(g *group, most int64, key func(time, number int64) int64) (*row, int64) {
	p := &g.Past
	first, rows := p.Dropped, p.Rows
	if len(rows) == 0 || key(rows[0].Time, rows[0].Number) > most {
		after := sort.Search(len(p.Sealed), func(i int) bool { return key(p.Sealed[i].Time, p.Sealed[i].Number) > most })
		if after == 0 {
			return nil, -1
		}
		s := j.open(p.Sealed[after-1])
		first, rows = s.first, s.rows
	}
	at := len(rows) - 1
	if key(rows[at].Time, rows[at].Number) > most {
		at = sort.Search(at, func(i int) bool { return key(rows[i].Time, rows[i].Number) > most }) - 1
	}
	return &rows[at], first + int64(at)
}

// rowUpTo returns the newest kept row at or before a time, with its place, or nil and -1.
func (j *Joiner) rowUpTo(g *group, t int64) (*row, int64) {
	return j.lastUpTo(g, t, func(time, _ int64) int64 { return time })
}

// placeAt returns the place of the row at a time, or -1.
func (j *Joiner) placeAt(g *group, t int64) int64 {
	if r, place := j.rowUpTo(g, t); r != nil && r.Time == t {
		return place
	}
	return -1
}

// placeNumbered returns -1 if that row is no longer kept.
func (j *Joiner) placeNumbered(g *group, number int64) int64 {
	if r, place := j.lastUpTo(g, number, func(_, number int64) int64 { return number }); r != nil && r.Number == number {
		return place
	}
	return -1
}

// keepRow adds a row with these inputs, gives it out, and drops the rows that have waited long enough.
func (j *Joiner) keepRow(g *group, t int64, inputs []float64) {
	p := &g.Past
	p.Cells = append(p.Cells, inputs...)
	for i := range j.config.Recent {
		value := math.NaN()
		if i < len(g.Recent) {
			value = g.Recent[len(g.Recent)-1-i].Value
		}
		p.Cells = append(p.Cells, value)
	}
	p.Rows = append(p.Rows, row{t, j.NextRow, unmarked})
	j.unsealLags(p)
	j.emitRow(g, inputs)
	j.forget(p)
	if j.shelf.fetch != nil {
		j.seal(p)
	}
}

// waits reports whether the row at a place and time can still take a label.
func (j *Joiner) waits(p *past, place, t int64) bool {
	if place >= p.made()-2 {
		return true
	}
	// Time goes by the row before the newest, whose clock may yet prove wrong.
	return j.config.Target != "" && (place >= p.made()-int64(j.config.delay())-1 || t >= p.timeBack(1)-j.patience())
}

// patience is how long a row waits for its label.
func (j *Joiner) patience() int64 { return max(j.wait, j.config.DelayTime.Microseconds()+j.step) }

// forget drops the rows that neither wait nor are the lags of one that does.
func (j *Joiner) forget(p *past) {
	longest := int64(j.longest)
	for len(p.Sealed) > 0 && !j.waits(p, p.Sealed[0].Place, p.Sealed[0].Time) {
		// The last row to have a lag in the block may be sealed too. The start of the next block then stands for its time.
		user := p.Sealed[0].Place + int64(p.Sealed[0].Count) - 1 + longest
		t := p.Rows[min(max(user-p.Dropped, 0), int64(len(p.Rows)-1))].Time
		if next := p.blockAt(user) + 1; next < len(p.Sealed) {
			t = p.Sealed[next].Time
		}
		if j.waits(p, user, t) {
			break
		}
		p.Sealed[0], p.Sealed = nil, p.Sealed[1:]
	}
	for len(p.Sealed) == 0 && len(p.Rows) > j.longest && !j.waits(p, p.Dropped+longest, p.Rows[longest].Time) {
		p.Rows, p.Cells, p.Dropped = p.Rows[1:], p.Cells[j.width():], p.Dropped+1
	}
	for len(p.Runs) > 1 && len(p.Rows) > 1 && p.Runs[1].Time < p.timeBack(1)-j.patience() {
		p.Runs = p.Runs[1:]
	}
}

// dropAfter takes back the rows after a time, whose clock was wrong.
func (j *Joiner) dropAfter(g *group, t int64) {
	p := &g.Past
	_, last := j.rowUpTo(g, t)
	end := max(last+1, p.oldest())
	for end < p.Dropped {
		p.Rows, p.Cells = nil, nil
		if n := len(p.Sealed) - 1; p.Sealed[n].Place >= end {
			p.Sealed, p.Dropped = p.Sealed[:n], p.Sealed[n].Place
		} else {
			j.unseal(p)
		}
	}
	n := int(end - p.Dropped)
	p.Rows, p.Cells = p.Rows[:n], p.Cells[:n*j.width()]
	p.Due = slices.DeleteFunc(p.Due, func(d dueRow) bool { return d.Place >= end })
	j.unsealLags(p)
}

// appendNewest appends the features of the newest row.
func (j *Joiner) appendNewest(dst []float64, g *group) []float64 {
	return j.appendFeatures(dst, g, g.Past.made()-1)
}

// appendFeatures appends a kept row's inputs, their lags, and its recent labels.
func (j *Joiner) appendFeatures(dst []float64, g *group, place int64) []float64 {
	r, cells := j.row(g, place)
	start := len(dst)
	dst = append(dst, cells[:len(j.inputs)]...)
	for _, lag := range j.config.Lags {
		earlier := j.cellsBefore(g, place, r.Time, lag)
		for _, input := range j.lagged {
			if earlier == nil {
				dst = append(dst, math.NaN())
			} else {
				dst = append(dst, earlier[input])
			}
		}
	}
	dst = append(dst, cells[len(j.inputs):]...)
	if r.Number < j.Pushed {
		j.fillIn(dst[start:], g, r)
	}
	return dst
}

// cellsBefore returns those of the row some steps before the one at a place and time, or nil. The steps of an outage count.
func (j *Joiner) cellsBefore(g *group, place, t int64, steps int) []float64 {
	place, t = place-int64(steps), t-int64(steps)*j.step
	if place >= g.Past.oldest() {
		if r, cells := j.row(g, place); j.config.Every == 0 || r.Time == t {
			return cells
		}
	}
	if j.config.Every == 0 {
		return nil
	} else if place = j.placeAt(g, t); place < 0 {
		return nil
	}
	_, cells := j.row(g, place)
	return cells
}
