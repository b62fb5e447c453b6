package e2e

import (
	"fmt"
	"math"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/kernflow/kernflow/internal/base/effort"
)

// metric returns NaN for one that is absent. Its name has its labels.
func metric(url, name string) float64 {
	found := regexp.MustCompile(`(?m)^kernflow_` + regexp.QuoteMeta(name) + ` (\S+)`).FindStringSubmatch(fetch(url + "metrics"))
	if found == nil {
		return math.NaN()
	}
	value, _ := strconv.ParseFloat(found[1], 64)
	return value
}

func TestTheLiveErrorEqualsTheBacktests(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.serve("")
	url, later := r.watched(), r.writePlant(400)
	r.write("labels.csv", labelsHeader+joined(later.labels))
	tutorial, err := os.ReadFile("../testdata/tutorial.csv")
	r.must(err)
	lines := strings.SplitAfter(string(tutorial), "\n")
	r.write("first.csv", strings.Join(lines[:61], ""))
	r.write("rest.csv", lines[0]+strings.Join(lines[61:], ""))
	for name, c := range map[string]struct{ flags, queries, labels string }{
		"series": {plantFlags + " --lags 5 --bias --neighbors 80 --ridge 0.01 --window 150", "later.csv", "labels.csv"},
		"plain":  {" --samples first.csv --target y --bandwidth 0.2", "rest.csv", "rest.csv"},
	} {
		want := r.backtest("lwlr --interval 0.9 --queries " + c.queries + c.flags).Results[0]
		r.run("kernflow fit lwlr --interval 0.9 --out m.kfm" + c.flags)
		r.run("kernflow model push " + name + " m.kfm")
		r.run("ingest --learn --model " + name + " " + c.labels)
		r.run("ingest --model " + name + " " + c.queries)
		labels := fmt.Sprintf(`{model=%q}`, name)
		eventually(t, name+" has an error and rows", func() bool { return metric(url, "live_rmse"+labels)+metric(url, "last_row_age_seconds"+labels) > 0 })
		eventually(t, fmt.Sprintf("%s has the backtest's %+v", name, want), func() bool {
			return math.Abs(metric(url, "live_rmse"+labels)/want.RMSE-1) < 1e-6 && math.Abs(metric(url, "live_coverage_ratio"+labels)-want.Coverage) < 1e-9
		})
	}
	if text := r.run("kernflow status"); !strings.Contains(text, "LIVE RMSE") || !strings.Contains(text, "(140 labels)") {
		t.Errorf("status says:\n%s", text)
	}
}

// The results are released many times meanwhile, as their stream is small.
func TestLiveCountsHaveEachRowOnceThroughKills(t *testing.T) {
	t.Parallel()
	c := newChaos(newRig(t))
	c.keep("broker", c.brokerLine("--workers 0"))
	c.write("normal.csv", pumpLog(1, 0, 300, nil))
	c.run("kernflow fit monitor --samples normal.csv --by pump --out m.kfm")
	c.run("kernflow model push m m.kfm --ack-wait 1s --result-mb 1")
	c.pushSmallLine("--ack-wait 1s")
	c.keep("worker1", "worker")
	c.keep("worker2", "worker")
	c.keep("sink", "sink --model m --out out.csv")
	url, rng := c.watched(), rand.New(rand.NewPCG(*seedFlag, 5))
	const rounds, minutes = 6, 500
	for round, role := range [rounds]string{"worker1", "worker2", "broker", "worker1", "sink", "worker2"} {
		c.write("part.csv", pumpLog(uint64(round), 0, minutes, func(minute int, pump string, cells []string) {
			if minute/50 == 2 && pump == "east" {
				cells[1] = fmt.Sprint(minute)
			} else if minute == 300 {
				cells[0], cells[1], cells[2] = "", "", ""
			}
		}))
		c.write("labels.csv", fmt.Sprintf("x,y\n%d,%d\n", round, round*round))
		c.run("ingest --model line --learn labels.csv")
		c.run(fmt.Sprint("ingest --model m part.csv --batch-rows ", 20+rng.IntN(50)))
		c.kill(role, 0)
	}
	eventually(t, "all rows are written", func() bool { return strings.Count(c.read("out.csv"), "\n") == 1+2*rounds*minutes })
	alarms := float64(strings.Count(c.read("out.csv"), ",true,"))
	for name, want := range map[string]float64{
		`results_total{model="m",status="ok"}`: 2 * rounds * (minutes - 1), `results_total{model="m",status="invalid_input"}`: 2 * rounds,
		`live_labels{model="line"}`: rounds, `workers{model="m"}`: 2,
	} {
		eventually(t, fmt.Sprint(name, " is ", want), func() bool { return metric(url, name) == want })
	}
	// Rows that must be counted before their turn can shift an alarm's edges.
	if got := metric(url, `alarm_rows_total{model="m"}`); !(math.Abs(got-alarms) < 0.1*alarms) || alarms < 50*rounds {
		t.Errorf("%v rows are counted in alarm, and the sink has %v", got, alarms)
	}
}

