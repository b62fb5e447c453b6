package flow_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/flow"
)

// echo is a model whose answers spell out all that they were computed from.
type echo struct {
	Name   string
	Window int
	// Pad lengthens each answer.
	Pad int

	samples []int64
	before  hook
}

// hook runs before a batch is answered.
type hook func(ctx context.Context, xs []int64)

func loadWith(before hook) func([]byte) (flow.Model, error) {
	return func(file []byte) (flow.Model, error) {
		m := echo{before: before}
		err := json.Unmarshal(file, &m)
		return m, err
	}
}

func (m echo) pushConfig(storage flow.Storage) flow.PushConfig {
	return flow.PushConfig{
		Model: "m", Storage: storage, File: fmt.Appendf(nil, `{"Name":%q,"Window":%d,"Pad":%d}`, m.Name, m.Window, m.Pad),
		Description: flow.Description{Features: []string{"x"}, Target: "x", Results: []string{"answer"}},
	}
}

func (m echo) Answer(ctx context.Context, queries *codec.Batch) (*codec.Batch, error) {
	xs, err := numbers(queries)
	if err != nil {
		return nil, err
	}
	if m.before != nil {
		m.before(ctx, xs)
	}
	return codec.NewBatch(codec.Strings("answer", m.answers(xs...), nil))
}

func (m echo) Learn(_ context.Context, samples *codec.Batch) (flow.Learned, error) {
	xs, err := numbers(samples)
	return flow.Learned{Model: m.with(xs), Rows: len(xs)}, err
}

func (m echo) with(xs []int64) echo {
	if m.samples = slices.Concat(m.samples, xs); m.Window > 0 {
		m.samples = m.samples[max(len(m.samples)-m.Window, 0):]
	}
	return m
}

// Snapshot is not in Arrow, to show that flow does not look inside.
func (m echo) Snapshot() ([]byte, error) {
	if len(m.samples) == 0 {
		return nil, nil
	}
	return json.Marshal(m.samples)
}

func (m echo) Restore(_ context.Context, snapshot []byte) (flow.Learner, error) {
	var xs []int64
	if rows, err := codec.Decode(snapshot); err == nil { // as an earlier release stored it
		xs, err = numbers(rows)
		return m.with(xs), err
	}
	err := json.Unmarshal(snapshot, &xs)
	return m.with(xs), err
}

func (m echo) answers(xs ...int64) []string {
	rows, state := make([]string, len(xs)), fmt.Sprint(m.Name, m.samples, strings.Repeat(".", m.Pad))
	for i, x := range xs {
		rows[i] = fmt.Sprint(x, ":", state)
	}
	return rows
}

func numbers(b *codec.Batch) ([]int64, error) {
	x, ok := b.Column("x")
	if !ok {
		return nil, errors.New("the column x is missing")
	}
	values, err := x.Floats()
	xs := make([]int64, len(values))
	for i, value := range values {
		xs[i] = int64(value)
	}
	return xs, err
}

func column(xs ...int64) *codec.Batch {
	b, err := codec.NewBatch(codec.Ints("x", xs, nil))
	if err != nil {
		panic(err)
	}
	return b
}

func texts(b *codec.Batch) []string {
	rows, first := make([]string, b.Rows()), b.Columns()[0]
	for i := range rows {
		rows[i] = string(first.AppendText(nil, i))
	}
	return rows
}

// upTo returns 0 to n-1.
func upTo(n int) []int64 {
	xs := make([]int64, n)
	for i := range xs {
		xs[i] = int64(i)
	}
	return xs
}

// gate holds up the batches that begin with one value.
type gate struct {
	first         int64
	reached, open chan struct{}
}

func newGate(first int64) *gate {
	return &gate{first: first, reached: make(chan struct{}, 100), open: make(chan struct{})}
}

func (g *gate) hold(ctx context.Context, xs []int64) {
	if len(xs) > 0 && xs[0] == g.first {
		g.reached <- struct{}{}
		select {
		case <-g.open:
		case <-ctx.Done():
		}
	}
}
