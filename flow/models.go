package flow

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/kernflow/kernflow/flow/internal/jet"
	"github.com/kernflow/kernflow/flow/internal/wire"
)

// Description is what producers need to know about a model without loading it.
type Description struct {
	// Method names the kind of model, for people.
	Method string `json:"method,omitempty"`
	// Features are the columns that queries must have.
	Features []string `json:"features,omitempty"`
	// Categories are those of the features that are sent as they are, not as numbers.
	Categories []string `json:"categories,omitempty"`
	// Missing lists further words and numbers that mean a gap, and NotMissing the usual ones that do not.
	Missing    []string `json:"missing,omitempty"`
	NotMissing []string `json:"not_missing,omitempty"`
	// Columns, if set, is a JSON object with the rules of single columns, such as their units and codes for a gap.
	Columns json.RawMessage `json:"columns,omitempty"`
	// Impute says that a sample with gaps in its features is learned.
	Impute bool `json:"impute,omitempty"`
	// Target is the further column that samples must have. A model without one takes no samples.
	Target string `json:"target,omitempty"`
	// Targets is set if there are several, of which Target is the first. A sample may have any of them.
	Targets []string `json:"targets,omitempty"`
	// Weight is the column of the samples' weights, if they have one.
	Weight string `json:"weight,omitempty"`
	// Results are the columns that the model adds.
	Results []string `json:"results,omitempty"`
	// Keep says which query columns pass through: "all", "none", or "" for all but the features.
	Keep string `json:"keep,omitempty"`
	// Cost is the time for one query on one core, roughly.
	Cost time.Duration `json:"cost_ns,omitempty"`
	// By, if set, is a further column that queries and samples must have: the one that names each row's group.
	By string `json:"by,omitempty"`
	// When, if set, is an expression for the rows that count. Queries and samples must also have its columns.
	When string `json:"when,omitempty"`
	// Groups are the values of By that the model was fitted with.
	Groups []string `json:"groups,omitempty"`
	// Join, if set, holds the settings of the model's [Joiner]. Producers then send its default job, and its samples, to its feed.
	Join json.RawMessage `json:"join,omitempty"`
	// Derived are those of the features that the Joiner adds.
	Derived []string `json:"derived,omitempty"`
	// Turns lets the feed send many rows, and the samples between them, as one batch. Workers must be new enough for that.
	Turns bool `json:"turns,omitempty"`
}

// batchRows keeps one core busy for about batchTime.
func (d Description) batchRows() int {
	return int(min(max(batchTime/max(d.Cost, 1), 8), wire.MaxBatchRows))
}

// pointer is the log entry that installs a model. The description is an object
// of its own, because 60,000 feature names outgrow a message.
type pointer struct {
	Version     int    `json:"version"`
	Digest      string `json:"digest"`
	File        string `json:"file"`
	Description string `json:"description"`
	// SamplesSince is set if the model takes over what the one before it learned. It is the sequence of the last push that did not.
	SamplesSince uint64 `json:"samples_since,omitempty"`
	// Feed is the pointer's place in the model's feed. Once a model has one, all its pushes go through it.
	Feed uint64 `json:"feed,omitempty"`

	seq uint64
}

// firstSample is the place after which the model's samples begin.
func (p pointer) firstSample() uint64 { return cmp.Or(p.SamplesSince, p.seq) }

func readPointer(msg *jetstream.RawStreamMsg) (pointer, error) {
	p := pointer{seq: msg.Sequence}
	if err := json.Unmarshal(msg.Data, &p); p.Version > 1 {
		return pointer{seq: msg.Sequence}, fmt.Errorf("%w: a newer kernflow pushed the model, with a pointer of version %d; upgrade this one", errors.ErrUnsupported, p.Version)
	} else if err != nil || p.Version != 1 || len(p.Digest) > 100 {
		return pointer{seq: msg.Sequence}, fmt.Errorf("message %d on %s is no model pointer of version 1; push the model again", msg.Sequence, msg.Subject)
	}
	return p, nil
}

func (l *modelLog) newestPointer(ctx context.Context) (pointer, error) {
	msg, err := l.Last(ctx, l.Input, l.Subject("model"))
	if err != nil || msg == nil {
		return pointer{}, cmp.Or(err, noModel(l.Model))
	}
	return readPointer(msg)
}

// DigestOf returns the digest by which a push names a file.
func DigestOf(file []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(file)) }

// pointersFrom returns the pointers at or after seq. A damaged one has only its sequence.
func (l *modelLog) pointersFrom(ctx context.Context, seq uint64) (pointers []pointer, err error) {
	err = l.Scan(ctx, l.Input, l.Subject("model"), seq, func(msg *jetstream.RawStreamMsg) {
		p, _ := readPointer(msg)
		pointers = append(pointers, p)
	})
	return pointers, err
}

