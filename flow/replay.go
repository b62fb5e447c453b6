package flow

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/kernflow/kernflow/flow/internal/jet"
	"github.com/kernflow/kernflow/flow/internal/recorder"
	"github.com/kernflow/kernflow/flow/internal/wire"
)

// modelSource is what a replay needs from whoever runs it.
type modelSource interface {
	// load returns a pointer's model. An error of the type brokenModel holds for every worker.
	load(context.Context, pointer) (Model, error)
	// decline notes that a pointer's model is of no use here, and returns the error for that.
	decline(p pointer, reason error) error
	// replayed is called at the end of each replay, so that a load counts as survived only then.
	replayed(context.Context)
	// skipped reports a batch of samples that was not learned.
	skipped(ctx context.Context, seq uint64, from wire.Origin, reason error) error
}

// brokenModel fails the queries until the next push.
type brokenModel struct{ error }

var errReplaced = errors.New("the model was replaced")

// replay holds the rules by which a log's entries change a model.
type replay struct {
	log    *modelLog
	models modelSource
	// readAhead has the entries from readAheadFrom on that a read returned before they were needed.
	readAhead     []*jetstream.RawStreamMsg
	readAheadFrom uint64
	// reported is the newest batch of samples applied so far. A second replay does not report failures up to it again.
	reported uint64
	// unscored is nil unless the worker has a Recorder.
	unscored *recorder.Unscored
	// learnTime is a running mean of the nanoseconds that a batch of samples takes.
	learnTime atomic.Int64
}

// reset drops what an outage may have made stale. intact says that the log was not rolled back.
func (r *replay) reset(intact bool) {
	r.readAhead = nil
	if !intact {
		r.reported = 0
		if r.unscored != nil {
			r.unscored.Clear()
		}
	}
}

// start returns the version from which to replay for a query, and the place up to which samples have left the log.
func (r *replay) start(ctx context.Context, seq uint64) (*version, uint64, error) {
	l := r.log
	trimmed, err := l.trimmed(ctx)
	if err != nil {
		return nil, 0, err
	} else if trimmed.Through >= seq {
		return nil, 0, errAnswered
	}
	r.readAhead = nil
	v := &version{broken: noModel(l.Model), watermarks: trimmed.Marks}
	if trimmed.Snapshot != nil {
		err = r.restore(ctx, v, trimmed, seq)
	}
	return v, trimmed.Through, err
}

// read returns some pointers and samples between a version and seq, and the place up to which there are no others.
func (r *replay) read(ctx context.Context, v *version, seq, trimmedAtStart uint64) (entries []*jetstream.RawStreamMsg, scannedTo uint64, err error) {
	l, from, end := r.log, v.scannedTo+1, false
	entries = r.readAhead
	if len(entries) == 0 || from < r.readAheadFrom || from > entries[0].Sequence {
		if entries, end, err = l.NextMany(ctx, l.Input, l.Subject("*"), from); err != nil || len(entries) == 0 {
			return nil, seq - 1, err // trimming always leaves an entry, so none can have been missed
		}
		if now, err := l.trimmed(ctx); err != nil {
			return nil, 0, err
		} else if now.Through > max(v.scannedTo, trimmedAtStart) {
			return nil, 0, errTrimmed
		}
	}
	needed := 0
	for needed < len(entries) && entries[needed].Sequence < seq {
		needed++
	}
	r.readAhead, r.readAheadFrom = entries[needed:], from
	if needed > 0 {
		r.readAheadFrom = entries[needed-1].Sequence + 1
	}
	if len(r.readAhead) > 0 {
		return entries[:needed], r.readAhead[0].Sequence - 1, nil
	}
	r.readAhead = nil // frees the entries
	if end {
		return entries, seq - 1, nil
	}
	return entries, r.readAheadFrom - 1, nil
}

// apply returns the version that follows from some entries. seq is the query that the replay is heading for.
func (r *replay) apply(ctx context.Context, from *version, entries []*jetstream.RawStreamMsg, seq, trimmedAtStart uint64) (v *version, err error) {
	v = new(*from)
	if len(entries) > 0 {
		v.watermarks = from.watermarks.Clone()
	}
	for _, msg := range entries {
		if msg.Subject == r.log.Subject("model") {
			err = r.push(ctx, v, msg, seq)
		} else if msg.Sequence > trimmedAtStart {
			err = r.learn(ctx, v, msg)
		}
		if err != nil {
			return nil, err
		}
		v.seq, v.time = msg.Sequence, msg.Time
	}
	return v, nil
}

