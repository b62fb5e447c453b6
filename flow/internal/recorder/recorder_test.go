package recorder_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/flow/internal/jet/jettest"
	"github.com/kernflow/kernflow/flow/internal/recorder"
	"github.com/kernflow/kernflow/flow/internal/wire"
	"github.com/kernflow/kernflow/internal/service/broker"
)

var check = jettest.Check

var ballast = func() []byte {
	b := make([]byte, 2<<20)
	_, _ = rand.Read(b)
	return b
}()

// list is a tally that spells out all that it was given.
type list struct{ seen []byte }

func (*list) Use(any, string) {}
func (l *list) Result(job string, _ wire.Envelope, payload []byte) {
	l.seen = fmt.Appendf(l.seen, "%s:%s ", job, payload)
}
func (l *list) Scores(scores *codec.Batch, _ time.Time) {
	l.seen = fmt.Appendf(l.seen, "scores:%d ", scores.Rows())
}
func (l *list) Save(backlog uint64) (json.RawMessage, map[string][]byte, error) {
	// The ballast fits no message.
	return fmt.Append(nil, backlog), map[string][]byte{"seen": l.seen, "ballast": ballast}, nil
}

func TestEachResultAndLabelIsTalliedOnceAcrossWorkers(t *testing.T) {
	s, ctx := jettest.Open(t, broker.StartPrivate), t.Context()
	store := func(query, batch uint64) {
		e := wire.Envelope{Stamp: wire.Stamp{Query: query}, Origin: wire.Origin{Source: "s", Batch: batch}, Kind: wire.KindRows, Attempt: rand.Text(), Part: 1, Parts: 1}
		_, err := s.Publish(ctx, s.Results, &nats.Msg{Subject: s.Subject("results", "j"), Header: e.Header(), Data: fmt.Append(nil, query)}, nil)
		check(t, err)
	}
	worker := func(id string, answeredThrough uint64) *recorder.Recorder {
		r := recorder.New(recorder.Config{
			Streams: s, Worker: id,
			NewTally: func(state map[string][]byte) recorder.Tally { return &list{state["seen"]} },
			Model:    func() (any, string) { return "model", "digest" },
		})
		r.Unscored.Add(recorder.Labels{Seq: 1, Digest: "digest", Rows: 2, Score: func(context.Context, int) (*codec.Batch, error) {
			return codec.NewBatch(codec.Floats("error", []float64{1, 2}))
		}})
		r.Advance(recorder.Progress{Epoch: s.Epoch(), AnsweredThrough: answeredThrough, Backlog: 9})
		return r
	}
	await := func(want string) {
		t.Helper()
		var state []byte
		jettest.Until(t, "the tally is stored", func() bool {
			parts, _ := recorder.State(ctx, s)
			if state = parts["seen"]; state != nil && !bytes.Equal(parts["ballast"], ballast) {
				t.Fatalf("the ballast has %d bytes", len(parts["ballast"]))
			}
			return len(state) >= len(want)
		})
		if string(state) != want {
			t.Fatalf("the tally is %q, want %q", state, want)
		}
	}
	store(3, 2)
	store(2, 1)
	store(2, 1) // a batch that was delivered twice
	store(4, 2) // a batch that was sent twice
	store(6, 4) // ahead of query 5
	stop := jettest.Go(t, worker("a", 4).Run)
	await("j:2 j:3 scores:2 ")
	stop()

	worker("b", 4).BeforeRelease(ctx)
	await("j:2 j:3 scores:2 j:6 ")
	store(5, 3)
	jettest.Go(t, worker("b", 6).Run)
	await("j:2 j:3 scores:2 j:6 j:5 ")
	if summary, err := recorder.Summary(ctx, s); err != nil || string(summary) != "9" {
		t.Errorf("the summary is %q (%v), want 9", summary, err)
	}
	jettest.Until(t, "only the newest layer is left", func() bool {
		info, err := s.Info(ctx, s.Objects, ">")
		check(t, err)
		objects := 0
		for subject := range info.State.Subjects {
			if recorder.Owns(s.ObjectOf(subject)) && strings.Contains(subject, ".C.") {
				objects++
			}
		}
		return objects == 1
	})
}
