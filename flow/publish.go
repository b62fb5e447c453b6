package flow

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/base/setting"
)

// streamFull is back-pressure, which is no fault.
type streamFull struct{ error }

func (f streamFull) Unwrap() error { return f.error }

var errUnconfirmed = errors.New("the broker does not confirm the write; its disk may be full, which its log would say")

// publish stores a message, and waits while the stream is full. A timeout can store it twice.
// prepare, if not nil, runs before each try, with whether the last found the stream full. Its error ends the retries.
func (l *modelLog) publish(ctx context.Context, stream jetstream.Stream, msg *nats.Msg, prepare func(ctx context.Context, full bool) error) (seq uint64, err error) {
	var full error
	explained := time.Now()
	err = l.retry(ctx, "publishing to "+msg.Subject, func(attempt context.Context) error {
		if prepare != nil {
			if err := prepare(ctx, full != nil); err != nil {
				return permanent{err}
			}
		}
		if full != nil {
			if time.Since(explained) > time.Second {
				full, explained = l.explainFull(ctx), time.Now()
			}
			// Checking for room is cheaper than sending the message again.
			if fits, err := l.fits(ctx, stream, msg); err != nil {
				return permanent{err}
			} else if !fits {
				return full
			}
		}
		ack, err := l.publishOnce(attempt, stream, msg)
		if errorCode(err) == codeStoreFailed && strings.Contains(err.Error(), "maximum bytes") {
			if full == nil {
				full = streamFull{errors.New(err.Error())} // without the API error, which retry would classify
			}
			return full
		}
		full = nil
		if err == nil {
			seq = ack.Sequence
		}
		return err
	})
	return seq, err
}

func (l *modelLog) publishOnce(ctx context.Context, stream jetstream.Stream, msg *nats.Msg) (*jetstream.PubAck, error) {
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	ack, err := l.js.PublishMsg(ctx, msg, jetstream.WithExpectStream(streamName(stream)), jetstream.WithRetryAttempts(0))
	if errors.Is(err, jetstream.ErrNoStreamResponse) || errorCode(err) == codeWrongStream {
		// A removed stream fails like an outage, so ask which it is.
		if _, missing := stream.Info(ctx); missing != nil {
			return nil, missing
		}
	} else if errors.Is(err, context.Canceled) && l.conn.IsConnected() {
		return nil, errUnconfirmed
	}
	return ack, err
}

// expectLast makes a publish fail unless the subject's newest message is this one, or for 0, unless it has none.
func expectLast(seq uint64) nats.Header {
	return nats.Header{jetstream.ExpectedLastSubjSeqHeader: {formatUint(seq)}}
}

// storedSize is about what a message takes of its stream's limit.
func storedSize(payload int) int64 { return int64(payload) + 256 }

// messageLimit is the largest payload worth sending to a stream: one that leaves room for others.
func (l *modelLog) messageLimit(stream jetstream.Stream) int {
	limit := l.conn.MaxPayload()
	if capacity := stream.CachedInfo().Config.MaxBytes; capacity > 0 {
		limit = min(limit, capacity/8)
	}
	return int(limit) - headerRoom
}

func (l *modelLog) fits(ctx context.Context, stream jetstream.Stream, msg *nats.Msg) (bool, error) {
	info, err := l.info(ctx, stream, "")
	if err != nil {
		return false, err
	}
	limit := info.Config.MaxBytes
	// The server gives a full stream and a message that can never fit the same code.
	if limit > 0 && storedSize(len(msg.Data)) > limit {
		return false, fmt.Errorf("a message of %d bytes can never fit in stream %s, which holds %d", len(msg.Data), info.Config.Name, limit)
	}
	return limit <= 0 || int64(info.State.Bytes)+int64(len(msg.Data)) < limit, nil
}

func (l *modelLog) explainFull(ctx context.Context) error {
	if status, err := l.status(ctx, false); err == nil && status.Blocked != "" {
		cause, advice, _ := strings.Cut(status.Blocked, "; ")
		return streamFull{setting.WithAdvice(errors.New(cause), "%s", advice)}
	}
	return streamFull{fmt.Errorf("the streams of model %q are full; workers or sinks are busy, or none is running", l.model)}
}

// preferredMessageBytes keeps memory and latency low where the broker would take more.
const preferredMessageBytes = 1<<20 - headerRoom

// encodePrefix encodes as many of the first rows as fit in the preferred bytes, or at most in limit, and returns their number.
func encodePrefix(rows *codec.Batch, preferred, limit int) (payload []byte, n int, err error) {
	n, size := rows.Rows(), rows.Size()
	if limit > preferred && size > preferred {
		// The schema of a very wide table needs the room.
		limit = min(limit, max(preferred, 8*rows.Slice(0, min(n, 1)).Size()))
	}
	for front := rows; ; size = front.Size() {
		if size <= limit || n <= 1 {
			if payload, err = codec.Encode(front); err != nil || len(payload) <= limit {
				return payload, n, err
			}
			size = len(payload)
		}
		if n <= 1 {
			return nil, 0, fmt.Errorf("a single row of %d columns takes %d bytes, and a message holds %d; raise the broker's max_payload or the stream's size",
				len(rows.Columns()), size, limit)
		}
		// Equal shares, so that no sliver is left over.
		shares := size/limit + 1
		n = (n + shares - 1) / shares
		front = rows.Slice(0, n)
	}
}

// encodeParts encodes all rows, as one payload or more.
func encodeParts(rows *codec.Batch, limit int) (parts [][]byte, err error) {
	for {
		payload, n, err := encodePrefix(rows, preferredMessageBytes, limit)
		if err != nil {
			return nil, err
		}
		parts = append(parts, payload)
		if n == rows.Rows() {
			return parts, nil
		}
		rows = rows.Slice(n, rows.Rows())
	}
}