// discardedAt returns the first push after a pointer that keeps nothing of its model, or 0.
func (l *modelLog) discardedAt(ctx context.Context, seq uint64) (uint64, error) {
	later, err := l.pointersFrom(ctx, seq+1)
	for _, p := range later {
		if inherits, err := l.inheritsSamples(ctx, p); err != nil {
			return 0, err
		} else if !inherits {
			return p.seq, nil
		}
	}
	return 0, err
}

// inheritsSamples is false for a push that discards the samples, or had none to keep. Workers then need not load the model before it,
// so a plain push replaces one that they cannot load.
func (l *modelLog) inheritsSamples(ctx context.Context, p pointer) (bool, error) {
	if p.SamplesSince == 0 {
		return false, nil
	}
	// The log comes first, because samples move from there to a snapshot.
	if first, err := l.Next(ctx, l.Input, l.Subject("samples"), p.SamplesSince); err != nil || first != nil && first.Sequence < p.seq {
		return true, err
	}
	trimmed, err := l.trimmed(ctx)
	return trimmed.Through >= p.SamplesSince && trimmed.Snapshot != nil && trimmed.Snapshot.Object.Name != "", err
}

// newestObject reads an object of the newest pointer, p. If a push deletes it meanwhile, it reads that push's instead.
func (l *modelLog) newestObject(ctx context.Context, p pointer, name func(pointer) string) ([]byte, error) {
	for {
		data, err := l.GetObject(ctx, name(p))
		if !errors.Is(err, jet.ErrObjectMissing) {
			return data, err
		}
		newest, failed := l.newestPush(ctx)
		if failed != nil || newest.File == p.File {
			return nil, cmp.Or(failed, err)
		}
		p = newest
	}
}

func (l *modelLog) describe(ctx context.Context, p pointer) (d Description, err error) {
	data, err := l.newestObject(ctx, p, func(p pointer) string { return p.Description })
	if err == nil {
		err = json.Unmarshal(data, &d)
	}
	return d, err
}

// Pull returns the file that was last pushed, without the samples learned since.
func (b *Bus) Pull(ctx context.Context, model string) ([]byte, error) {
	l, p, err := b.openLog(ctx, model)
	if err != nil {
		return nil, err
	}
	return l.newestObject(ctx, p, func(p pointer) string { return p.File })
}

// RemoveModel deletes a model with its samples, jobs and results.
func (b *Bus) RemoveModel(ctx context.Context, model string) error {
	l, err := b.findLog(ctx, model)
	if err != nil {
		return err
	}
	return l.Remove(ctx)
}

// Describe returns the description that was last pushed.
func (b *Bus) Describe(ctx context.Context, model string) (Description, error) {
	l, p, err := b.openLog(ctx, model)
	if err != nil {
		return Description{}, err
	}
	return l.describe(ctx, p)
}

// readOnlySource is the modelSource of a replay that writes nothing to the broker.
type readOnlySource func(context.Context, pointer) (Model, error)

func (r readOnlySource) load(ctx context.Context, p pointer) (Model, error)      { return r(ctx, p) }
func (readOnlySource) decline(p pointer, reason error) error                     { return &declinedModel{p.seq, reason} }
func (readOnlySource) replayed(context.Context)                                  {}
func (readOnlySource) skipped(context.Context, uint64, wire.Origin, error) error { return nil }

// PullLive returns the model as workers have it now, with what it has learned. It needs no worker.
func (b *Bus) PullLive(ctx context.Context, model string, load func(file []byte) (Model, error)) (Model, error) {
	l, _, err := b.openLog(ctx, model)
	if err != nil {
		return nil, err
	}
	v, err := newHistory(l, readOnlySource(func(ctx context.Context, p pointer) (Model, error) {
		file, err := l.modelFile(ctx, p)
		if err != nil {
			return nil, err
		}
		return jet.CatchPanic(func() (Model, error) { return load(file) })
	})).before(ctx, jet.End)
	if err != nil {
		return nil, err
	}
	return v.model, v.broken
}

// MayHaveLearned reports whether a model's log or snapshot holds any samples. If not, PullLive gives the model as it was pushed.
func (b *Bus) MayHaveLearned(ctx context.Context, model string) (bool, error) {
	l, _, err := b.openLog(ctx, model)
	if err != nil {
		return false, err
	}
	return l.mayHaveLearned(ctx)
}

func (l *modelLog) mayHaveLearned(ctx context.Context) (bool, error) {
	// The log comes first, because samples move from there to a snapshot.
	if input, err := l.Info(ctx, l.Input, l.Subject("samples")); err != nil || len(input.State.Subjects) > 0 {
		return err == nil, err
	}
	trimmed, err := l.trimmed(ctx)
	return trimmed.Snapshot != nil && trimmed.Snapshot.Object.Name != "", err
}
