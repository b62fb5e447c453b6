package feed

import (
	"context"
	"time"

	"github.com/kernflow/kernflow/flow/internal/lease"
)

const progressKey = "feed"

// progress is the state record with the feed's lease, and how far its holders have come.
type progress struct {
	lease.Holder
	// Published is the batch number up to which the log has all that the feed gave.
	Published uint64 `json:"published"`
	// Snapshot names the object with the state after the message Through.
	Snapshot string   `json:"snapshot,omitempty"`
	Through  uint64   `json:"through,omitempty"`
	Notes    []string `json:"notes,omitempty"`
}

const (
	batchBits = 24
	// lastBatch is no batch's count. Publishing it marks a message as done.
	lastBatch = 1<<batchBits - 1
)

// batchNumber joins a message's sequence and a count of its batches, so that a replay numbers each batch as before.
func batchNumber(seq, count uint64) uint64 { return seq<<batchBits | count }

// joined returns the newest message whose batches are all in the log.
func (p progress) joined() uint64 { return max((p.Published+1)>>batchBits, 1) - 1 }

func (j *join) markPublished(batch uint64) {
	j.progress.Published, j.unsaved = max(j.progress.Published, batch), true
}

func (j *join) save(ctx context.Context) error {
	if j.at >= j.progress.joined() { // during a replay, the joiner's notes are older than the stored ones
		j.progress.Notes = j.joiner.Notes()
	}
	j.unsaved, j.savedAt = false, time.Now()
	return j.lease.Store(ctx, j.progress)
}

// saveAfter saves what has changed, if the last save is at least that old.
func (j *join) saveAfter(ctx context.Context, age time.Duration) error {
	if !j.unsaved || time.Since(j.savedAt) < age {
		return nil
	}
	return j.save(ctx)
}