func TestThePageIsLocalOrNeedsAPassword(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	local, worker, locked := freeAddress(t), freeAddress(t), freeAddress(t)
	_, port, _ := net.SplitHostPort(freeAddress(t))
	r.serve("--http 0.0.0.0:" + port)
	r.awaitLog(r.start("kernflow watch --http "+local), "serving the page")
	r.awaitLog(r.start("kernflow watch --page-password hunter2 --http "+locked), "serving the page")
	r.awaitLog(r.start("worker --http "+worker), "worker ready")
	r.expect(r.start("kernflow watch --http 0.0.0.0:0"), 2, "KERNFLOW_PAGE_PASSWORD")
	for _, c := range []struct {
		url, header, value string
		want               int
	}{
		{local + "/api/models", "", "", 200}, {local + "/", "X-Forwarded-For", "192.0.2.1", 403}, {local + "/api/models", "Host", "example.com", 403},
		{"127.0.0.1:" + port + "/api/models/m", "", "", 403}, {"127.0.0.1:" + port + "/metrics", "", "", 200}, {worker + "/api/models", "", "", 404},
		{locked + "/api/models", "", "", 401}, {"me:wrong@" + locked + "/", "", "", 401}, {"me:hunter2@" + locked + "/", "Host", "example.com", 200}, {locked + "/metrics", "", "", 200},
	} {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+c.url, nil)
		r.must(err)
		if c.header == "Host" {
			request.Host = c.value
		} else if c.header != "" {
			request.Header.Set(c.header, c.value)
		}
		var response *http.Response
		eventually(t, c.url+" answers", func() bool {
			response, err = http.DefaultClient.Do(request)
			return err == nil && response.Body.Close() == nil
		})
		if response.StatusCode != c.want {
			t.Errorf("%+v: got %d", c, response.StatusCode)
		}
	}
}

func TestTheDemoNeedsNothing(t *testing.T) {
	t.Parallel()
	r, address := newRig(t), freeAddress(t)
	r.env = append(r.env, "TMPDIR="+r.dir)
	p, url := r.start("kernflow demo --http "+address), "http://"+address+"/"
	eventually(t, "both models run", func() bool {
		return metric(url, `live_rmse{model="impurity"}`) > 0 && metric(url, `results_total{model="column",status="ok"}`) > 0
	})
	if effort.Stride() == 1 {
		eventually(t, "a refit mends the drift", func() bool { return strings.Contains(p.stdout.String(), "by refit") })
	}
	if p.Process.Signal(os.Interrupt) != nil {
		t.Skip("this system has no Ctrl-C to send")
	}
	r.expect(p, 0, "")
	if files, _ := os.ReadDir(r.dir); !strings.Contains(p.stdout.String(), url) || len(files) > 0 {
		t.Errorf("it printed %q, and left %v", &p.stdout, files)
	}
}
