package e2e

import (
	"fmt"
	"net"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"
)

// embed runs a server that kernflow serve cannot be, such as one without JetStream.
func (r *rig) embed(address, config string) *server.Server {
	r.Helper()
	r.roles = false
	options, err := server.ProcessConfigFile(writeFile(r, r.TempDir(), "nats.conf", fmt.Sprintf("listen: %q\n%s\n", address, config)))
	r.must(err)
	options.NoSigs, options.NoLog, options.StoreDir = true, true, filepath.Join(r.dir, "store")
	s, err := server.NewServer(options)
	r.must(err)
	s.Start()
	r.Cleanup(func() {
		s.Shutdown()
		s.WaitForShutdown()
	})
	eventually(r, "the server listens", func() bool { return s.Addr() != nil })
	return s
}

// runSmallJob uses each kind of client, with the same flags.
func (r *rig) runSmallJob(flags string) {
	r.Helper()
	r.pushSmallLine(flags)
	queries, want := lineJob(100)
	r.write("q.csv", queries)
	r.start("worker " + flags)
	r.run("ingest --model line --learn line.csv " + flags)
	r.run("ingest --model line --job j q.csv " + flags)
	r.same(r.run("sink --model line --job j "+flags), want)
	r.run("kernflow model push line line.kfm --keep-samples " + flags)
	r.run("kernflow status " + flags)
}

func TestADomainIsReachedThroughALeafNode(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	leaves := freeAddress(t)
	hub := r.embed(freeAddress(t), fmt.Sprintf("jetstream { domain: hub }\nleafnodes { listen: %q }", leaves))
	r.embed(r.address(), fmt.Sprintf("leafnodes { remotes: [{url: \"nats://%s\"}] }", leaves))
	// A message above max_payload closes the leaf's connection, and the next comes from another port.
	link := func() string {
		if z, err := hub.Leafz(nil); err == nil && len(z.Leafs) == 1 {
			return net.JoinHostPort(z.Leafs[0].IP, fmt.Sprint(z.Leafs[0].Port))
		}
		return ""
	}
	eventually(t, "the leaf connects", func() bool { return link() != "" })
	first := link()

	// The model is the mean of 3 MB of ones and as many threes.
	const rows, domain = 200_000, " --js-domain hub"
	table := func(y int) string {
		text := []byte("x,y\n")
		for i := range rows {
			text = fmt.Appendf(text, "%d,%d\n", i, y)
		}
		return string(text)
	}
	r.write("ones.csv", table(1))
	r.write("threes.csv", table(3))
	queries, results := wideJob(2500)
	want := regexp.MustCompile(`,\d+\n`).ReplaceAllString(results, ",2\n")
	r.write("q.csv", queries)
	r.write("one.csv", "id,x\na,1\n")
	r.run("kernflow fit lwlr --samples ones.csv --target y --degree 0 --bandwidth 1e9 --out m.kfm")
	r.run("kernflow model push m m.kfm --input-mb 16 --ack-wait 1s" + domain)
	r.run("ingest --model m --learn threes.csv" + domain)
	r.run("ingest --model m --job j --batch-rows 2500 q.csv" + domain)
	worker := r.start("worker" + domain)
	r.same(r.run("sink --model m --job j"+domain), want)

	worker.kill()
	r.run("kernflow model push m m.kfm --keep-samples" + domain)
	r.awaitLog(r.start("worker"+domain), "serving")
	r.same(r.run("kernflow ask --model m one.csv"+domain), "id,prediction\na,2\n")
	r.run("kernflow model pull m live.kfm --live" + domain)
	r.same(r.run("kernflow apply live.kfm --queries one.csv"), "id,prediction\na,2\n")
	for _, line := range []string{"status", "job rm m j", "model rm m"} {
		r.run("kernflow " + line + domain)
	}
	if link() != first {
		t.Error("the leaf lost its connection")
	}
}

