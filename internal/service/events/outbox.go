package events

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/kernflow/kernflow/internal/base/durable"
	"github.com/kernflow/kernflow/internal/connector/remote"
)

// Outbox keeps events as numbered files, until each destination has taken them. It is safe for concurrent use.
type Outbox struct {
	dir     string
	senders []*Sender
	stop    context.CancelFunc
	running sync.WaitGroup

	mu sync.Mutex
	// The files from first to before next are kept. changed is closed when next or a sender's place moves.
	first, next uint64
	changed     chan struct{}
	// places has the next file of each sender. One that is new starts with the oldest, so a mended URL gets what has waited.
	places map[string]uint64
}

const placesName, eventsSuffix = "sent.json", ".events"

// Open starts to send what a folder holds. The caller must have the folder to itself.
func Open(dir string, senders []*Sender) (*Outbox, error) {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, err
	}
	o := &Outbox{dir: dir, senders: senders, changed: make(chan struct{}), places: map[string]uint64{}}
	stored := map[string]uint64{}
	if err := o.load(placesName, &stored); err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	for _, place := range stored {
		o.next = max(o.next, place)
	}
	found := false
	for _, entry := range entries {
		if number, err := strconv.ParseUint(strings.TrimSuffix(entry.Name(), eventsSuffix), 10, 64); err == nil {
			if o.next = max(o.next, number+1); !found {
				o.first, found = number, true
			}
		}
	}
	if !found {
		o.first = o.next
	}
	for _, s := range senders {
		o.places[s.id] = max(stored[s.id], o.first)
	}
	ctx, stop := context.WithCancel(context.Background())
	o.stop = stop
	for _, s := range senders {
		o.running.Go(func() { o.send(ctx, s) })
	}
	return o, nil
}

// load leaves the value alone if there is no such file.
func (o *Outbox) load(name string, into any) error {
	text, err := os.ReadFile(filepath.Join(o.dir, name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err == nil {
		err = json.Unmarshal(text, into)
	}
	if err != nil {
		return fmt.Errorf("%s cannot be read: %w", filepath.Join(o.dir, name), err)
	}
	return nil
}

func (o *Outbox) store(name string, value any) error {
	text, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return durable.WriteFile(filepath.Join(o.dir, name), bytes.NewReader(text))
}

func fileName(number uint64) string { return fmt.Sprintf("%020d%s", number, eventsSuffix) }

// Add returns once the events are on disk.
func (o *Outbox) Add(events []Event) error {
	if len(events) == 0 {
		return nil
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if err := o.store(fileName(o.next), events); err != nil {
		return err
	}
	o.next++
	o.notify()
	return nil
}

func (o *Outbox) notify() {
	close(o.changed)
	o.changed = make(chan struct{})
}

// placeOf returns a sender's next file, and whether that exists yet.
func (o *Outbox) placeOf(s *Sender) (place uint64, waits bool, changed <-chan struct{}) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.places[s.id], o.places[s.id] < o.next, o.changed
}

func (o *Outbox) send(ctx context.Context, s *Sender) {
	defer s.publisher.Close()
	for ctx.Err() == nil {
		place, waits, changed := o.placeOf(s)
		if !waits {
			select {
			case <-changed:
			case <-ctx.Done():
			}
			continue
		}
		var events []Event
		if s.retry(ctx, func() error { return o.load(fileName(place), &events) }) {
			unsent := make([]remote.Object, len(events))
			for i, e := range events {
				unsent[i].Key = e.Key
				unsent[i].JSON, _ = json.Marshal(e) // it has only text
			}
			_ = s.send(ctx, unsent, o.dir) && s.retry(ctx, func() error { return o.advance(s, place+1) })
		}
	}
}

// advance notes a sender's place, and deletes the files that all have.
func (o *Outbox) advance(s *Sender, place uint64) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.places[s.id] = place
	if err := o.store(placesName, o.places); err != nil {
		return err
	}
	for _, other := range o.places {
		place = min(place, other)
	}
	for ; o.first < place; o.first++ {
		if err := os.Remove(filepath.Join(o.dir, fileName(o.first))); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	o.notify()
	return nil
}

// Close stops sending, once all is sent or no destination has taken anything for some time. It names one that still lacks events.
func (o *Outbox) Close(patience time.Duration) (err error) {
	defer o.running.Wait()
	defer o.stop()
	for _, s := range o.senders {
		for _, waits, changed := o.placeOf(s); waits; _, waits, changed = o.placeOf(s) {
			select {
			case <-changed:
			case <-time.After(patience):
				return fmt.Errorf("some events have not reached %s, and wait in %s for the next start", s.title, o.dir)
			}
		}
	}
	return nil
}
