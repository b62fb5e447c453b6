package flow

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/kernflow/kernflow/flow/internal/jet"
	"github.com/kernflow/kernflow/flow/internal/lease"
	"github.com/kernflow/kernflow/flow/internal/wire"
)

// Storage says how the broker keeps a model. It counts at the model's first push only.
type Storage struct {
	// InputBytes bounds waiting queries and the samples that no snapshot holds. The default is 512 MiB.
	InputBytes int64
	// ResultBytes bounds the results that sinks have yet to collect. The default is 256 MiB.
	ResultBytes int64
	// Replicas is the number of copies in a cluster. The default is 1.
	Replicas int
	// AckWait is how long a silent worker keeps its batch. The default is 10 seconds.
	AckWait time.Duration
	// InMemory keeps nothing on disk, so nothing outlives the broker.
	InMemory bool
}

func (s Storage) resolved() (Storage, error) {
	s.InputBytes, s.ResultBytes = cmp.Or(s.InputBytes, 512<<20), cmp.Or(s.ResultBytes, 256<<20)
	s.Replicas, s.AckWait = cmp.Or(s.Replicas, 1), cmp.Or(s.AckWait, 10*time.Second)
	switch {
	case min(s.InputBytes, s.ResultBytes) < jet.MinStreamBytes:
		return s, errors.New("a model's input and result streams need at least 64 KiB each")
	case s.Replicas < 1 || s.Replicas > 5:
		return s, fmt.Errorf("a stream has 1 to 5 replicas, not %d", s.Replicas)
	case s.AckWait < 100*time.Millisecond:
		return s, fmt.Errorf("an ack wait of %v is too short; use 100ms or more", s.AckWait)
	}
	return s, nil
}

// ensureLog opens a model's log, and creates any missing streams. If it fails
// part-way, it still returns the log, so that the caller can remove it.
func (b *Bus) ensureLog(ctx context.Context, model string, s Storage) (l *modelLog, created bool, err error) {
	l, err = b.findLog(ctx, model)
	created = errors.Is(err, ErrNoModel)
	if created {
		l = newLog(&jet.Streams{Client: b.client, Model: model, ID: rand.Text()[:10]})
	} else if err != nil {
		return nil, false, err
	}
	err = b.client.Retry(ctx, "creating the streams of model "+model, func(ctx context.Context) error { return l.Create(ctx, jet.Storage(s)) })
	switch code := jet.ErrorCode(err); {
	case code == jet.CodeSubjectOverlap:
		if other, lost := b.findLog(ctx, model); lost == nil && other.ID != l.ID { // another push came first
			return b.ensureLog(ctx, model, s)
		}
		err = fmt.Errorf("another stream on the broker takes the subjects %s: %w", wire.Subject(model, ">"), err)
	case code == jet.CodeNoStorage || code == jet.CodeNoMemory:
		err = fmt.Errorf("the broker cannot set aside %d MiB for model %q; give it more storage or the model smaller streams: %w",
			(s.InputBytes+s.ResultBytes)>>20, model, err)
	case err != nil:
		err = fmt.Errorf("creating the streams of model %q: %w", model, err)
	}
	return l, created, err
}

// resizeTerm is how long one process may take to change a stream.
const resizeTerm = 30 * time.Second

// enlarge raises a stream's limit to leave room bytes free. It also enables direct gets, which the first release left off.
// It holds a lease, because the slower of two updates could lower a limit again, which deletes messages.
func (l *modelLog) enlarge(ctx context.Context, stream jetstream.Stream, room int64) error {
	resizing := lease.New[lease.Holder](l.Streams, resizeKey, rand.Text(), resizeTerm)
	defer resizing.Release(ctx)
	return l.Retry(ctx, "enlarging stream "+jet.StreamName(stream), func(attempt context.Context) error {
		held, err := resizing.Acquire(ctx)
		if err != nil {
			return err
		}
		info, err := stream.Info(attempt)
		if err != nil {
			return err
		}
		// This fails if the lease ran out and another process may have changed the stream since.
		if err := resizing.Store(ctx, held); err != nil {
			return err
		}
		config := info.Config
		config.AllowDirect = true
		if config.MaxBytes > 0 {
			config.MaxBytes = max(config.MaxBytes, int64(info.State.Bytes)+room)
		}
		_, err = l.JS.UpdateStream(attempt, config)
		return err
	})
}
