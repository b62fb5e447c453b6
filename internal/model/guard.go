package model

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/base/words"
	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/internal/model/drift"
	"github.com/kernflow/kernflow/internal/model/transform"
)

// labelGuard holds each far sample as an Arrow stream. A model whose range is empty takes all samples.
type labelGuard struct {
	drift.Guard[[]byte]
	// changed says that it is no longer the one in the model's file.
	changed bool
}

// guardColumn has the guard's JSON, in a row that is otherwise null and follows the learned ones.
const guardColumn = "kernflow_guard"

// Guarding returns a model that holds back live labels far outside some that it has seen.
func (m *Model) Guarding(labels []float64) *Model {
	guarded := *m
	guarded.guard.Range = drift.RangeOf(labels)
	return &guarded
}

func (g labelGuard) appendState(rows *codec.Batch) (*codec.Batch, error) {
	state, err := json.Marshal(g.Guard)
	if err != nil {
		return nil, err
	}
	last, _ := codec.NewBatch(codec.Strings(guardColumn, []string{string(state)}, nil))
	return column.Stack(append(column.Names(rows.Columns()), guardColumn), rows, last)
}

// screen returns the samples that are to be learned now.
func (m *Model) screen(samples *codec.Batch) (*codec.Batch, error) {
	if m.guard.Count == 0 {
		return samples, nil
	} else if state, ok := samples.Column(guardColumn); ok && state.Len() > 0 && !state.IsNull(state.Len()-1) {
		var stored drift.Guard[[]byte]
		err := json.Unmarshal(state.AppendText(nil, state.Len()-1), &stored)
		stored.Range = stored.Union(m.guard.Range)
		m.guard = labelGuard{stored, true}
		return samples, err
	}
	labels, err := column.Numbers(samples, []string{m.Target})
	if err != nil {
		return samples, nil //nolint:nilerr // learning names the first column that is wrong
	}
	if before := m.guard.Range; len(m.guard.Held) == 0 && before.CanJudge() && !slices.ContainsFunc(labels[0], before.Far) {
		for _, label := range labels[0] {
			if label < m.guard.Low || label > m.guard.High {
				m.guard.Range, m.guard.changed = m.guard.With(label), true
			}
		}
		return samples, nil
	}
	return m.screenEach(samples, labels[0])
}

func (m *Model) screenEach(samples *codec.Batch, labels []float64) (*codec.Batch, error) {
	samples, err := m.inStoredTypes(samples)
	if err != nil {
		return nil, err
	}
	parts, from, heldBack := []*codec.Batch{}, 0, []string{}
	m.guard.changed = true
	for i, label := range labels {
		if math.IsNaN(label) || math.IsInf(label, 0) {
			continue
		}
		earlier, ok := m.guard.Admit(label, func() []byte {
			row, _ := codec.Encode(samples.Slice(i, i+1)) // numbers and text always can be
			return row
		})
		if ok && earlier == nil {
			continue
		}
		parts, from = append(parts, samples.Slice(from, i)), i
		if !ok {
			from, heldBack = i+1, append(heldBack, fmt.Sprintf("row %d: %s", i+1, m.guard.Explain(label)))
		}
		for _, stored := range earlier {
			// A row that an earlier model held may lack this one's columns.
			if row, err := codec.Decode(stored); err == nil {
				if row, err = m.inStoredTypes(row); err == nil {
					parts = append(parts, row)
				}
			}
		}
		heldBack = heldBack[:max(len(heldBack)-len(earlier), 0)]
	}
	if len(heldBack) > 0 {
		m.remark = fmt.Sprintf("held back %s of %s, and learned the rest; %s", words.Plural(len(heldBack), "label"), m.Target, words.SomeOf(heldBack))
	}
	return codec.Concat(append(parts, samples.Slice(from, samples.Rows()))...)
}

// inStoredTypes returns the sample columns alone, as numbers and text, so that rows of different batches can be joined.
func (m *Model) inStoredTypes(samples *codec.Batch) (*codec.Batch, error) {
	var columns []codec.Column
	for _, name := range m.SampleColumns() {
		c, ok := samples.Column(name)
		if !ok || !slices.Contains(m.Categories, name) {
			numbers, err := column.Numbers(samples, []string{name})
			if err != nil {
				return nil, err
			}
			c = codec.Floats(name, numbers[0])
		}
		columns = append(columns, c)
	}
	rows, err := codec.NewBatch(columns...)
	if err != nil {
		return nil, err
	}
	return transform.AsText(rows, m.Categories)
}