// limitedAccount is a configuration whose clients all land in an account with these JetStream limits.
func limitedAccount(limits string) string {
	return fmt.Sprintf("jetstream {}\naccounts { tenant { jetstream { %s }, users: [{user: u, password: p}] } }\nno_auth_user: u", limits)
}

func TestAnAccountMayRequireMaxBytes(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.embed(r.address(), limitedAccount("max_bytes_required: true, max_file: 4GB"))
	r.runSmallJob("")
}

func TestTLSFirst(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.writeCertificate("server")
	r.write("nats.conf", "tls { cert_file: server.crt, key_file: server.key, handshake_first: true }\n")
	r.serve("--config nats.conf --workers 0")
	r.runSmallJob("--tlsfirst --tlsca server.crt")
}

func TestAFailedPushLeavesNoStreams(t *testing.T) {
	t.Parallel()
	for _, limits := range []string{"max_streams: 1", "max_streams: 3", "max_file: 600MB"} {
		t.Run(limits, func(t *testing.T) {
			r := newRig(t)
			s := r.embed(r.address(), limitedAccount(limits))
			r.write("line.csv", "x,y\n0,1\n1,3\n")
			r.run("kernflow fit ols --samples line.csv --target y --out line.kfm")
			r.expect(r.start("kernflow model push line line.kfm"), 1, "line")
			z, err := s.Jsz(nil)
			if r.must(err); z.Streams > 0 {
				t.Errorf("%d streams are left", z.Streams)
			}
		})
	}
}

func TestAServerWithoutJetStreamIsNamed(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.embed(r.address(), "")
	r.write("line.csv", "x,y\n0,1\n1,3\n")
	r.run("kernflow fit ols --samples line.csv --target y --out line.kfm")
	var clients []*process
	for _, line := range []string{"kernflow model push line line.kfm", "kernflow status", "worker", "ingest --model line line.csv", "sink --model line"} {
		clients = append(clients, r.start(line))
	}
	for _, p := range clients {
		r.awaitLog(p, "JetStream")
	}
}

func TestAnOldServerGetsAWarning(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.serve("--workers 0")
	version := regexp.MustCompile(`(?m)^(INFO .*?"version":")[^"]*`) // a second INFO may follow PONG in one read
	for claimed, old := range map[string]bool{"2.9.25": true, "2.10.0": false, "3.0.0": false} {
		address := r.proxy(func(data []byte) []byte { return version.ReplaceAll(data, []byte("${1}"+claimed)) })
		log := r.expect(r.start("kernflow status --server "+address), 0, "").stderr.String()
		if strings.Contains(log, "older than") != old {
			t.Errorf("version %s: %q", claimed, log)
		}
	}
}

func TestAPushIntoAFullLogTakesEffect(t *testing.T) {
	t.Parallel()
	t.Run("single", func(t *testing.T) {
		r := newRig(t)
		r.serve("--workers 0")
		r.pushIntoAFullLog("")
	})
	// A replicated stream of NATS 2.10 remembers the Nats-Msg-Id of a message that it refused, and takes the retry for a duplicate.
	t.Run("cluster", func(t *testing.T) {
		if otherServer() == "" {
			t.Skip("set KERNFLOW_NATS_SERVER to a nats-server of version 2.10 to run this test")
		}
		r := newRig(t)
		r.startCluster(func(_, line string) { r.start(line) })
		r.pushIntoAFullLog("--replicas 3")
	})
}

func (r *rig) pushIntoAFullLog(firstPushFlags string) {
	r.pushSmallLine("--input-mb 1 " + firstPushFlags)
	js := r.jetStream()
	for size := 64 << 10; size > 0; size /= 4 {
		for range 100 {
			if _, err := js.Publish(r.Context(), "kernflow.line.queries.filler", make([]byte, size)); err != nil {
				break
			}
		}
	}
	if m := r.status().Models[0]; int64(m.InputBytes) < m.InputLimit-200 {
		r.Fatalf("the log is not full: %+v", m)
	}
	r.write("steep.csv", "x,y\n0,0\n1,10\n")
	r.run("kernflow fit ols --samples steep.csv --target y --out steep.kfm")
	push := r.start("kernflow model push line steep.kfm")
	eventually(r, "the push waits or ends", func() bool { return push.exited() || strings.Contains(push.stderr.String(), "waiting") })
	r.start("worker")
	r.expect(push, 0, "pushed")
	r.write("q.csv", "id,x\na,1\n")
	r.run("ingest --model line --job j q.csv")
	r.same(r.run("sink --model line --job j"), "id,prediction\na,10\n")
}

