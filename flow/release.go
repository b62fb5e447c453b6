package flow

import (
	"context"
	"math"
)

// sinkRecord tells the broker's other clients how far a sink has come.
type sinkRecord struct {
	// Holds is the result sequence up to which the sink needs the stream no more.
	Holds uint64 `json:"holds"`
	Done  bool   `json:"done,omitempty"`
}

// releaseResults removes results that all their sinks hold. It waits until the
// stream is half full, so that a sink that starts late usually gets everything.
func (l *modelLog) releaseResults(ctx context.Context) error {
	info, err := l.info(ctx, l.resultsName(), "")
	if err != nil || info.Config.MaxBytes > 0 && int64(info.State.Bytes) < info.Config.MaxBytes/2 {
		return err
	}
	if info, err = l.info(ctx, l.resultsName(), l.subject("results", "*")); err != nil {
		return err
	}
	for subject := range info.State.Subjects {
		if err := l.releaseJob(ctx, lastToken(subject), info.State.LastSeq); err != nil {
			return err
		}
	}
	return nil
}

// releaseJob announces the release and then looks at the sinks again, while a
// new sink registers and then looks for a release. So one always sees the other.
func (l *modelLog) releaseJob(ctx context.Context, job string, last uint64) error {
	through, err := l.heldByAllSinks(ctx, job)
	if err != nil || through == 0 {
		return err
	}
	through = min(through, last)
	if _, err := updateState(ctx, l, jobKey(job), func(r *jobRecord) error {
		r.Released = max(r.Released, through)
		return nil
	}); err != nil {
		return err
	}
	still, err := l.heldByAllSinks(ctx, job)
	if err != nil {
		return err
	}
	return l.purge(ctx, l.results, l.subject("results", job), min(through, still))
}

func (l *modelLog) heldByAllSinks(ctx context.Context, job string) (uint64, error) {
	sinks, err := listState[sinkRecord](ctx, l, sinkKey(job, "*"))
	if err != nil || len(sinks) == 0 {
		return 0, err
	}
	through := uint64(math.MaxUint64)
	for _, s := range sinks {
		if !s.Done {
			through = min(through, s.Holds)
		}
	}
	return through, nil
}
