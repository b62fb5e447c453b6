package flow

import (
	"context"
	"math"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// sinkRecord tells the broker's other clients how far a sink has come.
type sinkRecord struct {
	// Holds is the result sequence up to which the sink needs the stream no more.
	Holds uint64 `json:"holds"`
	Done  bool   `json:"done,omitempty"`
	// Owner is from the sink's checkpoint, and Place says where that is. Run tells one start from the next.
	Owner string `json:"owner,omitempty"`
	Place string `json:"place,omitempty"`
	Run   string `json:"run,omitempty"`
	// Guest is the name of a sink that owns none. Its record counts only while it is renewed.
	Guest string `json:"guest,omitempty"`
}

const (
	// Results stay until their stream is this full, so that a sink that starts late usually gets everything.
	releaseFill = 0.5
	// guestFill is the same for a job that has only guests, whose look should cost a later sink nothing.
	guestFill  = 0.75
	guestLease = 5 * time.Second
	// keptFinished is how many finished jobs status lists after their results have gone.
	keptFinished = 100
)

func fillOf(info *jetstream.StreamInfo) float64 {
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
	info, err := l.info(ctx, l.results, l.subject("results", "*"))
	if err != nil || fillOf(info) < releaseFill {
		return err
	}
	sinks, err := l.stateKeys(ctx, sinkKey("*", "*"))
	if err != nil {
		return err
	}
	finished, err := l.stateKeys(ctx, collectedKey("*", "*"))
	if err != nil {
		return err
	}
	jobs := map[string]bool{}
	for _, key := range append(sinks, finished...) {
		jobs[jobOf(key)] = true
	}
	var gone []string
	for job := range jobs {
		if info.State.Subjects[l.subject("results", job)] == 0 {
			gone = append(gone, job)
		} else if err := l.releaseJob(ctx, job, info); err != nil {
			return err
		}
	}
	for _, job := range gone[min(len(gone), keptFinished):] {
		if err := l.deleteState(ctx, collectedKey(job, "*"), 0); err != nil {
			return err
		}
	}
	return nil
}

// releaseJob announces the release and then looks at the sinks again, while a
// new sink registers and then looks for a release. So one always sees the other.
func (l *modelLog) releaseJob(ctx context.Context, job string, results *jetstream.StreamInfo) error {
	ctx = l.pinEpoch(ctx)
	epoch := l.epoch()
	through, err := l.heldByAllSinks(ctx, job, results)
	if err != nil || through == 0 {
		return err
	}
	through = min(through, results.State.LastSeq)
	if _, err := updateState(ctx, l, jobKey(job), func(r *jobRecord) error {
		if l.epoch() == epoch {
			r.Released = max(r.Released, through)
		}
		return nil
	}); err != nil {
		return err
	}
	still, err := l.heldByAllSinks(ctx, job, results)
	if err != nil || l.epoch() != epoch {
		return err
	}
	return l.purge(ctx, l.results, l.subject("results", job), min(through, still))
}

// heldByAllSinks returns 0 for a job without sinks.
func (l *modelLog) heldByAllSinks(ctx context.Context, job string, results *jetstream.StreamInfo) (uint64, error) {
	sinks, err := listState[sinkRecord](ctx, l, sinkKey(job, "*"))
	if err != nil {
		return 0, err
	}
	through, wanted := uint64(math.MaxUint64), false
	for _, s := range sinks {
		if s.record.Done {
			wanted = true
		} else if s.record.Guest == "" || nowOf(results).Sub(s.time) < guestLease {
			through, wanted = min(through, s.record.Holds), wanted || s.record.Guest == "" || fillOf(results) >= guestFill
		}
	}
	if !wanted {
		if finished, err := l.stateKeys(ctx, collectedKey(job, "*")); err != nil || len(finished) == 0 {
			return 0, err
		}
	}
	return through, nil
}

// retireSinks replaces the record of each finished sink by one whose key says all, so that
// nobody has to read it again. It also removes the records of guests that have gone.
func (l *modelLog) retireSinks(ctx context.Context) error {
	sinks, err := listState[sinkRecord](ctx, l, sinkKey("*", "*"))
	if err != nil {
		return err
	}
	for _, s := range sinks {
		if s.record.Done {
			job, name := sinkOf(s)
			if _, err := updateState(ctx, l, collectedKey(job, name), func(*struct{}) error { return nil }); err != nil {
				return err
			}
		} else if s.record.Guest == "" || nowOf(l.state.CachedInfo()).Sub(s.time) < 2*guestLease {
			continue
		}
		if err := l.purge(ctx, l.state, l.subject("state", s.key), s.revision); err != nil {
			return err
		}
	}
	return nil
}

// sinkOf returns a record's job and the sink's name, which for a guest is not in the key.
func sinkOf(s stored[sinkRecord]) (job, name string) {
	if validName.MatchString(s.record.Guest) {
		return jobOf(s.key), s.record.Guest
	}
	return jobOf(s.key), lastToken(s.key)
}
