package e2e

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/kernflow/kernflow/internal/base/effort"
)

var (
	killsFlag = flag.Int("kills", effort.Cases(30), "least number of kills in TestNothingIsLostThroughKills")
	seedFlag  = flag.Uint64("seed", 1, "seed of the kill tests")
)

const liveWindow = 300

// liveJob alternates samples and queries. Its model is the mean of the newest
// targets, so the right answers follow from the files alone.
type liveJob struct {
	*rig
	rng     *rand.Rand
	targets []float64
	rounds  int
	rows    int
	want    strings.Builder
}

func newLiveJob(r *rig) *liveJob {
	j := &liveJob{rig: r, rng: rand.New(rand.NewPCG(*seedFlag, 1))}
	j.want.WriteString("id,prediction\n")
	j.writeSamples("history.csv", 100)
	r.run(fmt.Sprint("kernflow fit lwlr --samples history.csv --target y --degree 0 --bandwidth 1e9 --out m.kfm --window ", liveWindow))
	return j
}

func (j *liveJob) writeSamples(name string, n int) {
	text := []byte("x,y\n")
	for range n {
		j.targets = append(j.targets, float64(j.rng.IntN(1e6)))
		text = fmt.Appendf(text, "%v,%v\n", j.rng.Float64(), j.targets[len(j.targets)-1])
	}
	j.write(name, string(text))
}

// nextRound writes more input, and returns the commands that send it.
func (j *liveJob) nextRound() []string {
	j.rounds++
	samples, queries := fmt.Sprint("s", j.rounds, ".csv"), fmt.Sprint("q", j.rounds, ".csv")
	j.writeSamples(samples, 30+j.rng.IntN(150))
	newest, sum := j.targets[max(len(j.targets)-liveWindow, 0):], 0.0
	for _, y := range newest {
		sum += y
	}
	text := []byte("id,x\n")
	for range 200 + j.rng.IntN(400) {
		j.rows++
		text = fmt.Appendf(text, "r%d,0.5\n", j.rows)
		fmt.Fprintf(&j.want, "r%d,%v\n", j.rows, sum/float64(len(newest)))
	}
	j.write(queries, string(text))
	return []string{"ingest --model m --learn " + samples, "ingest --model m " + queries}
}

// chaos keeps processes running, and kills them.
type chaos struct {
	*rig
	mu     sync.Mutex
	lines  map[string]string
	alive  map[string]*process
	counts map[string]int
	kills  atomic.Int64
}

func newChaos(r *rig) *chaos {
	return &chaos{rig: r, lines: map[string]string{}, alive: map[string]*process{}, counts: map[string]int{}}
}

func (c *chaos) keep(role, line string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lines[role], c.alive[role] = line, c.start(line)
}

func (c *chaos) kill(role string, downtime time.Duration) {
	c.mu.Lock()
	p, line := c.alive[role], c.lines[role]
	c.mu.Unlock()
	if p == nil {
		return
	}
	if p.kill(); p.ProcessState.Exited() {
		if role != "ingest" {
			c.Errorf("%s ended by itself:\n%s", role, &p.stderr)
		}
		return
	}
	c.kills.Add(1)
	c.counts[strings.TrimRight(role, "0123456789")]++
	if role != "ingest" {
		time.Sleep(downtime)
		c.keep(role, line)
	}
}

// finish runs an ingest to its end, each time with another batch size.
func (c *chaos) finish(line string, rng *rand.Rand) {
	for {
		c.keep("ingest", fmt.Sprint(line, " --batch-rows ", 5+rng.IntN(25)))
		c.mu.Lock()
		p := c.alive["ingest"]
		c.mu.Unlock()
		eventually(c, line+" ends", p.exited)
		if p.ProcessState.Exited() {
			c.expect(p, 0, "")
			return
		}
	}
}

