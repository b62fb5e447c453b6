package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// feedRig starts a broker that syncs every write, a sink, and the model line.
func feedRig(b *testing.B) (r *rig, js jetstream.JetStream) {
	r = newRig(b)
	r.roles = false
	r.serve("")
	r.pushLine("")
	r.start("sink --model line --out out.csv")
	return r, r.jetStream()
}

// BenchmarkFeedRate times one-row messages up to the last result in the sink's file. Those of a stream are stored beforehand.
func BenchmarkFeedRate(b *testing.B) {
	const messages = 100_000
	for _, kind := range []string{"subject", "stream"} {
		b.Run(kind, func(b *testing.B) {
			r, js := feedRig(b)
			send := func() {
				for id := range messages {
					r.must(js.Conn().Publish("plant.rows", lineObject(id)))
					if id%1000 == 0 {
						_, err := js.AccountInfo(b.Context()) // so that a stream keeps up
						r.must(err)
					}
				}
			}
			line := "ingest --model line nats://" + r.address() + "/plant.rows"
			if kind == "stream" {
				_, err := js.CreateStream(b.Context(), jetstream.StreamConfig{Name: "PLANT", Subjects: []string{"plant.>"}, Storage: jetstream.MemoryStorage})
				r.must(err)
				send()
				send = func() { r.start(line) }
			} else {
				r.awaitLog(r.start(line), "subscribed")
			}
			start := time.Now()
			send()
			r.awaitRow("out.csv", fmt.Sprint(messages-1))
			b.ReportMetric(messages/time.Since(start).Seconds(), "messages/s")
			if lines := strings.Count(r.read("out.csv"), "\n"); lines != messages+1 {
				b.Errorf("the file has %d lines", lines)
			}
		})
	}
}

// BenchmarkFeedLatency sends a row a second, and times each until it is in the sink's file.
func BenchmarkFeedLatency(b *testing.B) {
	for _, kind := range []string{"subject", "pipe"} {
		b.Run(kind, func(b *testing.B) {
			r, js := feedRig(b)
			send := func(id int) { r.must(js.Conn().Publish("plant.rows", lineObject(id))) }
			if kind == "pipe" {
				cmd := command("ingest", "--model", "line", "--source", "log", "-")
				pipe, err := cmd.StdinPipe()
				r.must(err)
				r.startCommand(cmd)
				fmt.Fprintln(pipe, "id,x")
				send = func(id int) { fmt.Fprintf(pipe, "%d,%[1]d\n", id) }
			} else {
				r.awaitLog(r.start("ingest --model line nats://"+r.address()+"/plant.rows"), "subscribed")
			}
			size := func() int64 {
				info, err := os.Stat(filepath.Join(r.dir, "out.csv"))
				if err != nil {
					return 0
				}
				return info.Size()
			}
			var times []time.Duration
			for id := range 15 {
				time.Sleep(time.Second)
				before, start := size(), time.Now()
				for send(id); size() == before && time.Since(start) < time.Minute; {
					time.Sleep(200 * time.Microsecond)
				}
				times = append(times, time.Since(start))
			}
			slices.Sort(times)
			b.ReportMetric(times[len(times)/2].Seconds()*1000, "median-ms")
		})
	}
}
