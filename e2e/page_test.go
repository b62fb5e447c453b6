package e2e

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

func TestPageFollowsAModelAndItsBroker(t *testing.T) {
	t.Parallel()
	r := newBrowserRig(t)
	broker := r.serve("")
	p := r.openTab(r.watched())
	p.await("No models yet")

	r.write("line.csv", "x,y\n0,1.1\n1,2.9\n2,4.9\n3,7.1\n")
	r.run("kernflow fit ols --samples line.csv --target y --interval 0.9 --out line.kfm")
	r.run("kernflow model push line line.kfm")
	p.await("Nothing needs attention")
	// The second stop of the keyboard is the model, and stays so through an update.
	p.press(kb.Tab + kb.Tab)
	queries, _ := lineJob(1234)
	r.write("q.csv", queries)
	r.run("ingest --model line q.csv")
	p.await("1,234")
	p.press(kb.Enter)
	p.await("Latest predictions")
	// Rows without a time have that of their arrival, in the browser's zone. The last is y = 1 + 2·33.
	p.matches("[data-chart=rows] .readout", `^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d UTC\+05:30 newest predicted 67\.0 `)
	r.write("labels.csv", "x,y\n"+strings.Repeat("1,6\n2,2\n", 20))
	r.run("ingest --model line --learn labels.csv")
	p.await("where the fit promised 0.141")
	p.await("Error over time")

	broker.kill()
	if p.await("These data are stale"); !p.shows("Error over time") || !strings.HasPrefix(p.value("document.title"), "Stale") {
		t.Error("the stale page lacks its last data, or its title does not warn")
	}
	r.serve("")
	r.run("ingest --model line --source again q.csv")
	if p.await("2,468 rows"); p.shows("stale") {
		t.Error("the page has not recovered")
	}
	if foreign := p.value("performance.getEntriesByType('resource').map(e => e.name).filter(url => !url.startsWith(location.origin))"); foreign != "" {
		t.Errorf("the page fetched %s", foreign)
	}
}

func TestPageCallsARefusedPasswordThat(t *testing.T) {
	t.Parallel()
	r, address := newBrowserRig(t), freeAddress(t)
	r.serve("")
	r.pushLine("")
	first := r.start("kernflow watch --page-password old --http " + address)
	r.awaitLog(first, "serving the page")
	p := r.openTab("http://me:old@" + address + "/")
	p.await("1 model")
	first.kill()
	p.await("kernflow is not answering")
	r.start("kernflow watch --page-password new --http " + address)
	p.await("password was refused")
	p.expectIn("#summary", "1 model")
}

func TestPageSpellsNumbersAndTimes(t *testing.T) {
	t.Parallel()
	r, address := newBrowserRig(t), freeAddress(t)
	r.serve("--workers 0 --http " + address)
	p := r.openTab("http://" + address + "/")
	p.value("Promise.all(['numbers', 'time', 'axis'].map(async name => Object.assign(window, await import(`./${name}.js`))))")
	// Berlin's clocks went back at 01:00 UTC on 25 October 2026.
	p.value(`Object.assign(window, {back: Date.UTC(2026, 9, 25, 1) / 1000, berlin: {kind: "instant", zone: "Europe/Berlin"},
		axis: (clock, ...times) => tickLabels({clock, times}, ticksOf({clock, times}, times[0], times[1], 4)).join("|").replaceAll("\n", " ")})`)
	for script, want := range map[string]string{
		`apart([99.5123, 99.5071, null, 99.5123], 0.02)`:     "99.512,99.507,,99.512",
		`apart([99.51231, 99.51238], 0.02)`:                  "99.5123,99.5124",
		`apart([101325.25, 101325.5, -0.000012345, 0])`:      "101325,101326,-0.0000123,0",
		`apart([3, 3 - 1e-15, 999.9, 1.2345e-12, 1.234e30])`: "3.00,3.00,999.9,1.23e-12,1.23e+30",
		`usualStep([[99.5, 99.75, 99.5, 99.25, 9999]])`:      "0.25",
		`multiple(1.0004)`:                                        "1.0004 ×",
		`when(back - 1800, berlin)`:                               "2026-10-25 02:30:00 UTC+02:00",
		`when(back + 1800, berlin)`:                               "2026-10-25 02:30:00 UTC+01:00",
		`when(back + 0.25, {kind: "instant", zone: "UTC"})`:       "2026-10-25 01:00:00.250 UTC",
		`when(back, {kind: "instant", zone: "America/St_Johns"})`: "2026-10-24 22:30:00 UTC-02:30",
		`when(back, {kind: "instant", zone: "No/Where"})`:         "2026-10-25 06:30:00 UTC+05:30",
		`when(back, {kind: "local"})`:                             "2026-10-25 01:00:00 plant time",
		`when(1234.5, {kind: "number"})`:                          "1234.5",
		`axis(berlin, back - 7000, back + 7000)`:                  "02:00 2026-10-25|02:00|03:00",
		`axis(berlin, back - 2 * 86400, back + 2 * 86400)`:        "2026-10-24|2026-10-25|2026-10-26|2026-10-27",
		`axis({kind: "number"}, 0.1, 0.45)`:                       "0.1|0.2|0.3|0.4",
	} {
		if got := p.value(script); got != want {
			t.Errorf("%s is %q, want %q", script, got, want)
		}
	}
	// Whatever their size, values a step apart read differently, and each is right to a tenth of that.
	rng := rand.New(rand.NewPCG(1, 2))
	for range 40 {
		value := rng.NormFloat64() * math.Pow(10, 24*rng.Float64()-12)
		step := math.Abs(value) * math.Pow(10, -9*rng.Float64())
		texts := p.value(fmt.Sprintf("apart([%v, %v], %v).join('\\n')", value, value+step, step))
		if got := column(t, "v\n"+texts, "v"); math.Abs(got[0]-value) > step/10 || math.Abs(got[1]-value-step) > step/10 {
			t.Errorf("%v and %v more read as %q", value, step, texts)
		}
	}
}

// BenchmarkPage has 200 models. It times the first view, and a job with and without an open page.
func BenchmarkPage(b *testing.B) {
	r, address := newBrowserRig(b), freeAddress(b)
	r.serve("--http " + address)
	r.pushLine("")
	for i := range 199 {
		r.run(fmt.Sprintf("kernflow model push m%d line.kfm --input-mb 1 --result-mb 1", i))
	}
	queries, _ := lineJob(2_000_000)
	r.write("q.csv", queries)
	p := r.openTab("http://" + address + "/page.css")
	time.Sleep(3 * time.Second) // so that the browser has started
	open := func(url string) { p.do(chromedp.Navigate(url)) }
	start := time.Now()
	open("http://" + address + "/")
	p.await("200 models")
	firstView := time.Since(start)
	var took [3]time.Duration
	for round := range 8 * b.N {
		for i, url := range []string{"about:blank", "http://" + address + "/", "http://" + address + "/#/line"} {
			open(url)
			time.Sleep(time.Second)
			start, job := time.Now(), fmt.Sprint("j", round, "-", i)
			sink := r.start("sink --model line --job " + job + " --out " + job + ".arrow")
			r.run("ingest --model line --job " + job + " q.csv")
			r.expect(sink, 0, "")
			took[i] += time.Since(start)
		}
	}
	b.ReportMetric(firstView.Seconds(), "s/first-view")
	b.ReportMetric(100*(1-took[0].Seconds()/took[1].Seconds()), "%/list-open")
	b.ReportMetric(100*(1-took[0].Seconds()/took[2].Seconds()), "%/model-open")
}
