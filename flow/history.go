package flow

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/kernflow/kernflow/flow/internal/jet"
	"github.com/kernflow/kernflow/flow/internal/wire"
)

// version is a model as it stands at one place in its log. It never changes once it is remembered.
type version struct {
	// seq is the last entry applied, and time is when the broker stored it.
	seq  uint64
	time time.Time
	// scannedTo is the sequence up to which the log is known to have no entry after seq.
	scannedTo uint64
	pointer   pointer
	// model is nil if broken says why.
	model  Model
	broken error
	// replacedAt, if not 0, is a later push that discards the model, which was therefore not loaded.
	replacedAt uint64
	lastSample uint64
	// samples counts the batches of samples since the push, to tell when a snapshot is due.
	samples sampleCount
	// watermarks recognise repeated samples. watermarksAtPush are as they stood at the push.
	watermarks, watermarksAtPush wire.Watermarks
}

// isReplaced reports whether the model was not loaded, because a later push discards it.
func (v *version) isReplaced() bool { return v.replacedAt > 0 }

var (
	// errAnswered says that the log was trimmed past a query, which happens only once it has a result.
	errAnswered = errors.New("the query was answered by another worker")
	// errTrimmed says that what a replay needed has just left the broker, so it must start again.
	errTrimmed = errors.New("the log was trimmed")
)

const keptVersions = 8

// history replays a model's log. Every worker applies the same rules, so all reach the same versions.
type history struct {
	*replay
	// replayLock keeps slots from repeating each other's work. It guards replay and writes to epoch.
	// It is a channel so that waiting can be cancelled.
	replayLock chan struct{}

	mu       sync.Mutex
	versions []*version // oldest first
	// epoch is the connection's epoch when the versions were last checked against the log.
	epoch uint64
}

func newHistory(l *modelLog, models modelSource) *history {
	return &history{replay: &replay{log: l, models: models}, replayLock: make(chan struct{}, 1)}
}

// before returns the model made of exactly the entries that precede seq.
func (h *history) before(ctx context.Context, seq uint64) (*version, error) {
	if v, checked := h.newestBefore(seq); checked && v != nil && v.scannedTo >= seq-1 && !v.isReplaced() {
		return v, nil
	}
	select {
	case h.replayLock <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	defer func() { <-h.replayLock }()
	defer h.models.replayed(ctx)
	for fromStart := false; ; {
		v, checked := h.newestBefore(seq)
		if !checked {
			if err := h.checkVersions(ctx); err != nil {
				return nil, err
			}
			continue
		}
		if fromStart || v != nil && v.isReplaced() && v.replacedAt >= seq {
			v = nil
		}
		v, err := h.advance(ctx, v, seq)
		fromStart = errors.Is(err, errTrimmed)
		if !fromStart && !errors.Is(err, jet.ErrOutage) {
			return v, err
		}
	}
}

// advance applies the entries between a version, or the log's start, and seq.
func (h *history) advance(ctx context.Context, v *version, seq uint64) (_ *version, err error) {
	var trimmedAtStart uint64
	if v == nil {
		if v, trimmedAtStart, err = h.start(ctx, seq); err != nil {
			return nil, err
		}
	}
	for v.scannedTo < seq-1 {
		entries, scannedTo, err := h.read(ctx, v, seq, trimmedAtStart)
		if err != nil {
			return nil, err
		} else if h.log.Epoch() != h.epoch {
			return nil, jet.ErrOutage
		}
		if len(entries) > 0 || scannedTo < jet.End-1 {
			if v, err = h.apply(ctx, v, entries, seq, trimmedAtStart); err != nil {
				return nil, err
			}
			v.scannedTo = max(v.scannedTo, v.seq)
			if scannedTo < jet.End-1 {
				v.scannedTo = scannedTo
			}
		}
		if v.scannedTo >= trimmedAtStart {
			h.remember(v)
		}
		// If the model was not loaded because a later push replaces it, that push is still to be read.
		if scannedTo == jet.End-1 && !v.isReplaced() {
			break
		}
	}
	if v.isReplaced() {
		return nil, errAnswered
	} else if v.scannedTo >= trimmedAtStart {
		h.remember(v)
	}
	return v, nil
}

// newestBefore returns the newest cached version before seq, or nil. It also reports whether the versions were checked since the last outage.
func (h *history) newestBefore(seq uint64) (v *version, checked bool) {
	epoch := h.log.Epoch()
	h.mu.Lock()
	defer h.mu.Unlock()
	if at, _ := h.search(seq); at > 0 {
		v = h.versions[at-1]
	}
	return v, epoch == h.epoch
}

func (h *history) search(seq uint64) (int, bool) {
	return slices.BinarySearchFunc(h.versions, seq, func(v *version, seq uint64) int { return cmp.Compare(v.seq, seq) })
}

// remember caches a version. When the cache is full it drops the second oldest,
// because a redelivered query may need a replay from the oldest.
func (h *history) remember(v *version) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if at, found := h.search(v.seq); found {
		h.versions[at] = v
	} else {
		h.versions = slices.Insert(h.versions, at, v)
	}
	if len(h.versions) > keptVersions {
		h.versions = slices.Delete(h.versions, 1, 2)
	}
}

// forget drops the versions that no query after seq can need.
func (h *history) forget(seq uint64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for len(h.versions) > 1 && h.versions[1].seq <= seq {
		h.versions = slices.Delete(h.versions, 0, 1)
	}
}

// checkVersions keeps the versions only if the log still has the newest one's entry.
// A store that was restored from a backup lacks it, or has another in its place.
func (h *history) checkVersions(ctx context.Context) error {
	l, epoch := h.log, h.log.Epoch()
	newest, _ := h.newestBefore(jet.End)
	var entry *jetstream.RawStreamMsg
	if newest != nil && newest.seq > 0 {
		var err error
		if entry, err = l.Next(ctx, l.Input, l.Subject("*"), newest.seq); err != nil {
			return err
		}
		if entry == nil || entry.Sequence == newest.seq && !entry.Time.Equal(newest.time) {
			l.Logger.Warn("the log went back, as when the broker's store is restored; reading it again", "model", l.Model)
		}
	}
	intact := entry != nil && entry.Sequence == newest.seq && entry.Time.Equal(newest.time)
	h.reset(intact)
	h.mu.Lock()
	defer h.mu.Unlock()
	h.epoch = epoch
	if intact {
		tip := *newest
		tip.scannedTo = tip.seq // a restored store may have samples at the sequences after it
		at, _ := h.search(tip.seq)
		h.versions[at] = &tip
	} else {
		h.versions = nil
	}
	return nil
}
