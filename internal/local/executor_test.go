package local

import (
	"context"
	"errors"
	"iter"
	"math/rand/v2"
	"net"
	"slices"
	"sync"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/flow"
	"github.com/kernflow/kernflow/internal/base/feedback"
	"github.com/kernflow/kernflow/internal/fit"
	"github.com/kernflow/kernflow/internal/model"
	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/internal/series"
	"github.com/kernflow/kernflow/internal/service/broker"
	"github.com/kernflow/kernflow/internal/service/client"
	"github.com/kernflow/kernflow/internal/service/served"
	"github.com/kernflow/kernflow/numerics"
)

// meanOfLabels fits a model whose prediction is the mean of all labels, so that a test can tell just which it had learned.
func meanOfLabels(t *testing.T) *model.Model {
	config := fit.Config{
		Spec: model.Spec{Method: model.LWLR, Features: []string{"x"}, Target: "y", Keep: model.KeepAll},
		LWLR: numerics.LWLRConfig{Bandwidth: 1e9, Degree: numerics.Constant, Scale: numerics.ScaleNone},
	}
	samples := must(codec.NewBatch(codec.Floats("x", []float64{0, 1}), codec.Floats("y", []float64{-1, 1})))
	return must(fit.Fit(t.Context(), config, fit.Data{Rows: fit.InMemory(samples)}, feedback.Discard)).Model
}

// executors has one for this process, and one for a real broker with a worker.
func executors(t *testing.T) map[string]Executor {
	server := must(broker.Start(broker.Config{Listen: "127.0.0.1:0", Store: t.TempDir()}))
	t.Cleanup(server.Stop)
	config := client.Config{Server: "nats://" + server.Address()}
	conn := must(config.Connect(t.Context(), feedback.Discard.Log))
	t.Cleanup(conn.Close)
	var worker sync.WaitGroup
	t.Cleanup(worker.Wait)
	worker.Go(func() { _ = conn.Serve(t.Context(), flow.WorkerConfig{Load: served.Load}) })
	return map[string]Executor{"in process": {}, "on workers": {Broker: config}}
}

func TestEachRowIsAnsweredInOrderFromTheLabelsBeforeIt(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	var steps []series.Step
	var wantX, want []float64
	for sum, labels := 0.0, 2.0; len(steps) < 60; {
		if y := rng.Float64(); rng.IntN(3) == 0 {
			sum, labels = sum+y, labels+1
			steps = append(steps, series.Step{Learn: true, Rows: must(codec.NewBatch(codec.Floats("x", []float64{0}), codec.Floats("y", []float64{y})))})
			continue
		}
		from := len(wantX)
		for range []int{1, 3, smallStep + 1, 5000}[rng.IntN(4)] {
			wantX, want = append(wantX, rng.Float64()), append(want, sum/labels)
		}
		steps = append(steps, series.Step{Rows: must(codec.NewBatch(codec.Floats("x", wantX[from:])))})
	}
	for name, e := range executors(t) {
		var x, got []float64
		err := e.execute(t.Context(), meanOfLabels(t), func(_ context.Context, _ int, take func(iter.Seq[series.Step]) error) error {
			return take(slices.Values(steps))
		}, func(results *codec.Batch) error {
			x, got = append(x, column.Floats(results, "x")...), append(got, column.Floats(results, "prediction")...)
			return nil
		}, feedback.Discard)
		if err != nil || !slices.Equal(x, wantX) || !floats.EqualApprox(got, want, 1e-9) {
			t.Errorf("%s: %d rows of %d, with other values than the running mean, or the error %v", name, len(got), len(want), err)
		}
	}
}

func TestAFailedWriteStopsTheReading(t *testing.T) {
	full, rows := errors.New("the disk is full"), must(codec.NewBatch(codec.Floats("x", make([]float64, 1000))))
	for name, e := range executors(t) {
		err := e.execute(t.Context(), meanOfLabels(t), func(_ context.Context, _ int, take func(iter.Seq[series.Step]) error) error {
			for {
				if err := take(oneStep(rows)); err != nil {
					return err
				}
			}
		}, func(*codec.Batch) error { return full }, feedback.Discard)
		if !errors.Is(err, full) {
			t.Errorf("%s: got the error %v, want the writer's", name, err)
		}
	}
}

func TestResultsDoNotWaitForLaterInput(t *testing.T) {
	written, bad := make(chan int), errors.New("a bad line")
	err := Executor{}.execute(t.Context(), meanOfLabels(t), func(_ context.Context, _ int, take func(iter.Seq[series.Step]) error) error {
		for _, rows := range []int{1, 1000} {
			if err := take(oneStep(must(codec.NewBatch(codec.Floats("x", make([]float64, rows)))))); err != nil {
				return err
			} else if got := <-written; got != rows {
				t.Errorf("%d rows gave %d results", rows, got)
			}
		}
		return bad
	}, func(results *codec.Batch) error {
		written <- results.Rows()
		return nil
	}, feedback.Discard)
	if !errors.Is(err, bad) {
		t.Errorf("got the error %v, want the reader's", err)
	}
}

func TestOrderedRowsUseABrokerOnlyIfItAnswers(t *testing.T) {
	t.Parallel()
	onWorkers := executors(t)["on workers"]
	silent := must(net.Listen("tcp", "127.0.0.1:0"))
	defer silent.Close()
	away := Executor{Broker: client.Config{Server: "nats://" + silent.Addr().String()}}
	if got := away.ForOrderedRows(t.Context(), feedback.Discard); got != (Executor{}) {
		t.Errorf("a broker that is away gives %+v", got)
	}
	if got := onWorkers.ForOrderedRows(t.Context(), feedback.Discard); got != onWorkers {
		t.Errorf("a running broker gives %+v", got)
	}
}
