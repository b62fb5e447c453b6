package flow

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/kernflow/kernflow/flow/internal/jet"
	"github.com/kernflow/kernflow/internal/base/words"
)

// PushConfig holds a model to install.
type PushConfig struct {
	Model string
	// File is handed to the workers' Load. It may have any size.
	File        []byte
	Description Description
	// Force allows the results to lose columns.
	Force bool
	// DiscardSamples starts the model without the live samples. Otherwise it restores a snapshot of the old one.
	DiscardSamples bool
	Storage        Storage
	// Replaces, if set, is the digest that the model must still have.
	Replaces string
	// Origin goes into the new [Version], and LiveError into the one that it replaces.
	Origin    Origin
	LiveError float64
}

// ErrSamplesUnusable says that a push would lose live samples, because the new model cannot take them over.
var ErrSamplesUnusable = errors.New("the new model cannot use the live samples")

// Push installs a model, for all queries that follow it in the log, even if that is full. It takes over the live samples
// of the earlier one. Pushing the present model again changes nothing. Push returns the file's digest.
func (b *Bus) Push(ctx context.Context, config PushConfig) (string, error) {
	storage, err := config.Storage.resolved()
	if err != nil {
		return "", err
	}
	p := pointer{Version: 1, Digest: DigestOf(config.File), File: rand.Text(), Description: rand.Text()}
	l, created, err := b.ensureLog(ctx, config.Model, storage)
	if err == nil {
		err = l.push(ctx, config, p)
	}
	if err == nil {
		err = l.recordVersion(ctx, p.Digest, config.Origin)
	}
	if err != nil {
		if created {
			l.removeIfEmpty(ctx)
		}
		return "", err
	}
	return p.Digest, nil
}

// CheckPush returns the error with which [Bus.Push] would refuse a model for what it costs of the present one. It changes nothing.
func (b *Bus) CheckPush(ctx context.Context, config PushConfig) error {
	l, _, err := b.openLog(ctx, config.Model)
	if err == nil {
		_, _, err = l.checkPush(ctx, config)
	}
	if errors.Is(err, ErrNoModel) {
		return nil
	}
	return err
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
	old, keep, err := l.checkPush(ctx, config)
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
	if !config.DiscardSamples && old.Digest == p.Digest && l.holds(ctx, old.Description, description) && l.holds(ctx, old.File, config.File) {
		return nil
	}
	if old.Digest != p.Digest {
		if err := l.keepVersion(ctx, old, config.LiveError); err != nil {
			return err
		}
	}
	if err := l.PutObject(ctx, p.File, config.File); err != nil {
		return err
	}
	if err := l.PutObject(ctx, p.Description, description); err != nil {
		return err
	}
	if old.Feed > 0 || config.Description.Join != nil {
		return l.pushToFeed(ctx, p, keep)
	}
	// Expecting the previous pointer's sequence makes a retry safe. A message ID would
	// not, because NATS 2.10 treats the retry of a rejected message as a duplicate.
	for {
		if p.SamplesSince = 0; keep {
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
		if old, keep, err = l.checkPush(ctx, config); err != nil {
			return err
		} else if old.Feed > 0 {
			return l.pushToFeed(ctx, p, keep)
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

// holds reports whether an object is there, with this content.
func (l *modelLog) holds(ctx context.Context, name string, content []byte) bool {
	stored, err := l.GetObject(ctx, name)
	return err == nil && bytes.Equal(stored, content)
}

// checkPush returns the pointer that a push follows, or the zero one, and whether the push takes over that model's samples.
func (l *modelLog) checkPush(ctx context.Context, config PushConfig) (p pointer, keep bool, err error) {
	p, err = l.newestPush(ctx)
	switch {
	case config.Replaces != "" && p.Digest != config.Replaces:
		return p, false, cmp.Or(err, ErrReplaced)
	case errors.Is(err, ErrNoModel) || err != nil && p.seq > 0 || err == nil && config.Force && config.DiscardSamples:
		return p, false, nil // no usable model is being replaced, or nothing is asked of it
	case err != nil:
		return p, false, err
	}
	now, err := l.describe(ctx, p)
	if errors.Is(err, jet.ErrObjectMissing) {
		return p, false, l.checkNoSamples(ctx, config, "the description of the old one is lost")
	} else if err != nil {
		return p, false, err
	}
	if lost := config.Description.lostFrom(now); lost != nil && !config.Force {
		return p, false, fmt.Errorf("%w: %s", ErrColumnsChange, words.SomeOf(lost))
	}
	if now.Target == "" {
		return p, false, nil
	} else if reason := config.Description.cannotUse(now); reason != "" {
		return p, false, l.checkNoSamples(ctx, config, reason)
	}
	return p, !config.DiscardSamples, nil
}

// checkNoSamples is for a push that cannot keep samples, for some reason.
func (l *modelLog) checkNoSamples(ctx context.Context, config PushConfig, reason string) error {
	if config.DiscardSamples {
		return nil
	} else if learned, err := l.mayHaveLearned(ctx); err != nil || !learned {
		return err
	}
	return fmt.Errorf("%w of %q, because %s", ErrSamplesUnusable, l.Model, reason)
}

// cannotUse says why a model cannot take over the samples of an old one, or is empty if it can.
func (d Description) cannotUse(old Description) string {
	if d.Target == "" {
		return "it does not learn"
	}
	have := append(old.sampleColumns(), old.Targets...)
	if slices.ContainsFunc(d.Targets, func(target string) bool { return slices.Contains(have, target) }) {
		have = append(have, d.Target) // each target takes its own samples
	}
	for _, column := range d.sampleColumns() {
		if !slices.Contains(have, column) {
			return fmt.Sprintf("they lack the column %.80q", column)
		}
	}
	return ""
}

func (d Description) sampleColumns() []string {
	return slices.DeleteFunc(append(slices.Clip(d.Features), d.Target, d.Weight, d.By), func(name string) bool { return name == "" })
}

// lostFrom names the columns that an old model's results have, and this one's lack. A column that becomes a feature no longer passes through.
func (d Description) lostFrom(old Description) (lost []string) {
	candidates, kept := old.Results, d.Results
	switch sent := slices.DeleteFunc(slices.Clone(d.Features), func(name string) bool { return slices.Contains(d.Derived, name) }); {
	case old.Keep == "none" || d.Keep == "all":
	case d.Keep == "none":
		lost = append(lost, "all that pass through")
	case old.Keep == "all":
		candidates = slices.Concat(candidates, sent)
	default:
		candidates, kept = slices.Concat(candidates, sent), slices.Concat(kept, old.Features)
	}
	isKept := map[string]bool{}
	for _, name := range kept {
		isKept[name] = true
	}
	for _, name := range candidates {
		if !isKept[name] {
			lost = append(lost, fmt.Sprintf("%.80q", name))
		}
	}
	return lost
}
