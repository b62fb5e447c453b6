package flow

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/kernflow/kernflow/internal/base/setting"
)

// A snapshot is due after this many batches of samples, or as many as take this long to replay, or an eighth of the log.
const (
	snapshotBatches = 1000
	snapshotReplay  = 500 * time.Millisecond
)

// trim removes what a version, which precedes all waiting queries, does not need.
func (k *housekeeper) trim(ctx context.Context, v *version, trimmed trimRecord, input *jetstream.StreamInfo, epoch uint64) (err error) {
	l := k.log
	swapped := input.State.Subjects[l.subject("model")] > 1
	if !swapped && input.State.Subjects[l.subject("samples")] == 0 {
		return nil
	}
	if swapped && v.pointer.SamplesSince == 0 && trimmed.Through < v.pointer.seq {
		if trimmed, err = updateState(ctx, l, trimKey, func(r *trimRecord) error {
			if l.epoch() != epoch {
				return errOutage
			} else if r.Through < v.pointer.seq {
				*r = trimRecord{Through: v.pointer.seq, Marks: v.watermarksAtPush}
			}
			return nil
		}); err != nil {
			return err
		}
	}
	if _, snapshots := v.model.(Recaller); snapshots {
		trimmed, err = k.snapshotIfDue(ctx, v, trimmed)
	} else {
		trimmed, err = k.trimHeld(ctx, v, trimmed)
	}
	if err != nil {
		return err
	}
	// Every worker purges, because the one that wrote the record may have died before it did.
	if through := trimmed.Through; through != k.purged {
		if trimmed.Snapshot != nil {
			through-- // a replay checks the trim record only when it finds an entry, so leave one
		}
		if err := l.purge(ctx, l.input, l.subject("samples"), through); err != nil {
			return err
		}
		if err := l.sweepObjects(ctx); err != nil {
			return err
		}
		k.purged = trimmed.Through
	}
	if swapped && v.pointer.seq > 0 && trimmed.Through >= v.pointer.seq {
		return l.dropPointersBefore(ctx, v.pointer.seq)
	}
	return nil
}

func (k *housekeeper) snapshotIfDue(ctx context.Context, v *version, trimmed trimRecord) (trimRecord, error) {
	l, since := k.log, v.samples
	if s := trimmed.Snapshot; s != nil && s.Pointer == v.pointer.seq {
		since = sampleCount{since.Batches - s.Samples.Batches, since.Bytes - s.Samples.Bytes}
	}
	// The model before a push that keeps its samples can go only once a snapshot has them.
	carried := v.pointer.SamplesSince > 0 && trimmed.Through < v.pointer.seq
	due := k.share <= max(float64(since.Batches)/snapshotBatches, float64(since.Bytes)/float64(l.sampleShare(1)),
		float64(since.Batches*k.history.learnTime.Load())/float64(snapshotReplay))
	urgent := since.Bytes > l.sampleShare(3) && k.snapshotErr == nil
	if trimmed.Through >= v.seq || !carried && !due || !urgent && time.Now().Before(k.snapshotAt) {
		return trimmed, nil
	}
	if trimmed.Snapshot == nil && !carried {
		if old, err := l.oldWorkerRuns(ctx); err != nil || old {
			k.snapshotAt = time.Now().Add(recheckInterval)
			return trimmed, err
		}
	}
	start := time.Now()
	stored, err := l.storeSnapshot(ctx, v)
	// A large model's snapshots take at most a tenth of the time.
	k.snapshotAt, k.snapshotErr = time.Now().Add(min(10*time.Since(start), 5*time.Minute)), nil
	if errors.Is(err, errOutage) || errors.Is(err, errObjectMissing) || errors.Is(err, ErrNoModel) {
		return trimmed, errOutage
	} else if err != nil {
		k.snapshotAt, k.snapshotErr = k.snapshotAt.Add(recheckInterval), fmt.Errorf("no snapshot can be stored, so samples will fill the log: %w", err)
		return trimmed, nil
	}
	return stored, nil
}

// oldWorkerRuns reports whether a worker runs that cannot read snapshots.
func (b *Bus) oldWorkerRuns(ctx context.Context) (bool, error) {
	reports, err := b.pingWorkers(ctx, pingTimeout)
	return slices.ContainsFunc(reports, func(r workerReport) bool { return !r.Snapshots }), err
}

// dropPointersBefore deletes the objects of replaced pointers, and then the pointers.
func (l *modelLog) dropPointersBefore(ctx context.Context, seq uint64) error {
	pointers, err := l.pointersFrom(ctx, 1)
	if err != nil {
		return err
	}
	for _, p := range pointers {
		for _, name := range []string{p.File, p.Description} {
			if slices.ContainsFunc(pointers, func(p pointer) bool { return p.seq >= seq && (p.File == name || p.Description == name) }) {
				continue
			}
			if err := l.deleteObject(ctx, name); err != nil {
				return err
			}
		}
	}
	return l.purge(ctx, l.input, l.subject("model"), seq-1)
}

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
	return l.scan(ctx, l.input, l.subject("*"), r.through+1, func(msg *jetstream.RawStreamMsg) {
		r.through, r.held = msg.Sequence, r.held+storedSize(len(msg.Data))
		if msg.Subject == l.subject("model") {
			p, _ := readPointer(msg) // a damaged pointer has no window
			r.window, r.held = p.Window, 0
		}
	})
}
