package flow

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/kernflow/kernflow/flow/internal/jet"
)

// A snapshot is due after this many batches of samples, or as many as take this long to replay, or an eighth of the log.
const (
	snapshotBatches = 1000
	snapshotReplay  = 500 * time.Millisecond
)

// trim removes from the log the samples and pushes that no query can need any more. v precedes all waiting queries.
func (k *housekeeper) trim(ctx context.Context, v *version, trimmed trimRecord, input *jetstream.StreamInfo, epoch uint64) (err error) {
	l := k.log
	swapped := input.State.Subjects[l.Subject("model")] > 1
	if !swapped && input.State.Subjects[l.Subject("samples")] == 0 {
		return nil
	}
	if swapped && v.pointer.SamplesSince == 0 && trimmed.Through < v.pointer.seq {
		if trimmed, err = jet.UpdateState(ctx, l.Streams, trimKey, func(r *trimRecord) error {
			if l.Epoch() != epoch {
				return jet.ErrOutage
			} else if r.Through < v.pointer.seq {
				*r = trimRecord{Through: v.pointer.seq, Marks: v.watermarksAtPush}
			}
			return nil
		}); err != nil {
			return err
		}
	}
	// The samples of a broken model stay, because a snapshot would pass for a model that has learned nothing.
	if v.broken == nil {
		if trimmed, err = k.snapshotIfDue(ctx, v, trimmed); err != nil {
			return err
		}
	}
	// Every worker purges, because the one that wrote the record may have died before it did.
	if through := trimmed.Through; through != k.purged {
		if trimmed.Snapshot != nil {
			through-- // a replay checks the trim record only when it finds an entry, so leave one
		}
		if err := l.Purge(ctx, l.Input, l.Subject("samples"), through); err != nil {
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

// snapshotIfDue returns the trim record as it stands afterwards.
func (k *housekeeper) snapshotIfDue(ctx context.Context, v *version, trimmed trimRecord) (trimRecord, error) {
	l, since := k.log, v.samples
	if s := trimmed.Snapshot; s != nil && s.Pointer == v.pointer.seq {
		since = sampleCount{since.Batches - s.Samples.Batches, since.Bytes - s.Samples.Bytes}
	}
	// After a push that keeps samples, the old model is needed until a snapshot of the new one exists.
	carried := v.pointer.SamplesSince > 0 && trimmed.Through < v.pointer.seq
	due := k.share <= max(float64(since.Batches)/snapshotBatches, float64(since.Bytes)/float64(l.logShare(1)),
		float64(since.Batches*k.history.learnTime.Load())/float64(snapshotReplay))
	urgent := since.Bytes > l.logShare(3) && k.snapshotErr == nil
	if trimmed.Through >= v.seq || !carried && !due || !urgent && time.Now().Before(k.snapshotAt) {
		return trimmed, nil
	}
	start := time.Now()
	stored, err := l.storeSnapshot(ctx, v)
	// A large model's snapshots take at most a tenth of the time.
	k.snapshotAt, k.snapshotErr = time.Now().Add(min(10*time.Since(start), 5*time.Minute)), nil
	if errors.Is(err, jet.ErrOutage) || errors.Is(err, jet.ErrObjectMissing) || errors.Is(err, ErrNoModel) {
		return trimmed, jet.ErrOutage
	} else if err != nil {
		k.snapshotAt, k.snapshotErr = k.snapshotAt.Add(recheckInterval), fmt.Errorf("no snapshot can be stored, so samples will fill the log: %w", err)
		return trimmed, nil
	}
	return stored, nil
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
			if err := l.DeleteObject(ctx, name); err != nil {
				return err
			}
		}
	}
	return l.Purge(ctx, l.Input, l.Subject("model"), seq-1)
}

// logShare returns some eighths of the input stream's limit.
func (l *modelLog) logShare(eighths int64) int64 {
	if capacity := l.Input.CachedInfo().Config.MaxBytes; capacity > 0 {
		return capacity / 8 * eighths
	}
	return math.MaxInt64
}
