package parallel_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/kernflow/kernflow/internal/compute/parallel"
)

func useCores(t *testing.T, n int) {
	before := runtime.GOMAXPROCS(n)
	t.Cleanup(func() { runtime.GOMAXPROCS(before) })
}

func TestEveryIndexIsVisitedOnce(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for _, cores := range []int{1, 2, 7} {
		useCores(t, cores)
		for n := range 130 {
			size := 1 + rng.IntN(40)
			visits := make([]int, n)
			var workers atomic.Int64
			err := parallel.Chunks(t.Context(), n, size, func() func(from, to int) {
				workers.Add(1)
				done := 0 // Unguarded, so the race detector sees a worker that is shared.
				return func(from, to int) {
					if from < done || to <= from || to-from > size {
						t.Errorf("n %d, size %d: got [%d, %d) after %d", n, size, from, to, done)
					}
					done = to
					for i := from; i < to; i++ {
						visits[i]++
					}
				}
			})
			if err != nil || !slices.Equal(visits, slices.Repeat([]int{1}, n)) {
				t.Fatalf("n %d, size %d, %d cores: visits %v, error %v", n, size, cores, visits, err)
			}
			if got, want := int(workers.Load()), min(cores, (n+size-1)/size); got != want {
				t.Fatalf("n %d, size %d, %d cores: made %d workers, want %d", n, size, cores, got, want)
			}
		}
	}
}

func TestCancellingFinishesRunningRangesAndStartsNoMore(t *testing.T) {
	const cores = 4
	useCores(t, cores)
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		var started atomic.Int64
		release, result := make(chan struct{}), make(chan error, 1)
		go func() {
			result <- parallel.Chunks(ctx, 1000, 1, func() func(from, to int) {
				return func(_, _ int) {
					started.Add(1)
					<-release
				}
			})
		}()
		synctest.Wait()
		if got := started.Load(); got != cores {
			t.Errorf("%d ranges run at once, want %d", got, cores)
		}

		cancel()
		for running := cores; running > 0; running-- {
			synctest.Wait()
			if len(result) > 0 {
				t.Errorf("returned with %d ranges still running", running)
			}
			release <- struct{}{}
		}
		if err := <-result; !errors.Is(err, context.Canceled) {
			t.Errorf("got %v, want %v", err, context.Canceled)
		}
		if got := started.Load(); got != cores {
			t.Errorf("%d ranges started after cancelling", got-cores)
		}
	})
}

func TestAnEndedContextDoesNoWork(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	err := parallel.Chunks(ctx, 100, 10, func() func(from, to int) {
		return func(from, to int) { t.Errorf("worked on [%d, %d)", from, to) }
	})
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want %v", err, context.Canceled)
	}
}
