package flow

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// Housekeeping is idempotent, so every worker does it, and none leads.

// orphanAge is when an object that no pointer names is taken for the remains of a failed push.
const orphanAge = 24 * time.Hour

// housekeeper removes what no pending or future query can need.
type housekeeper struct {
	*history
	// trimmedAt is the place in the log up to which there is nothing left to do.
	trimmedAt uint64
}

func (k *housekeeper) tidy(ctx context.Context) error {
	l := k.log
	if err := l.releaseResults(ctx); err != nil {
		return err
	}
	input, err := l.info(ctx, l.inputName(), l.subject("*"))
	if err != nil {
		return err
	}
	pointers, samples := input.State.Subjects[l.subject("model")], input.State.Subjects[l.subject("samples")]
	settled := input.State.LastSeq
	if queries := input.State.Msgs - min(pointers+samples, input.State.Msgs); queries > 0 {
		queue, err := l.queue(ctx)
		if err != nil {
			return err
		}
		info := queue.CachedInfo()
		settled = info.AckFloor.Stream
		// A broker that was killed can keep queries that it had seen acknowledged.
		if queries > info.NumPending+uint64(info.NumAckPending) {
			if err := l.purge(ctx, l.input, l.subject("queries", "*"), settled); err != nil {
				return err
			}
		}
	}
	if samples == 0 && pointers < 2 {
		k.forget(settled)
		return nil
	}
	// The counts above are not one snapshot, so the log itself says which query is first.
	first, err := l.next(ctx, l.inputName(), l.subject("queries", "*"), 1)
	if err != nil {
		return err
	}
	if settled = input.State.LastSeq; first != nil {
		settled = min(settled, first.Sequence-1)
	}
	if settled == k.trimmedAt {
		return nil
	}
	if err := k.trim(ctx, settled, pointers > 1); err != nil && !errors.Is(err, errAnswered) {
		return err
	}
	k.trimmedAt = settled
	return nil
}

// trim keeps what the model needs as it stands after the entry settled.
func (k *housekeeper) trim(ctx context.Context, settled uint64, swapped bool) error {
	l := k.log
	v, err := k.before(ctx, settled+1)
	if err != nil {
		return err
	}
	k.forget(settled)
	k.mu.Lock()
	entries := slices.Clone(k.samples)
	k.mu.Unlock()

	if through := lastNeedless(entries, v); through > 0 {
		if _, err := updateState(ctx, l, trimKey, func(r *trimRecord) error {
			r.Marks = r.Marks.clone()
			for _, e := range entries {
				if e.seq > r.Through && e.seq <= through {
					r.Marks.admit(e.origin, e.seq)
				}
			}
			r.Through = max(r.Through, through)
			return nil
		}); err != nil {
			return err
		}
		if err := l.purge(ctx, l.input, l.subject("samples"), through); err != nil {
			return err
		}
		k.dropEntries(func(e sampleEntry) bool { return e.seq <= through })
	}
	for _, e := range entries {
		if e.refused {
			if err := l.input.DeleteMsg(ctx, e.seq); err != nil && !errors.Is(err, jetstream.ErrMsgDeleteUnsuccessful) {
				return err
			}
			k.dropEntries(func(other sampleEntry) bool { return other.seq == e.seq })
		}
	}
	if swapped && v.pointer.seq > 0 {
		return l.dropPointersBefore(ctx, v.pointer.seq)
	}
	return nil
}

func (k *housekeeper) dropEntries(which func(sampleEntry) bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.samples = slices.DeleteFunc(k.samples, which)
}

// lastNeedless returns the newest batch of samples that precedes a version's pointer or its window, or 0.
func lastNeedless(entries []sampleEntry, v *version) uint64 {
	rows := 0
	for _, e := range slices.Backward(entries) {
		if e.seq > v.seq {
			continue
		}
		if e.seq < v.pointer.seq || v.pointer.Window > 0 && rows >= v.pointer.Window {
			return e.seq
		}
		rows += e.rows
	}
	return 0
}

// dropPointersBefore removes replaced pointers, and then their objects.
func (l *modelLog) dropPointersBefore(ctx context.Context, seq uint64) error {
	replaced, used := map[string]bool{}, map[string]bool{}
	for at := uint64(1); ; {
		msg, err := l.next(ctx, l.inputName(), l.subject("model"), at)
		if err != nil {
			return err
		} else if msg == nil {
			break
		}
		names := used
		if msg.Sequence < seq {
			names = replaced
		}
		p, _ := readPointer(msg) // a damaged pointer names nothing
		names[p.File], names[p.Description], at = true, true, msg.Sequence+1
	}
	if err := l.purge(ctx, l.input, l.subject("model"), seq-1); err != nil {
		return err
	}
	return l.retry(ctx, "removing old files of model "+l.model, func(ctx context.Context) error {
		store, err := l.js.ObjectStore(ctx, l.bucketName())
		if err != nil {
			return err
		}
		objects, err := store.List(ctx)
		if err != nil && !errors.Is(err, jetstream.ErrNoObjectsFound) {
			return err
		}
		for _, o := range objects {
			if !used[o.Name] && (replaced[o.Name] || time.Since(o.ModTime) > orphanAge) {
				if err := store.Delete(ctx, o.Name); err != nil && !errors.Is(err, jetstream.ErrObjectNotFound) {
					return err
				}
			}
		}
		return nil
	})
}
