package flow

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// publish stores a message, and waits while the stream is full. A timeout can store it twice.
func (l *modelLog) publish(ctx context.Context, stream string, msg *nats.Msg) (seq uint64, err error) {
	var full fullness
	err = l.retry(ctx, "publishing to "+msg.Subject, func(ctx context.Context) error {
		ack, err := l.publishOnce(ctx, stream, msg)
		if errorCode(err) == codeStoreFailed {
			return full.explain(ctx, l, stream, msg, err)
		} else if err == nil {
			seq = ack.Sequence
		}
		return err
	})
	return seq, err
}

func (l *modelLog) publishOnce(ctx context.Context, stream string, msg *nats.Msg, opts ...jetstream.PublishOpt) (*jetstream.PubAck, error) {
	ack, err := l.js.PublishMsg(ctx, msg, append(opts, jetstream.WithExpectStream(stream), jetstream.WithRetryAttempts(0))...)
	if errors.Is(err, jetstream.ErrNoStreamResponse) || errorCode(err) == codeWrongStream {
		// An outage and a removal sound the same.
		if _, missing := l.js.Stream(ctx, stream); missing != nil {
			return nil, missing
		}
	}
	return ack, err
}

// messageLimit is the largest payload worth sending to a stream: one that leaves room for others.
func (l *modelLog) messageLimit(stream jetstream.Stream) int {
	limit := l.conn.MaxPayload()
	if capacity := stream.CachedInfo().Config.MaxBytes; capacity > 0 {
		limit = min(limit, capacity/8)
	}
	return int(limit) - headerRoom
}

// fullness explains why a publish is waiting.
type fullness struct {
	reason  error
	checked time.Time
}

func (f *fullness) explain(ctx context.Context, l *modelLog, stream string, msg *nats.Msg, cause error) error {
	if f.reason == nil {
		f.reason, f.checked = cause, time.Now()
	}
	if time.Since(f.checked) < time.Second {
		return f.reason
	}
	f.checked = time.Now()
	info, err := l.info(ctx, stream, "")
	if err != nil {
		return cause
	}
	// The server gives a full stream and a message that can never fit the same code.
	if limit := info.Config.MaxBytes; limit > 0 && storedSize(len(msg.Data)) > limit {
		return final{fmt.Errorf("a message of %d bytes can never fit in stream %s, which holds %d", len(msg.Data), stream, limit)}
	}
	if !strings.Contains(cause.Error(), "maximum bytes") {
		return cause
	}
	f.reason = fmt.Errorf("the log of model %q is full; workers are busy, or none is running", l.model)
	if status, err := l.status(ctx); err == nil && status.Blocked != "" {
		f.reason = errors.New(status.Blocked)
	}
	return f.reason
}
