package connectortest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/connector"
	"github.com/kernflow/kernflow/internal/connector/remote"
	"github.com/kernflow/kernflow/internal/table"
)

// Topic is a place on a server that a test can publish to.
type Topic struct {
	URL        string
	Subscriber func(*remote.Link) remote.Subscriber
	// Publish returns once the server has the message.
	Publish func(payload string)
}

// logWatch notes that a link has logged its subscription.
type logWatch struct{ subscribed atomic.Bool }

func (w *logWatch) Write(line []byte) (int, error) {
	if strings.Contains(string(line), "subscribed") {
		w.subscribed.Store(true)
	}
	return len(line), nil
}

// Open returns a source once it has subscribed.
func (topic Topic) Open(t testing.TB, o table.Options) connector.Source {
	t.Helper()
	link, watch := Link(t, topic.URL), &logWatch{}
	link.Log = slog.New(slog.NewTextHandler(watch, nil))
	source, err := remote.OpenSource(context.WithoutCancel(t.Context()), link, topic.Subscriber(link), "reader", o)
	Must(t, err)
	t.Cleanup(source.Close)
	Eventually(t, "the source has subscribed", watch.subscribed.Load)
	return source
}

// Subscription checks the order of rows, bad and oversized messages, and the rules for missing values.
func Subscription(t *testing.T, topic Topic) {
	source, into := topic.Open(t, table.Options{Missing: []string{"-999"}}), NewIntake()
	into.Takes.Spec.Rules.Missing, into.MaxBytes = []string{"Bad"}, 10_000
	for _, payload := range []string{
		`{"x":1}`, `[{"x":-999.0},{"x":"Bad"},{"x":"NA"}]`, `{"x":2}`, `{cut short`, `{"x":9,"note":"` + strings.Repeat("n", 20_000) + `"}`, `{"x":3}`,
	} {
		topic.Publish(payload)
	}
	into.Expect(t, source, "1 ~ ~ ~ 2 ~ 3")
	if got, want := into.Tally(), (connector.Tally{Messages: 4, Bad: 2}); got != want {
		t.Errorf("counted %+v, want %+v", got, want)
	}
}

// DurableSubscription checks that a message comes again if it was not stored, and that one sent while the source was away is kept.
func DurableSubscription(t *testing.T, topic Topic) {
	source, failing := topic.Open(t, table.Options{}), NewIntake()
	failing.Failure = errors.New("the broker is full")
	topic.Publish(`{"x":1}`)
	if err := source.Read(t.Context(), failing); !errors.Is(err, failing.Failure) {
		t.Fatalf("got %v, want the failure to store", err)
	}
	source.Close()
	topic.Publish(`{"x":2}`)
	NewIntake().Expect(t, topic.Open(t, table.Options{}), "1 2")
}

// Destination writes x = 1 to 5, with a crash after the checkpoint at 3, so that 4 is written twice.
// open returns a new destination for the same place. The caller checks what arrived there.
func Destination(t *testing.T, open func() (connector.Destination, error)) {
	first, err := open()
	Must(t, err)
	dir := t.TempDir()
	Must(t, first.Restore(t.Context(), connector.Checkpoint{Dir: dir}))
	Write(t, first, Results(t, 1, 1, 2))
	Write(t, first, Results(t, 1, 3))
	saved := Save(t, first)
	saved.Dir = dir
	Write(t, first, Results(t, 2, 4))
	first.Close()

	second, err := open()
	Must(t, err)
	defer second.Close()
	Must(t, second.Restore(t.Context(), saved))
	Write(t, second, Results(t, 2, 4, 5))
	Save(t, second)
	Same(t, second.Problem(), "")
	Must(t, second.Finish(t.Context()))
}

// Oversized writes x = 1 to 5, of which 2 and 4 have so many bytes that the server refuses them. The caller checks that the others arrived.
func Oversized(t *testing.T, to connector.Destination, bytes int) {
	defer to.Close()
	dir, long := t.TempDir(), strings.Repeat("n", bytes)
	Must(t, to.Restore(t.Context(), connector.Checkpoint{Dir: dir}))
	rows := Results(t, 1, 1, 2, 3, 4, 5)
	var err error
	rows.Batch, err = codec.NewBatch(append(rows.Columns(), codec.Strings("note", []string{"", long, "", long, ""}, nil))...)
	Must(t, err)
	var keys []string
	for _, r := range Write(t, to, rows) {
		keys = append(keys, r.Key)
	}
	Same(t, strings.Join(keys, " "), "1000000000-1-1 1000000000-1-3")
	kept, err := os.ReadFile(filepath.Join(dir, remote.RefusedFile))
	Must(t, err)
	var xs []int
	for line := range strings.Lines(string(kept)) {
		var record struct {
			Result struct {
				X    int
				Note string
			}
		}
		if Must(t, json.Unmarshal([]byte(line), &record)); record.Result.Note == long {
			xs = append(xs, record.Result.X)
		}
	}
	Same(t, fmt.Sprint(xs), "[2 4]")
}

// Published lists the messages of Destination as x@key, up to the last. next waits for a message.
func Published(t testing.TB, next func() []byte) string {
	var all []string
	for {
		var row struct {
			X   int
			Key string `json:"kernflow_key"`
		}
		Must(t, json.Unmarshal(next(), &row))
		if all = append(all, fmt.Sprint(row.X, "@", strings.Replace(row.Key, "000000000", "s", 1))); row.X == 5 {
			return strings.Join(all, " ")
		}
	}
}

// What Published gives if the server keeps a repeat, and if it drops it.
const (
	AtLeastOnce = "1@1s-1-0 2@1s-1-1 3@1s-1-2 4@2s-2-0 4@2s-2-0 5@2s-2-1"
	ExactlyOnce = "1@1s-1-0 2@1s-1-1 3@1s-1-2 4@2s-2-0 5@2s-2-1"
)

// WithoutOversized is what Published gives after Oversized.
const WithoutOversized = "1@1s-1-0 3@1s-1-2 5@1s-1-4"
