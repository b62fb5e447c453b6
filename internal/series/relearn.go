package series

import (
	"math"
	"slices"
)

// A label may come before the late readings of its row. It is then learned again, or for the first time, when they have come.

// mostOrphans bounds the labels of a group that are kept without a row.
const mostOrphans = 1000

// lacksReading reports whether an input or a lag is missing among some features.
func (j *Joiner) lacksReading(features []float64) bool {
	return slices.ContainsFunc(features[:len(features)-j.config.Recent], math.IsNaN)
}

// keepOrphan lists a label that has no row, and keeps it in case a backlog makes one.
func (j *Joiner) keepOrphan(g *group, l label) {
	j.noteNoRow(g.Name, l)
	if c := &g.Clock; c.Tags != nil {
		c.Orphans = slices.DeleteFunc(c.Orphans, func(o label) bool { return o.Time == l.Time || o.Time < l.Time-j.patience() })
		if !math.IsNaN(l.Value) {
			c.Orphans = append(c.Orphans[max(len(c.Orphans)-mostOrphans+1, 0):], l)
		}
	}
}

// relearn gives the samples that the newest late readings have changed. It runs once in a tick, however many messages bring those.
func (j *Joiner) relearn(g *group) {
	c, b := &g.Clock, &g.Clock.Backlog
	if !b.HasNews || j.Timer.Now < b.Relearned+j.tickEvery() {
		return
	}
	b.HasNews, b.Relearned = false, j.Timer.Now
	_, first := j.rowUpTo(g, b.NewsFrom)
	_, last := j.rowUpTo(g, b.NewsTo+j.hold+int64(j.longest+1)*j.step)
	if j.config.Every == 0 {
		last += int64(j.longest)
	}
	for place := max(first, g.Past.oldest()); place <= min(last, g.Past.made()-1); place++ {
		if r, _ := j.row(g, place); r.Mark.Learned && !math.IsNaN(r.Mark.Released) {
			j.relearnRow(g, *r, place)
		}
	}
	for i := range g.Guard.Held {
		if s := &g.Guard.Held[i].Row; s.Time >= b.NewsFrom {
			j.addBacklog(s.Features, g, s.Time)
		}
	}
	c.Orphans = slices.DeleteFunc(c.Orphans, func(l label) bool {
		if l.Time < b.NewsFrom-j.step {
			return false
		}
		t, features := j.backlogRow(g, l.Time)
		if features == nil || j.lacksReading(features) {
			return false
		}
		j.Problems.forgetNoRow(g.Name, l)
		j.learnForBacklog(g, t, features, l)
		return true
	})
}

func (j *Joiner) relearnRow(g *group, r row, place int64) {
	b, features := &g.Clock.Backlog, j.appendFeatures(nil, g, place)
	before, wasMended := b.Mended[r.Number]
	if !wasMended {
		before = fingerprintOf(features)
	}
	lacked := !wasMended && j.lacksReading(features)
	if j.addBacklog(features, g, r.Time); j.lacksReading(features) || fingerprintOf(features) == before {
		return
	} else if lacked {
		j.Problems.Lacking = max(j.Problems.Lacking-1, 0)
		// Only a model that imputes has the earlier sample, and a replacement would be lost on any other.
		j.learn(g, sample{r.Number, r.Time, features, math.NaN(), r.Mark.Weight}, place)
	}
	b.noteMended(r.Number, features)
	j.learn(g, sample{r.Number, r.Time, features, r.Mark.Released, r.Mark.Weight}, place)
}

// completeSample puts the backlog into a live sample, and counts it if it still lacks a reading.
func (j *Joiner) completeSample(g *group, s *sample, isFirst bool) {
	if g.Clock.Tags == nil {
		return
	}
	before := fingerprintOf(s.Features)
	if j.addBacklog(s.Features, g, s.Time); !j.lacksReading(s.Features) {
		if fingerprintOf(s.Features) != before {
			g.Clock.Backlog.noteMended(s.Row, s.Features)
		}
	} else if isFirst {
		j.Problems.Lacking++
	}
}

func (b *backlog) noteMended(row int64, features []float64) {
	const most = 10_000 // to forget one only costs learning its label again
	if b.Mended == nil || len(b.Mended) >= most {
		b.Mended = map[int64]uint64{}
	}
	b.Mended[row] = fingerprintOf(features)
}

// unlearnFrom withdraws the labels of the rows from a time on, whose clock was wrong.
func (j *Joiner) unlearnFrom(g *group, t int64) {
	_, last := j.rowUpTo(g, t-1)
	for place := max(last+1, g.Past.oldest()); place < g.Past.made(); place++ {
		r, _ := j.row(g, place)
		j.noteNoRow(g.Name, label{Time: r.Time, Value: r.Mark.Label})
		if r.Mark.Learned {
			j.learn(g, sample{r.Number, r.Time, j.appendFeatures(nil, g, place), math.NaN(), r.Mark.Weight}, place)
		}
	}
}
