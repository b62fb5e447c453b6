package parallel_test

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/kernflow/kernflow/internal/compute/parallel"
)

func recovered(call func()) (cause any) {
	defer func() { cause = recover() }()
	call()
	return nil
}

func TestAPanicReachesTheCallerAfterTheOthersStop(t *testing.T) {
	const cores = 4
	useCores(t, cores)
	// Each goroutine holds one range, so one of these is the caller's own.
	for broken := range cores {
		synctest.Test(t, func(t *testing.T) {
			var started atomic.Int64
			fail, release, result := make(chan struct{}), make(chan struct{}), make(chan any, 1)
			go func() {
				result <- recovered(func() {
					_ = parallel.Chunks(t.Context(), 1000, 1, func() func(from, to int) {
						return func(from, _ int) {
							started.Add(1)
							if from == broken {
								<-fail
								panic("broken range")
							}
							<-release
						}
					})
				})
			}()
			synctest.Wait()
			close(fail)
			synctest.Wait()
			if len(result) > 0 {
				t.Error("the panic came while other ranges were running")
			}
			close(release)
			if got := fmt.Sprint(<-result); !strings.HasPrefix(got, "broken range (at panic_test.go:") {
				t.Errorf("recovered %s", got)
			}
			if got := started.Load(); got != cores {
				t.Errorf("%d ranges started after the panic", got-cores)
			}
		})
	}
}

func TestAPanicInANestedLoopKeepsItsPlace(t *testing.T) {
	useCores(t, 4)
	var none []int
	got := fmt.Sprint(recovered(func() {
		_ = parallel.Chunks(t.Context(), 8, 1, func() func(int, int) {
			return func(int, int) {
				_ = parallel.Chunks(t.Context(), 8, 1, func() func(int, int) { return func(i, _ int) { none[i]++ } })
			}
		})
	}))
	if !strings.Contains(got, "index out of range") || strings.Count(got, "(at ") != 1 || !strings.Contains(got, "panic_test.go") {
		t.Errorf("recovered %s", got)
	}
}
