package recorder

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"

	"github.com/nats-io/nats.go"

	"github.com/kernflow/kernflow/flow/internal/delta"
	"github.com/kernflow/kernflow/flow/internal/jet"
	"github.com/kernflow/kernflow/flow/internal/lease"
	"github.com/kernflow/kernflow/flow/internal/reorder"
	"github.com/kernflow/kernflow/flow/internal/wire"
)

const (
	checkpointKey, summaryKey = "live", "summary"
	// maxSources bounds the watermarks in a checkpoint.
	maxSources = 64
	// inlineBytes holds the whole state of a model without units, which then needs no object.
	inlineBytes = 128 << 10
)

// checkpoint is the state record with the tally, and its place in the streams.
type checkpoint struct {
	// Cursor is the result sequence up to which nothing must be read again.
	Cursor uint64 `json:"cursor"`
	// Scored is the log sequence of the last labels that were tallied.
	Scored uint64 `json:"scored"`
	// The tally has had the result of every query up to Written, and of those in Ahead.
	Written uint64          `json:"written"`
	Ahead   []uint64        `json:"ahead,omitempty"`
	Marks   wire.Watermarks `json:"marks,omitempty"`
	Parts   delta.Index     `json:"parts,omitzero"`
	// State is only read. Earlier releases have it in place of Parts.
	State []byte `json:"state,omitempty"`
}

// summary is the state record with the lease. It is written after each checkpoint, and spares most readers the size of that.
type summary struct {
	lease.Holder
	Scored  uint64          `json:"scored"`
	Summary json.RawMessage `json:"summary,omitempty"`
}

// Summary returns the tally's last summary, or nil if that is missing or damaged.
func Summary(ctx context.Context, s *jet.Streams) (json.RawMessage, error) {
	stored, err := jet.ReadStored[summary](ctx, s, summaryKey)
	if stored.Revision == 0 {
		return nil, err
	}
	return stored.Record.Summary, nil
}

// State returns the parts of the tally's last state.
func State(ctx context.Context, s *jet.Streams) (map[string][]byte, error) {
	last, state, err := read(ctx, s)
	return partsOf(last.Record, state), err
}

func (r *Recorder) load(ctx context.Context, epoch uint64) error {
	last, state, err := read(ctx, r.config.Streams)
	if err != nil {
		return err
	}
	r.checkpoint, r.revision, r.epoch, r.scanned = last.Record, last.Revision, epoch, last.Record.Cursor
	r.checkpoint.Marks, r.waiting, r.digest = r.checkpoint.Marks.Clone(), reorder.Buffer{}, ""
	r.tally, r.state, r.swept, r.checkpoint.State = r.config.NewTally(partsOf(last.Record, state)), state, false, nil
	return nil
}

// store writes the checkpoint, unless another worker has written one since it was loaded. The writer gets the lease.
func (r *Recorder) store(ctx context.Context) (size int, err error) {
	s, c := r.config.Streams, &r.checkpoint
	newestFirst := slices.SortedFunc(maps.Keys(c.Marks), func(a, b string) int { return cmp.Compare(c.Marks[b].Seq, c.Marks[a].Seq) })
	for _, source := range newestFirst[min(len(newestFirst), maxSources):] {
		delete(c.Marks, source)
	}
	short := summary{Scored: c.Scored}
	var changed map[string][]byte
	if short.Summary, changed, err = r.tally.Save(r.backlog); err != nil {
		return 0, err
	}
	// What is in the checkpoint grows by a third in base64 here, and again in the broker's reply to a read.
	if c.Parts, err = r.state.Save(changed, min(s.MessageLimit(s.State)/3, inlineBytes), func(layer []byte) (string, error) {
		size += len(layer)
		return r.putLayer(ctx, layer)
	}); err != nil {
		return 0, err
	} else if s.Epoch() != r.epoch {
		return 0, jet.ErrOutage
	}
	data, err := json.Marshal(c)
	if err != nil {
		return 0, err
	}
	attempt, cancel := s.WithTimeout(ctx, jet.FirstTimeout)
	defer cancel()
	ack, err := s.PublishOnce(attempt, s.State, &nats.Msg{Subject: s.Subject("state", checkpointKey), Data: data, Header: jet.ExpectLast(r.revision)})
	if err != nil {
		return 0, err
	}
	r.revision = ack.Sequence
	if err = r.lease.Seize(ctx, short); err == nil && !r.swept {
		r.swept = r.sweep(ctx) == nil // or else the next round tries again
	}
	return size + len(data) + len(short.Summary), err
}
