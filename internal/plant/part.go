package plant

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/kernflow/kernflow/internal/base/feedback"
)

// part is one thing that runs, and fails, by itself.
type part struct {
	// name is what messages call it, and labels say the same for the log. key tells it from the others, if its name does not.
	name, key string
	labels    []any
	// settings are all that run depends on. An edit that leaves them alone leaves the part running.
	settings any
	run      func(context.Context, feedback.Reporter) error
	// It starts once after and needs have had their first try. In a plant that ends, it is left out if needs has failed.
	after []*part
	needs *part

	cancel      context.CancelFunc
	tried, done chan struct{}
	// failure is why the last try failed, if it did.
	failure atomic.Pointer[failure]
}

type failure struct {
	reason string
	// retried is when the next try began, or zero while that is to come.
	retried time.Time
}

const (
	firstPause, longestPause = time.Second, time.Minute
	// A try that lasts for provenAfter has got past the failure before it.
	provenAfter = 5 * time.Second
)

// problem says why the part is not working, or is empty.
func (p *part) problem() string {
	if f := p.failure.Load(); f != nil && (f.retried.IsZero() || time.Since(f.retried) < provenAfter) {
		return p.name + ": " + f.reason
	}
	return ""
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// replace makes the running parts those that are wanted. One that has finished or is failing starts again.
func (r *runner) replace(ctx context.Context, wanted []*part, beforeStart func()) {
	next, stale := map[string]*part{}, maps.Clone(r.parts)
	var fresh []*part
	for _, p := range wanted {
		key := cmp.Or(p.key, p.name)
		if old := r.parts[key]; old != nil && !isClosed(old.done) && old.problem() == "" && reflect.DeepEqual(old.settings, p.settings) {
			next[key], p.tried = old, old.tried
			delete(stale, key)
		} else {
			next[key], p.tried, p.done, fresh = p, make(chan struct{}), make(chan struct{}), append(fresh, p)
		}
	}
	stopAll(stale)
	beforeStart()
	r.parts = next
	for _, p := range fresh {
		own, cancel := context.WithCancel(ctx)
		p.cancel = cancel
		go r.supervise(own, p)
	}
}

func stopAll(parts map[string]*part) {
	for _, p := range parts {
		p.cancel()
	}
	for _, p := range parts {
		<-p.done
	}
}

// supervise runs a part until it succeeds or ctx ends.
func (r *runner) supervise(ctx context.Context, p *part) {
	defer close(p.done)
	defer r.process.Shared.Monitor.AddCheck(p.problem)()
	markTried := func() {
		if !isClosed(p.tried) {
			close(p.tried)
		}
	}
	defer markTried()
	for _, earlier := range append(slices.Clip(p.after), p.needs) {
		if earlier != nil {
			select {
			case <-earlier.tried:
			case <-ctx.Done():
			}
		}
	}
	if ctx.Err() != nil || r.ends && p.needs != nil && p.needs.problem() != "" {
		return
	}
	to := r.reporter(p.name, p.labels...)
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		start := time.Now()
		err := try(ctx, p, to)
		if err == nil || ctx.Err() != nil && errors.Is(err, context.Canceled) {
			p.failure.Store(nil)
			return
		}
		reason := to.Spell.Error(err)
		if p.failure.Store(&failure{reason: reason}); r.ends {
			return
		} else if time.Since(start) > longestPause {
			pause = firstPause
		}
		to.Log.Error("failed", "reason", reason, "next_try_in", pause)
		markTried()
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
		p.failure.Store(&failure{reason, time.Now()})
	}
}

func try(ctx context.Context, p *part, to feedback.Reporter) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("it broke down: %v", cause)
		}
	}()
	return p.run(ctx, to)
}

// failure lists the parts that have failed, in a plant that ends.
func (r *runner) failure() error {
	var problems []string
	for _, name := range slices.Sorted(maps.Keys(r.parts)) {
		if problem := r.parts[name].problem(); problem != "" && r.ends {
			problems = append(problems, problem)
		}
	}
	if problems == nil {
		return nil
	}
	return errors.New(strings.Join(problems, ". And "))
}
