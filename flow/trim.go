package flow

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"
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
