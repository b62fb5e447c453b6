package local

import (
	"context"
	"crypto/rand"
	"errors"
	"runtime"
	"strings"
	"time"

	"github.com/kernflow/kernflow/flow"
	"github.com/kernflow/kernflow/internal/base/feedback"
	"github.com/kernflow/kernflow/internal/compute/memory"
	"github.com/kernflow/kernflow/internal/model"
	"github.com/kernflow/kernflow/internal/service/broker"
	"github.com/kernflow/kernflow/internal/service/client"
	"github.com/kernflow/kernflow/internal/service/served"
)

// deployment is a job's model on a broker.
type deployment struct {
	*client.Conn
	name string
	// batchRows is 0 for the producer's default.
	batchRows int
	// work runs until its context ends, or returns at once if the workers are other processes.
	work  func(context.Context) error
	close func()
}

func (j Job) deploy(ctx context.Context, m *model.Model, to feedback.Reporter) (*deployment, error) {
	if j.Broker.Server == "" {
		return deployInProcess(ctx, m)
	}
	return j.deployOnServer(ctx, m, to)
}

// deployInProcess starts a broker in memory, for a worker in this process.
func deployInProcess(ctx context.Context, m *model.Model) (*deployment, error) {
	server, err := broker.StartPrivate()
	if err != nil {
		return nil, err
	}
	conn, err := client.Config{}.Embedded(server, nil)
	if err != nil {
		server.Stop()
		return nil, err
	}
	d := &deployment{Conn: conn, name: "local"}
	// With no other workers to share with, long batches are the more efficient.
	d.batchRows = int(min(max(time.Duration(runtime.GOMAXPROCS(0))*time.Second/max(m.Cost(), 1), 64), 1<<16))
	d.work = func(ctx context.Context) error {
		return conn.Serve(ctx, flow.WorkerConfig{Slots: 2, Load: func([]byte) (flow.Model, error) { return m, nil }})
	}
	d.close = func() {
		conn.Close()
		server.Stop()
	}
	// Small streams bound the memory of a run, however slow its output. An eighth of one
	// holds a whole batch of narrow rows, and they must hold some of the widest.
	columns := int64(len(m.Features) + len(m.Results()))
	size := 12<<20 + 8*256*columns
	// A message has a cost for each column, which in a wide table only some hundreds of rows outweigh.
	size = max(size, min(8*512*8*columns, int64(memory.Affordable(48<<20))))
	storage := flow.Storage{InMemory: true, InputBytes: size, ResultBytes: size, AckWait: time.Hour}
	// The worker has the model already, so its file stays empty.
	if _, err := conn.Push(ctx, flow.PushConfig{Model: d.name, Description: served.Describe(m), Storage: storage}); err != nil {
		d.close()
		return nil, err
	}
	return d, nil
}

// deployOnServer pushes the model under a name of its own, which close removes.
func (j Job) deployOnServer(ctx context.Context, m *model.Model, to feedback.Reporter) (*deployment, error) {
	file, err := m.Encode()
	if err != nil {
		return nil, err
	}
	conn, err := j.Broker.Connect(ctx, to.Log)
	if err != nil {
		return nil, err
	}
	d := &deployment{Conn: conn, name: "run-" + strings.ToLower(rand.Text()[:10])}
	d.work = func(ctx context.Context) error {
		if workers, err := conn.Workers(ctx); err == nil && len(workers) == 0 && conn.IsConnected() {
			to.Log.Warn("waiting for a worker; start one with `worker`")
		}
		return nil
	}
	d.close = func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 3*time.Second)
		defer cancel()
		if err := conn.RemoveModel(ctx, d.name); err != nil && !errors.Is(err, flow.ErrNoModel) {
			to.Noticef("the job's model is still on the broker; remove it with `kernflow model rm %s`", d.name)
		}
		conn.Close()
	}
	storage := flow.Storage{InputBytes: 128 << 20, ResultBytes: 128 << 20, Replicas: j.Replicas}
	if _, err := conn.Push(ctx, flow.PushConfig{Model: d.name, File: file, Description: served.Describe(m), Storage: storage}); err != nil {
		d.close()
		return nil, err
	}
	return d, nil
}
