package flow

import (
	"context"
	"encoding/json"

	"github.com/kernflow/kernflow/flow/internal/jet"
)

// Note returns the JSON that [Bus.SetNote] has kept with a model under a name, or nil.
func (b *Bus) Note(ctx context.Context, model, name string) (json.RawMessage, error) {
	l, err := b.openNotes(ctx, model, name)
	if err != nil {
		return nil, err
	}
	return jet.ReadState[json.RawMessage](ctx, l.Streams, noteKey(name))
}

// SetNote keeps a little JSON with a model, through all pushes, until the model is removed.
func (b *Bus) SetNote(ctx context.Context, model, name string, note json.RawMessage) error {
	l, err := b.openNotes(ctx, model, name)
	if err != nil {
		return err
	}
	_, err = jet.UpdateState(ctx, l.Streams, noteKey(name), func(stored *json.RawMessage) error {
		*stored = note
		return nil
	})
	return err
}

func (b *Bus) openNotes(ctx context.Context, model, name string) (*modelLog, error) {
	if err := CheckName("note", name); err != nil {
		return nil, err
	}
	l, err := b.findLog(ctx, model)
	if err != nil {
		return nil, err
	}
	return l, l.Open(ctx)
}
