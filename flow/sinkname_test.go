package flow_test

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/kernflow/kernflow/flow"
)

func TestSinkNameHasOneOwner(t *testing.T) {
	r, m, xs := newRig(t), echo{Name: "a", Pad: 1000}, upTo(200)
	r.storage.ResultBytes = smallStream
	r.push(m)
	r.startWorker()
	config := flow.SinkConfig{Job: "j", Dir: t.TempDir()}
	owner := r.startSink(config)
	r.awaitSink("j", "")
	refuseOthers := func() {
		for _, dir := range []string{t.TempDir(), ""} {
			r.wantError(r.startSink(flow.SinkConfig{Job: "j", Dir: dir}).wait(), "another sink has that name", config.Dir, "job rm m j --sink default")
		}
	}
	refuseOthers()
	owner.interrupt()
	refuseOthers()

	owner = r.startSink(config)
	r.send(flow.ProducerConfig{Job: "j", BatchRows: 5}, xs...)
	r.wantRows(owner.rows(), m.answers(xs...))
}

func TestCopyOfACheckpointDoesNotRunBesideIt(t *testing.T) {
	r, dir, copied := newRig(t), t.TempDir(), t.TempDir()
	r.push(echo{Name: "a"})
	r.startWorker()
	first := r.startSink(flow.SinkConfig{Dir: dir})
	r.send(flow.ProducerConfig{}, 1)
	first.await(1)
	first.interrupt()
	r.check(os.CopyFS(copied, os.DirFS(dir)))

	first = r.startSink(flow.SinkConfig{Dir: dir})
	r.send(flow.ProducerConfig{}, 2)
	first.await(1)
	r.startSink(flow.SinkConfig{Dir: copied})
	r.wantError(first.wait(), "another sink has that name", copied)
}

func TestGuestTakesNothingFromASink(t *testing.T) {
	skipIfShort(t)
	r, m, xs := newRig(t), echo{Name: "a", Pad: 1000}, upTo(200)
	r.storage.ResultBytes = smallStream
	r.push(m)
	r.startWorker()
	config := flow.SinkConfig{Job: "j", Dir: t.TempDir()}
	owner := r.startSink(config)
	r.awaitSink("j", "")
	owner.interrupt()

	guest := r.startSink(flow.SinkConfig{Job: "j", Guest: true})
	r.send(flow.ProducerConfig{Job: "j", BatchRows: 5}, xs...)
	guest.await(3)
	r.until("the results wait for the owner", func() bool { return strings.Contains(r.status().Blocked, `sink "default"`) })
	r.wantRows(r.startSink(config).rows(), m.answers(xs...))
	// On a busy machine its lease may lapse. It then says so, and never steps over the gap.
	if err := guest.wait(); err != nil {
		r.wantError(err, "are gone")
	} else {
		r.wantRows(guest.rows(), m.answers(xs...))
	}
}

func TestGuestThatHasGoneHoldsNothingBack(t *testing.T) {
	skipIfShort(t)
	r, m, xs := newRig(t), echo{Name: "a", Pad: 1000}, upTo(200)
	r.storage.ResultBytes = smallStream
	r.push(m)
	r.startWorker()
	config := flow.SinkConfig{Job: "j", Guest: true, Dir: t.TempDir()}
	guest := r.startSink(config)
	r.awaitSink("j", "")
	guest.interrupt()

	owner := r.startSink(flow.SinkConfig{Job: "j", Name: "owner"})
	r.awaitSink("j", "owner")
	r.send(flow.ProducerConfig{Job: "j", BatchRows: 5}, xs...)
	r.wantRows(owner.rows(), m.answers(xs...))
	r.wantError(r.startSink(config).wait(), "are gone")
}

func TestRetiredSinkIsWarnedOfAndCanBeRemoved(t *testing.T) {
	skipIfShort(t)
	r, m, xs := newRig(t), echo{Name: "a", Pad: 1000}, upTo(200)
	r.storage.ResultBytes = smallStream
	r.push(m)
	r.startWorker()
	r.wantError(r.RemoveSink(r.ctx, "m", "default", "old"), "has no sink")
	config := flow.SinkConfig{Name: "old", Dir: t.TempDir()}
	old, standing := r.startSink(config), r.startSink(flow.SinkConfig{Name: "standing"})
	r.awaitSink("default", "old")
	r.awaitSink("default", "standing")
	old.interrupt()

	r.send(flow.ProducerConfig{BatchRows: 5}, xs[:20]...)
	r.until("status warns", func() bool {
		return slices.ContainsFunc(r.status().Warnings, func(w string) bool { return strings.Contains(w, "job rm m default --sink old") })
	})
	if blocked := r.status().Blocked; blocked != "" {
		t.Fatalf("the warning came no earlier than the standstill: %s", blocked)
	}
	r.send(flow.ProducerConfig{BatchRows: 5}, xs[20:]...)
	r.until("the model is blocked", func() bool { return strings.Contains(r.status().Blocked, `sink "old"`) })
	r.check(r.RemoveSink(r.ctx, "m", "default", "old"))
	standing.await(len(xs) / 5)
	r.wantRows(standing.interrupt(), m.answers(xs...))
	r.wantError(r.startSink(config).wait(), "are gone")
}

func TestRemoveSinkStopsIt(t *testing.T) {
	r := newRig(t)
	r.push(echo{Name: "a"})
	sink := r.startSink(flow.SinkConfig{Name: "s"})
	r.awaitSink("default", "s")
	r.check(r.RemoveSink(r.ctx, "m", "default", "s"))
	r.wantError(sink.wait(), "was removed")
}
