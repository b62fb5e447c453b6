package flow_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/kernflow/kernflow/flow"
)

func (r *rig) statusWithWorkers() flow.ModelStatus {
	r.t.Helper()
	status, err := r.Status(r.ctx)
	r.check(err)
	return status.Models[0]
}

func TestWorkerDeclinesAModelThatItCannotLoad(t *testing.T) {
	r, m, xs := newRig(t), echo{Name: "a"}, upTo(40)
	r.push(m)
	r.serve(r.connect(), flow.WorkerConfig{Load: func([]byte) (flow.Model, error) { return nil, errors.New("from a newer release") }})
	r.send(flow.ProducerConfig{Job: "j", BatchRows: 1}, xs...)
	r.until("status says that no worker can", func() bool {
		blocked := r.statusWithWorkers().Blocked
		return strings.Contains(blocked, "no worker can load") && strings.Contains(blocked, "from a newer release")
	})
	_, _, err := r.ask(1)
	r.wantError(err, "from a newer release")

	r.startWorker()
	r.wantRows(r.collect("j"), m.answers(xs...))
	for _, x := range xs {
		rows, _, err := r.ask(x)
		r.check(err)
		r.wantRows(rows, m.answers(x))
	}
	r.wantNoFailures()
	r.until("status only warns", func() bool {
		status := r.statusWithWorkers()
		return status.Blocked == "" && slices.ContainsFunc(status.Warnings, func(w string) bool { return strings.Contains(w, "left to the others") })
	})
}

func TestModelThatKeepsKillingWorkersIsBlamed(t *testing.T) {
	skipIfShort(t)
	r := newRig(t)
	r.push(echo{Name: "a"})
	r.send(flow.ProducerConfig{Job: "j"}, 1)
	for range 5 {
		c, died := r.connect(), make(chan struct{})
		r.serve(c, flow.WorkerConfig{Memory: 1 << 30, Load: func([]byte) (flow.Model, error) {
			c.conn.Close() // to the broker, this is a death
			close(died)
			return echo{}, nil
		}})
		receive(r, died)
	}
	r.serve(r.connect(), flow.WorkerConfig{Memory: 1 << 30, Load: func([]byte) (flow.Model, error) {
		t.Error("a sixth worker of that size tried the model")
		return echo{}, nil
	}})
	r.until("status blames the model", func() bool { return strings.Contains(r.statusWithWorkers().Blocked, "died while loading") })

	r.serve(r.connect(), flow.WorkerConfig{Memory: 4 << 30})
	r.wantRows(r.collect("j"), []string{"1:a[]"})
}

func TestWorkerServesOnlyItsModels(t *testing.T) {
	r := newRig(t)
	r.push(echo{Name: "a"})
	other := echo{Name: "b"}.pushConfig(r.storage)
	other.Model = "other"
	_, err := r.Push(r.ctx, other)
	r.check(err)
	r.send(flow.ProducerConfig{Job: "j"}, 1)
	r.serve(r.connect(), flow.WorkerConfig{Models: []string{"other"}, Load: func(file []byte) (flow.Model, error) {
		if string(file) != string(other.File) {
			t.Errorf("the worker loaded %s", file)
		}
		return loadWith(nil)(file)
	}})
	r.until("the worker answers its model", func() bool {
		_, _, err := r.Ask(r.ctx, "other", column(1))
		return err == nil
	})
	_, _, err = r.Ask(r.ctx, "m", column(1))
	r.wantIs(err, nats.ErrNoResponders)
	if warnings := r.statusWithWorkers().Warnings; len(warnings) != 1 || !strings.Contains(warnings[0], `no worker serves model "m"`) {
		t.Errorf("status warns %q, want that no worker serves m", warnings)
	}
	r.serve(r.connect(), flow.WorkerConfig{Models: []string{"m"}})
	r.wantRows(r.collect("j"), []string{"1:a[]"})
}

func TestWorkerTakesNothingBeforeItIsReady(t *testing.T) {
	r, m, xs, loading := newRig(t), echo{Name: "a"}, upTo(30), newGate(0)
	defer close(loading.open)
	r.storage.AckWait = 2 * patience // a batch that the slow worker took would never come back
	r.push(m)
	r.startWorker()
	r.serve(r.connect(), flow.WorkerConfig{Slots: 4, Load: func(file []byte) (flow.Model, error) {
		loading.hold(r.ctx, []int64{0})
		return loadWith(nil)(file)
	}})
	receive(r, loading.reached)
	r.send(flow.ProducerConfig{Job: "j", BatchRows: 1}, xs...)
	r.wantRows(r.collect("j"), m.answers(xs...))
	for _, x := range xs {
		rows, _, err := r.ask(x)
		r.check(err)
		r.wantRows(rows, m.answers(x))
	}
}

func TestWorkerThatIsTooOldNeverFailsABatch(t *testing.T) {
	skipIfShort(t)
	r := newRig(t)
	r.push(echo{Name: "new"})
	r.publish("queries.j", "", 0, r.encode(1))
	r.push(echo{Name: "old"}) // a model that cannot be loaded for another reason is given up at this point
	r.send(flow.ProducerConfig{Job: "j"}, 2)
	r.serve(r.connect(), flow.WorkerConfig{Load: func(file []byte) (flow.Model, error) {
		if strings.Contains(string(file), "new") {
			return nil, fmt.Errorf("it has a layer of a newer release: %w", errors.ErrUnsupported)
		}
		return loadWith(nil)(file)
	}})
	r.until("status says why", func() bool { return strings.Contains(r.statusWithWorkers().Blocked, "a layer of a newer release") })
	time.Sleep(5 * time.Second) // longer than giving up takes
	r.startWorker()
	r.wantRows(r.collect("j"), []string{"1:new[]", "2:old[]"})
	r.wantNoFailures()
}

func TestPointerOfANewerVersionIsDeclined(t *testing.T) {
	r := newRig(t)
	r.push(echo{Name: "a"})
	r.publish("model", "", 0, []byte(`{"version":2}`))
	r.publish("queries.j", "", 0, r.encode(1))
	r.startWorker()
	r.until("status says why", func() bool { return strings.Contains(r.statusWithWorkers().Blocked, "a newer kernflow") })
	if r.wantNoFailures(); r.job("j").Waiting != 1 {
		t.Errorf("the job is %+v, want its batch waiting", r.job("j"))
	}
}
