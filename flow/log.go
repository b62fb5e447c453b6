package flow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/kernflow/kernflow/internal/base/setting"
)

const (
	inputPrefix     = "KERNFLOW_IN_"
	workersConsumer = "workers"
)

// modelLog is a model's streams, from its first push to its removal. Their names include
// id, so that nothing meant for a removed model reaches a new one of the same name.
type modelLog struct {
	*Bus
	model, id string
	// These handles are safe to share.
	input, results, state, objects jetstream.Stream
	releasing                      sync.Mutex
	// beforeRelease, if set, gets a last look at the results.
	beforeRelease func(context.Context)
}

func (l *modelLog) inputName() string   { return inputPrefix + l.model + "_" + l.id }
func (l *modelLog) resultsName() string { return "KERNFLOW_OUT_" + l.model + "_" + l.id }
func (l *modelLog) stateName() string   { return "KERNFLOW_STATE_" + l.model + "_" + l.id }
func (l *modelLog) objectsName() string { return "OBJ_" + l.bucketName() }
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
	if err != nil || len(logs) == 0 {
		return nil, cmp.Or(err, noModel(model))
	}
	return logs[0], nil
}

func noModel(model string) error {
	return setting.WithAdvice(fmt.Errorf("%w: %q is not on the broker", ErrNoModel, model), "push it with `kernflow model push`")
}

func (l *modelLog) open(ctx context.Context) error {
	return l.retry(ctx, "opening model "+l.model, func(ctx context.Context) (err error) {
		if l.input, err = l.js.Stream(ctx, l.inputName()); err != nil {
			return err
		}
		if l.results, err = l.js.Stream(ctx, l.resultsName()); err != nil {
			return err
		}
		if l.state, err = l.js.Stream(ctx, l.stateName()); err != nil {
			return err
		}
		l.objects, err = l.js.Stream(ctx, l.objectsName())
		return err
	})
}

// openLog opens a model that has been pushed, and returns its newest push.
func (b *Bus) openLog(ctx context.Context, model string) (*modelLog, pointer, error) {
	l, err := b.findLog(ctx, model)
	if err != nil {
		return nil, pointer{}, err
	}
	if err := l.open(ctx); err != nil {
		return nil, pointer{}, err
	}
	p, err := l.newestPush(ctx)
	return l, p, err
}

// awaitLog is like openLog, but waits for the push.
func (b *Bus) awaitLog(ctx context.Context, model string) (l *modelLog, p pointer, err error) {
	err = b.retry(ctx, "looking for model "+model, func(context.Context) error {
		if l, p, err = b.openLog(ctx, model); err != nil && !errors.Is(err, ErrNoModel) {
			return permanent{err}
		}
		return err
	})
	return l, p, err
}

// info describes a stream now, with a count for each subject that matches the filter, if there is one.
func (l *modelLog) info(ctx context.Context, stream jetstream.Stream, filter string) (info *jetstream.StreamInfo, err error) {
	var options []jetstream.StreamInfoOpt
	if filter != "" {
		options = append(options, jetstream.WithSubjectFilter(filter))
	}
	err = l.retry(ctx, "inspecting model "+l.model, func(ctx context.Context) (err error) {
		info, err = stream.Info(ctx, options...)
		return err
	})
	return info, err
}

// brokerTime is the broker's clock at a stream info. Message timestamps must be compared with it, not with ours.
func brokerTime(info *jetstream.StreamInfo) time.Time {
	if info.TimeStamp.IsZero() {
		return time.Now()
	}
	return info.TimeStamp
}

// queue describes the workers' consumer. Every query up to its ack floor has a stored result.
func (l *modelLog) queue(ctx context.Context) (info *jetstream.ConsumerInfo, err error) {
	err = l.retry(ctx, "inspecting the queue of model "+l.model, func(ctx context.Context) error {
		queue, err := l.js.Consumer(ctx, l.inputName(), workersConsumer)
		if err == nil {
			info = queue.CachedInfo()
		}
		return err
	})
	return info, err
}

// purge removes a subject's messages, up to and including the sequence through.
func (l *modelLog) purge(ctx context.Context, stream jetstream.Stream, subject string, through uint64) error {
	if through == 0 {
		return nil
	}
	options := []jetstream.StreamPurgeOpt{jetstream.WithPurgeSubject(subject)}
	if through != endOfLog {
		ctx = l.pinEpoch(ctx)
		options = append(options, jetstream.WithPurgeSequence(through+1))
	}
	return l.retry(ctx, "trimming model "+l.model, func(ctx context.Context) error {
		if err := l.checkEpoch(ctx); err != nil {
			return err
		}
		return stream.Purge(ctx, options...)
	})
}