// push applies a pointer, which may hand the new model what the old one learned.
func (r *replay) push(ctx context.Context, v *version, msg *jetstream.RawStreamMsg, seq uint64) error {
	old := *v
	if err := r.install(ctx, v, msg, seq); err != nil || v.pointer.SamplesSince == 0 || v.broken != nil {
		return err
	}
	state, reason := snapshotOf(old.model)
	if reason == nil && len(state) > 0 {
		if reason = v.restore(ctx, state); reason == nil {
			v.lastSample = old.lastSample
		}
	}
	if ctx.Err() != nil || reason == nil {
		return ctx.Err()
	} else if errors.Is(reason, errors.ErrUnsupported) {
		return r.models.decline(v.pointer, reason)
	}
	return r.models.skipped(ctx, msg.Sequence, wire.Origin{}, reason)
}

// install gives a version a pointer's model. It loads nothing if that is discarded before seq.
func (r *replay) install(ctx context.Context, v *version, msg *jetstream.RawStreamMsg, seq uint64) (err error) {
	*v = version{seq: v.seq, time: v.time, scannedTo: v.scannedTo, watermarks: v.watermarks, watermarksAtPush: v.watermarks.Clone()}
	v.pointer, v.broken = readPointer(msg)
	tooNew := errors.Is(v.broken, errors.ErrUnsupported)
	if v.broken != nil && !tooNew {
		return nil //nolint:nilerr // queries fail with that reason until the next push
	}
	discarded := func() (bool, error) {
		at, err := r.log.discardedAt(ctx, msg.Sequence)
		if at > 0 && at < seq {
			v.broken, v.replacedAt = errReplaced, at
		}
		return v.isReplaced(), err
	}
	if skip, err := discarded(); skip || err != nil {
		return err
	} else if tooNew {
		return &declinedModel{msg.Sequence, v.broken}
	}
	model, err := r.models.load(ctx, v.pointer)
	v.model = model
	if errors.Is(err, jet.ErrObjectMissing) {
		// A push since then takes the file away.
		if skip, err := discarded(); skip || err != nil {
			return err
		}
		if now, err := r.log.trimmed(ctx); err != nil {
			return err
		} else if now.Snapshot != nil && now.Snapshot.Pointer > msg.Sequence {
			return errTrimmed
		}
		err = brokenModel{err}
	}
	if broken, ok := errors.AsType[brokenModel](err); ok {
		v.broken, err = broken.error, nil
	}
	return err
}

// learn applies a batch of samples. One that cannot be learned is skipped whole, and reported.
func (r *replay) learn(ctx context.Context, v *version, msg *jetstream.RawStreamMsg) error {
	v.samples = sampleCount{v.samples.Batches + 1, v.samples.Bytes + jet.StoredSize(len(msg.Data))}
	from, reason := wire.ReadOrigin(msg.Header)
	if reason == nil && v.watermarks.Admit(from, msg.Sequence) && !v.isReplaced() {
		start := time.Now()
		var learned Learned
		if learned, reason = v.learn(ctx, msg); reason == nil {
			v.model, v.lastSample, reason = learned.Model, msg.Sequence, learned.Rejected
			if r.unscored != nil {
				r.unscored.Add(recorder.Labels{Seq: msg.Sequence, Stored: msg.Time, Digest: v.pointer.Digest, Rows: learned.Rows, Score: learned.Scores})
			}
		}
		r.learnTime.Add((int64(time.Since(start)) - r.learnTime.Load()) / 32)
	}
	if ctx.Err() != nil || msg.Sequence <= r.reported || v.isReplaced() {
		return ctx.Err()
	}
	if reason != nil {
		if err := r.models.skipped(ctx, msg.Sequence, from, reason); err != nil {
			return err
		}
	}
	r.reported = msg.Sequence
	return nil
}

var errNoLearner = errors.New("this model cannot learn from samples; fit it again with the new rows, and push it")

// learn returns what the version's model makes of a message of samples.
func (v *version) learn(ctx context.Context, msg *jetstream.RawStreamMsg) (Learned, error) {
	learner, ok := v.model.(Learner)
	if v.broken != nil || !ok {
		return Learned{}, cmp.Or(v.broken, errNoLearner)
	}
	return jet.CatchPanic(func() (Learned, error) {
		samples, err := decoderOf(learner).DecodeSamples(msg.Data)
		if err != nil {
			return Learned{}, err
		} else if wire.HasTurns(msg.Header) {
			return learnEach(ctx, learner, samples.Rows), nil
		}
		learned, err := learner.Learn(ctx, samples.Rows)
		learned.Rejected = cmp.Or(learned.Rejected, samples.Rejected)
		return learned, err
	})
}
