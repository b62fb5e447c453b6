package recorder

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/flow/internal/jet"
)

// Labels is a batch of samples that a model has learned.
type Labels struct {
	// Seq is the batch's place in the log, and Stored is when the broker stored it.
	Seq    uint64
	Stored time.Time
	// Digest identifies the model's file.
	Digest string
	Rows   int
	// Score returns the model's errors on up to n of the rows.
	Score func(ctx context.Context, n int) (*codec.Batch, error)

	scores *codec.Batch
}

// Unscored holds the newest labels until some worker has tallied their scores. It is safe for concurrent use.
type Unscored struct {
	mu      sync.Mutex
	batches []Labels
	rows    int
	// through is the last sequence that was added. A second replay of the log adds nothing up to it.
	through uint64
}

// Add drops the oldest batches that a round would not score.
func (u *Unscored) Add(l Labels) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if l.Seq <= u.through || l.Rows == 0 || l.Score == nil {
		return
	}
	u.batches, u.rows, u.through = append(u.batches, l), u.rows+l.Rows, l.Seq
	for u.rows-u.batches[0].Rows >= maxScored {
		u.dropOldest()
	}
}

// Clear is for a log that went back.
func (u *Unscored) Clear() {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.batches, u.rows, u.through = nil, 0, 0
}

func (u *Unscored) dropOldest() {
	u.rows -= u.batches[0].Rows
	u.batches[0], u.batches = Labels{}, u.batches[1:]
}

func (u *Unscored) dropThrough(seq uint64) {
	u.mu.Lock()
	defer u.mu.Unlock()
	for len(u.batches) > 0 && u.batches[0].Seq <= seq {
		u.dropOldest()
	}
}

func (u *Unscored) isEmpty() bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	return len(u.batches) == 0
}

// score returns all batches, with scores for the newest maxScored rows. A batch whose scoring fails has none.
func (u *Unscored) score(ctx context.Context) ([]Labels, error) {
	u.mu.Lock()
	batches := slices.Clone(u.batches)
	u.mu.Unlock()
	for i, left := len(batches)-1, maxScored; i >= 0 && left > 0 && ctx.Err() == nil; i-- {
		if scores, err := jet.CatchPanic(func() (*codec.Batch, error) { return batches[i].Score(ctx, left) }); err == nil && scores != nil {
			batches[i].scores, left = scores, left-scores.Rows()
		}
	}
	return batches, ctx.Err()
}
