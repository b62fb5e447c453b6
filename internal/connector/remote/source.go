package remote

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"math/bits"
	"slices"
	"time"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/base/setting"
	"github.com/kernflow/kernflow/internal/connector"
	"github.com/kernflow/kernflow/internal/table"
	"github.com/kernflow/kernflow/internal/table/message"
)

// stopGrace is how long a stopped source may take to store and acknowledge what has arrived.
const stopGrace = 5 * time.Second

// source turns a subscription's messages into a model's rows.
type source struct {
	*Link
	options table.Options
	inbox   *inbox
	name    string
	// ledger is nil unless the subscriber is one. journal then stores it.
	ledger  Ledger
	journal connector.Journal
	// working outlasts the context of OpenSource by stopGrace. abandon ends it at once.
	working context.Context
	abandon func()

	// reader is for the model of that revision.
	reader   *message.Reader
	revision int

	// bad counts the bad messages, and warned is when one was last logged.
	bad    uint64
	warned time.Time
	// stopped is the error for a bad message, if the user chose to stop at one.
	stopped error
	// stamped says that the log has told of a message without a time.
	stamped bool
}

// OpenSource starts to subscribe, and does not wait for the server. The server keeps the position under the name.
func OpenSource(ctx context.Context, link *Link, from Subscriber, name string, o table.Options) (connector.Source, error) {
	if err := CheckOptions(o); err != nil {
		return nil, err
	}
	working, abandon := withGrace(ctx)
	ledger, _ := from.(Ledger)
	return &source{Link: link, name: name, ledger: ledger, options: o, inbox: subscribe(working, link, from, name), working: working, abandon: abandon}, nil
}

// withGrace returns a context that outlasts another by stopGrace. abandon ends it at once.
func withGrace(ctx context.Context) (working context.Context, abandon func()) {
	working, cancel := context.WithCancel(context.WithoutCancel(ctx))
	forget := context.AfterFunc(ctx, func() { time.AfterFunc(stopGrace, cancel) })
	return working, func() {
		forget()
		cancel()
	}
}

// CheckOptions refuses the options that describe the layout of a file, as a message has none.
func CheckOptions(o table.Options) error {
	for _, option := range []struct {
		name  setting.Name
		given bool
	}{
		{"delimiter", o.Delimiter != 0}, {"header", o.Header != ""}, {"skip-lines", o.SkipLines != nil},
		{"every-row", o.EveryRow}, {"sheet", o.Sheet != ""}, {"transpose", o.Transpose},
	} {
		if option.given {
			return setting.Invalidf("%s is for files, and a subscription gives JSON messages; leave it out", option.name)
		}
	}
	return nil
}

func (s *source) Origin() connector.Origin { return connector.Origin{Live: true} }

func (s *source) Close() {
	s.abandon()
	<-s.inbox.done
}

func (s *source) Check(_ context.Context, m connector.Model) error {
	if m.Spec.Series != nil && !m.Feed {
		return setting.Invalidf("a series takes a subscription only into the job default; leave out {job}")
	}
	return nil
}

func (s *source) Read(ctx context.Context, into connector.Intake) error {
	err := s.followModel(ctx, into)
	if err == nil {
		err = s.resume(ctx, into)
	}
	for err == nil && ctx.Err() == nil {
		var all []Delivery
		all, err = s.inbox.next(ctx)
		if failed := s.take(s.working, all, into); failed != nil {
			return failed
		}
		if s.journal != nil && (len(all) == 0 || ctx.Err() != nil) {
			// Settling only saves work, so a stop that cuts it short is still clean.
			if failed := s.journal.Settle(s.working); failed != nil && ctx.Err() == nil {
				return failed
			}
		}
	}
	if ctx.Err() != nil && errors.Is(err, ctx.Err()) {
		return nil
	}
	return err
}

// resume restores the subscriber's ledger, if it has one.
func (s *source) resume(ctx context.Context, into connector.Intake) error {
	journal, ok := into.(connector.Journal)
	if !ok || s.ledger == nil {
		return nil
	}
	// Two servers may each have a subscription of this name.
	digest := sha256.Sum256([]byte(s.Kind + " " + s.Server.Host + " " + s.name))
	saved, err := journal.Resume(ctx, fmt.Sprintf("subscription-%x", digest[:12]))
	if err != nil {
		return err
	} else if s.journal = journal; saved == nil {
		return nil
	}
	return s.ledger.Restore(saved)
}

func acknowledge(all []Delivery) {
	last := map[string]int{}
	for i, d := range all {
		if d.Ack != nil {
			last[d.ID.Stream] = i
		}
	}
	for i, d := range all {
		if d.Ack != nil {
			d.Ack(i == last[d.ID.Stream])
		}
	}
}

