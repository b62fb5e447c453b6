// Package reorder puts results back in the order of their queries. Workers store results in
// any order, some in several parts, and some twice because a batch was delivered again.
package reorder

import (
	"maps"
	"slices"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/kernflow/kernflow/flow/internal/jet"
	"github.com/kernflow/kernflow/flow/internal/wire"
)

// Part is one message of a result.
type Part struct {
	wire.Envelope
	// Seq is the message's place in the result stream.
	Seq uint64
	// Job is empty in a part that Load found on disk.
	Job string

	data   []byte
	onDisk bool
}

// Buffer holds results that must wait for an earlier query. The zero value keeps them
// all in memory; Open makes one that can use the disk. It is not safe for concurrent use.
type Buffer struct {
	queries  map[uint64][]*Part
	inMemory int

	spills bool
	dir    string
	// unlock is nil if dir is a temporary folder.
	unlock func()
	// obsolete lists the files that the next Sweep deletes.
	obsolete []string
}

// Add takes a message of the result stream. Messages must come in that stream's order.
func (b *Buffer) Add(e wire.Envelope, msg *jetstream.RawStreamMsg) error {
	p := &Part{Envelope: e, Seq: msg.Sequence, Job: wire.LastToken(msg.Subject), data: msg.Data}
	b.insert(p)
	if b.spills && b.inMemory > spillAbove {
		return b.spill(p)
	}
	return nil
}

func (b *Buffer) insert(p *Part) {
	if b.queries == nil {
		b.queries = map[uint64][]*Part{}
	}
	b.queries[p.Query] = append(b.queries[p.Query], p)
	b.inMemory += len(p.data)
}

// Empty reports whether no result waits.
func (b *Buffer) Empty() bool { return len(b.queries) == 0 }

// Bytes is the size of the payloads in memory.
func (b *Buffer) Bytes() int { return b.inMemory }

// FirstSeq returns the lowest Seq of the parts that wait, or jet.End if none does.
func (b *Buffer) FirstSeq() uint64 {
	first := uint64(jet.End)
	for _, parts := range b.queries {
		first = min(first, parts[0].Seq)
	}
	return first
}

// Through lists in order the queries, up to and including floor, of which some part waits.
func (b *Buffer) Through(floor uint64) []uint64 {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(b.queries)), func(query uint64) bool { return query > floor })
}

// Complete returns the parts of a query's result, or nil if some are missing. Of several attempts
// it takes the first to be complete, because a later one may have met a log that was already trimmed.
func (b *Buffer) Complete(query uint64) []*Part {
	attempts := map[string][]*Part{}
	for _, p := range b.queries[query] {
		if p.Part == uint64(len(attempts[p.Attempt]))+1 {
			attempts[p.Attempt] = append(attempts[p.Attempt], p)
			if p.Part == p.Parts {
				return attempts[p.Attempt]
			}
		}
	}
	return nil
}

// Payload returns a part's data, from memory or disk.
func (b *Buffer) Payload(p *Part) ([]byte, error) {
	if !p.onDisk {
		return p.data, nil
	}
	_, data, err := b.readFile(p.Seq)
	return data, err
}

// Drop forgets a query. Its files stay until Sweep.
func (b *Buffer) Drop(query uint64) {
	for _, p := range b.queries[query] {
		b.inMemory -= len(p.data)
		if p.onDisk {
			b.obsolete = append(b.obsolete, b.path(p.Seq))
		}
	}
	delete(b.queries, query)
}
