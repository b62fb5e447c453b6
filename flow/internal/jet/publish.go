package jet

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/kernflow/kernflow/flow/internal/wire"
)

// streamFull is back-pressure, which is no fault.
type streamFull struct{ error }

func (f streamFull) Unwrap() error { return f.error }

var errUnconfirmed = errors.New("the broker does not confirm the write; its disk may be full, which its log would say")

// Publish stores a message, and waits while the stream is full. A timeout can store it twice.
// prepare, if not nil, runs before each try, with whether the last found the stream full. Its error ends the retries.
func (s *Streams) Publish(ctx context.Context, stream jetstream.Stream, msg *nats.Msg, prepare func(ctx context.Context, full bool) error) (seq uint64, err error) {
	var full error
	explained := time.Now()
	err = s.Retry(ctx, "publishing to "+msg.Subject, func(attempt context.Context) error {
		if prepare != nil {
			if err := prepare(ctx, full != nil); err != nil {
				return permanent{err}
			}
		}
		if full != nil {
			if time.Since(explained) > time.Second {
				full, explained = streamFull{s.whyFull(ctx)}, time.Now()
			}
			// Checking for room is cheaper than sending the message again.
			if fits, err := s.fits(ctx, stream, msg); err != nil {
				return permanent{err}
			} else if !fits {
				return full
			}
		}
		ack, err := s.PublishOnce(attempt, stream, msg)
		if ErrorCode(err) == codeStoreFailed && strings.Contains(err.Error(), "maximum bytes") {
			if full == nil {
				full = streamFull{errors.New(err.Error())} // without the API error, which retry would classify
			}
			return full
		}
		if code := ErrorCode(err); stream == s.Objects && (code == codeNoResources || code == codeAccountFull) {
			return permanent{fmt.Errorf("%w; give the broker more storage", ErrStoreFull)}
		}
		full = nil
		if err == nil {
			seq = ack.Sequence
		}
		return err
	})
	return seq, err
}

// PublishOnce is one try of Publish.
func (s *Streams) PublishOnce(ctx context.Context, stream jetstream.Stream, msg *nats.Msg) (*jetstream.PubAck, error) {
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	ack, err := s.JS.PublishMsg(ctx, msg, jetstream.WithExpectStream(StreamName(stream)), jetstream.WithRetryAttempts(0))
	if errors.Is(err, jetstream.ErrNoStreamResponse) || ErrorCode(err) == codeWrongStream {
		// A removed stream fails like an outage, so ask which it is.
		if _, missing := stream.Info(ctx); missing != nil {
			return nil, missing
		}
	} else if errors.Is(err, context.Canceled) && s.Conn.IsConnected() {
		return nil, errUnconfirmed
	}
	return ack, err
}

// ExpectLast makes a publish fail unless the subject's newest message is this one, or for 0, unless it has none.
func ExpectLast(seq uint64) nats.Header {
	return nats.Header{jetstream.ExpectedLastSubjSeqHeader: {wire.FormatUint(seq)}}
}

// StoredSize is about what a message takes of its stream's limit.
func StoredSize(payload int) int64 { return int64(payload) + 256 }

// MessageLimit is the largest payload worth sending to a stream: one that leaves room for others.
func (s *Streams) MessageLimit(stream jetstream.Stream) int {
	limit := s.Conn.MaxPayload()
	if capacity := stream.CachedInfo().Config.MaxBytes; capacity > 0 {
		limit = min(limit, capacity/8)
	}
	return int(limit) - wire.HeaderRoom
}

func (s *Streams) fits(ctx context.Context, stream jetstream.Stream, msg *nats.Msg) (bool, error) {
	info, err := s.Info(ctx, stream, "")
	if err != nil {
		return false, err
	}
	limit := info.Config.MaxBytes
	// The server gives a full stream and a message that can never fit the same code.
	if limit > 0 && StoredSize(len(msg.Data)) > limit {
		return false, fmt.Errorf("a message of %d bytes can never fit in stream %s, which holds %d", len(msg.Data), info.Config.Name, limit)
	}
	return limit <= 0 || int64(info.State.Bytes)+int64(len(msg.Data)) < limit, nil
}

func (s *Streams) whyFull(ctx context.Context) error {
	if s.ExplainFull != nil {
		if cause := s.ExplainFull(ctx); cause != nil {
			return cause
		}
	}
	return fmt.Errorf("the streams of model %q are full; workers or sinks are busy, or none is running", s.Model)
}