// play sends rounds while strike kills, until enough is true. Then the sink's file must be right.
func (c *chaos) play(job *liveJob, enough func() bool, strike func(*rand.Rand)) {
	for _, worker := range []string{"worker1", "worker2", "worker3"} {
		c.keep(worker, "worker")
	}
	c.keep("sink", "sink --model m --out out.csv")
	ctx, calm := context.WithCancel(context.Background())
	var striking sync.WaitGroup
	defer striking.Wait()
	defer calm()
	striking.Go(func() {
		for rng := rand.New(rand.NewPCG(*seedFlag, 2)); ctx.Err() == nil; {
			time.Sleep(time.Duration(rng.IntN(300)) * time.Millisecond)
			strike(rng)
		}
	})
	for rng := rand.New(rand.NewPCG(*seedFlag, 3)); !enough() && !c.Failed(); {
		for _, line := range job.nextRound() {
			c.finish(line, rng)
		}
	}
	calm()
	striking.Wait()
	eventually(c, "the last row is written", func() bool {
		if sink := c.alive["sink"]; sink.exited() {
			c.Fatalf("the sink ended:\n%s", &sink.stderr)
		}
		return strings.Contains(c.read("out.csv"), fmt.Sprint("r", job.rows, ","))
	})
	c.same(c.read("out.csv"), job.want.String())
	if failures := c.status().Models[0].Failures; len(failures) > 0 {
		c.Errorf("healthy batches failed: %v", failures)
	}
	c.Logf("%d rows in %d rounds, through %d kills: %v", job.rows, job.rounds, c.kills.Load(), c.counts)
}

func TestNothingIsLostThroughKills(t *testing.T) {
	if testing.Short() {
		t.Skip("the processes are not built with the race detector")
	}
	t.Parallel()
	c := newChaos(newRig(t))
	job := newLiveJob(c.rig)
	c.keep("broker", c.brokerLine("--workers 0"))
	c.run("kernflow model push m m.kfm --ack-wait 1s --result-mb 1")
	c.play(job, func() bool { return c.kills.Load() >= int64(*killsFlag) && job.rounds >= 4 }, func(rng *rand.Rand) {
		c.kill([]string{"broker", "worker1", "worker2", "worker3", "sink", "sink", "ingest", "ingest"}[rng.IntN(8)], 0)
	})

	calm := newRig(t)
	undisturbed := newLiveJob(calm)
	calm.serve("--sync-every 1m")
	calm.run("kernflow model push m m.kfm")
	calm.start("sink --model m --out out.csv")
	for range job.rounds {
		for _, line := range undisturbed.nextRound() {
			calm.run(line)
		}
	}
	eventually(t, "the undisturbed run ends", func() bool { return strings.Contains(calm.read("out.csv"), fmt.Sprint("r", job.rows, ",")) })
	c.same(c.read("out.csv"), calm.read("out.csv"))
}

func TestNothingIsLostWhenAClusterLosesItsLeader(t *testing.T) {
	if testing.Short() {
		t.Skip("the processes are not built with the race detector")
	}
	t.Parallel()
	c := newChaos(newRig(t))
	c.startCluster(c.keep)
	job := newLiveJob(c.rig)
	c.run("kernflow model push m m.kfm --ack-wait 1s --replicas 3")
	if replicas := c.status().Models[0].Replicas; replicas != 3 {
		t.Fatalf("the log has %d replicas", replicas)
	}
	conn, err := nats.Connect(c.address(), nats.MaxReconnects(-1))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()

	// Each leader falls only after the job has got on under it.
	var rounds, leadersLost, roundsAtLoss atomic.Int64
	c.play(job, func() bool {
		return rounds.Add(1) > roundsAtLoss.Load()+2 && leadersLost.Load() >= int64(1+*killsFlag/30)
	}, func(rng *rand.Rand) {
		if rounds.Load() > roundsAtLoss.Load()+1 && leadersLost.Load() < int64(1+*killsFlag/30) {
			if leader := logLeader(conn); leader != "" {
				c.kill(leader, time.Second)
				roundsAtLoss.Store(rounds.Load())
				leadersLost.Add(1)
			}
		}
		time.Sleep(500 * time.Millisecond)
		c.kill([]string{"worker1", "worker2", "sink", "ingest"}[rng.IntN(4)], 0)
	})
}

func logLeader(conn *nats.Conn) string {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	js, _ := jetstream.New(conn)
	name, err := js.StreamNameBySubject(ctx, "kernflow.m.model")
	if err != nil {
		return ""
	}
	stream, err := js.Stream(ctx, name)
	if err != nil {
		return ""
	}
	return stream.CachedInfo().Cluster.Leader
}
