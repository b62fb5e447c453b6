package remote

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/kernflow/kernflow/internal/table/message"
)

// Spool keeps a relay's records on the broker. flow.Spool describes the methods.
type Spool interface {
	Resume(ctx context.Context) (record []byte, place uint64, err error)
	Append(ctx context.Context, record []byte, makeRoom func(context.Context) error) (place uint64, err error)
	Read(ctx context.Context, from uint64, visit func(record []byte, place, next uint64)) error
	Trim(ctx context.Context, place uint64) error
}

// Relay shares one subscription among several readers. It stores the messages as they came, atomically with the
// subscriber's ledger, so each reader takes every message once and none has to wait for another.
type Relay struct {
	link *Link
	// name is the subscription's on the server.
	name string
	open func(context.Context) (Spool, error)

	mu      sync.Mutex
	readers map[string]*readerState
	// newest is the place of the newest record, and id its ID. appended is closed when they change.
	newest   uint64
	id       string
	appended chan struct{}
	// rewinds counts the times that the spool was found to have gone back.
	rewinds int
}

// readerState says that a reader has stored all before the place next, since the time moved.
type readerState struct {
	next  uint64
	moved time.Time
}

// relayRecord is some messages, numbered from First, and the ledger that follows them. ID tells the spool from one that had its name before.
type relayRecord struct {
	ID       string            `json:"id"`
	First    uint64            `json:"first"`
	Ledger   []byte            `json:"ledger,omitempty"`
	Messages []message.Message `json:"messages,omitempty"`
}

const (
	trimInterval = 10 * time.Second
	// stuckAfter is how long a reader may stand still before a full spool goes on without it.
	stuckAfter = time.Minute
)

// NewRelay does not connect.
func NewRelay(link *Link, name string, open func(context.Context) (Spool, error)) *Relay {
	return &Relay{link: link, name: name, open: open, appended: make(chan struct{})}
}

// KeepFor names all readers. Messages are kept until each of them has stored them, whether it is running or not.
func (r *Relay) KeepFor(names []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	readers := map[string]*readerState{}
	for _, name := range names {
		readers[name] = cmp.Or(r.readers[name], &readerState{moved: time.Now()})
	}
	r.readers = readers
}

// relayWriter is one run of a relay.
type relayWriter struct {
	*Relay
	spool Spool
	// last is the newest record, and trimmed the place before which none is left.
	last    relayRecord
	trimmed uint64
}

// Run stores the subscriber's messages until ctx ends, and then returns nil once those that had arrived are stored.
func (r *Relay) Run(ctx context.Context, from Subscriber) error {
	ledger, _ := from.(Ledger)
	w, err := r.resume(ctx, ledger)
	if err != nil {
		return err
	}
	working, abandon := withGrace(ctx)
	inbox := subscribe(working, r.link, from, r.name)
	defer func() {
		abandon()
		<-inbox.done
	}()
	for trimAt := time.Now().Add(trimInterval); err == nil; {
		var all []Delivery
		all, err = inbox.next(ctx)
		if failed := w.take(working, all, ledger); failed != nil {
			return failed
		}
		if err = cmp.Or(err, ctx.Err()); err == nil && time.Now().After(trimAt) {
			err, trimAt = w.tidy(ctx), time.Now().Add(trimInterval)
		}
	}
	if ctx.Err() != nil && errors.Is(err, ctx.Err()) {
		return nil
	}
	return err
}

func (r *Relay) resume(ctx context.Context, ledger Ledger) (w *relayWriter, err error) {
	w = &relayWriter{Relay: r, last: relayRecord{ID: rand.Text()[:10], First: 1}}
	if w.spool, err = r.open(ctx); err != nil {
		return nil, err
	}
	data, place, err := w.spool.Resume(ctx)
	if err != nil {
		return nil, err
	} else if data != nil {
		if err := json.Unmarshal(data, &w.last); err != nil {
			return nil, fmt.Errorf("the stored messages of %s are damaged: %w", r.link, err)
		}
	}
	r.announce(w.last.ID, place)
	if ledger != nil && w.last.Ledger != nil {
		err = ledger.Restore(w.last.Ledger)
	}
	return w, err
}

// announce wakes the readers.
func (r *Relay) announce(id string, place uint64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.newest > 0 && (id != r.id || place < r.newest) {
		r.rewinds++
		for _, reader := range r.readers {
			reader.next = 0
		}
	}
	close(r.appended)
	r.id, r.newest, r.appended = id, place, make(chan struct{})
}

func (w *relayWriter) take(ctx context.Context, all []Delivery, ledger Ledger) error {
	var messages []message.Message
	for _, d := range all {
		if !d.Skip && (ledger == nil || d.ID.Stream == "" || ledger.Admit(d)) {
			messages = append(messages, d.Message)
		}
	}
	if len(messages) > 0 {
		var position []byte
		if ledger != nil {
			position = ledger.Save()
		}
		if err := w.append(ctx, messages, position); err != nil {
			return err
		}
	}
	acknowledge(all)
	return nil
}

func (w *relayWriter) append(ctx context.Context, messages []message.Message, ledger []byte) error {
	next := relayRecord{ID: w.last.ID, First: w.last.First + uint64(len(w.last.Messages)), Ledger: ledger, Messages: messages}
	data, err := json.Marshal(next)
	if err != nil {
		return err
	}
	place, err := w.spool.Append(ctx, data, func(ctx context.Context) error { return w.trim(ctx, w.needed(true)) })
	if err == nil {
		w.last = next
		w.announce(next.ID, place)
	}
	return err
}

// needed returns the first place that a reader lacks. If the spool is full, those that are stuck do not count, unless all are.
func (r *Relay) needed(full bool) (place uint64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	found := false
	for _, reader := range r.readers {
		stuck := reader.next <= r.newest && time.Since(reader.moved) > stuckAfter
		if (!full || !stuck) && (!found || reader.next < place) {
			place, found = reader.next, true
		}
	}
	return place
}

// tidy deletes what all readers have. The newest record stays for its ledger, so one without messages takes its place: a new reader would take them for news.
func (w *relayWriter) tidy(ctx context.Context) error {
	place := w.needed(false)
	if place > w.newest && len(w.last.Messages) > 0 {
		if err := w.append(ctx, nil, w.last.Ledger); err != nil {
			return err
		}
	}
	return w.trim(ctx, place)
}

func (w *relayWriter) trim(ctx context.Context, place uint64) error {
	if place = min(place, w.newest); place <= w.trimmed {
		return nil
	}
	w.trimmed = place
	return w.spool.Trim(ctx, place)
}
