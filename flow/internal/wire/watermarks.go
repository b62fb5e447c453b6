package wire

import (
	"cmp"
	"maps"
	"slices"
)

// maxSources bounds the sources whose repeats are recognised.
const maxSources = 1024

// Watermarks holds the newest batch number of each source. A source has one publish
// in flight, so a number at or below its watermark is a duplicate.
type Watermarks map[string]watermark

type watermark struct {
	Batch uint64 `json:"batch"`
	// Seq is the batch's place in the log. The source that has been silent longest is forgotten first.
	Seq uint64 `json:"seq"`
}

// Clone never returns nil.
func (m Watermarks) Clone() Watermarks {
	copied := make(Watermarks, len(m))
	maps.Copy(copied, m)
	return copied
}

// Repeats reports whether a batch was seen before.
func (m Watermarks) Repeats(o Origin) bool {
	last, known := m[o.Source]
	return known && o.Batch <= last.Batch
}

// Admit reports whether a batch is new, and if so records it.
func (m Watermarks) Admit(o Origin, seq uint64) bool {
	if o.Source == "" {
		return true
	}
	if m.Repeats(o) {
		return false
	}
	m[o.Source] = watermark{Batch: o.Batch, Seq: seq}
	if len(m) > maxSources {
		delete(m, slices.MinFunc(slices.Collect(maps.Keys(m)), func(a, b string) int { return cmp.Compare(m[a].Seq, m[b].Seq) }))
	}
	return true
}
