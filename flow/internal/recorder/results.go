package recorder

import (
	"context"
	"slices"

	"github.com/kernflow/kernflow/flow/internal/jet"
	"github.com/kernflow/kernflow/flow/internal/reorder"
	"github.com/kernflow/kernflow/flow/internal/wire"
)

// These bound the memory for results that wait, and the list of those that did not.
const (
	maxWaitingBytes = 32 << 20
	maxAhead        = 4096
)

// readResults gives the tally the results of the queries up to floor, and if early is set, all that are complete.
func (r *Recorder) readResults(ctx context.Context, floor uint64, early bool) error {
	s := r.config.Streams
	results, err := s.Info(ctx, s.Results, "")
	if err != nil {
		return err
	}
	for r.scanned < results.State.LastSeq {
		messages, end, err := s.NextMany(ctx, s.Results, s.Subject("results", "*"), r.scanned+1)
		if err != nil {
			return err
		}
		for _, msg := range messages {
			if e, invalid := wire.ReadEnvelope(msg.Header); invalid == nil && e.Query > r.checkpoint.Written {
				if err := r.waiting.Add(e, msg); err != nil {
					return err
				}
			}
			r.scanned = msg.Sequence
		}
		if end {
			r.scanned = max(r.scanned, results.State.LastSeq)
		} else if r.waiting.Bytes() > maxWaitingBytes {
			if err := r.deliver(0, true); err != nil {
				return err
			}
		}
	}
	err = r.deliver(floor, early)
	r.checkpoint.Cursor = min(r.scanned, r.waiting.FirstSeq()-1)
	return err
}

func (r *Recorder) deliver(floor uint64, early bool) error {
	c := &r.checkpoint
	for _, query := range r.waiting.Through(jet.End) {
		parts, inTurn := r.waiting.Complete(query), query <= floor
		if !inTurn && (!early || parts == nil) {
			continue
		}
		if at, seen := slices.BinarySearch(c.Ahead, query); !seen && parts != nil {
			if err := r.tallyOnce(parts, inTurn); err != nil {
				return err
			}
			if !inTurn {
				c.Ahead = slices.Insert(c.Ahead, at, query)
			}
		}
		r.waiting.Drop(query)
	}
	if c.Written = max(c.Written, floor); len(c.Ahead) > maxAhead {
		c.Written = max(c.Written, c.Ahead[len(c.Ahead)-maxAhead-1])
	}
	c.Ahead = slices.DeleteFunc(c.Ahead, func(query uint64) bool { return query <= c.Written })
	return nil
}

// tallyOnce gives the tally a result, unless its producer sent the batch twice.
func (r *Recorder) tallyOnce(parts []*reorder.Part, inTurn bool) error {
	job, from := parts[0].Job, parts[0].Origin
	if from.Source != "" {
		from.Source = job + "." + from.Source
	}
	if r.checkpoint.Marks.Repeats(from) {
		return nil
	}
	if inTurn { // or else the batches before it would look like repeats
		r.checkpoint.Marks.Admit(from, parts[0].Query)
	}
	for _, p := range parts {
		payload, err := r.waiting.Payload(p)
		if err != nil {
			return err
		}
		r.tally.Result(job, p.Envelope, payload)
	}
	return nil
}
