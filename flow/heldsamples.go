package flow

import (
	"context"
	"math"
	"slices"
	"sync"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/kernflow/kernflow/internal/setting"
)

// A model that is no Recaller has its samples only in the log. They stay there
// until they leave its window, and are capped so that queries still get in.

// sampleShare returns some eighths of the input stream's limit. Producers stop at four.
// Workers skip samples beyond five, which only third-party clients can reach.
func (l *modelLog) sampleShare(eighths int64) int64 {
	if capacity := l.input.CachedInfo().Config.MaxBytes; capacity > 0 {
		// A push into a full log raises the limit slightly. Rounding keeps workers in agreement while only some have seen that.
		return max(capacity-capacity%minStreamBytes, minStreamBytes) / 8 * eighths
	}
	return math.MaxInt64
}

func (l *modelLog) samplesFull() error {
	return setting.Errorf("%w: those of model %q fill their %d KiB of its log; fit the model again with them, or with a smaller {window}, and push it",
		ErrSamplesFull, l.model, l.sampleShare(4)>>10)
}

// sampleEntry is what trimming needs to know about a batch of samples.
type sampleEntry struct {
	seq    uint64
	origin origin
	rows   int
	// refused batches came after the samples' share of the log was full.
	refused bool
}

// heldSamples lists the batches of samples that are still in the log.
type heldSamples struct {
	mu      sync.Mutex
	entries []sampleEntry
}

func (h *heldSamples) add(e sampleEntry) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.entries = append(h.entries, e)
}

// drop returns the entries that remain.
func (h *heldSamples) drop(which func(sampleEntry) bool) []sampleEntry {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.entries = slices.DeleteFunc(h.entries, which)
	return slices.Clone(h.entries)
}

// trimHeld records which samples have left a version's window, and deletes those that never counted.
func (k *housekeeper) trimHeld(ctx context.Context, v *version, trimmed trimRecord) (trimRecord, error) {
	l, held := k.log, &k.history.held
	entries := held.drop(func(e sampleEntry) bool { return e.seq <= trimmed.Through })
	deleted := map[uint64]bool{}
	defer held.drop(func(e sampleEntry) bool { return deleted[e.seq] })
	for _, e := range entries {
		// A batch without a labelled row never leaves a window, as it does not fill it.
		if e.refused || v.pointer.Window > 0 && e.rows == 0 && e.seq < v.seq && e.seq != v.lastSample {
			if err := l.checkEpoch(ctx); err != nil {
				return trimmed, err
			}
			if err := ignore(l.input.DeleteMsg(ctx, e.seq), jetstream.ErrMsgDeleteUnsuccessful); err != nil {
				return trimmed, err
			}
			deleted[e.seq] = true
		}
	}
	through := lastOutsideWindow(entries, v)
	if through == 0 {
		return trimmed, nil
	}
	return updateState(ctx, l, trimKey, func(r *trimRecord) error {
		r.Marks = r.Marks.clone()
		for _, e := range entries {
			if e.seq > r.Through && e.seq <= through {
				r.Marks.admit(e.origin, e.seq)
			}
		}
		if r.Snapshot == nil {
			r.Through = max(r.Through, through)
		}
		return nil
	})
}

// lastOutsideWindow returns the newest batch of samples that precedes a version's window, or 0.
func lastOutsideWindow(entries []sampleEntry, v *version) uint64 {
	rows := 0
	for _, e := range slices.Backward(entries) {
		if e.seq > v.seq {
			continue
		}
		if v.pointer.Window > 0 && rows >= v.pointer.Window {
			return e.seq
		}
		rows += e.rows
	}
	return 0
}

// sampleQuota keeps a producer within the samples' share.
type sampleQuota struct {
	log    *modelLog
	window int
	// unchecked is how many more bytes may be sent before the log's size is checked again.
	unchecked int64
	// held is the size of the samples since the newest pointer, counted up to through.
	through uint64
	held    int64
}

func (r *sampleQuota) check(ctx context.Context, payload, rows int) error {
	l, size := r.log, storedSize(payload)
	// A window that fits keeps the log short by itself.
	fits := func() bool {
		return r.window > 0 && float64(size)/float64(rows)*float64(r.window) <= float64(l.sampleShare(4))
	}
	r.unchecked -= size
	if r.unchecked >= 0 || fits() {
		return nil
	}
	info, err := l.info(ctx, l.input, "")
	if err != nil {
		return err
	}
	// Other producers may be sending too.
	r.unchecked = (l.sampleShare(4) - int64(info.State.Bytes) - size) / 8
	if r.unchecked > 0 {
		return nil
	}
	// The description of an older release does not say whether there will be snapshots.
	if trimmed, err := l.trimmed(ctx); err != nil || trimmed.Snapshot != nil {
		r.unchecked = l.sampleShare(1)
		return err
	}
	if err := r.count(ctx); err != nil {
		return err
	}
	if r.window > 0 {
		r.held = min(r.held, int64(info.State.Bytes)) // some have left the window since
	}
	if r.held+size > l.sampleShare(4) && !fits() {
		return l.samplesFull()
	}
	return nil
}

// count brings held up to the end of the log.
func (r *sampleQuota) count(ctx context.Context) error {
	l := r.log
	return l.scan(ctx, l.subject("*"), r.through+1, func(msg *jetstream.RawStreamMsg) {
		r.through, r.held = msg.Sequence, r.held+storedSize(len(msg.Data))
		if msg.Subject == l.subject("model") {
			p, _ := readPointer(msg) // a damaged pointer has no window
			r.window, r.held = p.Window, 0
		}
	})
}
