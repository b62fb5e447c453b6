package flow_test

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/flow"
	"github.com/kernflow/kernflow/internal/base/setting"
	"github.com/kernflow/kernflow/internal/service/broker"
)

const (
	// maxPayload is small, so that outgrowing it costs little.
	maxPayload = 64 << 10
	// smallStream is the least that a stream may hold.
	smallStream = 64 << 10
	// patience ends a test that hangs. Nothing is timed by it.
	patience = 3 * time.Minute
)

func TestMain(m *testing.M) {
	// The tests mostly wait, so more can run at once than there are cores.
	if err := flag.Set("test.parallel", "16"); err != nil {
		panic(err)
	}
	m.Run()
}

// rig is a broker of its own for one test, with a client. Its model is always named "m".
type rig struct {
	*client
	t       *testing.T
	ctx     context.Context
	config  broker.Config
	server  atomic.Pointer[broker.Broker]
	storage flow.Storage
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	dir := t.TempDir()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	r := &rig{
		t: t, ctx: ctx,
		config:  broker.Config{File: filepath.Join(dir, "nats.conf"), Listen: "127.0.0.1:0", Store: filepath.Join(dir, "store"), SyncEvery: time.Hour},
		storage: flow.Storage{InputBytes: 4 << 20, ResultBytes: 4 << 20, AckWait: 2 * time.Second},
	}
	r.check(os.WriteFile(r.config.File, fmt.Appendf(nil, "max_payload: %d\n", maxPayload), 0o600))
	r.startBroker()
	t.Cleanup(func() {
		cancel()
		r.stopBroker()
	})
	r.client = r.connect()
	return r
}

func (r *rig) startBroker() {
	server, err := broker.Start(r.config)
	r.check(err)
	r.server.Store(server)
}

func (r *rig) stopBroker() {
	if server := r.server.Swap(nil); server != nil {
		server.Stop()
	}
}

// backUp copies the broker's store, and returns the call that puts the copy back.
func (r *rig) backUp() (restore func()) {
	copied := r.t.TempDir()
	r.stopBroker()
	r.check(os.CopyFS(copied, os.DirFS(r.config.Store)))
	r.startBroker()
	return func() {
		r.stopBroker()
		r.check(os.RemoveAll(r.config.Store))
		r.check(os.CopyFS(r.config.Store, os.DirFS(copied)))
		r.startBroker()
	}
}

func (r *rig) check(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) wantError(err error, words ...string) {
	r.t.Helper()
	if err != nil && (strings.Contains(err.Error(), " --") || strings.Contains(err.Error(), "`kernflow ")) {
		r.t.Fatalf("the error %q names a flag or command, which only the command line may do", err)
	}
	for _, word := range words {
		if err == nil || !strings.Contains(setting.WithFlags(err), word) {
			r.t.Fatalf("got the error %v, want one with %q", err, word)
		}
	}
}

func (r *rig) wantIs(err, want error) {
	r.t.Helper()
	if !errors.Is(err, want) {
		r.t.Fatalf("got the error %v, want %v", err, want)
	}
}

func (r *rig) wantRows(got, want []string) {
	r.t.Helper()
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			r.t.Fatalf("row %d is %.200q, want %.200q", i, got[i], want[i])
		}
	}
	if len(got) != len(want) {
		r.t.Fatalf("got %d rows, want %d", len(got), len(want))
	}
}

func (r *rig) until(what string, holds func() bool) {
	r.t.Helper()
	for !holds() {
		if r.ctx.Err() != nil {
			r.t.Fatalf("gave up waiting until %s", what)
		}
		time.Sleep(75 * time.Millisecond)
	}
}

func receive[T any](r *rig, from <-chan T) (value T) {
	r.t.Helper()
	select {
	case value = <-from:
	case <-r.ctx.Done():
		r.t.Fatal("gave up waiting")
	}
	return value
}

