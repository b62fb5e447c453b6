package flow_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/kernflow/kernflow/flow"
)

// replay is the promise at its plainest: one reader that takes the log in order and forgets nothing.
type replay struct {
	name    string
	window  int
	samples []int64
	stamp   flow.Stamp
}

func (p *replay) counted() []int64 {
	if p.window > 0 && len(p.samples) > p.window {
		return p.samples[len(p.samples)-p.window:]
	}
	return p.samples
}

func (p *replay) answer(x int64) string { return fmt.Sprintf("%d:%s%v", x, p.name, p.counted()) }

func TestAnswersMatchAPlainReplayOfTheLog(t *testing.T) {
	t.Parallel()
	seeds, steps := uint64(4), 300
	if testing.Short() {
		seeds, steps = 1, 110
	}
	for seed := range seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { checkAgainstReplay(newRig(t), rand.New(rand.NewPCG(seed, 3)), steps) })
	}
}

func checkAgainstReplay(r *rig, random *rand.Rand, steps int) {
	var log replay
	swap := func(step int) {
		m := echo{Name: fmt.Sprint("v", step), Window: []int{0, 1, 4, 9}[random.IntN(4)]}
		config := m.pushConfig(r.storage)
		config.DiscardSamples = step == 0 || random.IntN(2) != 0
		digest, err := r.Push(r.ctx, config)
		r.check(err)
		next := replay{name: m.Name, window: m.Window, stamp: flow.Stamp{Digest: digest}}
		if !config.DiscardSamples {
			next.samples, next.stamp.LastSample = log.counted(), log.stamp.LastSample
		}
		log = next
	}
	r.storage.InputBytes = smallStream // so that snapshots fall due
	swap(0)
	startWorker := func() *task { return r.serve(r.connect(), flow.WorkerConfig{Slots: 1 + random.IntN(3)}) }
	workers := []*task{startWorker(), startWorker(), startWorker()}
	sink := r.startSink(flow.SinkConfig{Job: "j", Dir: r.t.TempDir()})

	var wantRows []string
	var wantStamps []flow.Stamp
	var repeats []func()
	for step := 1; step <= steps; step++ {
		xs := upTo(1 + random.IntN(3))
		for i := range xs {
			xs[i] += int64(10 * step)
		}
		publish := func(subject string) uint64 {
			again := func() uint64 { return r.publish(subject, "s", step, r.encode(xs...)) }
			repeats = append(repeats, func() { again() })
			return again()
		}
		switch choice := random.IntN(100); {
		case choice < 40:
			stamp := log.stamp
			stamp.Query = publish("queries.j")
			wantStamps = append(wantStamps, stamp)
			for _, x := range xs {
				wantRows = append(wantRows, log.answer(x))
			}
		case choice < 75:
			log.samples, log.stamp.LastSample = append(log.samples, xs...), publish("samples")
		case choice < 83 && len(repeats) > 0:
			repeats[random.IntN(len(repeats))]()
		case choice < 86:
			r.publish("samples", "", 0, []byte("junk"))
		case choice < 90:
			swap(step)
		case choice < 95:
			i := random.IntN(len(workers))
			workers[i].stop()
			workers[i] = startWorker()
		}
		if step%50 == 0 {
			time.Sleep(400 * time.Millisecond) // lets housekeeping trim the log under the workers
		}
	}
	r.publish("queries.j", "", 0, nil)

	r.wantRows(sink.rows(), wantRows)
	for i, result := range sink.results {
		if result.Stamp != wantStamps[i] {
			r.t.Fatalf("batch %d has the stamp %+v, want %+v", i, result.Stamp, wantStamps[i])
		}
	}
	for _, f := range r.status().Failures {
		if f.Job != "" {
			r.t.Errorf("status lists a failure of a healthy batch: %+v", f)
		}
	}
	rows, _, err := r.ask(1)
	r.check(err)
	r.wantRows(rows, []string{log.answer(1)})
}
