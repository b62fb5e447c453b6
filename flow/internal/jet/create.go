package jet

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// MinStreamBytes is the least that a stream may hold.
const MinStreamBytes = 64 << 10

// Storage says how the broker keeps a model. The public flow.Storage describes the fields.
type Storage struct {
	InputBytes, ResultBytes int64
	Replicas                int
	AckWait                 time.Duration
	InMemory                bool
}

// Create makes the streams that are missing. It never changes one that exists, because a smaller limit would delete messages.
func (s *Streams) Create(ctx context.Context, storage Storage) (err error) {
	medium := jetstream.FileStorage
	if storage.InMemory {
		medium = jetstream.MemoryStorage
	}
	ensure := func(config jetstream.StreamConfig) (jetstream.Stream, error) {
		stream, err := s.JS.Stream(ctx, config.Name)
		if !errors.Is(err, jetstream.ErrStreamNotFound) {
			return stream, err
		}
		config.Storage, config.Replicas = medium, storage.Replicas
		stream, err = s.JS.CreateStream(ctx, config)
		if ErrorCode(err) == CodeLimitRequired {
			config.MaxBytes = max(storage.InputBytes/8, 1<<20)
			stream, err = s.JS.CreateStream(ctx, config)
		}
		if errors.Is(err, jetstream.ErrStreamNameAlreadyInUse) {
			return s.JS.Stream(ctx, config.Name)
		}
		return stream, err
	}
	if s.Input, err = ensure(jetstream.StreamConfig{
		Name: s.InputName(), Subjects: []string{s.Subject("model"), s.Subject("samples"), s.Subject("queries", "*")},
		Retention: jetstream.WorkQueuePolicy, Discard: jetstream.DiscardNew, MaxBytes: storage.InputBytes, AllowDirect: true,
	}); err != nil {
		return err
	}
	medium, storage.Replicas = s.Input.CachedInfo().Config.Storage, s.Input.CachedInfo().Config.Replicas
	if s.Results, err = ensure(jetstream.StreamConfig{
		Name: s.resultsName(), Subjects: []string{s.Subject("results", "*")},
		Discard: jetstream.DiscardNew, MaxBytes: storage.ResultBytes, AllowDirect: true,
	}); err != nil {
		return err
	}
	if s.State, err = ensure(jetstream.StreamConfig{
		Name: s.stateName(), Subjects: []string{s.Subject("state", ">")}, MaxMsgsPerSubject: 1, Discard: jetstream.DiscardNew,
	}); err != nil {
		return err
	}
	// These are the settings of an object store.
	if s.Objects, err = ensure(jetstream.StreamConfig{
		Name: s.objectsName(), Subjects: []string{s.ChunkSubject(">"), "$O." + s.BucketName() + ".M.>"},
		Discard: jetstream.DiscardNew, AllowRollup: true, AllowDirect: true,
	}); err != nil {
		return err
	}
	if _, err = s.Input.Consumer(ctx, WorkersConsumer); errors.Is(err, jetstream.ErrConsumerNotFound) {
		_, err = s.Input.CreateConsumer(ctx, jetstream.ConsumerConfig{
			Durable: WorkersConsumer, FilterSubject: s.Subject("queries", "*"),
			AckPolicy: jetstream.AckExplicitPolicy, AckWait: storage.AckWait, MaxAckPending: -1, MaxWaiting: 8192,
		})
	}
	return err
}

// Remove deletes the input stream last, since that is how a model is found.
func (s *Streams) Remove(ctx context.Context) error {
	for _, name := range []string{s.FeedName(), s.resultsName(), s.stateName(), s.objectsName(), s.InputName()} {
		if err := s.Retry(ctx, "removing model "+s.Model, func(ctx context.Context) error {
			return Ignore(s.JS.DeleteStream(ctx, name), jetstream.ErrStreamNotFound)
		}); err != nil {
			return err
		}
	}
	return nil
}