// client is one connection, over a link that can be cut.
type client struct {
	*flow.Bus
	conn   *nats.Conn
	server *atomic.Pointer[broker.Broker]
	// cutAt cuts the link once, in place of the next write that holds this text.
	cutAt atomic.Pointer[string]

	mu     sync.Mutex
	socket net.Conn
	isCut  bool
	log    strings.Builder
}

func (r *rig) connect() *client {
	c := &client{server: &r.server}
	var err error
	c.conn, err = nats.Connect(r.server.Load().Address(), nats.SetCustomDialer(c), nats.MaxReconnects(-1),
		nats.ReconnectWait(10*time.Millisecond), nats.ReconnectJitter(0, 0), nats.Timeout(patience),
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {})) // cut links are expected
	r.check(err)
	r.t.Cleanup(c.conn.Close)
	c.Bus, err = flow.New(c.conn, slog.New(slog.NewTextHandler(c, nil)))
	r.check(err)
	return c
}

// Dial follows the rig's broker to the port that it has now.
func (c *client) Dial(network, _ string) (_ net.Conn, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	server := c.server.Load()
	if c.isCut || server == nil {
		return nil, errors.New("the broker is out of reach")
	}
	c.socket, err = net.Dial(network, server.Address())
	return cuttable{c.socket, c}, err
}

type cuttable struct {
	net.Conn
	client *client
}

func (c cuttable) Write(data []byte) (int, error) {
	if text := c.client.cutAt.Load(); text != nil && strings.Contains(string(data), *text) {
		c.client.setCut(true)
		c.client.cutAt.Store(nil)
	}
	return c.Conn.Write(data)
}

func (c *client) setCut(cut bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.isCut = cut; cut {
		_ = c.socket.Close()
	}
}

func (c *client) Write(line []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.log.Write(line)
}

func (c *client) logged(text string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return strings.Contains(c.log.String(), text)
}

// requests counts the messages that the client sends during a call.
func (c *client) requests(call func()) uint64 {
	before := c.conn.Stats().OutMsgs
	call()
	return c.conn.Stats().OutMsgs - before
}

// task is a call that runs beside the test, and ends with it.
type task struct {
	rig  *rig
	stop context.CancelFunc
	done chan struct{}
	err  error
}

func (r *rig) background(call func(context.Context) error) *task {
	ctx, stop := context.WithCancel(r.ctx)
	k := &task{rig: r, stop: stop, done: make(chan struct{})}
	go func() {
		defer close(k.done)
		k.err = call(ctx)
	}()
	r.t.Cleanup(func() {
		stop()
		<-k.done
	})
	return k
}

func (k *task) wait() error {
	k.rig.t.Helper()
	receive(k.rig, k.done)
	return k.err
}

func (r *rig) serve(c *client, config flow.WorkerConfig) *task {
	if config.Load == nil {
		config.Load = loadWith(nil)
	}
	return r.background(func(ctx context.Context) error { return c.Serve(ctx, config) })
}

func (r *rig) startWorker() { r.serve(r.connect(), flow.WorkerConfig{}) }

// push installs a model that has learned nothing.
func (r *rig) push(m echo) string {
	r.t.Helper()
	config := m.pushConfig(r.storage)
	config.DiscardSamples = true
	digest, err := r.Push(r.ctx, config)
	r.check(err)
	return digest
}

func (r *rig) producer(config flow.ProducerConfig) *flow.Producer {
	r.t.Helper()
	config.Model = "m"
	p, err := r.NewProducer(r.ctx, config)
	r.check(err)
	return p
}

// send is a producer's whole life.
func (r *rig) send(config flow.ProducerConfig, xs ...int64) {
	r.t.Helper()
	p := r.producer(config)
	r.check(p.Send(r.ctx, column(xs...)))
	r.check(p.Finish(r.ctx))
}

