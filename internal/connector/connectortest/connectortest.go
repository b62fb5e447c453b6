// Package connectortest has the tests that every connector must pass, and the servers to run them against.
package connectortest

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/base/feedback"
	"github.com/kernflow/kernflow/internal/connector"
	"github.com/kernflow/kernflow/internal/connector/remote"
	"github.com/kernflow/kernflow/internal/model"
)

// Must ends the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Same fails the test if two texts differ.
func Same(t testing.TB, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

// Eventually waits for a condition, for longer than a busy machine needs.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for end := time.Now().Add(2 * time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(end) {
			t.Fatal("gave up waiting until " + what)
		}
	}
}

// Link returns a link that logs nothing.
func Link(t testing.TB, url string) *remote.Link {
	t.Helper()
	link, err := remote.NewLink(url, feedback.Discard.Log)
	Must(t, err)
	return link
}

// Intake stands in for the broker, for a model with the feature x.
type Intake struct {
	Takes connector.Model
	// MaxBytes, unless 0, is the largest batch that fits. Failure, if set, is the result of every Store.
	MaxBytes int
	Failure  error

	mu       sync.Mutex
	xs       []string
	tally    connector.Tally
	position []byte
}

// NewIntake takes queries.
func NewIntake() *Intake {
	return &Intake{Takes: connector.Model{Spec: model.Spec{Features: []string{"x"}}, BatchRows: 2}}
}

// Model returns Takes.
func (in *Intake) Model(context.Context) (connector.Model, error) { return in.Takes, nil }

// Fits applies MaxBytes.
func (in *Intake) Fits(rows *codec.Batch) error {
	if in.MaxBytes > 0 && rows.Size() > in.MaxBytes {
		return errors.New("too large")
	}
	return nil
}

// Store notes each row's x.
func (in *Intake) Store(_ context.Context, rows *codec.Batch) error {
	if in.Failure != nil {
		return in.Failure
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	x, _ := rows.Column("x")
	for i := range rows.Rows() {
		if x.IsNull(i) {
			in.xs = append(in.xs, "~")
		} else {
			in.xs = append(in.xs, string(x.AppendText(nil, i)))
		}
	}
	return nil
}

// Resume returns the position of the last StoreAt.
func (in *Intake) Resume(context.Context, string) ([]byte, error) { return in.position, nil }

// StoreAt keeps the position if the rows are stored.
func (in *Intake) StoreAt(ctx context.Context, position []byte, batches ...*codec.Batch) error {
	for _, rows := range batches {
		if err := in.Store(ctx, rows); err != nil {
			return err
		}
	}
	in.position = position
	return nil
}

// Settle does nothing.
func (in *Intake) Settle(context.Context) error { return nil }

// Count adds to the Tally.
func (in *Intake) Count(t connector.Tally) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.tally.Messages += t.Messages
	in.tally.Bad += t.Bad
	in.tally.Incomplete += t.Incomplete
}

// Stored lists the x of each stored row, with ~ for a gap.
func (in *Intake) Stored() []string {
	in.mu.Lock()
	defer in.mu.Unlock()
	return slices.Clone(in.xs)
}

// Tally returns the totals so far.
func (in *Intake) Tally() connector.Tally {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.tally
}

// Expect reads a source until it has stored as many rows as want lists, compares them, and closes it.
func (in *Intake) Expect(t testing.TB, from connector.Source, want string) {
	t.Helper()
	defer from.Close()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	ended := make(chan error, 1)
	go func() { ended <- from.Read(ctx, in) }()
	Eventually(t, "the rows are stored", func() bool {
		return len(ended) > 0 || from.Origin().Live && len(in.Stored()) >= len(strings.Fields(want))
	})
	stop()
	Must(t, <-ended)
	Same(t, strings.Join(in.Stored(), " "), want)
}

// Results returns a query's results, with the column x.
func Results(t testing.TB, query uint64, xs ...float64) connector.Rows {
	t.Helper()
	rows, err := codec.NewBatch(codec.Floats("x", xs))
	Must(t, err)
	return connector.Rows{Batch: rows, Query: query, Stored: time.Unix(int64(query), 0)}
}

// Write aligns and writes rows, as a sink does.
func Write(t testing.TB, to connector.Destination, rows connector.Rows) (refused []connector.Refusal) {
	t.Helper()
	var err error
	rows.Batch, err = to.Align(rows, func(string) (bool, error) { return false, nil })
	Must(t, err)
	refused, err = to.Write(t.Context(), rows)
	Must(t, err)
	return refused
}

// Save returns a destination's checkpoint.
func Save(t testing.TB, to connector.Destination) connector.Checkpoint {
	t.Helper()
	position, err := to.Save()
	Must(t, err)
	data, err := json.Marshal(position)
	Must(t, err)
	return connector.Checkpoint{JSON: data}
}
