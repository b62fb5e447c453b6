package flow

import (
	"cmp"
	"maps"
	"slices"
)

// maxSources bounds the sources whose repeats are recognised.
const maxSources = 1024

// watermarks holds the newest batch number of each source. A source has one publish
// in flight, so a number at or below its watermark is a duplicate.
type watermarks map[string]watermark

type watermark struct {
	Batch uint64 `json:"batch"`
	// Seq is the batch's place in the log. The source that has been silent longest is forgotten first.
	Seq uint64 `json:"seq"`
}

func (m watermarks) clone() watermarks {
	copied := make(watermarks, len(m))
	maps.Copy(copied, m)
	return copied
}

func (m watermarks) repeats(o origin) bool {
	last, known := m[o.source]
	return known && o.batch <= last.Batch
}

// admit reports whether a batch is new, and if so records it.
func (m watermarks) admit(o origin, seq uint64) bool {
	if o.source == "" {
		return true
	}
	if m.repeats(o) {
		return false
	}
	m[o.source] = watermark{Batch: o.batch, Seq: seq}
	if len(m) > maxSources {
		delete(m, slices.MinFunc(slices.Collect(maps.Keys(m)), func(a, b string) int { return cmp.Compare(m[a].Seq, m[b].Seq) }))
	}
	return true
}
