package flow

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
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

const minStreamBytes = 64 << 10

func (s Storage) resolved() (Storage, error) {
	s.InputBytes, s.ResultBytes = cmp.Or(s.InputBytes, 512<<20), cmp.Or(s.ResultBytes, 256<<20)
	s.Replicas, s.AckWait = cmp.Or(s.Replicas, 1), cmp.Or(s.AckWait, 10*time.Second)
	switch {
	case min(s.InputBytes, s.ResultBytes) < minStreamBytes:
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
		l = &modelLog{Bus: b, model: model, id: rand.Text()[:10]}
	} else if err != nil {
		return nil, false, err
	}
	err = b.retry(ctx, "creating the streams of model "+model, func(ctx context.Context) error { return l.create(ctx, s) })
	switch code := errorCode(err); {
	case code == codeSubjectOverlap:
		if other, lost := b.findLog(ctx, model); lost == nil && other.id != l.id { // another push came first
			return b.ensureLog(ctx, model, s)
		}
		err = fmt.Errorf("another stream on the broker takes the subjects %s: %w", subject(model, ">"), err)
	case code == codeNoStorage || code == codeNoMemory:
		err = fmt.Errorf("the broker cannot set aside %d MiB for model %q; give it more storage or the model smaller streams: %w",
			(s.InputBytes+s.ResultBytes)>>20, model, err)
	case err != nil:
		err = fmt.Errorf("creating the streams of model %q: %w", model, err)
	}
	return l, created, err
}

// create never changes a stream that exists, because a smaller limit would delete messages.
func (l *modelLog) create(ctx context.Context, s Storage) (err error) {
	medium := jetstream.FileStorage
	if s.InMemory {
		medium = jetstream.MemoryStorage
	}
	ensure := func(config jetstream.StreamConfig) (jetstream.Stream, error) {
		stream, err := l.js.Stream(ctx, config.Name)
		if !errors.Is(err, jetstream.ErrStreamNotFound) {
			return stream, err
		}
		config.Storage, config.Replicas = medium, s.Replicas
		stream, err = l.js.CreateStream(ctx, config)
		if errorCode(err) == codeLimitRequired {
			config.MaxBytes = max(s.InputBytes/8, 1<<20)
			stream, err = l.js.CreateStream(ctx, config)
		}
		if errors.Is(err, jetstream.ErrStreamNameAlreadyInUse) {
			return l.js.Stream(ctx, config.Name)
		}
		return stream, err
	}
	if l.input, err = ensure(jetstream.StreamConfig{
		Name: l.inputName(), Subjects: []string{l.subject("model"), l.subject("samples"), l.subject("queries", "*")},
		Retention: jetstream.WorkQueuePolicy, Discard: jetstream.DiscardNew, MaxBytes: s.InputBytes, AllowDirect: true,
	}); err != nil {
		return err
	}
	medium, s.Replicas = l.input.CachedInfo().Config.Storage, l.input.CachedInfo().Config.Replicas
	if l.results, err = ensure(jetstream.StreamConfig{
		Name: l.resultsName(), Subjects: []string{l.subject("results", "*")},
		Discard: jetstream.DiscardNew, MaxBytes: s.ResultBytes, AllowDirect: true,
	}); err != nil {
		return err
	}
	if l.state, err = ensure(jetstream.StreamConfig{
		Name: l.stateName(), Subjects: []string{l.subject("state", ">")}, MaxMsgsPerSubject: 1, Discard: jetstream.DiscardNew,
	}); err != nil {
		return err
	}
	// These are the settings of an object store.
	if l.objects, err = ensure(jetstream.StreamConfig{
		Name: l.objectsName(), Subjects: []string{l.chunkSubject(">"), "$O." + l.bucketName() + ".M.>"},
		Discard: jetstream.DiscardNew, AllowRollup: true, AllowDirect: true,
	}); err != nil {
		return err
	}
	if _, err = l.input.Consumer(ctx, workersConsumer); errors.Is(err, jetstream.ErrConsumerNotFound) {
		_, err = l.input.CreateConsumer(ctx, jetstream.ConsumerConfig{
			Durable: workersConsumer, FilterSubject: l.subject("queries", "*"),
			AckPolicy: jetstream.AckExplicitPolicy, AckWait: s.AckWait, MaxAckPending: -1, MaxWaiting: 8192,
		})
	}
	return err
}

// resizeLease is how long one process may take to change a stream.
const resizeLease = 30 * time.Second

// resizeRecord is a lease on stream updates. Without it, the slower of two updates could lower a limit again, which deletes messages.
type resizeRecord struct {
	By    string    `json:"by,omitempty"`
	Until time.Time `json:"until,omitzero"`
}

// enlarge raises a stream's limit to leave room bytes free. It also enables direct gets, which the first release left off.
func (l *modelLog) enlarge(ctx context.Context, stream jetstream.Stream, room int64) error {
	me := rand.Text()
	defer func() {
		_, _ = updateState(ctx, l, resizeKey, func(r *resizeRecord) error { // or else the lease runs out
			if r.By == me {
				*r = resizeRecord{}
			}
			return nil
		})
	}()
	return l.retry(ctx, "enlarging stream "+streamName(stream), func(attempt context.Context) error {
		start := time.Now()
		state, err := l.info(ctx, l.state, "")
		if err != nil {
			return permanent{err}
		}
		lease, err := updateState(ctx, l, resizeKey, func(r *resizeRecord) error {
			if r.By == me || brokerTime(state).After(r.Until) {
				*r = resizeRecord{me, brokerTime(state).Add(resizeLease)}
			}
			return nil
		})
		if err != nil {
			return permanent{err}
		}
		info, err := stream.Info(attempt)
		if err != nil {
			return err
		} else if lease.By != me || time.Since(start) > resizeLease/2 {
			return errors.New("another push is changing it")
		}
		config := info.Config
		config.AllowDirect = true
		if config.MaxBytes > 0 {
			config.MaxBytes = max(config.MaxBytes, int64(info.State.Bytes)+room)
		}
		_, err = l.js.UpdateStream(attempt, config)
		return err
	})
}

// remove deletes the input stream last, since that is how a model is found.
func (l *modelLog) remove(ctx context.Context) error {
	for _, name := range []string{l.feedName(), l.resultsName(), l.stateName(), l.objectsName(), l.inputName()} {
		if err := l.retry(ctx, "removing model "+l.model, func(ctx context.Context) error {
			return ignore(l.js.DeleteStream(ctx, name), jetstream.ErrStreamNotFound)
		}); err != nil {
			return err
		}
	}
	return nil
}
