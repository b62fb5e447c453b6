package flow_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/kernflow/kernflow/flow"
)

func TestModelLargerThanAMessage(t *testing.T) {
	r := newRig(t)
	config := echo{}.pushConfig(r.storage)
	config.File = make([]byte, 20*maxPayload+1)
	_, _ = rand.NewChaCha8([32]byte{1}).Read(config.File)
	for i := range maxPayload / 4 {
		config.Description.Features = append(config.Description.Features, fmt.Sprint("feature", i))
	}
	digestOf := func(file []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(file)) }
	digest, err := r.Push(r.ctx, config)
	r.check(err)
	pulled, err := r.Pull(r.ctx, "m")
	r.check(err)
	description, err := r.Describe(r.ctx, "m")
	r.check(err)
	r.wantRows(description.Features, config.Description.Features)
	if digest != digestOf(config.File) || !bytes.Equal(pulled, config.File) {
		t.Fatalf("pushed %s as %s, and pulled %s", digestOf(config.File), digest, digestOf(pulled))
	}
	r.serve(r.connect(), flow.WorkerConfig{Load: func(file []byte) (flow.Model, error) { return echo{Name: digestOf(file)}, nil }})
	r.send(flow.ProducerConfig{Job: "j"}, 1)
	r.wantRows(r.collect("j"), echo{Name: digest}.answers(1))
}

func TestPushThatChangesColumnsNeedsForce(t *testing.T) {
	r := newRig(t)
	first := r.push(echo{Name: "a"})
	config := echo{Name: "b"}.pushConfig(r.storage)
	config.Description.Results = []string{"other"}
	_, err := r.Push(r.ctx, config)
	r.wantIs(err, flow.ErrColumnsChange)
	r.wantRows([]string{r.status().Digest}, []string{first})
	config.Force = true
	second, err := r.Push(r.ctx, config)
	r.check(err)
	r.wantRows([]string{r.status().Digest}, []string{second})
}

func TestModelThatCannotBeLoadedFailsQueriesUntilTheNextPush(t *testing.T) {
	r := newRig(t)
	config := echo{}.pushConfig(r.storage)
	config.File = []byte("no model")
	_, err := r.Push(r.ctx, config)
	r.check(err)
	r.publish("queries.j", "", 0, r.encode(1))
	_, err = r.Push(r.ctx, echo{Name: "b"}.pushConfig(r.storage)) // it would keep samples, and there are none
	r.check(err)
	r.send(flow.ProducerConfig{Job: "j"}, 2)
	r.startWorker()
	sink := r.startSink(flow.SinkConfig{Job: "j"})
	r.wantRows(sink.rows(), []string{"failed", "2:b[]"})
	r.wantError(sink.results[0].Err, "cannot load the model")
}

func TestAskSeesWhatPrecedesIt(t *testing.T) {
	r := newRig(t)
	_, _, err := r.Ask(r.ctx, "m", column(1))
	r.wantIs(err, nats.ErrNoResponders)
	r.startWorker()
	r.startWorker()
	_, _, err = r.ask(1)
	r.wantError(err, "no such model")

	for _, name := range []string{"a", "b"} {
		digest := r.push(echo{Name: name})
		for i := range 15 {
			seq := r.publish("samples", "", 0, r.encode(int64(i)))
			rows, stamp, err := r.ask(1, 2)
			r.check(err)
			r.wantRows(rows, echo{Name: name, samples: upTo(i + 1)}.answers(1, 2))
			if want := (flow.Stamp{Digest: digest, LastSample: seq}); stamp != want {
				t.Fatalf("the stamp is %+v, want %+v", stamp, want)
			}
		}
	}
}

func TestPushWhileAnAskCatchesUpSpoilsNoAnswer(t *testing.T) {
	r := newRig(t)
	r.push(echo{Name: "a"})
	r.startWorker()
	swaps := int64(50)
	if testing.Short() {
		swaps = 5
	}
	var pushes atomic.Int64
	pushing := r.background(func(ctx context.Context) error {
		for ; pushes.Load() < swaps; pushes.Add(1) {
			if _, err := r.Push(ctx, echo{Name: "a"}.pushConfig(r.storage)); err != nil {
				return err
			}
		}
		return nil
	})
	for pushes.Load() < swaps && r.ctx.Err() == nil {
		rows, _, err := r.ask(1)
		r.check(err)
		r.wantRows(rows, []string{"1:a[]"})
	}
	r.check(pushing.wait())
}

func TestABusNeedsAConnection(t *testing.T) {
	if _, err := flow.New(nil, nil); err == nil {
		t.Error("no error")
	}
}
