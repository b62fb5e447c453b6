package served

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"time"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/flow"
	"github.com/kernflow/kernflow/internal/series"
)

func readJoin(settings json.RawMessage) (config series.Config, err error) {
	decoder := json.NewDecoder(bytes.NewReader(settings))
	decoder.DisallowUnknownFields()
	if err = decoder.Decode(&config); err == nil {
		err = config.Check()
	}
	if err != nil {
		return config, fmt.Errorf("the model's series cannot be read, and may need a newer kernflow: %v", err) //nolint:errorlint // a stored setting is not the caller's mistake
	}
	return config, nil
}

// liveJoiner fits a Joiner to flow's interface.
type liveJoiner struct{ *series.Joiner }

// StartJoin starts the join of a series' feed, from a saved state if there is one.
func StartJoin(settings json.RawMessage, pushed time.Time, state []byte) (flow.Joiner, error) {
	config, err := readJoin(settings)
	if err != nil {
		return nil, err
	}
	j := liveJoiner{series.New(config, series.Options{})}
	if state == nil {
		j.NumberFrom(pushed.UnixMicro())
		return j, nil
	}
	return j, j.UnmarshalBinary(state)
}

func (j liveJoiner) Readings(rows *codec.Batch, stored time.Time) ([]flow.Step, error) {
	return j.steps(j.Joiner.Readings(rows, stored))
}

func (j liveJoiner) Labels(rows *codec.Batch) ([]flow.Step, error) {
	return j.steps(j.Joiner.Labels(rows))
}

func (j liveJoiner) Flush() ([]flow.Step, error) {
	j.Silence()
	return j.steps(nil)
}

func (j liveJoiner) Notes() []string { return j.LiveNotes() }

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
