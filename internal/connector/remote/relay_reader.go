package remote

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"time"
)

// relayReader is a [Subscriber] to a relay, and its own [Ledger].
type relayReader struct {
	relay *Relay
	name  string
	log   *slog.Logger
	// taken is the last message that was admitted.
	taken relayPosition
}

type relayPosition struct {
	ID     string `json:"id"`
	Number uint64 `json:"number"`
}

// Reader returns a subscriber for one of the names of KeepFor. It serves one source.
func (r *Relay) Reader(name string, log *slog.Logger) Subscriber {
	return &relayReader{relay: r, name: name, log: log}
}

func (*relayReader) Window() int { return MaxBatch }

// Subscribe starts with the oldest message that is kept, and leaves it to Admit to drop those that were taken.
func (s *relayReader) Subscribe(ctx context.Context, _ string, deliver func(Delivery)) error {
	spool, err := s.relay.open(ctx)
	_, rewinds := s.relay.news()
	for from := uint64(1); err == nil; {
		appended, now := s.relay.news()
		if now != rewinds {
			return Permanent(errors.New("the broker's store went back"))
		}
		var damaged error
		err = spool.Read(ctx, from, func(data []byte, _, next uint64) {
			var record relayRecord
			if err := json.Unmarshal(data, &record); err != nil || damaged != nil {
				damaged = errors.Join(damaged, err)
				return
			}
			for i, m := range record.Messages {
				deliver(Delivery{Message: m, ID: ID{Stream: record.ID, Sequence: record.First + uint64(i)}})
			}
			deliver(Delivery{Skip: true, Ack: func(bool) { s.relay.noteStored(s.name, next, rewinds) }})
			from = next
		})
		if damaged != nil {
			err = fmt.Errorf("the stored messages are damaged: %w", damaged)
		} else if err == nil {
			select {
			case <-appended:
			case <-ctx.Done():
				err = ctx.Err()
			}
		}
	}
	return Permanent(err)
}

// news returns a channel that is closed at the next record, and the count of rewinds.
func (r *Relay) news() (<-chan struct{}, int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.appended, r.rewinds
}

func (r *Relay) noteStored(name string, next uint64, rewinds int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if reader := r.readers[name]; reader != nil && rewinds == r.rewinds && next > reader.next {
		reader.next, reader.moved = next, time.Now()
	}
}

func (s *relayReader) Restore(saved []byte) error { return json.Unmarshal(saved, &s.taken) }

func (s *relayReader) Admit(d Delivery) bool {
	if d.ID.Stream == s.taken.ID {
		if d.ID.Sequence <= s.taken.Number {
			return false
		} else if missed := d.ID.Sequence - s.taken.Number - 1; missed > 0 {
			s.log.Error("messages came while the model was out of the file, or stuck until there was no more room; it goes on without them", "missed", missed)
		}
	}
	s.taken = relayPosition{d.ID.Stream, d.ID.Sequence}
	return true
}

func (s *relayReader) Save() []byte {
	saved, _ := json.Marshal(s.taken) // it has only a number and text
	return saved
}
