package served

import (
	"bytes"
	"encoding/json"
	"errors"
	"math"
	"time"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/flow"
	"github.com/kernflow/kernflow/internal/series"
	"github.com/kernflow/kernflow/internal/table/message"
)

func readJoin(settings json.RawMessage) (config series.Config, err error) {
	decoder := json.NewDecoder(bytes.NewReader(settings))
	decoder.DisallowUnknownFields()
	if err = decoder.Decode(&config); err == nil {
		err = config.Check()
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

// StartJoin starts the join of a model's feed, from a saved state if there is one.
func StartJoin(settings json.RawMessage, pushed time.Time, state []byte) (flow.Joiner, error) {
	if settings == nil {
		return noJoin{}, nil
	}
	config, err := readJoin(settings)
	if err != nil {
		return nil, err
	}
	var layout message.Layout
	if err := json.Unmarshal(settings, &layout); err != nil {
		return nil, err
	}
	j := liveJoiner{series.New(config, series.Options{}), layout.Reader(message.Readings), layout.Reader(message.Labels)}
	if state == nil {
		j.NumberFrom(pushed.UnixMicro())
		return j, nil
	}
	return j, j.UnmarshalBinary(state)
}

// joinMessage decodes a message of a feed, and gives its rows to join.
func joinMessage(reader *message.Reader, payload []byte, stored time.Time, join func(*codec.Batch) ([]flow.Step, error)) (flow.Joined, error) {
	decoded, err := decode(reader, message.Message{Payload: payload, Arrived: stored})
	if err != nil {
		return flow.Joined{}, err
	}
	steps, err := join(decoded.Rows)
	return flow.Joined{Steps: steps, Varying: decoded.Varying, Rejected: decoded.Rejected}, err
}

// liveJoiner fits a series' Joiner to flow's interface.
type liveJoiner struct {
	*series.Joiner
	readings, labels *message.Reader
}

func (j liveJoiner) Readings(payload []byte, stored time.Time) (flow.Joined, error) {
	return joinMessage(j.readings, payload, stored, func(rows *codec.Batch) ([]flow.Step, error) {
		return j.steps(j.Joiner.Readings(rows, stored))
	})
}

func (j liveJoiner) Labels(payload []byte, stored time.Time) (flow.Joined, error) {
	return joinMessage(j.labels, payload, stored, func(rows *codec.Batch) ([]flow.Step, error) {
		return j.steps(j.Joiner.Labels(rows))
	})
}

func (j liveJoiner) Flush() (flow.Joined, error) {
	j.Silence()
	steps, err := j.steps(nil)
	return flow.Joined{Steps: steps}, err
}

func (j liveJoiner) Notes() []string { return j.LiveNotes() }

// steps takes the rows that are complete, unless the call before it failed with err.
func (j liveJoiner) steps(err error) (steps []flow.Step, _ error) {
	if err != nil {
		return nil, err
	}
	j.Pause()
	if j.IsEmpty() {
		return nil, nil
	}
	out, err := j.Take()
	if err != nil {
		return nil, err
	}
	for step := range out.Steps(math.MaxInt32) {
		steps = append(steps, flow.Step(step))
	}
	return steps, nil
}

// noJoin passes readings on as queries, and labels as samples. It serves a plain model that has replaced a series.
type noJoin struct{}

func (noJoin) Readings(payload []byte, stored time.Time) (flow.Joined, error) {
	return joinMessage(message.Layout{}.Reader(message.Readings), payload, stored, func(rows *codec.Batch) ([]flow.Step, error) {
		return []flow.Step{{Rows: rows}}, nil
	})
}

func (noJoin) Labels(payload []byte, stored time.Time) (flow.Joined, error) {
	return joinMessage(message.Layout{}.Reader(message.Labels), payload, stored, func(rows *codec.Batch) ([]flow.Step, error) {
		return []flow.Step{{Rows: rows, Learn: true}}, nil
	})
}

func (noJoin) Flush() (flow.Joined, error)    { return flow.Joined{}, nil }
func (noJoin) Waiting() bool                  { return false }
func (noJoin) Notes() []string                { return nil }
func (noJoin) MarshalBinary() ([]byte, error) { return nil, nil }
