package flow

import (
	"context"
	"fmt"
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
	record, _, err := readState[jobRecord](ctx, l, jobKey(job))
	return record, err
}

// recordEnd keeps the first of several ends.
func (l *modelLog) recordEnd(ctx context.Context, job, source string, seq uint64) error {
	_, err := updateState(ctx, l, jobKey(job), func(r *jobRecord) error {
		if seq > r.Removed && (r.End == 0 || seq < r.End) {
			r.End, r.Source = seq, source
		}
		return nil
	})
	return err
}

func (l *modelLog) jobEnded(job string) error {
	return fmt.Errorf("%w: %q takes no more input; choose another name, or free this one with `kernflow job rm %s %s`", ErrJobEnded, job, l.model, job)
}

// Failure is a batch that has no result rows, or samples that were not learned.
type Failure struct {
	// Job is empty for samples.
	Job string `json:"job,omitempty"`
	// Seq is the batch's place in the model's log.
	Seq uint64 `json:"seq"`
	// Source and Batch are as the producer gave them.
	Source string `json:"source,omitempty"`
	Batch  uint64 `json:"batch,omitempty"`
	Reason string `json:"reason"`
}

// keptFailures is how many of a model's newest failures of each kind stay listed.
const keptFailures = 200

func (l *modelLog) recordFailure(ctx context.Context, job string, seq uint64, from origin, reason error) error {
	key, all := failedKey(job, formatUint(seq)), failedKey("*", "*")
	if job == "" {
		key, all = skippedKey(formatUint(seq)), skippedKey("*")
	}
	l.logger.Warn("batch failed", "model", l.model, "job", job, "seq", seq, "reason", shortReason(reason))
	_, err := updateState(ctx, l, key, func(f *Failure) error {
		*f = Failure{Job: job, Seq: seq, Source: from.source, Batch: from.batch, Reason: shortReason(reason)}
		return nil
	})
	if err != nil {
		return err
	}
	return l.deleteState(ctx, all, keptFailures)
}

// RemoveJob deletes a job's waiting queries, its results and its failures, and frees its name.
func (b *Bus) RemoveJob(ctx context.Context, model, job string) error {
	l, _, err := b.openLog(ctx, model)
	if err != nil {
		return err
	}
	status, err := l.status(ctx)
	if err != nil {
		return err
	}
	if status.job(job) == nil {
		return fmt.Errorf("model %q has no job %.80q; `kernflow status` lists its jobs", model, job)
	}
	input, err := l.info(ctx, l.inputName(), "")
	if err != nil {
		return err
	}
	for _, pattern := range []string{sourceKey(job, "*"), sinkKey(job, "*"), failedKey(job, "*")} {
		if err := l.deleteState(ctx, pattern, 0); err != nil {
			return err
		}
	}
	if _, err := updateState(ctx, l, jobKey(job), func(r *jobRecord) error {
		*r = jobRecord{Removed: max(r.Removed, input.State.LastSeq)}
		return nil
	}); err != nil {
		return err
	}
	if err := l.purge(ctx, l.input, l.subject("queries", job), input.State.LastSeq); err != nil {
		return err
	}
	// A worker that stores a result after this look sees the removal, and takes it back.
	results, err := l.info(ctx, l.resultsName(), "")
	if err != nil {
		return err
	}
	return l.purge(ctx, l.results, l.subject("results", job), results.State.LastSeq)
}

// refuseLate lists a batch that follows its job's end as failed, unless it is a repeat from the job's own source.
func (l *modelLog) refuseLate(ctx context.Context, name string, job jobRecord, e envelope) error {
	if job.End == 0 || e.Query < job.End || e.kind == kindEnd || job.Source != "" && job.Source == e.origin.source {
		return nil
	}
	return l.recordFailure(ctx, name, e.Query, e.origin, l.jobEnded(name))
}
