package e2e

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// sendReadings publishes JSON objects to the feed of the model m. The header may be nil.
func (r *rig) sendReadings(js jetstream.JetStream, header nats.Header, objects ...string) {
	r.Helper()
	_, err := js.PublishMsg(r.Context(), &nats.Msg{Subject: "kernflow.m.readings", Header: header, Data: []byte("[" + strings.Join(objects, ",") + "]")})
	r.must(err)
}

// delivery is one message of a gateway. It is sent in the order of due, which is in minutes of the history.
type delivery struct {
	gateway, batch int
	due            float64
	objects        []string
}

// gatewayTags has the tags of each gateway. Every tag is read each minute.
var gatewayTags = [][]string{{"a"}, {"b", "c"}, {"d"}}

// scatter returns a history of two units as a clean file, and as the messages of gateways that fall behind and repeat themselves.
func scatter(rng *rand.Rand, from, minutes int) (file string, messages []delivery) {
	var lines []string
	for gateway, tags := range gatewayTags {
		due := 0.0
		for minute, batch := 0, 1; minute < minutes; batch++ {
			d := delivery{gateway: gateway, batch: batch}
			for end := min(minute+1+rng.IntN(4), minutes); minute < end; minute++ {
				at := plantStart.Add(time.Duration(from+minute) * time.Minute).Format(time.RFC3339)
				for _, unit := range []string{"north", "south"} {
					for _, tag := range tags {
						value := fmt.Sprintf("%.4f", rng.NormFloat64())
						lines = append(lines, strings.Join([]string{at, unit, tag, value}, ",")+"\n")
						d.objects = append(d.objects, fmt.Sprintf(`{"ts":%q,"unit":%q,"tag":%q,"value":%s}`, at, unit, tag, value))
					}
				}
			}
			// A gateway keeps its own order, so an outage also holds up the messages after it.
			if due = max(due, float64(minute)+rng.Float64()); rng.IntN(12) == 0 {
				due += 40 * rng.Float64()
			}
			d.due = due
			if messages = append(messages, d); rng.IntN(6) == 0 {
				d.due += 10 * rng.Float64()
				messages = append(messages, d)
			}
		}
	}
	slices.Sort(lines)
	slices.SortStableFunc(messages, func(a, b delivery) int { return cmp.Compare(a.due, b.due) })
	return "ts,unit,tag,value\n" + strings.Join(lines, ""), messages
}

// fitGateways fits m.kfm, each of whose predictions depends on every tag and lag.
func (r *rig) fitGateways(run func(string) string, rng *rand.Rand, flags string) {
	history, _ := scatter(rng, 0, 100)
	labels := "ts,unit,y\n"
	for i := range 200 {
		labels += fmt.Sprintf("%s,%s,%.4f\n", plantStart.Add(time.Duration(i/2)*time.Minute).Format(time.RFC3339), []string{"north", "south"}[i%2], rng.NormFloat64())
	}
	r.write("history.csv", history)
	r.write("lab.csv", labels)
	run("kernflow fit ols --samples history.csv --labels lab.csv --target y --time ts --by unit --tags tag,value --every 1m --hold 5m --lags 1,3 --out m.kfm " + flags)
}

// awaitTable waits until a sink's file has as many rows as a table, and compares them. Groups may come in any order.
func (r *rig) awaitTable(name, want string) {
	r.Helper()
	eventually(r, name+" has all its rows", func() bool { return strings.Count(r.read(name), "\n") >= strings.Count(want, "\n") })
	sorted := func(table string) string {
		lines := slices.Collect(strings.Lines(table))
		slices.Sort(lines[1:])
		return strings.Join(lines, "")
	}
	r.same(sorted(r.read(name)), sorted(want))
}

func TestAScatteredHistoryGivesTheRowsOfItsFile(t *testing.T) {
	t.Parallel()
	// Gateways either name themselves and number their batches, or share a connection that does neither.
	for stream, name := range []string{"named", "nameless"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c, rng := newChaos(newRig(t)), rand.New(rand.NewPCG(*seedFlag, uint64(stream)))
			c.roles = false
			c.fitGateways(c.run, rng, "--lateness 10m")
			file, messages := scatter(rng, 1000, 400)
			c.write("clean.csv", file)
			c.serve("--workers 0 --sync-every 1m")
			// So small a feed has many snapshots.
			c.run("kernflow model push m m.kfm --ack-wait 500ms --input-mb 2")
			c.keep("worker1", "worker")
			c.keep("worker2", "worker")
			c.start("sink --model m --out live.csv")
			js := c.jetStream()
			for i, d := range messages {
				var header nats.Header
				if name == "named" {
					header = nats.Header{"Kernflow-Source": {fmt.Sprint("gateway", d.gateway)}, "Kernflow-Batch": {fmt.Sprint(d.batch)}}
				}
				c.sendReadings(js, header, d.objects...)
				time.Sleep(time.Duration(rng.IntN(5)) * time.Millisecond)
				if i%50 == 49 {
					c.kill(fmt.Sprint("worker", 1+rng.IntN(2)), 0)
				}
				if i%120 == 100 {
					c.run("kernflow model push m m.kfm" + []string{"", " --discard-samples"}[i/120%2])
				}
			}
			c.awaitTable("live.csv", c.run("kernflow apply m.kfm --queries clean.csv"))
			if m := c.status().Models[0]; m.Failed > 0 || m.Blocked != "" {
				t.Errorf("there are the failures %v, and the model is blocked by %q", m.Failures, m.Blocked)
			}
		})
	}
}

