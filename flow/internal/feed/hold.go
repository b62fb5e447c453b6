package feed

import (
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/kernflow/kernflow/flow/internal/jet"
)

// In a rush of small messages, the rows of several go as one batch, under the number of the last. A row costs three synced writes otherwise.
// Only the feed's own messages and their times decide this, so a replay makes the same batches. No snapshot is taken while rows are held.

const (
	// A rush is more than one message in each holdFor, for longer than a burst of rushAfter/holdFor.
	holdFor, rushAfter = 50 * time.Millisecond, 2 * time.Second
	// If the rush has ended, a tick ends the hold after tickAfter.
	tickAfter = 3 * holdFor
	// mostHeldBytes bounds the messages of one hold, as the feed must keep them.
	mostHeldBytes = 64 << 10
)

// hold is the steps that have yet to be published, and how long they have waited for those of further messages.
type hold struct {
	gathered
	since time.Time
	bytes int64
}

// mayHold reports whether the steps up to a message wait for the next. It must see every message once.
func (j *join) mayHold(msg *jetstream.RawStreamMsg) bool {
	s, h := &j.state, &j.held
	if !s.Turns || msg.Subject != j.Streams.Subject("readings") {
		return false
	}
	if s.Busy = msg.Time.Add(min(max(s.Busy.Sub(msg.Time), -rushAfter), 0) + holdFor); h.since.IsZero() {
		h.since = msg.Time
	}
	h.bytes += jet.StoredSize(len(msg.Data))
	return len(h.steps) > 0 && s.Busy.After(msg.Time) && msg.Time.Sub(h.since).Abs() < holdFor && h.bytes < int64(min(s.BatchBytes/4, mostHeldBytes))
}

func (j *join) holds() bool { return len(j.held.steps) > 0 }

// due is the broker's time from which a tick would give something, or zero.
func (j *join) due() time.Time {
	due := j.joiner.Due()
	if end := j.held.since.Add(tickAfter); j.holds() && (due.IsZero() || end.Before(due)) {
		return end
	}
	return due
}
