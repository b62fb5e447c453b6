package feed

import (
	"context"
	"slices"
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
	Snapshot string `json:"snapshot,omitempty"`
	Through  uint64 `json:"through,omitempty"`
	// Notes and Problem are the joiner's.
	Notes   []Note `json:"noted,omitempty"`
	Problem string `json:"problem,omitempty"`
	// Waits says that the joiner holds rows back until a tick.
	Waits bool `json:"waits,omitempty"`
	// Moved is the broker's time at which a holder last published something, or found no message waiting.
	Moved time.Time `json:"moved,omitzero"`
	// StoreFull says why the last snapshot failed, if it was for want of room.
	StoreFull string `json:"store_full,omitempty"`
	// Full says that the holder waits for room in the log.
	Full bool `json:"full,omitempty"`

	// place and Memory are the holder's, for its successor to read if it dies.
	place
	Memory  uint64  `json:"memory,omitempty"`
	Crashes crashes `json:"crashes,omitzero"`
	// SetAside has the messages since the snapshot that are skipped, because they kill workers.
	SetAside []uint64 `json:"set_aside,omitempty"`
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
	if j.unsaved = true; batch > j.progress.Published {
		j.progress.Published, j.progress.Moved = batch, j.now()
	}
}

func (j *join) save(ctx context.Context) error {
	p := &j.progress
	if j.joiner != nil && j.at >= p.joined() { // during a replay, the joiner's notes are older than the stored ones
		p.Notes, p.Problem, p.Waits = dated(j.joiner.Notes(), p.Notes, j.now()), j.joiner.Problem(), !j.due().IsZero()
	}
	j.recorded, j.unsaved, j.savedAt = p.place, false, time.Now()
	stored := *p
	stored.Crashes.Workers, stored.SetAside = slices.Clone(p.Crashes.Workers), slices.Clone(p.SetAside) // renewals write them again
	return j.lease.Store(ctx, stored)
}

// dated gives the notes that are new the time now.
func dated(notes, earlier []Note, now time.Time) []Note {
	for i, note := range notes {
		notes[i].Changed = now
		if at := slices.IndexFunc(earlier, func(e Note) bool { return e.Text == note.Text }); at >= 0 {
			notes[i].Changed = earlier[at].Changed
		}
	}
	return notes
}

// saveAfter saves what has changed, if the last save is at least that old.
func (j *join) saveAfter(ctx context.Context, age time.Duration) error {
	if since := time.Since(j.savedAt); since < age || !j.unsaved && since < saveIdle+j.rest {
		return nil
	}
	return j.save(ctx)
}
