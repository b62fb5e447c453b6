package flow

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/kernflow/kernflow/flow/internal/jet"
	"github.com/kernflow/kernflow/flow/internal/wire"
	"github.com/kernflow/kernflow/internal/base/setting"
)

// declinedModel says that this worker cannot load the model of a pointer. Another may.
type declinedModel struct {
	pointer uint64
	reason  error
}

func (d *declinedModel) Error() string {
	return "the worker cannot load the model: " + d.reason.Error()
}

func (d *declinedModel) needsNewerWorker() bool { return errors.Is(d.reason, errors.ErrUnsupported) }

func (d *declinedModel) Unwrap() error { return d.reason }

var errPoisonModel = setting.Errorf("%d workers like this one died while loading it; give a worker more memory or fewer {models}, or push a smaller model", maxCrashes)

// loader is a worker's modelSource for one log. The history's replayLock guards it.
type loader struct {
	worker *worker
	log    *modelLog
	// model is the last file loaded, without samples.
	model  Model
	digest string
	// endAttempt is set from a load until the end of its replay, since either may run out of memory.
	endAttempt func(context.Context) error

	// failed is the last load that failed. It is tried again at retryAt, each time after a longer pause.
	failed     *declinedModel
	failedFile string
	pause      time.Duration
	retryAt    time.Time
	// givenUp makes that failure fail the queries too. Housekeeping sets it, without the lock.
	givenUp atomic.Bool
}

func (d *loader) load(ctx context.Context, p pointer) (Model, error) {
	if d.model != nil && d.digest == p.Digest {
		return d.model, nil
	}
	if d.failed != nil && d.failedFile == p.File {
		if d.givenUp.Load() {
			return nil, brokenModel{d.failed}
		} else if time.Now().Before(d.retryAt) {
			return nil, d.failed
		}
	}
	d.replayed(ctx)
	endAttempt, err := d.worker.beginLoading(ctx, d.log, p)
	if errors.Is(err, errPoison) {
		return nil, d.decline(p, errPoisonModel)
	} else if err != nil {
		return nil, err
	}
	d.endAttempt = endAttempt
	file, err := d.log.modelFile(ctx, p)
	if err != nil {
		return nil, err
	}
	model, err := jet.CatchPanic(func() (Model, error) { return d.worker.config.Load(file) })
	if err != nil {
		return nil, d.decline(p, err)
	}
	d.model, d.digest = model, p.Digest
	return model, nil
}

func (d *loader) replayed(ctx context.Context) {
	if d.endAttempt != nil {
		_ = d.endAttempt(ctx) // a record that stays counts one death, and the next load clears it
		d.endAttempt = nil
	}
}

func (d *loader) skipped(ctx context.Context, seq uint64, from wire.Origin, reason error) error {
	return d.log.reportFailure(ctx, "", seq, from, reason)
}

func (d *loader) decline(p pointer, reason error) error {
	if d.failedFile != p.File {
		d.pause = time.Second
		d.givenUp.Store(false)
	}
	d.model = nil // a model that loaded can still refuse its snapshot
	d.pause = min(2*d.pause, 10*time.Minute)
	d.failed, d.failedFile, d.retryAt = &declinedModel{p.seq, reason}, p.File, time.Now().Add(d.pause)
	return d.failed
}

func (l *modelLog) modelFile(ctx context.Context, p pointer) ([]byte, error) {
	file, err := l.GetObject(ctx, p.File)
	if err == nil && DigestOf(file) != p.Digest {
		return nil, brokenModel{errors.New("the model's file does not have the digest in its pointer; push the model again")}
	}
	return file, err
}
