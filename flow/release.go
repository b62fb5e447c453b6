package flow

import (
	"context"
	"math"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/kernflow/kernflow/flow/internal/jet"
	"github.com/kernflow/kernflow/flow/internal/wire"
)

// sinkRecord tells the broker's other clients how far a sink has come.
type sinkRecord struct {
	// Holds is the result sequence up to which the sink has checkpointed.
	Holds uint64 `json:"holds"`
	Done  bool   `json:"done,omitempty"`
	// Owner identifies the sink's checkpoint, and Place is its host and path. Run identifies one start of the sink.
	Owner string `json:"owner,omitempty"`
	Place string `json:"place,omitempty"`
	Run   string `json:"run,omitempty"`
	// Guest is the name of a sink that owns none. Its record counts only while it is renewed.
	Guest string `json:"guest,omitempty"`
}

const (
	// Results stay until their stream is this full, so that a sink that starts late usually gets everything.
	releaseFill = 0.5
	// guestFill is the same for a job that has only guests. It is higher, so that a later sink is less likely to miss results.
	guestFill  = 0.75
	guestLease = 5 * time.Second
	// keptFinished is how many finished jobs status lists after their results have gone.
	keptFinished = 100
)

func fillRatio(info *jetstream.StreamInfo) float64 {
	if info.Config.MaxBytes <= 0 {
		return 1
	}
	return float64(info.State.Bytes) / float64(info.Config.MaxBytes)
}

// releaseResults removes results that all their sinks hold. Only workers do, so sinks need no right to delete.
func (l *modelLog) releaseResults(ctx context.Context) error {
	if !l.releasing.TryLock() {
		return nil
	}
	defer l.releasing.Unlock()
	info, err := l.Info(ctx, l.Results, l.Subject("results", "*"))
	if err != nil || fillRatio(info) < releaseFill {
		return err
	}
	sinks, err := l.StateKeys(ctx, sinkKey("*", "*"))
	if err != nil {
		return err
	}
	finished, err := l.StateKeys(ctx, collectedKey("*", "*"))
	if err != nil {
		return err
	}
	jobs := map[string]bool{}
	for _, key := range append(sinks, finished...) {
		jobs[jobOf(key)] = true
	}
	var gone []string
	for job := range jobs {
		if info.State.Subjects[l.Subject("results", job)] == 0 {
			gone = append(gone, job)
		} else if err := l.releaseJob(ctx, job, info); err != nil {
			return err
		}
	}
	for _, job := range gone[min(len(gone), keptFinished):] {
		if err := l.DeleteState(ctx, collectedKey(job, "*"), 0); err != nil {
			return err
		}
	}
	return nil
}

// releaseJob records the release and then reads the sinks again. A new sink registers and
// then reads the release. So in a race, at least one of them sees the other.
func (l *modelLog) releaseJob(ctx context.Context, job string, results *jetstream.StreamInfo) error {
	ctx = l.PinEpoch(ctx)
	epoch := l.Epoch()
	through, err := l.heldByAllSinks(ctx, job, results)
	if err != nil || through == 0 {
		return err
	}
	if through = min(through, results.State.LastSeq); l.beforeRelease != nil && through >= results.State.FirstSeq {
		l.beforeRelease(ctx)
	}
	if _, err := jet.UpdateState(ctx, l.Streams, jobKey(job), func(r *jobRecord) error {
		if l.Epoch() == epoch {
			r.Released = max(r.Released, through)
		}
		return nil
	}); err != nil {
		return err
	}
	still, err := l.heldByAllSinks(ctx, job, results)
	if err != nil || l.Epoch() != epoch {
		return err
	}
	return l.Purge(ctx, l.Results, l.Subject("results", job), min(through, still))
}

// heldByAllSinks returns 0 for a job without sinks.
func (l *modelLog) heldByAllSinks(ctx context.Context, job string, results *jetstream.StreamInfo) (uint64, error) {
	sinks, err := jet.ListState[sinkRecord](ctx, l.Streams, sinkKey(job, "*"))
	if err != nil {
		return 0, err
	}
	through, wanted := uint64(math.MaxUint64), false
	for _, s := range sinks {
		if s.Record.Done {
			wanted = true
		} else if s.Record.Guest == "" || jet.BrokerTime(results).Sub(s.Time) < guestLease {
			through, wanted = min(through, s.Record.Holds), wanted || s.Record.Guest == "" || fillRatio(results) >= guestFill
		}
	}
	if !wanted {
		if finished, err := l.StateKeys(ctx, collectedKey(job, "*")); err != nil || len(finished) == 0 {
			return 0, err
		}
	}
	return through, nil
}

// retireSinks replaces each finished sink's record by an empty "collected" one, which a listing
// of keys shows without a read. It also deletes the records of expired guests.
func (l *modelLog) retireSinks(ctx context.Context) error {
	sinks, err := jet.ListState[sinkRecord](ctx, l.Streams, sinkKey("*", "*"))
	if err != nil {
		return err
	}
	for _, s := range sinks {
		if s.Record.Done {
			job, name := sinkOf(s)
			if _, err := jet.UpdateState(ctx, l.Streams, collectedKey(job, name), func(*struct{}) error { return nil }); err != nil {
				return err
			}
		} else if s.Record.Guest == "" || jet.BrokerTime(l.State.CachedInfo()).Sub(s.Time) < 2*guestLease {
			continue
		}
		if err := l.Purge(ctx, l.State, l.Subject("state", s.Key), s.Revision); err != nil {
			return err
		}
	}
	return nil
}

// sinkOf returns a record's job and the sink's name, which for a guest is not in the key.
func sinkOf(s jet.Stored[sinkRecord]) (job, name string) {
	if wire.ValidName.MatchString(s.Record.Guest) {
		return jobOf(s.Key), s.Record.Guest
	}
	return jobOf(s.Key), wire.LastToken(s.Key)
}
