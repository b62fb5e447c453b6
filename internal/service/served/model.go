// Package served fits models and series to flow's interfaces.
package served

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/flow"
	"github.com/kernflow/kernflow/internal/model"
	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/internal/service/client"
	"github.com/kernflow/kernflow/internal/table/message"
	"github.com/kernflow/kernflow/internal/watch/live"
)

// liveModel is a flow.Learner, flow.Decoder and flow.StoredAnswerer.
type liveModel struct {
	*model.Model
	queries, samples func() *message.Reader
}

var _ interface {
	flow.Learner
	flow.Decoder
	flow.StoredAnswerer
} = liveModel{}

// Load reads a model file for a worker.
func Load(file []byte) (flow.Model, error) {
	m, err := model.Decode(file)
	if err != nil {
		return nil, fmt.Errorf("its file %w", err)
	}
	d := Describe(m)
	layout := message.Layout{Features: d.Features, Categories: d.Categories, By: d.By, Groups: d.Groups, Target: d.Target, Targets: d.Targets, Weight: d.Weight, When: d.When, Missing: d.Missing, NotMissing: d.NotMissing, Columns: m.Rules.Columns}
	if m.Series != nil && m.Series.Time != "" {
		layout.When = "" // its keys pass through, as this layout has no time
	}
	reader := func(kind message.Kind) func() *message.Reader {
		return sync.OnceValue(func() *message.Reader { return layout.Reader(kind) })
	}
	return liveModel{m, reader(message.Queries), reader(message.Samples)}, nil
}

func (m liveModel) Learn(ctx context.Context, samples *codec.Batch) (flow.Learned, error) {
	next, rows, err := m.Model.Learn(ctx, samples)
	if err != nil {
		return flow.Learned{}, err
	}
	m.Model = next
	learned := flow.Learned{Model: m, Rows: rows, Scores: func(ctx context.Context, n int) (*codec.Batch, error) {
		return live.Scores(ctx, next, n)
	}}
	if warning := next.Warning(); warning != "" {
		learned.Rejected = errors.New(warning)
	}
	return learned, nil
}

func (m liveModel) Restore(ctx context.Context, snapshot []byte) (_ flow.Learner, err error) {
	m.Model, err = m.Model.Restore(ctx, snapshot)
	return m, err
}

func (m liveModel) AnswerStored(ctx context.Context, queries *codec.Batch) (*codec.Batch, error) {
	return m.WithEvidence().Answer(ctx, queries)
}

func (m liveModel) DecodeQueries(payload []byte) (flow.Decoded, error) {
	return m.withNumbers(decode(m.queries(), message.Message{Payload: payload}))
}

func (m liveModel) DecodeSamples(payload []byte) (flow.Decoded, error) {
	return m.withNumbers(decode(m.samples(), message.Message{Payload: payload}))
}

// decode reads a message of Arrow or JSON.
func decode(reader *message.Reader, msg message.Message) (flow.Decoded, error) {
	rows, content, err := reader.Decode(msg)
	if content == nil {
		return flow.Decoded{Rows: rows}, err
	}
	return flow.Decoded{Rows: rows, Varying: true, Rejected: content.Bad, Reply: content.Form.Encode}, err
}

// PullLive returns a model as its workers have it now.
func PullLive(ctx context.Context, conn *client.Conn, name string) (*model.Model, error) {
	m, err := conn.PullLive(ctx, name, Load)
	if err != nil {
		return nil, err
	}
	return m.(liveModel).Model, nil
}

// Describe returns what producers need to know about a model.
func Describe(m *model.Model) flow.Description {
	d := flow.Description{
		Method: m.Method, Features: m.Inputs(), Categories: m.Categories, Impute: m.Impute,
		Results: m.Results().Names(), Keep: m.Keep, Cost: m.Cost(), By: m.By, Groups: m.GroupNames(),
		When: m.When, Missing: m.Rules.Missing, NotMissing: m.Rules.NotMissing,
	}
	if len(m.Rules.Columns) > 0 {
		d.Columns, _ = json.Marshal(m.Rules.Columns) // the model's file holds the same
	}
	if m.Series != nil {
		d.Join, _ = json.Marshal(m.Series) // the model's file holds the same
		d.Derived = m.Series.Derived()
	}
	if m.Learns() {
		d.Target, d.Targets, d.Weight = m.Target, m.Targets, m.Weight
	}
	return d
}

// SpecOf is the reverse of Describe, as far as reading a table needs.
func SpecOf(d flow.Description) (model.Spec, error) {
	spec := model.Spec{Features: d.Features, Categories: d.Categories, Impute: d.Impute, Target: d.Target, Targets: d.Targets, Weight: d.Weight, Keep: d.Keep, By: d.By, When: d.When}
	spec.Explain = slices.ContainsFunc(d.Results, func(name string) bool { return strings.HasSuffix(name, string(column.Similar)) })
	spec.Rules = column.Rules{Missing: d.Missing, NotMissing: d.NotMissing}
	if d.Columns != nil {
		if err := json.Unmarshal(d.Columns, &spec.Rules.Columns); err != nil {
			return spec, fmt.Errorf("the model's rules for its columns: %w", err)
		}
	}
	if d.Join == nil {
		return spec, nil
	}
	config, err := readJoin(d.Join)
	spec.Series = &config
	return spec, err
}

// ModelOf returns the model inside one that came from Load.
func ModelOf(m flow.Model) *model.Model { return m.(liveModel).Model }

// EncodeLive returns the file of a model from PullLive. It notes that it has live samples, so that a push does not add them again.
func EncodeLive(m *model.Model) ([]byte, error) {
	noted := *m
	noted.LiveSamples += m.LearnedRows()
	return noted.Encode()
}
