package flow

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/table/message"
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
	// Impute says that a sample with gaps in its features is learned.
	Impute bool `json:"impute,omitempty"`
	// Target is the further column that samples must have. A model without one takes no samples.
	Target string `json:"target,omitempty"`
	// Weight is the column of the samples' weights, if they have one.
	Weight string `json:"weight,omitempty"`
	// Results are the columns that the model adds.
	Results []string `json:"results,omitempty"`
	// Keep says which query columns pass through: "all", "none", or "" for all but the features.
	Keep string `json:"keep,omitempty"`
	// Window is how many of the newest sample rows count. Older ones leave the log. Zero means all.
	Window int `json:"window,omitempty"`
	// Cost is the time for one query on one core, roughly.
	Cost time.Duration `json:"cost_ns,omitempty"`
	// Snapshots says that the model is a [Recaller], so its samples need no cap.
	Snapshots bool `json:"snapshots,omitempty"`
	// By, if set, is a further column that queries and samples must have: the one that names each row's group.
	By string `json:"by,omitempty"`
	// Join, if set, holds the settings of the model's [Joiner]. Producers then send its default job, and its samples, to its feed.
	Join json.RawMessage `json:"join,omitempty"`
	// Derived are those of the features that the Joiner adds.
	Derived []string `json:"derived,omitempty"`
}

func (d Description) layout() message.Layout {
	return message.Layout{Features: d.Features, Categories: d.Categories, By: d.By, Target: d.Target, Weight: d.Weight, Missing: d.Missing, NotMissing: d.NotMissing}
}

// batchRows keeps one core busy for about batchTime.
func (d Description) batchRows() int { return int(min(max(batchTime/max(d.Cost, 1), 8), maxBatchRows)) }

// pointer is the log entry that installs a model. The description is an object
// of its own, because 60,000 feature names outgrow a message.
type pointer struct {
	Version     int    `json:"version"`
	Digest      string `json:"digest"`
	File        string `json:"file"`
	Description string `json:"description"`
	Window      int    `json:"window,omitempty"`
	// SamplesSince is set if the model takes over the learned samples. It is the last push that did not.
	SamplesSince uint64 `json:"samples_since,omitempty"`
	// Feed is the pointer's place in the model's feed. Once a model has one, all its pushes go through it.
	Feed uint64 `json:"feed,omitempty"`

	seq uint64
}

// firstSample is the place after which the model's samples begin.
func (p pointer) firstSample() uint64 { return cmp.Or(p.SamplesSince, p.seq) }

func readPointer(msg *jetstream.RawStreamMsg) (pointer, error) {
	p := pointer{seq: msg.Sequence}
	if err := json.Unmarshal(msg.Data, &p); err != nil || p.Version != 1 || len(p.Digest) > 100 || p.Window < 0 {
		return pointer{seq: msg.Sequence}, fmt.Errorf("message %d on %s is no model pointer of version 1; push the model again", msg.Sequence, msg.Subject)
	}
	return p, nil
}

func (l *modelLog) newestPointer(ctx context.Context) (pointer, error) {
	msg, err := l.last(ctx, l.input, l.subject("model"))
	if err != nil || msg == nil {
		return pointer{}, cmp.Or(err, noModel(l.model))
	}
	return readPointer(msg)
}

func digestOf(file []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(file)) }

// pointersFrom returns the pointers at or after seq. A damaged one has only its sequence.
func (l *modelLog) pointersFrom(ctx context.Context, seq uint64) (pointers []pointer, err error) {
	err = l.scan(ctx, l.input, l.subject("model"), seq, func(msg *jetstream.RawStreamMsg) {
		p, _ := readPointer(msg)
		pointers = append(pointers, p)
	})
	return pointers, err
}

// discardedAt returns the first push after a pointer that keeps nothing of its model, or 0.
func (l *modelLog) discardedAt(ctx context.Context, seq uint64) (uint64, error) {
	later, err := l.pointersFrom(ctx, seq+1)
	for _, p := range later {
		if p.SamplesSince == 0 {
			return p.seq, nil
		}
	}
	return 0, err
}

