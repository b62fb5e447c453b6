package sink

import (
	"context"
	"math"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	"github.com/kernflow/kernflow/internal/base/durable"
	"github.com/kernflow/kernflow/internal/base/feedback"
	"github.com/kernflow/kernflow/internal/model"
	"github.com/kernflow/kernflow/internal/service"
	"github.com/kernflow/kernflow/internal/service/events"
	"github.com/kernflow/kernflow/internal/table/scalar"
	"github.com/kernflow/kernflow/internal/table/timestamp"
)

// openEvents returns a nil outbox for a sink without events. finish fails if a sink that has come to its end could not send them all.
func (s Sink) openEvents(ctx context.Context, session *service.Session, dir string, to feedback.Reporter) (_ *events.Outbox, finish func() error, err error) {
	senders, err := events.NewSenders(s.Events, s.Broker, to.Log)
	if err != nil || senders == nil {
		return nil, func() error { return nil }, err
	}
	dir = filepath.Join(dir, "events")
	unlock, err := durable.LockDir(dir, "sink")
	if err != nil {
		return nil, nil, err
	}
	outbox, err := events.Open(dir, senders)
	if err != nil {
		unlock()
		return nil, nil, err
	}
	watching, stop := context.WithCancel(ctx)
	var watcher sync.WaitGroup
	watcher.Go(func() {
		for _, sender := range senders {
			defer session.Monitor.AddCheck(sender.Problem)()
		}
		for watching.Err() == nil {
			if err := outbox.Watch(watching, session, s.Model); err != nil && watching.Err() == nil {
				to.Log.Error("warnings cannot be made into events", "reason", err.Error())
			}
			select {
			case <-watching.Done():
			case <-time.After(time.Minute):
			}
		}
	})
	return outbox, func() error {
		defer unlock()
		stop()
		watcher.Wait()
		if ctx.Err() == nil {
			return outbox.Close(10 * time.Second)
		} else if err := outbox.Close(time.Second); err != nil {
			to.Log.Warn(err.Error())
		}
		return nil
	}, nil
}

// isoTime returns a function that writes a row's time, as it passed through, in ISO 8601. One that is no date stays as it is.
func isoTime(spec model.Spec) func(string) string {
	return func(text string) string {
		if spec.Series == nil {
			return text
		} else if number, err := strconv.ParseFloat(text, 64); err == nil {
			for math.Abs(number) >= 1e10 && !math.IsInf(number, 0) { // milliseconds and finer
				number /= 1000
			}
			if micros, ok := timestamp.Micros(number); ok && number >= 1e9 {
				return time.UnixMicro(micros).UTC().Format(time.RFC3339Nano)
			}
			return text
		}
		return string(scalar.ISODate([]byte(text), spec.Rules.Columns[spec.Series.Time].Dates))
	}
}
