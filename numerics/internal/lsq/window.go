package lsq

import (
	"context"
	"slices"

	"github.com/kernflow/kernflow/numerics/internal/data"
)

// Window fits a plane to the newest samples of a stream, and never changes. It keeps the factors of blocks of samples, and
// only ever merges them, so a sample that has left leaves no error. Where blocks begin, and the order in which they merge,
// follow from places in the stream alone, so how the samples were batched changes no bit.
type Window struct {
	size    int
	divisor []float64
	// The window holds the samples from place start to end: head, then trees, then tail.
	start, end int64
	// head is what remains of the oldest complete block, and tail is the block that is filling.
	head, tail data.Samples
	trees      []*tree
	// middle is the factor of all trees, or nil.
	middle *factor
}

// tree is one block of samples, or two trees of one size. It starts at a multiple of its size.
type tree struct {
	*factor
	samples      data.Samples
	older, newer *tree
}

// NewWindow returns an empty window, whose first sample will have the given place in the stream.
func NewWindow(size int, divisor []float64, start int64) *Window {
	return &Window{size: size, divisor: divisor, start: start, end: start}
}

// blockRows are few, as the samples at both ends are factored for each plane, but take more memory than their factors.
func (w *Window) blockRows() int { return max(128, 4*len(w.divisor)) }

// Add returns a new window with the given checked samples as its newest, and its plane.
func (w *Window) Add(ctx context.Context, samples data.Samples) (*Window, *Plane, error) {
	next, t := *w, NewQR(len(w.divisor))
	next.trees = slices.Clone(w.trees)
	end := w.end + int64(len(samples.Y))
	next.dropBefore(end - int64(w.size))
	err := next.push(ctx, t, samples.Newest(w.size))
	switch {
	case err != nil:
	case len(next.trees) == 0:
		next.trees, next.middle = nil, nil
	case !slices.Equal(next.trees, w.trees):
		parts := make([]*factor, len(next.trees))
		for i, tree := range next.trees {
			parts[i] = tree.factor
		}
		next.middle, err = merged(ctx, t, parts...)
	}
	if err != nil {
		return nil, nil, err
	}
	plane, err := next.fit(ctx, t)
	return &next, plane, err
}

func (w *Window) fit(ctx context.Context, t *QR) (*Plane, error) {
	ends := joined(w.head, w.tail)
	if w.middle == nil {
		return about(ends, data.StatsOf(ends.X).Centring(w.divisor)).Add(ctx, ends)
	}
	return w.middle.extended(ctx, t, ends)
}

// dropBefore forgets the samples before a place, which may lie beyond the end.
func (w *Window) dropBefore(place int64) {
	for w.start < min(place, w.end) {
		oldest := &w.head
		if len(oldest.Y) == 0 {
			oldest = &w.tail
		}
		count := int(min(place-w.start, int64(len(oldest.Y))))
		*oldest, w.start = oldest.Slice(count, len(oldest.Y)), w.start+int64(count)
		if len(oldest.Y) == 0 {
			*oldest = data.Samples{}
			w.openOldestBlock()
		}
	}
	w.start, w.end = max(w.start, place), max(w.end, place)
}

// openOldestBlock makes it the head, and keeps the rest of its tree.
func (w *Window) openOldestBlock() {
	if len(w.trees) == 0 {
		return
	}
	for first := w.trees[0]; first.older != nil; first = first.older {
		w.trees = slices.Replace(w.trees, 0, 1, first.older, first.newer)
	}
	w.head = w.trees[0].samples
	w.trees = slices.Delete(w.trees, 0, 1)
}

func (w *Window) push(ctx context.Context, t *QR, samples data.Samples) error {
	for len(samples.Y) > 0 {
		room := w.blockRows() - int(w.end%int64(w.blockRows()))
		count := min(room, len(samples.Y))
		w.tail, w.end = joined(w.tail, samples.Slice(0, count)), w.end+int64(count)
		samples = samples.Slice(count, len(samples.Y))
		if count == room {
			if err := w.closeTail(ctx, t); err != nil {
				return err
			}
		}
	}
	return nil
}

// closeTail makes a tree of the newest block, and merges trees as a binary counter carries.
func (w *Window) closeTail(ctx context.Context, t *QR) (err error) {
	newest := &tree{samples: w.tail}
	w.tail = data.Samples{}
	if len(w.head.Y) == 0 {
		w.head = newest.samples
		return nil
	}
	// No slack: a feature that is constant in this block may not be so in the window.
	newest.factor = about(newest.samples, data.Scaling{Centre: data.StatsOf(newest.samples.X).Means(), Divisor: w.divisor})
	err = newest.count(ctx, t, newest.samples)
	for last := len(w.trees) - 1; err == nil && last >= 0 && w.trees[last].Count == newest.Count && w.end%(2*int64(newest.Count)) == 0; last-- {
		newest = &tree{older: w.trees[last], newer: newest}
		w.trees = slices.Delete(w.trees, last, last+1)
		newest.factor, err = merged(ctx, t, newest.older.factor, newest.newer.factor)
	}
	w.trees = append(w.trees, newest)
	return err
}

// Samples returns a copy of the samples, oldest first, and the place of the first in the stream.
func (w *Window) Samples() (samples data.Samples, start int64) {
	blocks := []data.Samples{w.head}
	for _, tree := range w.trees {
		blocks = tree.appendBlocks(blocks)
	}
	return joined(append(blocks, w.tail)...), w.start
}

func (t *tree) appendBlocks(blocks []data.Samples) []data.Samples {
	if t.older == nil {
		return append(blocks, t.samples)
	}
	return t.newer.appendBlocks(t.older.appendBlocks(blocks))
}

// joined copies the parts, of which at least one has samples, into one.
func joined(parts ...data.Samples) data.Samples {
	var x, y, weights [][]float64
	for _, part := range parts {
		x, y, weights = append(x, part.X.Data), append(y, part.Y), append(weights, part.Weights)
	}
	all := data.Samples{X: data.Matrix{Data: slices.Concat(x...)}, Y: slices.Concat(y...), Weights: slices.Concat(weights...)}
	all.X.Rows, all.X.Cols = len(all.Y), len(all.X.Data)/len(all.Y)
	return all
}
