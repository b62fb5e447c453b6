package served

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"math"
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
	j := &liveJoiner{Joiner: series.New(config, series.Options{}), readings: layout.Reader(message.Readings), labels: layout.Reader(message.Labels)}
	j.UseParts(start.Fetch)
	if start.Head != nil {
		return j, j.Load(start.Head)
	}
	j.NumberFrom(start.Pushed.UnixMicro())
	if old, ok := start.Old.(*liveJoiner); ok {
		j.Continue(old.Joiner)
	}
	return j, nil
}

// liveJoiner fits a series' Joiner to flow's interface.
type liveJoiner struct {
	*series.Joiner
	readings, labels *message.Reader
}

func (j *liveJoiner) Join(m flow.FeedMessage, emit func(flow.Step) error) (err error) {
	var decoded flow.Decoded
	// Lines that have waited bring the columns of their own messages.
	waited := j.HasWaitingLines()
	j.Spill = func(out series.Output) error {
		for step := range out.Steps(math.MaxInt32) {
			if err := emit(flow.Step{Rows: step.Rows, Learn: step.Learn, Varying: decoded.Varying || waited}); err != nil {
				return err
			}
		}
		return nil
	}
	switch m.Kind {
	case flow.FeedReadings:
		if decoded, err = decode(j.readings, message.Message{Payload: m.Payload, Arrived: m.Stored}); err == nil {
			err = j.ReadingsFrom(m.Source, decoded.Rows, m.Stored)
		}
	case flow.FeedLabels:
		if decoded, err = decode(j.labels, message.Message{Payload: m.Payload, Arrived: m.Stored}); err == nil {
			err = j.Labels(decoded.Rows)
		}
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
	if err != nil {
		return err
	}
	if j.Pause(); j.IsEmpty() {
		return decoded.Rejected
	}
	out, err := j.Take()
	if err != nil {
		return err
	}
	return cmp.Or(j.Spill(out), decoded.Rejected)
}

func (j *liveJoiner) Notes() (notes []flow.Note) {
	for _, n := range j.LiveNotes() {
		notes = append(notes, flow.Note{Key: n.Kind, Text: n.Text, Group: n.Group, Lasting: n.Lasting})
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
