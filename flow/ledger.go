package flow

import (
	"context"
	"slices"
	"strings"

	"github.com/kernflow/kernflow/flow/internal/jet"
)

// Ledger reads what the broker remembers of the sources of a model's default job, or of its samples.
type Ledger struct{ p *Producer }

// Sent is how far a source has got.
type Sent struct {
	Rows uint64
	// Done says that its input has ended and is stored. Otherwise the broker may lack the last batch.
	Done bool
	// Discarded says that a push has discarded all its samples.
	Discarded bool
	// Bookmark is the last one of [ProducerConfig].
	Bookmark string
}

// NewLedger waits until the model has been pushed.
func (b *Bus) NewLedger(ctx context.Context, model string, learn bool) (Ledger, error) {
	p, err := b.NewProducer(ctx, ProducerConfig{Model: model, Learn: learn})
	return Ledger{p}, err
}

// Sent returns the zero value for a source that has sent nothing.
func (l Ledger) Sent(ctx context.Context, source string) (Sent, error) {
	sent, err := jet.ReadState[progress](ctx, l.p.log.Streams, l.p.progressKey(source))
	return Sent{Rows: sent.end(), Done: sent.Done, Discarded: l.p.discarded(sent), Bookmark: sent.Bookmark}, err
}

// Sources lists the names of sources and of notes.
func (l Ledger) Sources(ctx context.Context) ([]string, error) {
	names, err := l.p.log.StateKeys(ctx, l.p.progressKey("*"))
	for i, key := range names {
		names[i] = strings.TrimPrefix(key, l.p.progressKey(""))
	}
	return names, err
}

// keptNotes is how many notes a name holds.
const keptNotes = 64

type noteList struct {
	Notes []string `json:"notes"`
}

// Notes returns the newest notes that were added under a name, the oldest first.
func (l Ledger) Notes(ctx context.Context, name string) ([]string, error) {
	list, err := jet.ReadState[noteList](ctx, l.p.log.Streams, l.p.progressKey(name))
	return list.Notes, err
}

// AddNote keeps a short text under a name that no source has. Notes are forgotten as sources are.
func (l Ledger) AddNote(ctx context.Context, name, note string) error {
	_, err := jet.UpdateState(ctx, l.p.log.Streams, l.p.progressKey(name), func(list *noteList) error {
		notes := append(slices.DeleteFunc(list.Notes, func(other string) bool { return other == note }), note)
		list.Notes = notes[max(len(notes)-keptNotes, 0):]
		return nil
	})
	return err
}
