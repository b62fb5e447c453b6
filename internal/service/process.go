// Package service holds what the long-running processes share. Each of them has a package below it.
package service

import (
	"context"
	"slices"
	"time"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/flow"
	"github.com/kernflow/kernflow/internal/base/feedback"
	"github.com/kernflow/kernflow/internal/base/setting"
	"github.com/kernflow/kernflow/internal/base/words"
	"github.com/kernflow/kernflow/internal/compute/memory"
	"github.com/kernflow/kernflow/internal/service/client"
	"github.com/kernflow/kernflow/internal/watch/metrics"
)

// Process holds the settings that ingest, worker and sink share.
type Process struct {
	HTTP   string        `name:"http" placeholder:"ADDR" help:"Serve /metrics, /healthz and /livez here, such as 127.0.0.1:9100."`
	Broker client.Config `embed:""`
	// Shared, if set, is the session of a process that has many such parts.
	Shared *Session `kong:"-"`
}

// Session is a process's connection and monitor.
type Session struct {
	*client.Conn
	Monitor *metrics.Monitor
	shared  bool
}

// IsShared reports whether the session belongs to another part of the process.
func (s *Session) IsShared() bool { return s.shared }

// Start serves the monitor while it waits for the broker. A standstill of the models, or of any if there are none, is a fault.
func (p Process) Start(ctx context.Context, models []string, to feedback.Reporter) (*Session, error) {
	if p.Shared != nil {
		return &Session{Conn: p.Shared.Conn, Monitor: p.Shared.Monitor, shared: true}, nil
	}
	monitor, err := metrics.Start(metrics.Config{Address: p.HTTP, Models: models}, to.Log)
	if err != nil {
		return nil, err
	}
	conn, err := p.Broker.Connect(ctx, to.Log)
	if err != nil {
		monitor.Close()
		return nil, err
	}
	monitor.Watch(conn)
	return &Session{Conn: conn, Monitor: monitor}, nil
}

// Record is told of every batch that the process handles. Its rows are nil if it failed.
func (s *Session) Record(stage, model string, rows *codec.Batch, took time.Duration) {
	memory.MakeRoomFor(rows)
	s.Monitor.Record(stage, model, rows, took)
}

// Close ends the connection and stops the monitor, unless they are shared.
func (s *Session) Close() {
	if !s.shared {
		s.Conn.Close()
		s.Monitor.Close()
	}
}

// AdviseIfIdle names what the broker does have, as a misspelt name would make a process wait for ever.
// It looks once, after the time that processes take to start together. The job may be empty.
func (s *Session) AdviseIfIdle(ctx context.Context, model, job string, to feedback.Reporter) (cancel func() bool) {
	if s.shared { // its owner knows the names
		return func() bool { return false }
	}
	return time.AfterFunc(2*time.Second, func() {
		all, err := s.Models(ctx)
		if err != nil || len(all) == 0 {
			return
		}
		var models, jobs []string
		for _, m := range all {
			models = append(models, m.Name)
			for _, j := range m.Jobs {
				if m.Name == model && (j.Ended || j.Waiting+j.Results > 0) {
					jobs = append(jobs, j.Name)
				}
			}
		}
		switch {
		case !slices.Contains(models, model):
			to.Noticef("there is no model %s yet; the broker has %s", model, words.SomeOf(models))
		case job == "" || job == flow.DefaultJob || slices.Contains(jobs, job):
		case jobs == nil:
			to.Noticef("waiting for the input of job %s", job)
		default:
			to.Noticef("waiting for the input of job %s; these have some: %s", job, words.SomeOf(jobs))
		}
	}).Stop
}

// CheckNames refuses names that a broker cannot hold. It takes pairs of what a name is for, and the name.
func CheckNames(pairs ...string) error {
	for pair := range slices.Chunk(pairs, 2) {
		if err := flow.CheckName(pair[0], pair[1]); err != nil {
			return setting.Invalidf("%w", err)
		}
	}
	return nil
}
