package e2e

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/flow"
)

var (
	unitsFlag     = flag.Int("units", 100, "units in BenchmarkSeriesWeek")
	daysFlag      = flag.Int("days", 8, "days that BenchmarkSeriesWeek replays")
	labelWaitFlag = flag.String("label-wait", "7d", "--label-wait of BenchmarkSeriesWeek")

	residentMemory = regexp.MustCompile(`VmRSS:\s*(\d+)`)
)

// BenchmarkSeriesWeek replays units that have ten tags, read each second, into a worker
// of 512 MiB. For each day it prints the worker's peak memory, and what the broker keeps of its rows.
func BenchmarkSeriesWeek(b *testing.B) {
	const tags, start, day = 10, 1772323200, 86400
	r, rng, units := newRig(b), rand.New(rand.NewPCG(1, 1)), *unitsFlag
	r.roles = false
	history := "t,unit,x0,x1,x2,x3,x4,x5,x6,x7,x8,x9,y\n"
	for i := range 30 * units {
		history += fmt.Sprint(start-1000+i/units, ",", i%units)
		for range tags + 1 {
			history += fmt.Sprintf(",%.4f", rng.Float64())
		}
		history += "\n"
	}
	r.write("history.csv", history)
	r.run("kernflow fit ols --samples history.csv --target y --by unit --time t --every 1s --out m.kfm --label-wait " + *labelWaitFlag)
	r.serve("--workers 0 --sync-every 2m")
	r.run("kernflow model push m m.kfm")
	worker, js := r.startSmallWorker(), r.jetStream()
	bus, err := flow.New(js.Conn(), nil)
	r.must(err)
	producer, err := bus.NewProducer(b.Context(), flow.ProducerConfig{Model: "m"})
	r.must(err)
	var answered atomic.Int64
	go func() {
		_ = bus.Collect(b.Context(), flow.SinkConfig{Model: "m", Write: func(result flow.Result) error {
			if result.Err == nil {
				answered.Add(int64(result.Rows.Rows()))
			}
			return result.Err
		}})
	}()

	readings := func(from, seconds int) *codec.Batch {
		times, names := make([]int64, seconds*units), make([]int64, seconds*units)
		for i := range times {
			times[i], names[i] = int64(start+from+i/units), int64(i%units)
		}
		columns := []codec.Column{codec.Ints("t", times, nil), codec.Ints("unit", names, nil)}
		for tag := range tags {
			values := make([]float64, len(times))
			for i := range values {
				values[i] = math.Round(1e4*rng.Float64()) / 1e4
			}
			columns = append(columns, codec.Floats(fmt.Sprint("x", tag), values))
		}
		rows, err := codec.NewBatch(columns...)
		r.must(err)
		return rows
	}
	began, seconds := time.Now(), max(5000/units, 1)
	for d := range *daysFlag {
		peak := 0
		for at := d * day; at < (d+1)*day; at += seconds {
			r.must(producer.Send(b.Context(), readings(at, min(seconds, (d+1)*day-at))))
			// The replay stays close to the worker, so that the days are the worker's too.
			eventually(b, "the worker keeps up", func() bool {
				status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", worker.Process.Pid))
				if worker.exited() {
					b.Fatalf("the worker died on day %d:\n%.1000s", d+1, &worker.stderr)
				} else if found := residentMemory.FindSubmatch(status); found != nil {
					var kB int
					_, _ = fmt.Sscan(string(found[1]), &kB)
					peak = max(peak, kB>>10)
				}
				return answered.Load() >= int64(at-20*seconds)*int64(units)
			})
		}
		var stored uint64
		for info := range js.ListStreams(b.Context()).Info() {
			if strings.HasPrefix(info.Config.Name, "OBJ_") {
				stored += info.State.Bytes
			}
		}
		fmt.Printf("day %d: worker %d MiB, object store %d MiB, after %.0f s\n", d+1, peak, stored>>20, time.Since(began).Seconds())
	}
	b.ReportMetric(float64(answered.Load())/time.Since(began).Seconds(), "rows/s")
}

// BenchmarkSeriesLatency sends a series a reading a second, and times each until its row is in the sink's file.
func BenchmarkSeriesLatency(b *testing.B) {
	for name, flags := range map[string]string{"lines": "--lags 1", "steps": "--lags 1 --every 1s"} {
		b.Run(name, func(b *testing.B) {
			r := newRig(b)
			r.roles = false
			r.write("history.csv", "t,x,y\n1,1,1\n2,2,2\n3,5,5\n4,1,1\n5,3,3\n6,7,7\n")
			r.run("kernflow fit ols --samples history.csv --target y --time t --out m.kfm " + flags)
			r.serve("")
			r.run("kernflow model push m m.kfm")
			r.start("sink --model m --out out.csv")
			js := r.jetStream()
			var times []time.Duration
			for range 15 {
				time.Sleep(time.Second)
				before, start := len(r.read("out.csv")), time.Now()
				r.sendReadings(js, nil, fmt.Sprintf(`{"t":%d,"x":1}`, 1772323200+len(times)))
				for len(r.read("out.csv")) == before && time.Since(start) < time.Minute {
					time.Sleep(200 * time.Microsecond)
				}
				times = append(times, time.Since(start))
			}
			slices.Sort(times)
			b.ReportMetric(times[len(times)/2].Seconds()*1000, "median-ms")
		})
	}
}
