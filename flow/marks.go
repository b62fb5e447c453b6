package flow

import (
	"cmp"
	"maps"
	"slices"
)

// maxSources bounds the sources whose repeats are recognised.
const maxSources = 1024

// marks holds the newest batch of each source. A source has one publish in
// flight, so a number that is not above its mark is a repeat.
type marks map[string]mark

type mark struct {
	Batch uint64 `json:"batch"`
	// Seq is the batch's place in the log. The source that has been silent longest is forgotten first.
	Seq uint64 `json:"seq"`
}

func (m marks) clone() marks {
	copied := make(marks, len(m))
	maps.Copy(copied, m)
	return copied
}

func (m marks) repeats(o origin) bool {
	last, known := m[o.source]
	return known && o.batch <= last.Batch
}

// admit reports whether a batch is new, and if so records it.
func (m marks) admit(o origin, seq uint64) bool {
	if o.source == "" {
		return true
	}
	if m.repeats(o) {
		return false
	}
	m[o.source] = mark{Batch: o.batch, Seq: seq}
	if len(m) > maxSources {
		delete(m, slices.MinFunc(slices.Collect(maps.Keys(m)), func(a, b string) int { return cmp.Compare(m[a].Seq, m[b].Seq) }))
	}
	return true
}
