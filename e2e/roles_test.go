package e2e

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/flow"
)

// pushSmallLine is pushLine with flags for the push.
func (r *rig) pushSmallLine(pushFlags string) {
	r.Helper()
	r.write("line.csv", "x,y\n0,1\n1,3\n")
	r.run("kernflow fit ols --samples line.csv --target y --out line.kfm")
	r.run("kernflow model push line line.kfm " + pushFlags)
}

// The other tests show that the roles suffice only if the rig puts commands under them.
func TestTheRigsCommandsHaveTheirRoles(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.monitor = freeAddress(t)
	r.serve("--workers 0")
	for _, line := range []string{"worker", "ingest --model m q.csv", "sink --model m"} {
		r.write("q.csv", "x\n1\n")
		p := r.start(line)
		eventually(t, line+" is logged in", func() bool {
			return strings.Contains(fetch("http://"+r.monitor+"/connz?auth=1"), `"`+strings.Fields(line)[0]+`"`)
		})
		p.kill()
	}
}

func TestTheRolesCarryAJobLargerThanTheResultStream(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.serve("--workers 0 --sync-every 1m")
	r.pushSmallLine("--input-mb 1 --result-mb 1")
	queries, want := lineJob(150_000)
	r.write("q.csv", queries)
	r.start("worker")
	sink := r.start("sink --model line --job j --out out.csv")
	r.run("ingest --model line --job j q.csv")
	r.expect(sink, 0, "150,000 rows")
	r.same(r.read("out.csv"), want)
}

// deadlyModel cuts its worker off in mid-batch, which to all others is a death.
type deadlyModel struct {
	conn    *nats.Conn
	reached atomic.Bool
}

func (m *deadlyModel) Answer(ctx context.Context, _ *codec.Batch) (*codec.Batch, error) {
	m.conn.Close()
	m.reached.Store(true)
	<-ctx.Done()
	return nil, ctx.Err()
}

func (r *rig) loseAWorkerToABatch() {
	conn, err := nats.Connect(r.address(), nats.UserInfo("worker", password))
	r.must(err)
	defer conn.Close()
	bus, err := flow.New(conn, nil)
	r.must(err)
	ctx, stop := context.WithCancel(r.Context())
	defer stop()
	model := &deadlyModel{conn: conn}
	go func() {
		_ = bus.Serve(ctx, flow.WorkerConfig{Load: func([]byte) (flow.Model, error) { return model, nil }})
	}()
	eventually(r, "a worker takes the batch", model.reached.Load)
}

func TestTheWorkersRoleCanGiveUpOnADeadlyBatch(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.serve("--workers 0")
	r.pushSmallLine("--ack-wait 300ms")
	r.write("deadly.csv", "id,x\ndeadly,1\n")
	r.run("ingest --model line deadly.csv")
	for range 6 {
		r.loseAWorkerToABatch()
	}
	r.write("next.csv", "id,x\nnext,2\n")
	r.run("ingest --model line next.csv")
	r.start("worker")
	r.awaitLog(r.start("sink --model line --out out.csv"), "given up")
	r.awaitRow("out.csv", "next")
	r.same(r.read("out.csv"), "id,prediction\nnext,5\n")
}