// newestObject reads an object of the newest pointer, p. If a push deletes it meanwhile, it reads that push's instead.
func (l *modelLog) newestObject(ctx context.Context, p pointer, name func(pointer) string) ([]byte, error) {
	for {
		data, err := l.getObject(ctx, name(p))
		if !errors.Is(err, errObjectMissing) {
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
	return l.remove(ctx)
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

func (r readOnlySource) load(ctx context.Context, p pointer) (Model, error) { return r(ctx, p) }
func (readOnlySource) replayed(context.Context)                             {}
func (readOnlySource) skipped(context.Context, uint64, origin, error) error { return nil }

// readNewest replays a model's log to its end, without a worker.
func (b *Bus) readNewest(ctx context.Context, model string, load func(context.Context, *modelLog, pointer) (Model, error)) (Model, error) {
	l, _, err := b.openLog(ctx, model)
	if err != nil {
		return nil, err
	}
	v, err := newHistory(l, readOnlySource(func(ctx context.Context, p pointer) (Model, error) { return load(ctx, l, p) })).before(ctx, endOfLog)
	if err != nil {
		return nil, err
	}
	return v.model, v.broken
}

// PullLive returns the model as workers have it now, with what it has learned. It needs no worker.
func (b *Bus) PullLive(ctx context.Context, model string, load func(file []byte) (Model, error)) (Model, error) {
	return b.readNewest(ctx, model, func(ctx context.Context, l *modelLog, p pointer) (Model, error) {
		file, err := l.modelFile(ctx, p)
		if err != nil {
			return nil, err
		}
		return catchPanic(func() (Model, error) { return load(file) })
	})
}

// CountSamples returns how many complete rows a model has been sent that still count. It does not load the model.
func (b *Bus) CountSamples(ctx context.Context, model string) (int, error) {
	m, err := b.readNewest(ctx, model, func(ctx context.Context, l *modelLog, p pointer) (Model, error) {
		d, err := l.describe(ctx, p)
		if d.Target == "" {
			return sampleCounter{}, err
		} else if d.By != "" {
			d.Window = 0 // each group has its own
		}
		return sampleCounter{description: d, columns: slices.DeleteFunc(d.sampleColumns(), d.isText), window: d.Window}, err
	})
	counter, _ := m.(sampleCounter)
	return counter.rows, err
}

func (d Description) isText(column string) bool {
	return column == d.By || slices.Contains(d.Categories, column)
}

// sampleCounter stands in for a model in a replay.
type sampleCounter struct {
	Model
	description  Description
	columns      []string
	window, rows int
}

func (c sampleCounter) Describe() Description { return c.description }

func (c sampleCounter) Learn(_ context.Context, samples *codec.Batch) (Model, int, error) {
	incomplete, taken := make([]bool, samples.Rows()), 0
	for _, name := range c.columns {
		column, found := samples.Column(name)
		if !found {
			return c, 0, nil
		}
		values, err := column.Floats()
		if err != nil {
			return nil, 0, err
		}
		for i, v := range values {
			incomplete[i] = incomplete[i] || math.IsNaN(v) || math.IsInf(v, 0)
		}
	}
	for _, lacks := range incomplete {
		if !lacks && c.columns != nil {
			taken++
		}
	}
	c.rows += taken
	if c.window > 0 {
		c.rows = min(c.rows, c.window)
	}
	return c, taken, nil
}

// Learned returns as many rows of zeros, so that the count survives a push that keeps the samples.
func (c sampleCounter) Learned() (*codec.Batch, error) {
	if c.rows == 0 {
		return nil, nil
	}
	zeros, columns := make([]float64, c.rows), []codec.Column{}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(c.columns))) {
		columns = append(columns, codec.Floats(name, zeros))
	}
	return codec.NewBatch(columns...)
}
