// Package model fits, saves, loads and applies the models of kernflow's commands, on batches of named columns.
// Its files are the .kfm files of `kernflow fit`, and its answers are those of a worker.
package model

import (
	"context"
	"fmt"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/model"
)

// Model is a fitted model, from Load or a Fit function. It never changes, and is safe for concurrent use.
type Model struct{ fitted *model.Model }

// Load reads the bytes of a model file, of this release or any earlier one.
func Load(file []byte) (*Model, error) {
	fitted, err := model.Decode(file)
	if err != nil {
		return nil, fmt.Errorf("the file %w", err)
	}
	return &Model{fitted}, nil
}

// Save returns the bytes of the model's file, with all that it has learned.
func (m *Model) Save() ([]byte, error) { return m.fitted.Encode() }

// Answer returns a row for each query: the columns that pass through, and then the results.
// A column that is named like a result passes through with the prefix "input_". Names are case-sensitive.
// A row that has no answer is no error; its column "status" says why.
func (m *Model) Answer(ctx context.Context, queries *codec.Batch) (*codec.Batch, error) {
	if queries == nil {
		return nil, errNoBatch
	}
	return m.fitted.Answer(ctx, queries)
}

// Learn returns a model that also holds the samples, and how many it took: it drops rows with a missing number.
// Scaling and width stay as they were fitted. KPCA and robust LWLR models cannot learn.
func (m *Model) Learn(ctx context.Context, samples *codec.Batch) (*Model, int, error) {
	if samples == nil {
		return nil, 0, errNoBatch
	}
	next, rows, err := m.fitted.Learn(ctx, samples)
	if err != nil {
		return nil, 0, err
	}
	return &Model{next}, rows, nil
}
