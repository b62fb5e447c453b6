// Package plant runs all that a plant's file describes in one process: its fits, sources, worker and sinks, and a broker.
package plant

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/kernflow/kernflow/internal/base/durable"
	"github.com/kernflow/kernflow/internal/base/feedback"
	"github.com/kernflow/kernflow/internal/plant/config"
	"github.com/kernflow/kernflow/internal/service"
	"github.com/kernflow/kernflow/internal/service/broker"
	"github.com/kernflow/kernflow/internal/service/client"
	"github.com/kernflow/kernflow/internal/service/serve"
	"github.com/kernflow/kernflow/internal/service/worker"
	"github.com/kernflow/kernflow/internal/watch/metrics"
)

// Up runs a plant.
type Up struct {
	File *config.Reader
	// Server is the broker to join, if it names one. Otherwise Broker is embedded, and its Store also has the sinks' checkpoints.
	Server client.Config
	Broker broker.Config
	Page   serve.Page
	// Reload asks for the file to be read again.
	Reload <-chan os.Signal
	Stdout io.Writer
	// Ready, if set, is given the URL of the Page once that is served.
	Ready func(url string)
}

// runner is a plant while it runs.
type runner struct {
	Up
	// process is what ingest and sink are given.
	process service.Process
	conn    *client.Conn
	to      feedback.Reporter
	// ends says that all sources do, so nothing is tried again.
	ends bool
	// giveUp ends such a plant early.
	giveUp func()

	// plant is the file as it was last applied.
	plant  *config.Plant
	parts  map[string]*part
	relays map[string]*relay
	fitter *fitter
	totals totals
}

// Run returns once all results are written if all sources end, and otherwise when ctx does. The outcomes are valid beside an error, which holds no secret.
func (u Up) Run(ctx context.Context, to feedback.Reporter) ([]Outcome, error) {
	plant, err := u.File.Read()
	if err != nil {
		return nil, err
	}
	r := &runner{Up: u, ends: plant.Ends(), plant: plant, fitter: newFitter()}
	r.to = reporterFor(to, &u.File.Secrets, r.ends)
	if r.ends && plant.Absent != nil && len(plant.Models) == 1 {
		return nil, plant.Absent // nothing else could run, so no store is made
	}
	disconnect, err := r.connect(ctx)
	if err == nil {
		defer disconnect()
		err = r.run(ctx)
	}
	if ctx.Err() != nil && (err == nil || errors.Is(err, ctx.Err())) {
		if err = nil; r.ends {
			err = ctx.Err()
		}
	} else if err != nil {
		err = hidden(err, &u.File.Secrets)
	}
	return r.totals.outcomes(r.plant), err
}

// connect starts or joins the broker, and serves the page.
func (r *runner) connect(ctx context.Context) (disconnect func(), err error) {
	var undo []func()
	undoAll := func() {
		for i := range undo {
			undo[len(undo)-1-i]()
		}
	}
	defer func() {
		if err != nil {
			undoAll()
		}
	}()
	unlock, err := durable.LockDir(r.sinksDir(), "plant")
	if errors.Is(err, durable.ErrLocked) {
		return nil, fmt.Errorf("another `kernflow up` is running on the store %s; stop it, or send it SIGHUP to apply an edit", r.Broker.Store)
	} else if err != nil {
		return nil, err
	}
	undo = append(undo, unlock)
	watch := metrics.Config{Address: r.Page.Address, Page: r.Page.Handler(r.to.Log), Hide: r.File.Secrets.Hide}
	r.process.Broker = r.Server
	if r.Server.Server == "" {
		own := r.Broker
		own.NoPort, own.Overcommit = own.Listen == "", true
		server, err := serve.StartBroker(own, r.to)
		if err != nil {
			return nil, err
		}
		undo, watch.Own = append(undo, server.Stop), server
		// A nats:// URL of this broker gets its login, and no other does.
		if r.process.Broker = (client.Config{}); !own.NoPort {
			r.process.Broker = client.Config{Server: server.Address(), User: own.User, Password: own.Password, Token: own.Token}
		}
	}
	monitor, err := metrics.Start(watch, r.to.Log)
	if err != nil {
		return nil, err
	}
	undo = append(undo, monitor.Close)
	if watch.Own == nil {
		r.conn, err = r.Server.Connect(ctx, r.to.Log)
	} else if r.conn, err = r.Server.Embedded(watch.Own, r.to.Log); err != nil {
		err = fmt.Errorf("this process cannot log in to its own broker; give it a --user or --token that --config allows (%w)", err)
	}
	if err != nil {
		return nil, err
	}
	undo = append(undo, r.conn.Close)
	monitor.Watch(r.conn)
	r.process.Shared = &service.Session{Conn: r.conn, Monitor: monitor}
	if r.Ready != nil {
		r.Ready(monitor.URL())
	}
	return undoAll, nil
}

func (r *runner) sinksDir() string { return filepath.Join(r.Broker.Store, "sinks") }

func (r *runner) run(ctx context.Context) error {
	// The worker stops last, so that it can finish the batches in hand. One that waits for room never would, as the sinks have stopped.
	working, stopWorker := context.WithCancel(context.WithoutCancel(ctx))
	var workerErr error
	workerDone := make(chan struct{})
	go func() {
		defer close(workerDone)
		workerErr = worker.Worker{Grace: 2 * time.Second}.Work(working, r.process.Shared, r.to)
	}()
	var waiting sync.WaitGroup
	stuck := make(chan struct{})
	r.giveUp = sync.OnceFunc(func() { close(stuck) })
	r.apply(ctx, r.plant)
	reload, finished := r.Reload, make(chan struct{})
	if r.ends {
		reload = nil
		waiting.Go(func() {
			defer close(finished)
			for _, p := range r.parts {
				<-p.done
			}
		})
	}
	for running := true; running; {
		select {
		case <-reload:
			r.reload(ctx)
			continue
		case <-ctx.Done():
		case <-finished:
		case <-stuck:
		case <-workerDone:
		}
		running = false
	}
	stopAll(r.parts)
	waiting.Wait()
	stopWorker()
	<-workerDone
	return cmp.Or(workerErr, ctx.Err(), r.failure())
}

// reload fits the edited models before it changes anything, as only a fit shows a wrong column, or a model that the broker would refuse.
func (r *runner) reload(ctx context.Context) {
	next, err := r.File.Read()
	for i := 0; err == nil && i < len(next.Models); i++ {
		if m := next.Models[i]; !r.hasRecipe(m) {
			if err = r.rehearse(ctx, m, r.reporter("model "+m.Name, "model", m.Name)); err != nil {
				err = fmt.Errorf("model %s: %w", m.Name, err)
			}
		}
	}
	if err == nil {
		r.apply(ctx, next)
		r.to.Log.Info("applied the file", "file", r.File.Title)
	} else if ctx.Err() == nil {
		r.to.Log.Error("the edit is refused, and nothing has changed", "reason", r.to.Spell.Error(err))
	}
}
