package jet

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// One read returns at most about this much.
const (
	readMessages = 2048
	readBytes    = 1 << 20
)

// getRequest is the body of both of JetStream's ways to get a message.
type getRequest struct {
	Seq      uint64 `json:"seq,omitempty"`
	Next     string `json:"next_by_subj,omitempty"`
	Last     string `json:"last_by_subj,omitempty"`
	Batch    int    `json:"batch,omitempty"`
	MaxBytes int    `json:"max_bytes,omitempty"`
}

// StreamName makes no request.
func StreamName(stream jetstream.Stream) string { return stream.CachedInfo().Config.Name }

// Next returns the first message on a subject at or after seq, or nil.
func (s *Streams) Next(ctx context.Context, stream jetstream.Stream, subject string, seq uint64) (*jetstream.RawStreamMsg, error) {
	return s.readOne(ctx, stream, getRequest{Seq: max(seq, 1), Next: subject})
}

// Scan visits a stream's messages on a subject, from seq to the end.
func (s *Streams) Scan(ctx context.Context, stream jetstream.Stream, subject string, seq uint64, visit func(*jetstream.RawStreamMsg)) error {
	for {
		messages, end, err := s.NextMany(ctx, stream, subject, seq)
		for _, msg := range messages {
			visit(msg)
			seq = msg.Sequence + 1
		}
		if err != nil || end {
			return err
		}
	}
}

// NextMany returns some messages on a subject from seq on, and whether it is known that none follows them.
func (s *Streams) NextMany(ctx context.Context, stream jetstream.Stream, subject string, seq uint64) ([]*jetstream.RawStreamMsg, bool, error) {
	return s.read(ctx, stream, getRequest{Seq: max(seq, 1), Next: subject, Batch: readMessages, MaxBytes: readBytes})
}

// Last returns the newest message on a subject, or nil. It is for small messages.
func (s *Streams) Last(ctx context.Context, stream jetstream.Stream, subject string) (msg *jetstream.RawStreamMsg, err error) {
	err = s.Retry(ctx, "reading model "+s.Model, func(ctx context.Context) (err error) {
		msg, err = s.getFromLeader(ctx, stream, getRequest{Last: subject})
		return err
	})
	return msg, err
}

// LastOfAnySize is like Last for a message that may be large. A replica that is behind may give an older one.
func (s *Streams) LastOfAnySize(ctx context.Context, stream jetstream.Stream, subject string) (*jetstream.RawStreamMsg, error) {
	return s.readOne(ctx, stream, getRequest{Last: subject})
}

func (s *Streams) readOne(ctx context.Context, stream jetstream.Stream, request getRequest) (*jetstream.RawStreamMsg, error) {
	messages, _, err := s.read(ctx, stream, request)
	if len(messages) == 0 {
		return nil, err
	}
	return messages[0], nil
}

// read prefers direct gets. The leader's replies are in base64, which can take
// a message past the payload limit, and a leaf node then drops its connection.
// A replica that is behind has the right messages, but not all, so only the leader can say that there is none.
func (s *Streams) read(ctx context.Context, stream jetstream.Stream, request getRequest) (messages []*jetstream.RawStreamMsg, end bool, err error) {
	err = s.Retry(ctx, "reading model "+s.Model, func(ctx context.Context) error {
		if config := stream.CachedInfo().Config; config.AllowDirect {
			messages, end, err = s.getDirect(ctx, stream, request)
			end = end && config.Replicas <= 1
			if end || len(messages) > 0 {
				return nil
			} else if err != nil && !errors.Is(err, nats.ErrNoResponders) {
				return err
			}
		}
		msg, err := s.getFromLeader(ctx, stream, getRequest{Seq: request.Seq, Next: request.Next, Last: request.Last})
		end = msg == nil
		if !end {
			messages = append(messages, msg)
		}
		return err
	})
	return messages, end, err
}

// getDirect returns what it got before any error. nats.go has no call for a batch.
func (s *Streams) getDirect(ctx context.Context, stream jetstream.Stream, request getRequest) (messages []*jetstream.RawStreamMsg, end bool, err error) {
	body, _ := json.Marshal(request)
	subject := s.API + "DIRECT.GET." + StreamName(stream)
	receive := func(ctx context.Context) (*nats.Msg, error) { return s.Conn.RequestWithContext(ctx, subject, body) }
	if request.Batch > 0 {
		replies, err := s.Conn.SubscribeSync(s.Conn.NewInbox())
		if err != nil {
			return nil, false, err
		}
		defer func() { _ = replies.Unsubscribe() }()
		if err := s.Conn.PublishRequest(subject, replies.Subject, body); err != nil {
			return nil, false, err
		}
		receive = replies.NextMsgWithContext
	}
	for previous := "0"; ; {
		reply, err := receive(ctx)
		if err != nil {
			return messages, false, err
		}
		// The server's headers follow the sender's, which may have the same names.
		header := func(name string) (value string) {
			for _, value = range reply.Header[name] { //nolint:revive // the last one counts
			}
			return value
		}
		chained := header("Nats-Last-Sequence") == previous
		if header(jetstream.SequenceHeader) == "" {
			switch header("Status") {
			case "404":
				return messages, len(messages) == 0, nil
			case "204":
				return messages, chained && header("Nats-Num-Pending") == "0", nil
			}
			return messages, false, fmt.Errorf("the broker refuses a read: %s", header("Description"))
		}
		// Servers before 2.11 send one message, with no count of those to come.
		single := request.Batch == 0 || header("Nats-Num-Pending") == ""
		if !single && !chained {
			return messages, false, errors.New("a part of the broker's reply was lost")
		}
		msg := &jetstream.RawStreamMsg{Subject: header(jetstream.SubjectHeader), Header: reply.Header, Data: reply.Data}
		previous = header(jetstream.SequenceHeader)
		if msg.Sequence, err = strconv.ParseUint(previous, 10, 64); err == nil {
			msg.Time, err = time.Parse(time.RFC3339Nano, header(jetstream.TimeStampHeaer))
		}
		if err != nil {
			return messages, false, fmt.Errorf("the broker's reply to a read: %w", err)
		}
		messages = append(messages, msg)
		if single {
			return messages, false, nil
		}
	}
}

// getFromLeader makes the request itself, because nats.go would ask any replica of a stream that allows it.
func (s *Streams) getFromLeader(ctx context.Context, stream jetstream.Stream, request getRequest) (*jetstream.RawStreamMsg, error) {
	data, _ := json.Marshal(request)
	reply, err := s.Conn.RequestWithContext(ctx, s.API+"STREAM.MSG.GET."+StreamName(stream), data)
	if err != nil {
		return nil, err
	}
	var body struct {
		Error   *jetstream.APIError
		Message struct {
			Subject    string
			Seq        uint64
			Hdrs, Data []byte
			Time       time.Time
		}
	}
	if err := json.Unmarshal(reply.Data, &body); err != nil {
		return nil, err
	}
	if body.Error != nil && body.Error.ErrorCode == jetstream.JSErrCodeMessageNotFound {
		return nil, nil
	} else if body.Error != nil {
		return nil, body.Error
	}
	m := body.Message
	// Headers that do not parse count as none, as they do for a worker's consumer.
	header, _ := nats.DecodeHeadersMsg(m.Hdrs)
	return &jetstream.RawStreamMsg{Subject: m.Subject, Sequence: m.Seq, Header: header, Data: m.Data, Time: m.Time}, nil
}
