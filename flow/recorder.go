package flow

import (
	"context"
	"encoding/json"
	"time"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/flow/internal/jet"
	"github.com/kernflow/kernflow/flow/internal/recorder"
	"github.com/kernflow/kernflow/flow/internal/wire"
)

// Recorder sums up a model's results and labels, for those who watch it. Workers take turns to run it, and keep
// its state on the broker, so it sees each batch once whatever is killed. Nothing waits for a Recorder that fails.
type Recorder interface {
	// Use comes first in each round, with the model as it now stands.
	Use(m Model, digest string)
	// Result takes the results of all jobs, nearly always in order. A job's end has neither rows nor an error.
	Result(job string, r Result)
	// Scores takes what [Learned.Scores] returned, and the time at which the broker stored those samples.
	Scores(scores *codec.Batch, stored time.Time)
	// Save returns a short summary for [ModelStatus], and the named parts of the state that have changed, with nil for one that has gone.
	Save(backlog uint64) (summary json.RawMessage, changed map[string][]byte, err error)
}

// Recorded returns one model's status, without the workers' part, and the last state of its [Recorder] if it has any.
func (b *Bus) Recorded(ctx context.Context, model string) (ModelStatus, map[string][]byte, error) {
	l, _, err := b.openLog(ctx, model)
	if err != nil {
		return ModelStatus{}, nil, err
	}
	status, err := l.status(ctx, true)
	if err != nil {
		return ModelStatus{}, nil, err
	}
	state, err := recorder.State(ctx, l.Streams)
	return *status, state, err
}

func (m *servedModel) newRecorder() *recorder.Recorder {
	return recorder.New(recorder.Config{
		Streams: m.log.Streams, Worker: m.id,
		NewTally: func(state map[string][]byte) recorder.Tally { return tally{m.config.NewRecorder(state)} },
		Model: func() (any, string) {
			if v, checked := m.history.newestBefore(jet.End); checked && v != nil && v.model != nil {
				return v.model, v.pointer.Digest
			}
			return nil, ""
		},
	})
}

// tally fits a Recorder to the recorder package, which does not know this one's types.
type tally struct{ Recorder }

func (t tally) Use(model any, digest string) { t.Recorder.Use(model.(Model), digest) }

func (t tally) Result(job string, e wire.Envelope, payload []byte) {
	if e.Kind == wire.KindEnd {
		t.Recorder.Result(job, resultOf(e))
	} else {
		t.Recorder.Result(job, readResult(e, payload))
	}
}
