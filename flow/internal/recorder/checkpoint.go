package recorder

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"

	"github.com/nats-io/nats.go"

	"github.com/kernflow/kernflow/flow/internal/jet"
	"github.com/kernflow/kernflow/flow/internal/lease"
	"github.com/kernflow/kernflow/flow/internal/reorder"
	"github.com/kernflow/kernflow/flow/internal/wire"
)

const (
	checkpointKey, summaryKey = "live", "summary"
	// maxSources bounds the watermarks in a checkpoint.
	maxSources = 64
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
	State   []byte          `json:"state"`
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

// State returns the tally's last state, or nil.
func State(ctx context.Context, s *jet.Streams) ([]byte, error) {
	c, err := jet.ReadState[checkpoint](ctx, s, checkpointKey)
	return c.State, err
}

func (r *Recorder) load(ctx context.Context, epoch uint64) error {
	last, err := jet.ReadStored[checkpoint](ctx, r.config.Streams, checkpointKey)
	if err != nil && last.Revision == 0 { // a damaged checkpoint is replaced
		return err
	}
	r.checkpoint, r.revision, r.epoch, r.scanned = last.Record, last.Revision, epoch, last.Record.Cursor
	r.checkpoint.Marks, r.waiting, r.digest = r.checkpoint.Marks.Clone(), reorder.Buffer{}, ""
	r.tally = r.config.NewTally(r.checkpoint.State)
	return nil
}

// store writes the checkpoint, unless another worker has written one since it was loaded. The writer gets the lease.
func (r *Recorder) store(ctx context.Context) (size int, err error) {
	s, c := r.config.Streams, &r.checkpoint
	newestFirst := slices.SortedFunc(maps.Keys(c.Marks), func(a, b string) int { return cmp.Compare(c.Marks[b].Seq, c.Marks[a].Seq) })
	for _, source := range newestFirst[min(len(newestFirst), maxSources):] {
		delete(c.Marks, source)
	}
	// The state grows by a third in base64 here, and again in the broker's reply to a read.
	short := summary{Scored: c.Scored}
	if short.Summary, c.State, err = r.tally.Save(r.backlog, min(s.MessageLimit(s.State), 1<<20)/3); err != nil {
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
	return len(data) + len(short.Summary), r.lease.Seize(ctx, short)
}
