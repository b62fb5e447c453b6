package model

import (
	"context"

	"github.com/kernflow/kernflow/codec"
)

// Snapshot returns what the model has learned since it was fitted or read, or nil.
func (m *Model) Snapshot() ([]byte, error) {
	rows, err := m.Learned()
	if err != nil || rows == nil {
		return nil, err
	}
	return codec.Encode(rows)
}

// Restore returns the model with what a snapshot holds. That may come from an earlier model of the same columns.
func (m *Model) Restore(ctx context.Context, snapshot []byte) (*Model, error) {
	rows, err := codec.Decode(snapshot)
	if err != nil {
		return nil, err
	}
	restored, _, err := m.Learn(ctx, rows)
	return restored, err
}
