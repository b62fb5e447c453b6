package ingest

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"math/bits"
	"reflect"
	"slices"
	"time"

	"github.com/kernflow/kernflow/flow"
	"github.com/kernflow/kernflow/internal/base/feedback"
	"github.com/kernflow/kernflow/internal/base/setting"
	"github.com/kernflow/kernflow/internal/connector/remote"
	"github.com/kernflow/kernflow/internal/service"
	"github.com/kernflow/kernflow/internal/table/message"
)

// subscriber sends the messages of a subscription to a model.
type subscriber struct {
	*service.Session
	config flow.ProducerConfig
	to     feedback.Reporter
	done   Ingested

	producer *flow.Producer
	reader   *message.Reader
	// described is when the model was last checked for a push, and warned when a bad message was last logged.
	described, warned time.Time
	stamped           bool
}

// subscribe returns once ctx has ended, and what had arrived by then is stored.
func (in Ingest) subscribe(ctx context.Context, to feedback.Reporter) (Ingested, error) {
	address, err := remote.Parse(in.Input.Path)
	if err != nil {
		return Ingested{}, err
	}
	digest := sha256.Sum256([]byte(address.Topic))
	name := "kernflow-" + in.Model + "-" + cmp.Or(in.Source, fmt.Sprintf("%x", digest[:4]))
	if in.Learn {
		name += "-labels"
	}
	// The server keeps the place, so the broker need not.
	s := &subscriber{config: in.ProducerConfig, to: to}
	s.config.Source, s.config.Varying = "", true

	// Storing and acknowledging outlast a stop.
	working, abandon := context.WithCancel(context.WithoutCancel(ctx))
	defer abandon()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(5*time.Second, abandon) })()
	link := &remote.Link{Address: address, Broker: in.Broker, Log: to.Log}
	subscription, err := link.Subscribe(working, name)
	if err != nil {
		return Ingested{}, err
	}
	defer subscription.Wait()
	defer abandon()
	if s.Session, err = in.Start(ctx, []string{in.Model}, to); err != nil {
		return Ingested{}, err
	}
	defer s.Close()
	s.Monitor.AddCheck(link.Problem)
	cancelAdvice := s.AdviseIfIdle(ctx, in.Model, "", to)
	defer cancelAdvice()
	for err = s.follow(ctx); err == nil && ctx.Err() == nil; {
		var all []remote.Delivery
		all, err = subscription.Next(ctx)
		if failed := s.take(working, all); failed != nil {
			return s.done, failed
		}
		remote.Acknowledge(all)
	}
	if ctx.Err() != nil && (err == nil || errors.Is(err, context.Canceled)) {
		return s.done, nil
	}
	return s.done, err
}

// follow starts a producer, and another if a push has changed what the model takes.
func (s *subscriber) follow(ctx context.Context) (err error) {
	if s.producer != nil {
		if time.Since(s.described) < time.Second {
			return nil
		}
		s.described = time.Now()
		if d, err := s.Describe(ctx, s.config.Model); err == nil && reflect.DeepEqual(d, s.producer.Description()) {
			return nil
		}
	}
	if s.producer, err = s.NewProducer(ctx, s.config); err != nil {
		return err
	}
	d, kind := s.producer.Description(), message.Queries
	layout := message.Layout{Features: d.Features, Categories: d.Categories, By: d.By, Target: d.Target, Weight: d.Weight}
	switch {
	case s.producer.Feeds():
		layout, kind = message.Layout{}, message.Readings
		if err = json.Unmarshal(d.Join, &layout); s.config.Learn {
			kind = message.Labels
		}
	case d.Join != nil:
		return setting.Invalidf("a series takes a subscription only into the job default; leave out --job")
	case s.config.Learn:
		kind = message.Samples
	}
	s.reader, s.described = layout.Reader(kind), time.Now()
	return err
}

func (s *subscriber) take(ctx context.Context, all []remote.Delivery) error {
	if len(all) == 0 {
		return nil
	} else if err := s.follow(ctx); err != nil {
		return err
	}
	var messages [][]message.Row
	bad := s.done.Bad
	for _, d := range all {
		if d.Skip {
			continue
		}
		content, err := s.reader.Read(d.Message)
		if err != nil {
			content = message.Content{Rows: s.reader.Unreadable(), Bad: err}
		}
		if messages = append(messages, content.Rows); content.Bad != nil {
			s.countBad(d.Topic, content.Bad)
		} else if content.Stamped && !s.stamped {
			s.stamped = true
			s.to.Log.Info("a message without a time gets that of its arrival, in UTC", "topic", d.Topic, "key", s.reader.Time)
		}
	}
	err := s.send(ctx, messages)
	bad = s.done.Bad - bad
	s.Monitor.RecordMessages(s.config.Model, max(len(messages)-int(bad), 0), int(bad))
	return err
}

// countBad logs the first few, and then fewer and fewer, but one each hour.
func (s *subscriber) countBad(topic string, cause error) {
	if s.done.Bad++; s.done.Bad <= 10 || bits.OnesCount64(s.done.Bad) == 1 || time.Since(s.warned) > time.Hour {
		s.warned = time.Now()
		s.to.Log.Warn("a bad message", "topic", topic, "reason", cause.Error(), "bad_so_far", s.done.Bad)
	}
}

// send joins some messages' rows. It halves them while they are too large, down to a message that can never be sent.
func (s *subscriber) send(ctx context.Context, messages [][]message.Row) error {
	all, start := slices.Concat(messages...), time.Now()
	if len(all) == 0 {
		return nil
	}
	rows, err := s.reader.Batch(all)
	if err == nil {
		if err = s.producer.Fits(rows); err == nil {
			if err := s.producer.Send(ctx, rows); err != nil {
				return err
			}
			s.done.Sent += uint64(rows.Rows())
			s.Record("ingest", s.config.Model, rows, time.Since(start))
			return nil
		}
	}
	if half := len(messages) / 2; half > 0 {
		if err := s.send(ctx, messages[:half]); err != nil {
			return err
		}
		return s.send(ctx, messages[half:])
	}
	s.countBad("", err)
	return nil
}
