package flow

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/kernflow/kernflow/internal/setting"
)

// declinedModel says that this worker cannot load the model of a pointer. Another may.
type declinedModel struct {
	pointer uint64
	reason  error
}

func (d *declinedModel) Error() string {
	return "the worker cannot load the model: " + d.reason.Error()
}

func (d *declinedModel) Unwrap() error { return d.reason }

var errDeadlyModel = setting.Errorf("%d workers like this one died while loading it; give a worker more memory or fewer {models}, or push a smaller model", maxDeaths)

// loader is a worker's modelSource for one log. A replay's turn guards it, except where a field says otherwise.
type loader struct {
	worker *worker
	log    *modelLog
	// model is the last file loaded, without samples.
	model  Model
	digest string
	// survived is set from a load to the end of its replay, which is when memory may run out.
	survived func(context.Context) error

	mu sync.Mutex
	// failed is the last load that failed. It is tried again at retryAt, each time after a longer pause.
	failed     *declinedModel
	failedFile string
	pause      time.Duration
	retryAt    time.Time
	// givenUp makes that failure fail the queries too.
	givenUp bool
}

func (d *loader) load(ctx context.Context, p pointer) (Model, error) {
	if d.model != nil && d.digest == p.Digest {
		return d.model, nil
	}
	if err := d.recentFailure(p); err != nil {
		return nil, err
	}
	d.replayed(ctx)
	survived, err := d.worker.beginLoading(ctx, d.log, p)
	if errors.Is(err, errDeadly) {
		return nil, d.decline(p, errDeadlyModel)
	} else if d.survived = survived; err != nil {
		return nil, err
	}
	file, err := d.log.modelFile(ctx, p)
	if err != nil {
		return nil, err
	}
	model, err := guarded(func() (Model, error) { return d.worker.config.Load(file) })
	if err != nil {
		return nil, d.decline(p, err)
	}
	d.model, d.digest = model, p.Digest
	return model, nil
}

func (d *loader) replayed(ctx context.Context) {
	if d.survived != nil {
		_ = d.survived(ctx) // a record that stays counts one death, and the next load clears it
		d.survived = nil
	}
}

func (d *loader) skipped(ctx context.Context, seq uint64, from origin, reason error) error {
	return d.log.recordFailure(ctx, "", seq, from, reason)
}

func (d *loader) recentFailure(p pointer) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	switch {
	case d.failed == nil || d.failedFile != p.File:
		return nil
	case d.givenUp:
		return brokenModel{d.failed}
	case time.Now().Before(d.retryAt):
		return d.failed
	}
	return nil
}

func (d *loader) decline(p pointer, reason error) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.failedFile != p.File {
		d.pause, d.givenUp = time.Second, false
	}
	d.pause = min(2*d.pause, 10*time.Minute)
	d.failed, d.failedFile, d.retryAt = &declinedModel{p.seq, reason}, p.File, time.Now().Add(d.pause)
	return d.failed
}

// giveUp fails the queries of the model that could not be loaded.
func (d *loader) giveUp() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.givenUp = true
}

func (l *modelLog) modelFile(ctx context.Context, p pointer) ([]byte, error) {
	file, err := l.getObject(ctx, p.File)
	if err == nil && digestOf(file) != p.Digest {
		return nil, brokenModel{errors.New("the model's file does not have the digest in its pointer; push the model again")}
	}
	return file, err
}
