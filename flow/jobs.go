package flow

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/kernflow/kernflow/flow/internal/jet"
	"github.com/kernflow/kernflow/flow/internal/wire"
	"github.com/kernflow/kernflow/internal/base/setting"
)

// jobRecord is what all processes share about a job.
type jobRecord struct {
	// Removed is the end of the log when the name was last freed. Queries up to it belong to a past job.
	Removed uint64 `json:"removed,omitempty"`
	// Source is the input that the job was started with, or ended by.
	Source string `json:"source,omitempty"`
	// End is the sequence of the message that ended the job.
	End uint64 `json:"end,omitempty"`
	// Released is the result sequence up to which the job's results may be gone.
	Released uint64 `json:"released,omitempty"`
}

func (l *modelLog) job(ctx context.Context, job string) (jobRecord, error) {
	return jet.ReadState[jobRecord](ctx, l.Streams, jobKey(job))
}

// markEnd notes in a job's record that the message at seq ended it. Of several ends, the first in the log counts.
func (l *modelLog) markEnd(ctx context.Context, job, source string, seq uint64) (jobRecord, error) {
	return jet.UpdateState(ctx, l.Streams, jobKey(job), func(r *jobRecord) error {
		if seq > r.Removed && (r.End == 0 || seq < r.End) {
			r.End, r.Source = seq, source
		}
		return nil
	})
}

func (l *modelLog) jobEnded(job string) error {
	return setting.WithAdvice(fmt.Errorf("%w: %q takes no more input", ErrJobEnded, job),
		"choose another name, or free this one with `kernflow job rm %s %s`", l.Model, job)
}

// Failure is a batch that has no result rows, or samples that were not learned.
type Failure struct {
	// Job is empty for samples.
	Job string `json:"job,omitempty"`
	// Feed is "readings", "labels" or "model" for a message of the model's feed, which has no Job.
	Feed string `json:"feed,omitempty"`
	// Seq is the batch's place in the model's log, or feed.
	Seq uint64 `json:"seq"`
	// Source and Batch are as the producer gave them.
	Source string `json:"source,omitempty"`
	Batch  uint64 `json:"batch,omitempty"`
	Reason string `json:"reason"`
}

// keptFailures is how many of a model's newest failures of each kind stay listed.
const keptFailures = 200

// listFailure makes status show a failure.
func (l *modelLog) listFailure(ctx context.Context, job string, seq uint64, from wire.Origin, reason error) error {
	key := failedKey(job, wire.FormatUint(seq))
	if job == "" {
		key = skippedKey(wire.FormatUint(seq))
	}
	return l.storeFailure(ctx, key, Failure{Job: job, Seq: seq}, from, reason)
}

func (l *modelLog) storeFailure(ctx context.Context, key string, f Failure, from wire.Origin, reason error) error {
	l.Logger.Warn("batch failed", "model", l.Model, "job", cmp.Or(f.Job, f.Feed), "seq", f.Seq, "reason", wire.ShortReason(reason))
	f.Source, f.Batch, f.Reason = from.Source, from.Batch, wire.ShortReason(reason)
	_, err := jet.UpdateState(ctx, l.Streams, key, func(stored *Failure) error {
		*stored = f
		return nil
	})
	return err
}

func (l *modelLog) reportFeedFailure(ctx context.Context, kind string, seq uint64, from wire.Origin, reason error) error {
	if err := l.storeFailure(ctx, skippedKey("feed-"+wire.FormatUint(seq)), Failure{Feed: kind, Seq: seq}, from, reason); err != nil {
		return err
	}
	return l.DeleteState(ctx, skippedKey("*"), keptFailures)
}

// reportFailure is listFailure for workers. It also deletes the oldest failures, which the role of sinks does not allow.
func (l *modelLog) reportFailure(ctx context.Context, job string, seq uint64, from wire.Origin, reason error) error {
	if err := l.listFailure(ctx, job, seq, from, reason); err != nil {
		return err
	} else if job == "" {
		return l.DeleteState(ctx, skippedKey("*"), keptFailures)
	}
	return l.DeleteState(ctx, failedKey("*", "*"), keptFailures)
}

