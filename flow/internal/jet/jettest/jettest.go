// Package jettest gives tests a model's streams on a real NATS server.
package jettest

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/kernflow/kernflow/flow/internal/jet"
)

// Server is a running broker. The test starts it, so that nothing below flow links one.
type Server interface {
	Connect(...nats.Option) (*nats.Conn, error)
	Stop()
}

// Open starts a server, and creates the streams of a model "m" with 1 MiB each.
func Open[S Server](t *testing.T, start func() (S, error)) *jet.Streams {
	t.Helper()
	server, err := start()
	Check(t, err)
	t.Cleanup(server.Stop)
	conn, err := server.Connect()
	Check(t, err)
	t.Cleanup(conn.Close)
	client, err := jet.New(conn, "", nil)
	Check(t, err)
	s := &jet.Streams{Client: client, Model: "m", ID: "id"}
	Check(t, s.Create(t.Context(), jet.Storage{InputBytes: 1 << 20, ResultBytes: 1 << 20, Replicas: 1, AckWait: time.Second, InMemory: true}))
	return s
}

// Check ends the test on an error.
func Check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Until waits for a condition. Its limit only ends a test that hangs.
func Until(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for start := time.Now(); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Since(start) > time.Minute {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// Go runs a call until the test ends, or until stop is called, which waits for it.
func Go(t *testing.T, run func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { run(ctx) })
	stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(stop)
	return stop
}
