package wire

import (
	"encoding/binary"
	"errors"
	"slices"

	"github.com/nats-io/nats.go"

	"github.com/kernflow/kernflow/codec"
)

const headerTurns = "Kernflow-Turns"

// WithTurns marks a message that stands for several: [Turns], or all of their samples.
func WithTurns(h nats.Header) nats.Header {
	h[headerTurns] = []string{"1"}
	return h
}

// HasTurns reads the mark of WithTurns.
func HasTurns(h nats.Header) bool { return h.Get(headerTurns) != "" }

// Turn is a number of queries to answer, and then of samples to learn. Either may be 0.
type Turn struct{ Queries, Samples int }

// Turns are queries, with the samples that are to be learned between them.
type Turns struct {
	Order            []Turn
	Queries, Samples *codec.Batch
}

// Encode returns the message for the job, and the one with the samples alone.
// The first has the number of turns, their counts and the length of the queries as varints, and then the two Arrow streams.
func (t Turns) Encode() (whole, samples []byte, err error) {
	queries, err := codec.Encode(t.Queries)
	if err != nil {
		return nil, nil, err
	}
	head := binary.AppendUvarint(nil, uint64(len(t.Order)))
	for _, turn := range t.Order {
		head = binary.AppendUvarint(binary.AppendUvarint(head, uint64(turn.Queries)), uint64(turn.Samples))
	}
	samples, err = codec.Encode(t.Samples)
	return slices.Concat(binary.AppendUvarint(head, uint64(len(queries))), queries, samples), samples, err
}

var errTurns = errors.New("the message's turns are damaged; the header " + headerTurns + " is only for a series' feed")

// DecodeTurns takes the functions that read the two streams.
func DecodeTurns(payload []byte, queries, samples func([]byte) (*codec.Batch, error)) (t Turns, err error) {
	next := func(limit int) int {
		n, size := binary.Uvarint(payload)
		if size <= 0 || n > uint64(limit) {
			err = errTurns
			return 0
		}
		payload = payload[size:]
		return int(n)
	}
	var total Turn
	for range next(min(len(payload), MaxBatchRows)) {
		turn := Turn{next(MaxBatchRows - total.Queries), next(MaxBatchRows - total.Samples)}
		t.Order, total = append(t.Order, turn), Turn{total.Queries + turn.Queries, total.Samples + turn.Samples}
	}
	split := next(len(payload))
	if err != nil || split > len(payload) {
		return t, errTurns
	}
	// The copies are aligned, as Arrow's numbers must be.
	if t.Queries, err = queries(slices.Clone(payload[:split])); err != nil {
		return t, err
	} else if t.Samples, err = samples(slices.Clone(payload[split:])); err != nil {
		return t, err
	} else if total.Queries == 0 || total != (Turn{t.Queries.Rows(), t.Samples.Rows()}) {
		return t, errTurns
	}
	return t, nil
}