// RemoveJob deletes a job's waiting queries, its results and its failures, and frees its name.
func (b *Bus) RemoveJob(ctx context.Context, model, job string) error {
	l, _, err := b.openLog(ctx, model)
	if err != nil {
		return err
	}
	if exists, err := l.hasJob(ctx, job); err != nil {
		return err
	} else if !exists {
		return setting.WithAdvice(fmt.Errorf("model %q has no job %.80q", model, job), "`kernflow status` lists its jobs")
	}
	input, err := l.Info(ctx, l.Input, "")
	if err != nil {
		return err
	}
	for _, pattern := range jobRecords(job) {
		if err := l.DeleteState(ctx, pattern, 0); err != nil {
			return err
		}
	}
	if _, err := jet.UpdateState(ctx, l.Streams, jobKey(job), func(r *jobRecord) error {
		*r = jobRecord{Removed: max(r.Removed, input.State.LastSeq)}
		return nil
	}); err != nil {
		return err
	}
	if err := l.Purge(ctx, l.Input, l.Subject("queries", job), input.State.LastSeq); err != nil {
		return err
	}
	// A worker that stores a result after this point sees the removal, and deletes the result itself.
	results, err := l.Info(ctx, l.Results, "")
	if err != nil {
		return err
	}
	return l.Purge(ctx, l.Results, l.Subject("results", job), results.State.LastSeq)
}

func jobRecords(job string) []string {
	return []string{sourceKey(job, "*"), sinkKey(job, "*"), collectedKey(job, "*"), failedKey(job, "*")}
}

func (l *modelLog) hasJob(ctx context.Context, job string) (bool, error) {
	// Other clients can make jobs with names that ours cannot have.
	if job == "" || strings.ContainsAny(job, ".*> \t\r\n") {
		return false, nil
	}
	if r, err := l.job(ctx, job); err != nil || r != (jobRecord{Removed: r.Removed}) {
		return true, err
	}
	for stream, subject := range map[jetstream.Stream]string{l.Input: l.Subject("queries", job), l.Results: l.Subject("results", job)} {
		if info, err := l.Info(ctx, stream, subject); err != nil || len(info.State.Subjects) > 0 {
			return true, err
		}
	}
	for _, pattern := range jobRecords(job) {
		if first, err := l.Next(ctx, l.State, l.Subject("state", pattern), 1); err != nil || first != nil {
			return true, err
		}
	}
	return false, nil
}

// RemoveSink forgets one of a job's sinks, so that no results are kept for it and its name is free.
// If it is running, it stops with an error.
func (b *Bus) RemoveSink(ctx context.Context, model, job, name string) error {
	if err := cmp.Or(CheckName("job", job), CheckName("sink", name)); err != nil {
		return err
	}
	l, _, err := b.openLog(ctx, model)
	if err != nil {
		return err
	}
	found, err := jet.ReadStates[sinkRecord](ctx, l.Streams, []string{sinkKey(job, name), collectedKey(job, name)})
	if err != nil {
		return err
	} else if len(found) == 0 {
		return setting.WithAdvice(fmt.Errorf("job %q of model %q has %w %q", job, model, ErrNoSink, name), "`kernflow status` lists its sinks")
	}
	// A finished sink holds nothing back, and without it the job would seem to wait for one.
	if found[0].Key != sinkKey(job, name) || found[0].Record.Done {
		return nil
	}
	return l.DeleteState(ctx, sinkKey(job, name), 0)
}

// isLate reports whether a batch follows the job's end, and is no repeat from the job's own source.
func (r jobRecord) isLate(e wire.Envelope) bool {
	return r.End > 0 && e.Query > r.End && e.Kind != wire.KindEnd && (r.Source == "" || r.Source != e.Origin.Source)
}

// checkSameModel is for a job that is started again after its end, at a place in the log. If the model has been replaced since,
// its results are not those of the model that whoever starts it now has in mind.
func (l *modelLog) checkSameModel(ctx context.Context, job string, end uint64) error {
	newest, err := l.newestPointer(ctx)
	if err != nil || newest.seq < end {
		return err
	}
	return setting.WithAdvice(fmt.Errorf("%w: %q was answered by an earlier model, which a push has replaced", ErrJobEnded, job),
		"to get the new model's answers, choose another name, or free this one with `kernflow job rm %s %s`", l.Model, job)
}
