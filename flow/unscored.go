package flow

import (
	"slices"
	"sync"
	"time"

	"github.com/kernflow/kernflow/codec"
)

// learnedBatch is a batch of samples, by the model that it made.
type learnedBatch struct {
	seq    uint64
	time   time.Time
	digest string
	model  Scorer
	rows   int
	scores *codec.Batch
}

// unscoredBatches holds the newest batches of samples until some worker has recorded their scores. A nil one holds none.
type unscoredBatches struct {
	mu      sync.Mutex
	batches []learnedBatch
	rows    int
	// through is the last sequence that was added. A second replay adds nothing up to it.
	through uint64
}

func (u *unscoredBatches) add(v *version, seq uint64, stored time.Time, rows int) {
	model, scores := v.model.(Scorer)
	if u == nil || !scores || rows == 0 {
		return
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	if seq <= u.through {
		return
	}
	u.batches, u.rows, u.through = append(u.batches, learnedBatch{seq: seq, time: stored, digest: v.pointer.Digest, model: model, rows: rows}), u.rows+rows, seq
	for u.rows-u.batches[0].rows >= mostScored {
		u.dropOldest()
	}
}

func (u *unscoredBatches) dropOldest() {
	u.rows -= u.batches[0].rows
	u.batches[0], u.batches = learnedBatch{}, u.batches[1:]
}

func (u *unscoredBatches) dropThrough(seq uint64) {
	u.mu.Lock()
	defer u.mu.Unlock()
	for len(u.batches) > 0 && u.batches[0].seq <= seq {
		u.dropOldest()
	}
}

// clear is for a log that went back.
func (u *unscoredBatches) clear() {
	if u != nil {
		u.mu.Lock()
		defer u.mu.Unlock()
		u.batches, u.rows, u.through = nil, 0, 0
	}
}

func (u *unscoredBatches) all() []learnedBatch {
	u.mu.Lock()
	defer u.mu.Unlock()
	return slices.Clone(u.batches)
}

func (u *unscoredBatches) isEmpty() bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	return len(u.batches) == 0
}
