package model

import (
	"context"
	"slices"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/model/drift"
)

// Replay answers every step-th of a history's samples as a live model would have, and unless frozen, learns them all.
// It takes every label, and corrects no answer. The model must have no groups.
func (m *Model) Replay(ctx context.Context, history *codec.Batch, step int, frozen bool) (replay drift.Replay, err error) {
	if !m.Learns() {
		return replay, errCannotLearn
	}
	p := m.parts()
	c := newCorrection(base{spec: &p.Spec, estimator: p.estimator}, drift.Correction{}, frozen)
	c.step = step
	const chunk = spareLabels / 2 // so that the layer still holds each chunk's labels
	var usable []int64
	for from := 0; from < history.Rows(); from += chunk {
		next, done, err := c.learn(ctx, samples{history.Slice(from, min(from+chunk, history.Rows())), p.encoding})
		if err != nil {
			return replay, err
		}
		c = next.(correction)
		for _, l := range c.labels.last(done.rows) {
			known, _ := slices.BinarySearch(usable, l.Position+1)
			replay.Outcomes, replay.Known, usable = append(replay.Outcomes, l.Outcome), append(replay.Known, known), append(usable, l.Usable)
			replay.Rows = append(replay.Rows, l.Position)
		}
	}
	return replay, nil
}
