package feed_test

import (
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/kernflow/kernflow/flow/internal/jet/jettest"
	"github.com/kernflow/kernflow/flow/internal/wire"
)

func TestARushGivesFewBatchesAndEachRowOnceWhoeverJoinsIt(t *testing.T) {
	const rounds, each = 12, 230
	r := newRig(t)
	r.turns = true
	r.send("feed.model", "", wire.Origin{})
	for round := range rounds {
		_, stop := r.start([]string{"a", "b", "c"}[round%3], newCounter)
		for range each {
			r.rush("readings")
		}
		// Every other worker is stopped wherever it is. The others must end the last hold by a tick.
		if round%2 == 1 {
			r.await((round + 1) * each)
		} else {
			jettest.Until(t, "some readings are joined", func() bool { return len(r.queries()) > round*each })
		}
		stop()
	}
	batches := 0
	check(t, r.Scan(t.Context(), r.Input, r.Subject("queries", "default"), 1, func(*jetstream.RawStreamMsg) { batches++ }))
	if batches > rounds*each/2 {
		t.Errorf("%d readings gave %d batches", rounds*each, batches)
	}
}

// rush sends a message without waiting for the broker.
func (r *rig) rush(subject string) { check(r.t, r.Conn.Publish(r.Subject(subject), []byte("x"))) }
