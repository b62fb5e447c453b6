package reorder_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/kernflow/kernflow/flow/internal/jet"
	"github.com/kernflow/kernflow/flow/internal/jet/jettest"
	"github.com/kernflow/kernflow/flow/internal/reorder"
	"github.com/kernflow/kernflow/flow/internal/wire"
	"github.com/kernflow/kernflow/internal/service/broker"
)

var check = jettest.Check

// Each query has an attempt that stops after one part, and a whole one. The parts of all queries are shuffled together.
func TestResultsComeOutWholeAndInOrderAfterARestart(t *testing.T) {
	s, ctx, dir, random := jettest.Open(t, broker.StartPrivate), t.Context(), t.TempDir(), rand.New(rand.NewPCG(1, 2))
	const queries = 20
	script := []struct {
		attempt string
		part    uint64
	}{{"dead", 1}, {"whole", 1}, {"whole", 2}, {"late", 1}, {"late", 2}}
	sent := map[uint64]int{}
	for _, i := range random.Perm(queries * len(script)) {
		query := uint64(i%queries + 1)
		next := script[sent[query]]
		sent[query]++
		e := wire.Envelope{Stamp: wire.Stamp{Query: query}, Kind: wire.KindRows, Attempt: next.attempt, Part: next.part, Parts: 2}
		_, err := s.Publish(ctx, s.Results, &nats.Msg{Subject: s.Subject("results", "j"), Header: e.Header(), Data: fmt.Append(nil, query, next.attempt, next.part)}, nil)
		check(t, err)
	}
	b, err := reorder.Open(dir)
	check(t, err)
	check(t, s.Scan(ctx, s.Results, s.Subject("results", "j"), 1, func(msg *jetstream.RawStreamMsg) {
		e, err := wire.ReadEnvelope(msg.Header)
		check(t, cmp.Or(err, b.Add(e, msg)))
	}))
	var got, want []string
	take := func(floor uint64) {
		for _, query := range b.Through(floor) {
			for _, p := range b.Complete(query) {
				payload, err := b.Payload(p)
				check(t, err)
				got = append(got, string(payload))
			}
			b.Drop(query)
		}
	}
	take(8)
	check(t, b.Persist())
	b.Close()

	b, err = reorder.Open(dir)
	check(t, err)
	defer b.Close()
	check(t, b.Load(jet.End, 8))
	take(queries)
	check(t, b.Sweep())
	for query := 1; query <= queries; query++ {
		want = append(want, fmt.Sprint(query, "whole", 1), fmt.Sprint(query, "whole", 2))
	}
	if left, _ := filepath.Glob(filepath.Join(dir, "*.result")); !slices.Equal(got, want) || !b.Empty() || len(left) > 0 {
		t.Errorf("got %v and the files %v, want %v and none", got, left, want)
	}
}