// followModel makes the reader, and a new one after a push.
func (s *source) followModel(ctx context.Context, into connector.Intake) error {
	m, err := into.Model(ctx)
	if err != nil || s.reader != nil && m.Revision == s.revision {
		return err
	} else if err := s.Check(ctx, m); err != nil {
		return err
	}
	spec, kind := m.Spec, message.Queries
	layout := message.Layout{Features: spec.Features, Categories: spec.Categories, By: spec.By, Target: spec.Target, Targets: spec.Targets, Weight: spec.Weight, When: spec.When}
	if m.Learn {
		kind = message.Samples
	}
	if m.Feed {
		// A worker gets a feed's layout from the same JSON, so both read a message alike.
		settings, err := json.Marshal(spec.Series)
		if layout = (message.Layout{}); err == nil {
			err = json.Unmarshal(settings, &layout)
		}
		if err != nil {
			return err
		}
		if kind = message.Readings; m.Learn {
			kind = message.Labels
		}
	}
	layout.Missing, layout.NotMissing = slices.Concat(spec.Rules.Missing, s.options.Missing), slices.Concat(spec.Rules.NotMissing, s.options.NotMissing)
	layout.Dates, layout.Decimal, layout.Groups, layout.Columns = s.options.Dates, s.options.Decimal, m.Groups, spec.Rules.Columns
	s.reader, s.revision = layout.Reader(kind), m.Revision
	return nil
}

// take reads some messages, stores their rows and acknowledges them. A bad message is counted, and is an error only
// if the user chose to stop. The messages before it are then stored, and the server keeps the rest.
func (s *source) take(ctx context.Context, all []Delivery, into connector.Intake) error {
	if len(all) == 0 {
		return nil
	} else if err := s.followModel(ctx, into); err != nil {
		return err
	}
	var messages [][]message.Row
	var position []byte
	badBefore, admitted := s.bad, false
	for i, d := range all {
		if d.Skip {
			continue
		}
		content := s.read(d.Message)
		stops, known := content.Bad != nil && s.options.StopAtBadRows, s.ledger != nil && d.ID.Stream != ""
		var without []byte
		if stops && s.ledger != nil {
			without = s.ledger.Save()
		}
		if known && !s.ledger.Admit(d) {
			continue
		}
		s.note(d.Topic, content)
		if stops {
			all, position = all[:i], without
			break
		}
		messages, admitted = append(messages, content.Rows), admitted || known
	}
	if !admitted {
		position = nil
	} else if position == nil {
		position = s.ledger.Save()
	}
	err := s.store(ctx, s.batches(messages, into), position, into)
	bad := int(s.bad - badBefore)
	into.Count(connector.Tally{Messages: max(len(messages)-bad, 0), Bad: bad})
	if err != nil {
		return err
	}
	acknowledge(all)
	return s.stopped
}

func (s *source) read(m message.Message) message.Content {
	var content message.Content
	var err error
	if m.Payload, err = s.options.Encoding.Decode(m.Payload); err == nil {
		content, err = s.reader.Read(m)
	}
	if err != nil {
		content = message.Content{Rows: s.reader.Unreadable(), Bad: err}
	}
	return content
}

// note tells the user what is amiss with a message.
func (s *source) note(topic string, content message.Content) {
	if content.Bad != nil {
		s.countBad(topic, content.Bad)
	} else if content.Stamped && !s.stamped {
		s.stamped = true
		s.Log.Info("a message without a time gets that of its arrival, in UTC", "topic", topic, "key", s.reader.Time)
	}
}

// countBad logs the first ten bad messages, then the 16th, the 32nd and so on, and at least one each hour.
func (s *source) countBad(topic string, cause error) {
	if s.bad++; s.options.StopAtBadRows {
		s.stopped = setting.WithAdvice(fmt.Errorf("a bad message on %s: %w", cmp.Or(topic, s.Topic), cause), "to carry on past it, leave out {bad-rows}")
	} else if s.bad <= 10 || bits.OnesCount64(s.bad) == 1 || time.Since(s.warned) > time.Hour {
		s.warned = time.Now()
		s.Log.Warn("a bad message", "topic", topic, "reason", cause.Error(), "bad_so_far", s.bad)
	}
}

// batches makes one batch of the rows of some messages. If that is too large it makes batches of each half,
// and a lone message that is too large counts as bad.
func (s *source) batches(messages [][]message.Row, into connector.Intake) []*codec.Batch {
	all := slices.Concat(messages...)
	if len(all) == 0 {
		return nil
	}
	rows, err := s.reader.Batch(all)
	if err == nil {
		if err = into.Fits(rows); err == nil {
			return []*codec.Batch{rows}
		}
	}
	if half := len(messages) / 2; half > 0 {
		return append(s.batches(messages[:half], into), s.batches(messages[half:], into)...)
	}
	s.countBad("", err)
	return nil
}

// store sends batches, with the position unless that is nil.
func (s *source) store(ctx context.Context, batches []*codec.Batch, position []byte, into connector.Intake) error {
	if position != nil && s.journal != nil {
		return s.journal.StoreAt(ctx, position, batches...)
	}
	for _, rows := range batches {
		if err := into.Store(ctx, rows); err != nil {
			return err
		}
	}
	return nil
}