func TestAFeedOfTheReleasedWorkerCarriesOn(t *testing.T) {
	r, rng := newMixedRig(t), rand.New(rand.NewPCG(1, 1))
	r.serve("--workers 0 --sync-every 1m")
	r.fitGateways(r.runOld, rng, "")
	file, _ := scatter(rng, 1000, 600)
	lines := slices.Collect(strings.Lines(file))
	send := func(from, to int) {
		r.write("next.csv", lines[0]+strings.Join(lines[from:to], ""))
		r.runOld("ingest --model m --batch-rows 40 next.csv")
	}
	r.write("clean.csv", file)
	r.runOld("kernflow model push m m.kfm --ack-wait 1s --input-mb 1")
	r.start("sink --model m --out live.csv")
	old := r.startOld("worker")
	send(1, 4004) // it ends in the middle of a row
	eventually(t, "the readings are joined", func() bool { return r.status().Models[0].Backlog == 0 })
	old.kill()
	send(4004, len(lines))
	r.start("worker")
	r.awaitTable("live.csv", r.run("kernflow apply m.kfm --queries clean.csv"))

	// A row that the released worker made still waits for its label.
	r.write("label.csv", "ts,unit,y\n"+plantStart.Add(1010*time.Minute).Format(time.RFC3339)+",north,0.5\n")
	r.run("ingest --model m --learn label.csv")
	eventually(t, "the label is a sample", func() bool { return r.status().Models[0].SampleBatches == 1 })
}

func TestAFeedThatDiscardsReadingsIsUnhealthyUntilItStops(t *testing.T) {
	t.Parallel()
	r, address := newRig(t), freeAddress(t)
	r.roles = false
	r.write("history.csv", "t,x,y\n1,1,1\n2,2,2\n3,5,5\n4,1,1\n")
	r.run("kernflow fit ols --samples history.csv --target y --time t --every 1s --lateness 1s --out m.kfm")
	r.serve("--sync-every 1m --http " + address)
	r.run("kernflow model push m m.kfm")
	js, now := r.jetStream(), time.Now().Unix()-10_000
	health := func() string { return fetch("http://" + address + "/healthz") }
	send := func(at int64) { r.sendReadings(js, nil, fmt.Sprintf(`{"t":%d,"x":1}`, at)) }
	for range 5 {
		now++
		send(now)
	}
	wrong := time.Date(2199, 1, 1, 0, 0, 0, 0, time.UTC).Unix()
	eventually(t, "health and status name the feed", func() bool {
		wrong++
		send(wrong)
		return strings.Contains(health(), `feed of model "m"`) && strings.Contains(r.status().Models[0].Blocked, "far ahead")
	})
	eventually(t, "it is healthy again", func() bool {
		now++
		send(now)
		return health() == "ok\n"
	})
}

// startSmallWorker starts a worker that may use 512 MiB.
func (r *rig) startSmallWorker() *process {
	limiter, err := exec.LookPath("prlimit")
	if err != nil {
		r.Skip("limiting a worker's memory takes prlimit")
	}
	return r.startCommand(exec.Command(limiter, fmt.Sprint("--data=", 512<<20), command("worker").Path))
}

func TestTheRowsOfALongGapDoNotKillAWorker(t *testing.T) {
	t.Parallel()
	const units, start = 50, 1772323200
	r, history := newRig(t), "t,unit,a,b,c,d,e,f,g,h,y\n"
	r.roles = false
	rng := rand.New(rand.NewPCG(1, 1))
	for i := range 20 * units {
		history += fmt.Sprint(start-1000+i/units, ",u", i%units)
		for range 9 {
			history += fmt.Sprintf(",%.3f", rng.Float64())
		}
		history += "\n"
	}
	r.write("history.csv", history)
	r.run("kernflow fit ols --samples history.csv --target y --by unit --time t --every 1s --hold 1d --lateness 1s --out m.kfm")
	r.serve("--workers 0 --sync-every 1m")
	r.run("kernflow model push m m.kfm")
	worker, js := r.startSmallWorker(), r.jetStream()
	r.start("sink --model m --out live.csv")
	for _, second := range []int{0, 1, 2, 2 * 86400, 2*86400 + 1, 2*86400 + 2} {
		var objects []string
		for unit := range units {
			objects = append(objects, fmt.Sprintf(`{"t":%d,"unit":"u%d","a":1,"b":1,"c":1,"d":1,"e":1,"f":1,"g":1,"h":1}`, start+second, unit))
		}
		r.sendReadings(js, nil, objects...)
	}
	eventually(t, "the gap's rows come", func() bool {
		if worker.exited() {
			t.Fatalf("the worker died:\n%.1000s", &worker.stderr)
		}
		return strings.Count(r.read("live.csv"), "\n") > 100_000
	})
}
