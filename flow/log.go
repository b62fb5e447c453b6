package flow

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	inputPrefix     = "KERNFLOW_IN_"
	workersConsumer = "workers"
)

// modelLog is one life of a model on the broker. Its id is part of every
// stream's name, so nothing meant for a removed model can reach its successor.
type modelLog struct {
	*Bus
	model, id string
	// These handles serve only calls that leave their cached info alone, so they are safe to share.
	input, results, state jetstream.Stream
}

func (l *modelLog) inputName() string   { return inputPrefix + l.model + "_" + l.id }
func (l *modelLog) resultsName() string { return "KERNFLOW_OUT_" + l.model + "_" + l.id }
func (l *modelLog) stateName() string   { return "KERNFLOW_STATE_" + l.model + "_" + l.id }
func (l *modelLog) bucketName() string  { return "KERNFLOW_" + l.model + "_" + l.id }

func (l *modelLog) subject(tokens ...string) string { return subject(l.model, tokens...) }

// findLogs lists the logs of a model, or with "*" of all. They are not yet open.
func (b *Bus) findLogs(ctx context.Context, model string) (logs []*modelLog, err error) {
	err = b.retry(ctx, "looking for models", func(ctx context.Context) error {
		logs = nil
		names := b.js.StreamNames(ctx, jetstream.WithStreamListSubject(subject(model, "model")))
		for name := range names.Name() {
			rest, ours := strings.CutPrefix(name, inputPrefix)
			if cut := strings.LastIndexByte(rest, '_'); ours && cut > 0 {
				logs = append(logs, &modelLog{Bus: b, model: rest[:cut], id: rest[cut+1:]})
			}
		}
		return names.Err()
	})
	return logs, err
}

func (b *Bus) findLog(ctx context.Context, model string) (*modelLog, error) {
	if err := CheckName("model", model); err != nil {
		return nil, err
	}
	logs, err := b.findLogs(ctx, model)
	if err != nil {
		return nil, err
	}
	if len(logs) == 0 {
		return nil, noModel(model)
	}
	return logs[0], nil
}

func noModel(model string) error {
	return fmt.Errorf("%w: %q is not on the broker; push it with `kernflow model push`", ErrNoModel, model)
}

func (l *modelLog) open(ctx context.Context) error {
	return l.retry(ctx, "opening model "+l.model, func(ctx context.Context) (err error) {
		if l.input, err = l.js.Stream(ctx, l.inputName()); err != nil {
			return err
		}
		if l.results, err = l.js.Stream(ctx, l.resultsName()); err != nil {
			return err
		}
		l.state, err = l.js.Stream(ctx, l.stateName())
		return err
	})
}

// openLog opens a model that has been pushed, and returns its newest pointer.
func (b *Bus) openLog(ctx context.Context, model string) (*modelLog, pointer, error) {
	l, err := b.findLog(ctx, model)
	if err != nil {
		return nil, pointer{}, err
	}
	if err := l.open(ctx); err != nil {
		return nil, pointer{}, err
	}
	p, err := l.newestPointer(ctx)
	return l, p, err
}

// awaitLog is like openLog, but waits for the push.
func (b *Bus) awaitLog(ctx context.Context, model string) (l *modelLog, p pointer, err error) {
	err = b.retry(ctx, "looking for model "+model, func(context.Context) error {
		if l, p, err = b.openLog(ctx, model); err != nil && !errors.Is(err, ErrNoModel) {
			return final{err}
		}
		return err
	})
	return l, p, err
}

// next returns the first message on a subject at or after seq, or nil. Only the
// stream's leader is asked, because a replica can be behind.
func (l *modelLog) next(ctx context.Context, stream string, subject string, seq uint64) (*jetstream.RawStreamMsg, error) {
	return l.get(ctx, stream, map[string]any{"seq": max(seq, 1), "next_by_subj": subject})
}

// last returns the newest message on a subject, or nil.
func (l *modelLog) last(ctx context.Context, stream string, subject string) (*jetstream.RawStreamMsg, error) {
	return l.get(ctx, stream, map[string]any{"last_by_subj": subject})
}

// get makes the request itself, because nats.go would ask any replica of a stream that allows it.
func (l *modelLog) get(ctx context.Context, stream string, which map[string]any) (msg *jetstream.RawStreamMsg, err error) {
	request, err := json.Marshal(which)
	if err != nil {
		return nil, err
	}
	err = l.retry(ctx, "reading the log of model "+l.model, func(ctx context.Context) error {
		reply, err := l.conn.RequestWithContext(ctx, jetstream.DefaultAPIPrefix+"STREAM.MSG.GET."+stream, request)
		if err != nil {
			return err
		}
		var body struct {
			Error   *jetstream.APIError
			Message struct {
				Subject    string
				Seq        uint64
				Hdrs, Data []byte
			}
		}
		if err := json.Unmarshal(reply.Data, &body); err != nil {
			return err
		}
		if body.Error != nil && body.Error.ErrorCode == jetstream.JSErrCodeMessageNotFound {
			return nil
		} else if body.Error != nil {
			return body.Error
		}
		msg = &jetstream.RawStreamMsg{Subject: body.Message.Subject, Sequence: body.Message.Seq, Data: body.Message.Data}
		// Headers that do not parse count as none, as they do for a worker's consumer.
		msg.Header, _ = nats.DecodeHeadersMsg(body.Message.Hdrs)
		return nil
	})
	return msg, err
}

// info describes a stream now, with a count for each subject that matches the filter, if there is one.
func (l *modelLog) info(ctx context.Context, stream, filter string) (info *jetstream.StreamInfo, err error) {
	err = l.retry(ctx, "inspecting model "+l.model, func(ctx context.Context) error {
		handle, err := l.js.Stream(ctx, stream)
		if err != nil {
			return err
		}
		if info = handle.CachedInfo(); filter != "" {
			info, err = handle.Info(ctx, jetstream.WithSubjectFilter(filter))
		}
		return err
	})
	return info, err
}

// queue returns the workers' consumer. Every query up to its ack floor has a stored result.
func (l *modelLog) queue(ctx context.Context) (queue jetstream.Consumer, err error) {
	err = l.retry(ctx, "inspecting the queue of model "+l.model, func(ctx context.Context) (err error) {
		queue, err = l.js.Consumer(ctx, l.inputName(), workersConsumer)
		return err
	})
	return queue, err
}

// purge removes a subject's messages, up to and including the sequence through.
func (l *modelLog) purge(ctx context.Context, stream jetstream.Stream, subject string, through uint64) error {
	if through == 0 {
		return nil
	}
	return l.retry(ctx, "trimming model "+l.model, func(ctx context.Context) error {
		return stream.Purge(ctx, jetstream.WithPurgeSubject(subject), jetstream.WithPurgeSequence(through+1))
	})
}