// publish is a client that knows only docs/reference/wire.md. It returns the message's place in the log.
func (r *rig) publish(subject, source string, batch int, payload []byte) uint64 {
	r.t.Helper()
	js, err := jetstream.New(r.conn)
	r.check(err)
	msg := &nats.Msg{Subject: "kernflow.m." + subject, Data: payload}
	if source != "" {
		msg.Header = nats.Header{"Kernflow-Source": {source}, "Kernflow-Batch": {fmt.Sprint(batch)}}
	}
	for {
		ack, err := js.PublishMsg(r.ctx, msg)
		if err == nil {
			return ack.Sequence
		}
		r.wantError(err, "maximum bytes")
		time.Sleep(20 * time.Millisecond)
	}
}

func (r *rig) encode(xs ...int64) []byte {
	payload, err := codec.Encode(column(xs...))
	r.check(err)
	return payload
}

func (r *rig) status() flow.ModelStatus {
	r.t.Helper()
	models, err := r.Models(r.ctx)
	r.check(err)
	if len(models) != 1 {
		r.t.Fatalf("the broker has %d models, want 1", len(models))
	}
	return models[0]
}

func (r *rig) job(name string) flow.JobStatus {
	jobs := r.status().Jobs
	if i := slices.IndexFunc(jobs, func(j flow.JobStatus) bool { return j.Name == name }); i >= 0 {
		return jobs[i]
	}
	return flow.JobStatus{}
}

func (r *rig) wantNoFailures() {
	r.t.Helper()
	if failures := r.status().Failures; len(failures) > 0 {
		r.t.Fatalf("status lists the failures %+v", failures)
	}
}

// ask waits for a worker to listen.
func (r *rig) ask(xs ...int64) (rows []string, stamp flow.Stamp, err error) {
	r.t.Helper()
	var answer *codec.Batch
	r.until("a worker listens", func() bool {
		answer, stamp, err = r.Ask(r.ctx, "m", column(xs...))
		return !errors.Is(err, nats.ErrNoResponders)
	})
	if err == nil {
		rows = texts(answer)
	}
	return rows, stamp, err
}

// collector is a running sink. Its results may be read once it has ended.
type collector struct {
	*task
	results []flow.Result
	// written counts them meanwhile.
	written atomic.Int64
}

func (r *rig) startSink(config flow.SinkConfig) *collector {
	c := &collector{}
	config.Model = "m"
	config.Write = func(result flow.Result) error {
		c.results = append(c.results, result)
		c.written.Add(1)
		return nil
	}
	c.task = r.background(func(ctx context.Context) error { return r.Collect(ctx, config) })
	return c
}

func (r *rig) awaitSink(job, name string) {
	r.until("the sink has started", func() bool {
		return slices.ContainsFunc(r.job(job).Sinks, func(s flow.SinkStatus) bool { return s.Name == cmp.Or(name, "default") })
	})
}

func (c *collector) await(results int) {
	c.rig.t.Helper()
	c.rig.until("the sink has its results", func() bool { return c.written.Load() >= int64(results) })
}

// interrupt stops a sink whose job goes on, and returns its rows.
func (c *collector) interrupt() []string {
	c.rig.t.Helper()
	c.stop()
	c.rig.wantIs(c.wait(), context.Canceled)
	c.err = nil
	return c.rows()
}

// rows waits for the job's end. A failed batch shows as the one row "failed".
func (c *collector) rows() (rows []string) {
	c.rig.t.Helper()
	c.rig.check(c.wait())
	for _, result := range c.results {
		if result.Err != nil {
			c.rig.t.Logf("batch %d failed: %v", result.Query, result.Err)
			rows = append(rows, "failed")
		} else {
			rows = append(rows, texts(result.Rows)...)
		}
	}
	return rows
}

func (r *rig) collect(job string) []string {
	r.t.Helper()
	return r.startSink(flow.SinkConfig{Job: job}).rows()
}

// skipIfShort marks a test that waits for seconds, or takes many round trips.
func skipIfShort(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
}
