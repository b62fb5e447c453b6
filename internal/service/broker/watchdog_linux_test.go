package broker_test

import (
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/kernflow/kernflow/internal/service/broker"
)

func smallDisk(t *testing.T) string {
	dir := t.TempDir()
	if err := syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=64m"); err != nil {
		t.Skipf("cannot mount a tmpfs: %v", err)
	}
	t.Cleanup(func() { must(t, syscall.Unmount(dir, syscall.MNT_DETACH)) })
	return dir
}

// fill returns the file that takes all the space.
func fill(t *testing.T, disk string) string {
	path := filepath.Join(disk, "filler")
	if err := os.WriteFile(path, make([]byte, 64<<20+1), 0o600); !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("filling the disk: %v", err)
	}
	return path
}

type sharedText struct {
	mu   sync.Mutex
	text strings.Builder
}

func (s *sharedText) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.Write(p)
}

func (s *sharedText) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.String()
}

func awaitFull(t *testing.T, b *broker.Broker) {
	t.Helper()
	eventually(t, "the problem is a full disk", func() bool { return strings.Contains(b.Problem(), "is full") })
}

func awaitRestart(t *testing.T, b *broker.Broker, conn *nats.Conn) {
	t.Helper()
	eventually(t, "the broker is back", func() bool { return b.Problem() == "" && conn.Stats().Reconnects > 0 && conn.IsConnected() })
}

func TestAFullDiskIsAProblemBeforeAnyWrite(t *testing.T) {
	t.Parallel()
	disk := smallDisk(t)
	b, err := start(t, "", broker.Config{Store: disk})
	must(t, err)
	conn, _ := connect(t, b)
	if b.Problem() != "" {
		t.Errorf("an empty disk has the problem %q", b.Problem())
	}
	filler := fill(t, disk)
	awaitFull(t, b)
	must(t, os.Remove(filler))
	eventually(t, "the problem is gone", func() bool { return b.Problem() == "" })
	if conn.Stats().Reconnects > 0 {
		t.Error("the broker restarted, though no write had failed")
	}
}

func TestTheBrokerRecoversOnceThereIsRoom(t *testing.T) {
	t.Parallel()
	disk := smallDisk(t)
	var log sharedText
	b, err := start(t, "", broker.Config{Store: disk, Logger: slog.New(slog.NewTextHandler(&log, nil))})
	must(t, err)
	address := b.Address()
	conn, js := connect(t, b)
	stream, err := js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "s", MaxBytes: 45 << 20})
	must(t, err)
	// So much that a limit derived from what is free afterwards would be below it.
	message := make([]byte, 1<<20)
	for range 36 {
		_, err = js.Publish(t.Context(), "s", message)
		must(t, err)
	}
	filler := fill(t, disk)
	must(t, conn.Publish("s", message)) // the server does not answer a write that fails
	eventually(t, "the write has failed", func() bool { return strings.Contains(log.String(), "no space left") })
	awaitFull(t, b)
	time.Sleep(3 * time.Second) // time for restarts that must not come
	if !conn.IsConnected() || conn.Stats().Reconnects > 0 {
		t.Error("the broker restarted on a full disk")
	}

	info, err := os.Stat(filler)
	must(t, err)
	must(t, os.Truncate(filler, info.Size()-10<<20))
	awaitRestart(t, b, conn)
	_, err = js.Publish(t.Context(), "s", message)
	must(t, err)
	if info, err := stream.Info(t.Context()); err != nil || info.State.Msgs != 37 {
		t.Errorf("got %+v and %v, want 37 messages", info, err)
	}
	other, err := nats.Connect(address, nats.Timeout(patience))
	must(t, err)
	other.Close()
}

func TestABrokerThatStartedOnAFullDiskGetsTheFreedSpace(t *testing.T) {
	t.Parallel()
	disk := smallDisk(t)
	filler := fill(t, disk)
	must(t, os.Truncate(filler, 64<<20-64<<10))
	b, err := start(t, "", broker.Config{Store: disk})
	must(t, err)
	conn, js := connect(t, b)
	awaitFull(t, b)
	must(t, os.Remove(filler))
	awaitRestart(t, b, conn)
	_, err = js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "s", MaxBytes: 32 << 20})
	must(t, err)
}
