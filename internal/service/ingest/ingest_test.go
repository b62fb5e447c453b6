package ingest

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/kernflow/kernflow/flow"
	"github.com/kernflow/kernflow/internal/base/feedback"
	ct "github.com/kernflow/kernflow/internal/connector/connectortest"
	"github.com/kernflow/kernflow/internal/service/broker"
	"github.com/kernflow/kernflow/internal/table/input"
)

// start runs a broker with a model m of the feature x. No worker is needed to take rows.
func start(t *testing.T) (in Ingest, b *broker.Broker, push func(feature string)) {
	b, err := broker.Start(broker.Config{Listen: "127.0.0.1:0", Store: t.TempDir(), SyncEvery: time.Minute})
	ct.Must(t, err)
	t.Cleanup(b.Stop)
	in.Model, in.Broker.Server = "m", "nats://"+b.Address()
	conn, err := in.Broker.Connect(t.Context(), feedback.Discard.Log)
	ct.Must(t, err)
	t.Cleanup(conn.Close)
	push = func(feature string) {
		_, err := conn.Push(t.Context(), flow.PushConfig{Model: "m", File: []byte(feature), Force: true, Description: flow.Description{Features: []string{feature}}})
		ct.Must(t, err)
	}
	push("x")
	return in, b, push
}

func fileOf(t *testing.T, text string) input.Source {
	path := filepath.Join(t.TempDir(), "rows.csv")
	ct.Must(t, os.WriteFile(path, []byte(text), 0o600))
	return input.Source{Path: path}
}

func TestANamedFileCarriesOnWhereItEnded(t *testing.T) {
	in, _, _ := start(t)
	in.Source = "plant"
	for _, step := range []struct {
		text string
		want Ingested
	}{{"x\n1\n2\n", Ingested{Sent: 2}}, {"x\n1\n2\n3\n", Ingested{Sent: 1, Skipped: 2}}} {
		in.Input = fileOf(t, step.text)
		if got, err := in.Run(t.Context(), feedback.Discard); err != nil || got != step.want {
			t.Errorf("got %+v (%v), want %+v", got, err, step.want)
		}
	}
}

func TestWrongColumnsLeaveTheJobsNameFree(t *testing.T) {
	in, _, _ := start(t)
	in.Job, in.Input = "j", fileOf(t, "z\n1\n")
	if _, err := in.Run(t.Context(), feedback.Discard); err == nil || !strings.Contains(err.Error(), `no column "x"`) {
		t.Errorf("got %v", err)
	}
	in.Input = fileOf(t, "x\n1\n")
	_, err := in.Run(t.Context(), feedback.Discard)
	ct.Must(t, err)
}

func TestASubscriptionFollowsAPush(t *testing.T) {
	in, b, push := start(t)
	in.Input.Path = "nats://" + b.Address() + "/plant"
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	ended := make(chan Ingested, 1)
	go func() {
		done, err := in.Run(ctx, feedback.Discard)
		if err != nil {
			t.Error(err)
		}
		ended <- done
	}()
	conn, err := b.Connect()
	ct.Must(t, err)
	defer conn.Close()
	send := func(payload string) {
		ct.Eventually(t, "the row is stored", func() bool {
			_, err := conn.Request("plant", []byte(payload), time.Minute)
			return err == nil
		})
	}
	send(`{"x":1}`)
	push("z")
	time.Sleep(pushCheckInterval)
	send(`[{"z":1},{"z":2}]`)
	send(`{"z":"oops"}`)
	stop()
	if got, want := <-ended, (Ingested{Sent: 4, Bad: 1}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
