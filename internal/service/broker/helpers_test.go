package broker_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/kernflow/kernflow/internal/service/broker"
)

const patience = 2 * time.Minute

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// start runs a broker with a configuration file of this text, by default on loopback.
func start(t *testing.T, text string, c broker.Config) (*broker.Broker, error) {
	dir := t.TempDir()
	c.File = filepath.Join(dir, "nats.conf")
	must(t, os.WriteFile(c.File, []byte(text+"\n"), 0o600))
	if c.Listen == "" {
		c.Listen = "127.0.0.1:0"
	}
	if c.Store == "" {
		c.Store = filepath.Join(dir, "store")
	}
	b, err := broker.Start(c)
	if err == nil {
		t.Cleanup(b.Stop)
	}
	return b, err
}

func connect(t *testing.T, b *broker.Broker) (*nats.Conn, jetstream.JetStream) {
	t.Helper()
	conn, err := b.Connect()
	must(t, err)
	t.Cleanup(conn.Close)
	js, err := jetstream.New(conn, jetstream.WithDefaultTimeout(patience))
	must(t, err)
	return conn, js
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for end := time.Now().Add(patience); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(end) {
			t.Fatal("gave up waiting until " + what)
		}
	}
}
