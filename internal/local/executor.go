package local

import (
	"cmp"
	"context"
	"iter"
	"runtime"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/base/feedback"
	"github.com/kernflow/kernflow/internal/model"
	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/internal/series"
	"github.com/kernflow/kernflow/internal/service/client"
)

// Executor answers rows with a model, and has it learn the labels between them.
// The zero value works in this process, and needs no broker.
type Executor struct {
	// With a Broker.Server, that broker's workers answer.
	Broker   client.Config
	Replicas int
	// BatchRows bounds the rows that are answered at once. If it is 0, the model's cost decides.
	BatchRows int
}

// A feed passes take its steps in order, with at most batchRows to answer in each.
// One call of take has the steps that were at hand together, so no result waits for input that is yet to come.
type feed func(ctx context.Context, batchRows int, take func(iter.Seq[series.Step]) error) error

// Follow answers a Joiner's rows and learns its samples, in their order. It gives write the results in that order too.
func (e Executor) Follow(ctx context.Context, m *model.Model, joined series.Output, write func(*codec.Batch) error, to feedback.Reporter) error {
	return e.execute(ctx, m, func(_ context.Context, batchRows int, take func(iter.Seq[series.Step]) error) error {
		return takeJoined(m, joined, batchRows, take)
	}, write, to)
}

// takeJoined passes on a Joiner's output as steps.
func takeJoined(m *model.Model, joined series.Output, batchRows int, take func(iter.Seq[series.Step]) error) (err error) {
	if m.Series == nil {
		// The live samples of such a model do not say which row they belong to, so neither may these.
		if joined.Samples, err = codec.NewBatch(column.Without(joined.Samples, []string{series.RowColumn})...); err != nil {
			return err
		}
	}
	if joined.Rows.Rows() == 0 {
		if err := take(oneStep(joined.Rows)); err != nil { // its results give a table its columns
			return err
		}
	}
	return take(joined.Steps(batchRows))
}

func oneStep(queries *codec.Batch) iter.Seq[series.Step] {
	return slices.Values([]series.Step{{Rows: queries}})
}

func (e Executor) execute(ctx context.Context, m *model.Model, rows feed, write func(*codec.Batch) error, to feedback.Reporter) error {
	if e.Broker.Server != "" {
		return e.onWorkers(ctx, m, rows, write, to)
	}
	return e.inProcess(ctx, m, rows, write)
}

// rowsPerBatch lets a batch take about a second at most, so that progress shows.
func rowsPerBatch(cost time.Duration) int {
	return int(min(max(time.Duration(runtime.GOMAXPROCS(0))*time.Second/max(cost, 1), 64), 1<<16))
}

// answer is the results of some rows, which may still be in the making.
type answer func() (*codec.Batch, error)

// inProcess overlaps reading, answering and writing. It holds only a few batches, however slow the output.
func (e Executor) inProcess(ctx context.Context, m *model.Model, rows feed, write func(*codec.Batch) error) error {
	batchRows := cmp.Or(e.BatchRows, rowsPerBatch(m.Cost()))
	tasks, ctx := errgroup.WithContext(ctx)
	answers := make(chan answer, 1)
	var readErr error // the rows before a bad one are still written
	tasks.Go(func() error {
		defer close(answers)
		a := answerer{model: m, tasks: tasks, out: answers}
		readErr = rows(ctx, batchRows, func(steps iter.Seq[series.Step]) error { return a.take(ctx, steps) })
		return nil
	})
	tasks.Go(func() error {
		for next := range answers {
			results, err := next()
			if err != nil {
				return err
			} else if err := write(results); err != nil {
				return err
			}
		}
		return nil
	})
	if err := tasks.Wait(); err != nil {
		return err
	}
	return readErr
}

// A step of up to smallStep rows is not worth a goroutine or a write of its own, so up to that many such steps are gathered.
const smallStep = 256

// answerer turns steps into answers. A model never changes, so it can answer one step while its successor learns the next.
type answerer struct {
	model    *model.Model
	tasks    *errgroup.Group
	out      chan<- answer
	gathered []*codec.Batch
}

func (a *answerer) take(ctx context.Context, steps iter.Seq[series.Step]) (err error) {
	for step := range steps {
		switch {
		case step.Learn:
			a.model, _, err = a.model.Learn(ctx, step.Rows)
		case step.Rows.Rows() <= smallStep:
			err = a.gather(ctx, step.Rows)
		default:
			err = a.start(ctx, step.Rows)
		}
		if err != nil {
			return err
		}
	}
	return a.flush(ctx)
}

func (a *answerer) gather(ctx context.Context, queries *codec.Batch) error {
	results, err := a.model.Answer(ctx, queries)
	if err != nil {
		return err
	} else if a.gathered = append(a.gathered, results); len(a.gathered) < smallStep {
		return nil
	}
	return a.flush(ctx)
}

func (a *answerer) flush(ctx context.Context) error {
	gathered := a.gathered
	if a.gathered = nil; gathered == nil {
		return nil
	}
	return a.send(ctx, func() (*codec.Batch, error) { return codec.Concat(gathered...) })
}

// start answers in the background.
func (a *answerer) start(ctx context.Context, queries *codec.Batch) error {
	if err := a.flush(ctx); err != nil {
		return err
	}
	m := a.model
	next := sync.OnceValues(func() (*codec.Batch, error) { return m.Answer(ctx, queries) })
	if err := a.send(ctx, next); err != nil {
		return err
	}
	a.tasks.Go(func() error {
		_, _ = next() // the writer reports an error, in its turn
		return nil
	})
	return nil
}

func (a *answerer) send(ctx context.Context, next answer) error {
	select {
	case a.out <- next:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
