package nats

import (
	"encoding/json"

	"github.com/kernflow/kernflow/internal/connector/remote"
)

// ledger is a [remote.Ledger] of the newest message taken from each stream.
type ledger map[string]newest

type newest struct {
	Sequence uint64 `json:"seq"`
	// Time, in nanoseconds, tells a redelivery from a message of a stream that was made anew, and counts from 1 again.
	Time int64 `json:"time"`
}

func (l ledger) Restore(saved []byte) error { return json.Unmarshal(saved, &l) }

func (l ledger) Admit(d remote.Delivery) bool {
	last, stored := l[d.ID.Stream], d.Arrived.UnixNano()
	if d.ID.Sequence <= last.Sequence && stored <= last.Time {
		return false
	}
	l[d.ID.Stream] = newest{d.ID.Sequence, max(stored, last.Time)}
	return true
}

func (l ledger) Save() []byte {
	saved, _ := json.Marshal(l) // it has only numbers
	return saved
}
