package nats

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/kernflow/kernflow/internal/connector/remote"
)

// capture is a stream that stores some or all of a topic.
type capture struct {
	jetstream.Stream
	// subjects are those parts of the topic, and filters are what the stream calls them.
	subjects, filters []string
}

func (c capture) name() string { return c.CachedInfo().Config.Name }

// findCaptures returns the streams of a topic, by name.
func (c *connection) findCaptures(ctx context.Context, l *remote.Link) (map[string]capture, error) {
	names, err := c.findStreams(ctx, l)
	if err != nil {
		return nil, err
	}
	found := map[string]capture{}
	for _, name := range names {
		if strings.HasPrefix(name, "KERNFLOW_") {
			if strings.ContainsAny(l.Topic, "*>") {
				return nil, remote.Permanent(errors.New("the subject includes some of kernflow's own; choose a narrower one"))
			}
			return nil, remote.Permanent(errors.New("the subject is one of kernflow's own; use sink to read results"))
		}
		stream, err := c.js.Stream(ctx, name)
		if errors.Is(err, jetstream.ErrStreamNotFound) {
			continue
		} else if err != nil {
			return nil, err
		}
		config := stream.CachedInfo().Config
		if subjects := capturedBy(config, l.Topic); len(subjects) > 0 {
			filters, err := storedAs(config, l.Topic)
			if err != nil {
				return nil, remote.Permanent(err)
			}
			found[name] = capture{stream, subjects, filters}
		}
	}
	return found, nil
}

// scan visits the topic's messages after one sequence, through another.
func (c capture) scan(ctx context.Context, after, through uint64, visit func(*jetstream.RawStreamMsg)) error {
	// next has the coming message of each filter, or nil if that must be fetched.
	filters, next := slices.Clone(c.filters), make([]*jetstream.RawStreamMsg, len(c.filters))
	for after < through {
		var first *jetstream.RawStreamMsg
		for i, filter := range filters {
			if filter != "" && (next[i] == nil || next[i].Sequence <= after) {
				var err error
				if next[i], err = c.GetMsg(ctx, after+1, jetstream.WithGetMsgSubject(filter)); errors.Is(err, jetstream.ErrMsgNotFound) {
					filters[i], next[i] = "", nil
				} else if err != nil {
					return err
				}
			}
			if next[i] != nil && (first == nil || next[i].Sequence < first.Sequence) {
				first = next[i]
			}
		}
		if first == nil || first.Sequence > through {
			break
		}
		visit(first)
		after = first.Sequence
	}
	return nil
}
