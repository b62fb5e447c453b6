package served

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/kernflow/kernflow/flow"
	"github.com/kernflow/kernflow/internal/series"
	"github.com/kernflow/kernflow/internal/table/message"
)

func readJoin(settings json.RawMessage) (config series.Config, err error) {
	decoder := json.NewDecoder(bytes.NewReader(settings))
	decoder.DisallowUnknownFields()
	if err = decoder.Decode(&config); err == nil {
		err = cmp.Or(config.Check(), config.ConditionSource().Check())
	}
	if err != nil {
		return config, unreadableSeries{err}
	}
	return config, nil
}

// unreadableSeries is an errors.ErrUnsupported. It does not wrap its cause, because a stored setting is not the caller's mistake.
type unreadableSeries struct{ cause error }

func (e unreadableSeries) Error() string {
	return "the model's series cannot be read, and may need a newer kernflow: " + e.cause.Error()
}

func (unreadableSeries) Unwrap() error { return errors.ErrUnsupported }

// StartJoin starts the join of a model's feed: from a saved head, or at a push from the replaced model's past.
func StartJoin(start flow.JoinStart) (flow.Joiner, error) {
	if start.Settings == nil {
		return noJoin{}, nil
	}
	config, err := readJoin(start.Settings)
	if err != nil {
		return nil, err
	}
	var layout message.Layout
	if err := json.Unmarshal(start.Settings, &layout); err != nil {
		return nil, err
	}
	j := &liveJoiner{Joiners: series.NewJoiners(config, series.Options{}), readings: layout.Reader(message.Readings), labels: layout.Reader(message.Labels)}
	j.Each(func(own *series.Joiner) { own.UseParts(start.Fetch) })
	if start.Head != nil {
		return j, j.Load(start.Head)
	}
	j.Each(func(own *series.Joiner) { own.NumberFrom(start.Pushed.UnixMicro()) })
	if old, ok := start.Old.(*liveJoiner); ok {
		return j, j.Continue(old.Joiners)
	}
	return j, nil
}

// liveJoiner fits a series' Joiners to flow's interface.
type liveJoiner struct {
	series.Joiners
	readings, labels *message.Reader
}

func (j *liveJoiner) Join(m flow.FeedMessage, emit func(flow.Step) error) (err error) {
	var decoded flow.Decoded
	// Lines that have waited bring the columns of their own messages.
	waited := j.Joiners[0].HasWaitingLines()
	spill := func(out series.Output) error {
		for step := range out.Steps(math.MaxInt32) {
			if err := emit(flow.Step{Rows: step.Rows, Learn: step.Learn, Varying: decoded.Varying || waited}); err != nil {
				return err
			}
		}
		return nil
	}
	j.SpillTo(spill)
	switch m.Kind {
	case flow.FeedReadings:
		if decoded, err = decode(j.readings, message.Message{Payload: m.Payload, Arrived: m.Stored}); err == nil {
			err = j.ReadingsFrom(m.Source, decoded.Rows, m.Stored)
		}
	case flow.FeedLabels:
		if decoded, err = decode(j.labels, message.Message{Payload: m.Payload, Arrived: m.Stored}); err == nil {
			err = j.Labels(decoded.Rows)
		}
	default:
		j.Each(func(own *series.Joiner) { mark(own, m) })
	}
	if err != nil {
		return err
	}
	if j.Each((*series.Joiner).Pause); j.IsEmpty() {
		return decoded.Rejected
	}
	out, err := j.Take()
	if err != nil {
		return err
	}
	return cmp.Or(spill(out), decoded.Rejected)
}

// mark gives a Joiner a message that has no rows.
func mark(j *series.Joiner, m flow.FeedMessage) {
	switch m.Kind {
	case flow.FeedReplaced:
		j.Replaced(m.Stored)
		if next, err := readJoin(m.Next); err == nil {
			j.MakeWayFor(&next)
		} else { // the next model is no series, or none that this release can run
			j.MakeWayFor(nil)
		}
	case flow.FeedSent:
		j.Tick(m.Stored)
		j.EndOfFile()
	default:
		j.Tick(m.Stored)
	}
}

func (j *liveJoiner) Err() (err error) {
	j.Each(func(own *series.Joiner) { err = cmp.Or(err, own.Err()) })
	return err
}

func (j *liveJoiner) Due() (first time.Time) {
	j.Each(func(own *series.Joiner) {
		if due := own.Due(); first.IsZero() || !due.IsZero() && due.Before(first) {
			first = due
		}
	})
	return first
}

func (j *liveJoiner) Problem() (text string) {
	j.Each(func(own *series.Joiner) { text = cmp.Or(text, own.Problem()) })
	return text
}

func (j *liveJoiner) Unsaved() (size int) {
	j.Each(func(own *series.Joiner) { size += own.Unsaved() })
	return size
}

// Notes gives those about the readings once, and those about each target's labels.
func (j *liveJoiner) Notes() (notes []flow.Note) {
	for i, own := range j.Joiners {
		earlier := slices.Clone(notes)
		for _, n := range own.LiveNotes() {
			if slices.ContainsFunc(earlier, func(other flow.Note) bool { return other.Text == n.Text }) {
				continue
			} else if i > 0 && n.Kind != "" {
				n.Kind += strconv.Itoa(i)
			}
			if next := j.Joiners[(i+1)%len(j.Joiners)]; next != own && !slices.ContainsFunc(next.LiveNotes(), func(other series.Note) bool { return other.Text == n.Text }) {
				n.Text = own.Config().Target + ": " + n.Text
			}
			notes = append(notes, flow.Note{Key: n.Kind, Text: n.Text, Group: n.Group, Lasting: n.Lasting})
		}
	}
	return notes
}

// noJoin passes readings on as queries, and labels as samples. It serves a plain model that has replaced a series.
type noJoin struct{}

func (noJoin) Join(m flow.FeedMessage, emit func(flow.Step) error) error {
	kind := message.Readings
	if m.Kind == flow.FeedLabels {
		kind = message.Labels
	} else if m.Kind != flow.FeedReadings {
		return nil
	}
	decoded, err := decode(message.Layout{}.Reader(kind), message.Message{Payload: m.Payload, Arrived: m.Stored})
	if err != nil {
		return err
	}
	return cmp.Or(emit(flow.Step{Rows: decoded.Rows, Learn: m.Kind == flow.FeedLabels, Varying: decoded.Varying}), decoded.Rejected)
}

func (noJoin) Err() error         { return nil }
func (noJoin) Due() time.Time     { return time.Time{} }
func (noJoin) Problem() string    { return "" }
func (noJoin) Notes() []flow.Note { return nil }
func (noJoin) Unsaved() int       { return 0 }

func (noJoin) Save(func(string, []byte) error) ([]byte, []string, error) { return nil, nil, nil }