// After a kill, servers before 2.12 can leave the workers' ack floor behind for good.
func TestASinkFinishesThroughBrokerKills(t *testing.T) {
	if otherServer() == "" {
		t.Skip("set KERNFLOW_NATS_SERVER to a nats-server of version 2.10 to run this test")
	}
	t.Parallel()
	r := newRig(t)
	broker := r.serve("--workers 0")
	r.pushSmallLine("--ack-wait 1s")
	for range 3 {
		r.start("worker")
	}
	queries, want := lineJob(1000)
	r.write("q.csv", queries)
	for i := range *killsFlag / 3 {
		job := fmt.Sprint("j", i)
		sink := r.start("sink --model line --job " + job + " --out " + job + ".csv")
		ingest := r.start("ingest --model line --batch-rows 2 q.csv --job " + job)
		// The last batches are the ones at risk, as none follows that could move the floor.
		eventually(t, "the job is under way", func() bool { return strings.Contains(r.read(job+".csv"), fmt.Sprint("\nr", 999-i%10*100, ",")) })
		broker.kill()
		broker = r.serve("--workers 0")
		r.expect(ingest, 0, "")
		r.expect(sink, 0, "1,000 rows")
		r.same(r.read(job+".csv"), want)
	}
}

func TestQueriesAreLargeOnlyIfNoServerCanBeLinked(t *testing.T) {
	t.Parallel()
	queries, want := wideJob(3000)
	for name, c := range map[string]struct {
		config string
		large  bool
	}{
		"alone":       {"", true},
		"leaf nodes":  {fmt.Sprintf("leafnodes { listen: %q }", freeAddress(t)), false},
		"max_payload": {"max_payload: 1MB", false},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.roles = false
			r.write("nats.conf", c.config+"\n")
			r.serve("--workers 0 --config nats.conf")
			r.pushLine("")
			r.write("q.csv", queries)
			r.run("ingest --model line --job j --batch-rows 3000 q.csv")
			// The job's end is a message too.
			if m := r.status().Models[0]; (m.Backlog == 2) != c.large {
				t.Errorf("3 MB of rows went in %d messages", m.Backlog-1)
			}
			r.start("worker")
			r.same(r.run("sink --model line --job j"), want)
		})
	}
}

func TestAStreamIsReadExactlyOnceThroughKills(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.roles = false
	r.serve("")
	r.pushLine("")
	r.start("sink --model line --out out.csv")
	js := r.jetStream()
	_, err := js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "PLANT", Subjects: []string{"plant.>"}, Storage: jetstream.MemoryStorage})
	r.must(err)
	const rounds, rows = 5, 300
	line := "ingest --model line nats://" + r.address() + "/plant.rows"
	for round := range rounds {
		// A kill as soon as the broker takes rows comes before their acknowledgement, or just after.
		taken, err := js.Conn().SubscribeSync("kernflow.line.queries.default")
		r.must(err)
		for id := range rows {
			r.must(js.Conn().Publish("plant.rows", fmt.Appendf(nil, `{"id":"r%d","x":%d}`, round*rows+id, id%50)))
		}
		r.must(js.Conn().Flush())
		feed := r.start(line)
		_, err = taken.NextMsg(time.Minute)
		r.must(err)
		feed.kill()
		r.must(taken.Unsubscribe())
	}
	r.start(line)
	r.awaitRow("out.csv", fmt.Sprint("r", rounds*rows-1))
	_, want := lineJob(rounds * rows)
	r.same(r.read("out.csv"), want)
}
