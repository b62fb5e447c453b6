package flow

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/kernflow/kernflow/flow/internal/jet"
)

// PushConfig holds a model to install.
type PushConfig struct {
	Model string
	// File is handed to the workers' Load. It may have any size.
	File        []byte
	Description Description
	// Force allows the result columns to change.
	Force bool
	// KeepSamples has the new model restore a snapshot of the old one. It must be a [Learner].
	KeepSamples bool
	Storage     Storage
}

// Push installs a model, for all queries that follow it in the log, even if that is full. It replaces
// the earlier model and, without KeepSamples, the samples learned since. It returns the file's digest.
func (b *Bus) Push(ctx context.Context, config PushConfig) (string, error) {
	storage, err := config.Storage.resolved()
	if err != nil {
		return "", err
	}
	p := pointer{Version: 1, Digest: digestOf(config.File), File: rand.Text(), Description: rand.Text()}
	l, created, err := b.ensureLog(ctx, config.Model, storage)
	if err == nil {
		err = l.push(ctx, config, p)
	}
	if err != nil {
		if created {
			l.removeIfEmpty(ctx)
		}
		return "", err
	}
	return p.Digest, nil
}

// removeIfEmpty removes what a failed first push made, which would only hold space.
func (l *modelLog) removeIfEmpty(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	if l.Input != nil {
		if p, err := l.newestPointer(ctx); p.seq > 0 || !errors.Is(err, ErrNoModel) {
			return
		}
	}
	if err := l.Remove(ctx); err != nil {
		l.Logger.Warn("the streams of a failed push remain; remove them with `kernflow model rm`", "model", l.Model, "reason", err.Error())
	}
}

func (l *modelLog) push(ctx context.Context, config PushConfig, p pointer) error {
	old, err := l.checkPush(ctx, config)
	if err != nil {
		return err
	}
	description, err := json.Marshal(config.Description)
	if err != nil {
		return err
	}
	if err := l.prepareStreams(ctx, int64(len(config.File)+len(description))); err != nil {
		return err
	}
	if err := l.PutObject(ctx, p.File, config.File); err != nil {
		return err
	}
	if err := l.PutObject(ctx, p.Description, description); err != nil {
		return err
	}
	if old.Feed > 0 || config.Description.Join != nil {
		return l.pushToFeed(ctx, p, config.KeepSamples)
	}
	// Expecting the previous pointer's sequence makes a retry safe. A message ID would
	// not, because NATS 2.10 treats the retry of a rejected message as a duplicate.
	for {
		if config.KeepSamples {
			p.SamplesSince = old.firstSample()
		}
		_, err := l.appendPointer(ctx, l.Input, l.Subject("model"), p, jet.ExpectLast(old.seq))
		if jet.ErrorCode(err) != jetstream.JSErrCodeStreamWrongLastSequence {
			return err
		}
		later, err := l.pointersFrom(ctx, old.seq+1)
		if err != nil || slices.ContainsFunc(later, func(q pointer) bool { return q.File == p.File }) {
			return err
		}
		if _, err := l.ObjectInfo(ctx, p.File); errors.Is(err, jet.ErrObjectMissing) {
			return nil // it got in, and has been replaced already
		}
		if old, err = l.checkPush(ctx, config); err != nil {
			return err
		} else if old.Feed > 0 {
			return l.pushToFeed(ctx, p, config.KeepSamples)
		}
	}
}

// prepareStreams makes room for the files in an account that limits every stream,
// and for snapshots as large as the log. It brings the log of an earlier release up to date.
func (l *modelLog) prepareStreams(ctx context.Context, files int64) error {
	objects, input := l.Objects.CachedInfo(), l.Input.CachedInfo().Config
	if room := 2*files + input.MaxBytes; objects.Config.MaxBytes > 0 && int64(objects.State.Bytes)+room/2 > objects.Config.MaxBytes {
		if err := l.enlarge(ctx, l.Objects, room); err != nil {
			return fmt.Errorf("the broker cannot set aside %d MiB for the model's files: %w", room>>20, err)
		}
	}
	if !input.AllowDirect {
		if err := l.enlarge(ctx, l.Input, 0); err != nil {
			l.Logger.Warn("the log cannot be set to allow direct gets, so workers read it slowly", "model", l.Model, "reason", err.Error())
		}
	}
	return ctx.Err()
}

// checkPush returns the pointer that a push follows, or the zero one.
func (l *modelLog) checkPush(ctx context.Context, config PushConfig) (pointer, error) {
	p, err := l.newestPush(ctx)
	switch {
	case errors.Is(err, ErrNoModel) || err != nil && p.seq > 0 || err == nil && config.Force && !config.KeepSamples:
		return p, nil // no usable model is being replaced, or nothing is asked of it
	case err != nil:
		return p, err
	}
	now, err := l.describe(ctx, p)
	if errors.Is(err, jet.ErrObjectMissing) && !config.KeepSamples {
		return p, nil
	} else if err != nil {
		return p, err
	}
	if before, after := now.columns(), config.Description.columns(); before != after && !config.Force {
		return p, fmt.Errorf("%w: model %q gives %.300s, and the new one %.300s", ErrColumnsChange, l.Model, before, after)
	}
	if config.KeepSamples && now.Target != "" {
		return p, l.checkKeepSamples(now, config.Description)
	}
	return p, nil
}

func (l *modelLog) checkKeepSamples(now, next Description) error {
	if next.Target == "" {
		return fmt.Errorf("the samples of model %q cannot be kept, because the new model cannot take them over", l.Model)
	}
	have := now.sampleColumns()
	for _, column := range next.sampleColumns() {
		if !slices.Contains(have, column) {
			return fmt.Errorf("the samples of model %q cannot be kept, because they lack the column %.80q", l.Model, column)
		}
	}
	return nil
}

func (d Description) sampleColumns() []string {
	return slices.DeleteFunc(append(slices.Clip(d.Features), d.Target, d.Weight, d.By), func(name string) bool { return name == "" })
}

// columns says in words what a model's results hold. Features count, because other columns pass through.
func (d Description) columns() string {
	switch d.Keep {
	case "none":
		return fmt.Sprintf("%q alone", d.Results)
	case "all":
		return fmt.Sprintf("%q after all input", d.Results)
	}
	sent := slices.DeleteFunc(slices.Sorted(slices.Values(d.Features)), func(name string) bool { return slices.Contains(d.Derived, name) })
	return fmt.Sprintf("%q in place of %q", d.Results, sent)
}
