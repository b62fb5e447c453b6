// Package served fits models and series to flow's interfaces.
package served

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/flow"
	"github.com/kernflow/kernflow/internal/model"
	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/internal/service/client"
	"github.com/kernflow/kernflow/internal/watch/live"
)

// liveModel fits a model to flow's interfaces.
type liveModel struct{ *model.Model }

// Load reads a model file for a worker.
func Load(file []byte) (flow.Model, error) {
	m, err := model.Decode(file)
	if err != nil {
		return nil, fmt.Errorf("its file %w", err)
	}
	return liveModel{m}, nil
}

func (m liveModel) Learn(ctx context.Context, samples *codec.Batch) (flow.Model, int, error) {
	next, rows, err := m.Model.Learn(ctx, samples)
	return liveModel{next}, rows, err
}

func (m liveModel) AnswerStored(ctx context.Context, queries *codec.Batch) (*codec.Batch, error) {
	return m.WithEvidence().Answer(ctx, queries)
}

func (m liveModel) Scores(ctx context.Context, most int) (*codec.Batch, error) {
	return live.Scores(ctx, m.Model, most)
}

func (m liveModel) Describe() flow.Description { return Describe(m.Model) }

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
		Results: m.Results().Names(), Keep: m.Keep, Window: m.Report().Window, Cost: m.Cost(), By: m.By,
		Missing: m.Rules.Missing, NotMissing: m.Rules.NotMissing,
	}
	if m.Series != nil {
		d.Join, _ = json.Marshal(m.Series) // the model's file holds the same
		d.Derived = m.Series.Derived()
	}
	if m.Learns() {
		d.Target, d.Weight, d.Snapshots = m.Target, m.Weight, true
	}
	return d
}

// SpecOf is the reverse of Describe, as far as reading a table needs.
func SpecOf(d flow.Description) (model.Spec, error) {
	spec := model.Spec{Features: d.Features, Categories: d.Categories, Impute: d.Impute, Target: d.Target, Weight: d.Weight, Keep: d.Keep, By: d.By}
	spec.Rules = column.Rules{Missing: d.Missing, NotMissing: d.NotMissing}
	if d.Join == nil {
		return spec, nil
	}
	config, err := readJoin(d.Join)
	spec.Series = &config
	return spec, err
}

// ModelOf returns the model inside one that came from Load.
func ModelOf(m flow.Model) *model.Model { return m.(liveModel).Model }

// CountSamples returns how many live samples a broker's model holds.
func CountSamples(ctx context.Context, conn *client.Conn, name string) (int, error) {
	return conn.CountSamples(ctx, name)
}
