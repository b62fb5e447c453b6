package jet

import (
	"context"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/kernflow/kernflow/flow/internal/wire"
)

const (
	inputPrefix = "KERNFLOW_IN_"
	// WorkersConsumer is the consumer from which workers pull queries.
	WorkersConsumer = "workers"
	// End is a sequence after every message of a stream.
	End = math.MaxUint64
)

// Streams are one model's, from its first push to its removal. Their names include
// ID, so that nothing meant for a removed model reaches a new one of the same name.
type Streams struct {
	*Client
	Model, ID string
	// Open or Create sets these handles. They are safe to share.
	Input, Results, State, Objects jetstream.Stream
	// ExplainFull, if set, may give the cause when a publish waits for room.
	ExplainFull func(context.Context) error
}

// Find lists the streams of a model, or with "*" of all. They are not yet open.
func (c *Client) Find(ctx context.Context, model string) (found []*Streams, err error) {
	err = c.Retry(ctx, "looking for models", func(ctx context.Context) error {
		found = nil
		names := c.JS.StreamNames(ctx, jetstream.WithStreamListSubject(wire.Subject(model, "model")))
		for name := range names.Name() {
			rest, ours := strings.CutPrefix(name, inputPrefix)
			if cut := strings.LastIndexByte(rest, '_'); ours && cut > 0 {
				found = append(found, &Streams{Client: c, Model: rest[:cut], ID: rest[cut+1:]})
			}
		}
		return names.Err()
	})
	return found, err
}

// FeedName names the stream that only a model with a feed has.
func (s *Streams) FeedName() string { return "KERNFLOW_FEED_" + s.Model + "_" + s.ID }

// InputName names the stream of the model's log.
func (s *Streams) InputName() string { return inputPrefix + s.Model + "_" + s.ID }

func (s *Streams) resultsName() string { return "KERNFLOW_OUT_" + s.Model + "_" + s.ID }

func (s *Streams) stateName() string { return "KERNFLOW_STATE_" + s.Model + "_" + s.ID }

func (s *Streams) objectsName() string { return "OBJ_" + s.BucketName() }

// BucketName names the model's object store.
func (s *Streams) BucketName() string { return "KERNFLOW_" + s.Model + "_" + s.ID }

// Subject returns one of the model's subjects.
func (s *Streams) Subject(tokens ...string) string { return wire.Subject(s.Model, tokens...) }

// Open gets the handles of streams that exist.
func (s *Streams) Open(ctx context.Context) error {
	return s.Retry(ctx, "opening model "+s.Model, func(ctx context.Context) (err error) {
		if s.Input, err = s.JS.Stream(ctx, s.InputName()); err != nil {
			return err
		}
		if s.Results, err = s.JS.Stream(ctx, s.resultsName()); err != nil {
			return err
		}
		if s.State, err = s.JS.Stream(ctx, s.stateName()); err != nil {
			return err
		}
		s.Objects, err = s.JS.Stream(ctx, s.objectsName())
		return err
	})
}

// Info describes a stream now, with a count for each subject that matches the filter, if there is one.
func (s *Streams) Info(ctx context.Context, stream jetstream.Stream, filter string) (info *jetstream.StreamInfo, err error) {
	var options []jetstream.StreamInfoOpt
	if filter != "" {
		options = append(options, jetstream.WithSubjectFilter(filter))
	}
	err = s.Retry(ctx, "inspecting model "+s.Model, func(ctx context.Context) (err error) {
		info, err = stream.Info(ctx, options...)
		return err
	})
	return info, err
}

// BrokerTime is the broker's clock at a stream info. Message timestamps must be compared with it, not with ours.
func BrokerTime(info *jetstream.StreamInfo) time.Time {
	if info.TimeStamp.IsZero() {
		return time.Now()
	}
	return info.TimeStamp
}

// Queue describes the workers' consumer. Every query up to its ack floor has a stored result.
func (s *Streams) Queue(ctx context.Context) (info *jetstream.ConsumerInfo, err error) {
	err = s.Retry(ctx, "inspecting the queue of model "+s.Model, func(ctx context.Context) error {
		queue, err := s.JS.Consumer(ctx, s.InputName(), WorkersConsumer)
		if err == nil {
			info = queue.CachedInfo()
		}
		return err
	})
	return info, err
}

// Purge removes a subject's messages, up to and including the sequence through.
func (s *Streams) Purge(ctx context.Context, stream jetstream.Stream, subject string, through uint64) error {
	if through == 0 {
		return nil
	}
	options := []jetstream.StreamPurgeOpt{jetstream.WithPurgeSubject(subject)}
	if through != End {
		ctx = s.PinEpoch(ctx)
		options = append(options, jetstream.WithPurgeSequence(through+1))
	}
	return s.Retry(ctx, "trimming model "+s.Model, func(ctx context.Context) error {
		if err := s.CheckEpoch(ctx); err != nil {
			return err
		}
		return stream.Purge(ctx, options...)
	})
}

// CheckWritable detects a full disk. A server that failed to write a stream leaves publishes
// unanswered, but returns the cause to a purge, even one that matches nothing.
func (s *Streams) CheckWritable(ctx context.Context) error {
	ctx, cancel := s.WithTimeout(ctx, FirstTimeout)
	defer cancel()
	for _, stream := range []jetstream.Stream{s.Input, s.Results, s.State} {
		if err := stream.Purge(ctx, jetstream.WithPurgeSubject(s.Subject("none"))); ErrorCode(err) == CodeStreamFailed {
			s.health.noteStoreFault(err)
			return fmt.Errorf("the broker cannot write its store: %w", err)
		}
	}
	return nil
}
