package e2e

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

// tab is a page in headless Chromium.
type tab struct {
	*rig
	ctx context.Context
}

func (r *rig) openTab(url string) *tab {
	program := os.Getenv("KERNFLOW_BROWSER")
	if program == "" {
		r.Skip("KERNFLOW_BROWSER does not name Chromium's program")
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(program), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.WSURLReadTimeout(time.Minute))
	browser, quit := chromedp.NewExecAllocator(context.Background(), options...)
	r.Cleanup(quit)
	ctx, closeTab := chromedp.NewContext(browser)
	r.Cleanup(closeTab)
	r.must(chromedp.Do(ctx, chromedp.Navigate(url)))
	return &tab{r, ctx}
}

func (p *tab) value(script string) string {
	text, err := chromedp.Run(p.ctx, chromedp.Evaluate[string]("String("+script+")"))
	p.must(err)
	return text
}

func (p *tab) shows(text string) bool {
	return strings.Contains(p.value("document.body.innerText"), text)
}

func (p *tab) await(text string) {
	p.Helper()
	eventually(p, "the page shows "+text, func() bool { return p.shows(text) })
}

// watched starts `kernflow watch`, and returns the page's URL.
func (r *rig) watched() string {
	address := freeAddress(r)
	r.awaitLog(r.start("kernflow watch --http "+address), "serving the page")
	return "http://" + address + "/"
}

func TestPageFollowsAModelAndItsBroker(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	broker := r.serve("")
	p := r.openTab(r.watched())
	p.await("No models yet")

	r.write("line.csv", "x,y\n0,1.1\n1,2.9\n2,4.9\n3,7.1\n")
	r.run("kernflow fit ols --samples line.csv --target y --interval 0.9 --out line.kfm")
	r.run("kernflow model push line line.kfm")
	p.await("Nothing needs attention")
	// The second stop of the keyboard is the model, and stays so through an update.
	r.must(chromedp.Do(p.ctx, chromedp.KeyEvent(kb.Tab+kb.Tab)))
	queries, _ := lineJob(1234)
	r.write("q.csv", queries)
	r.run("ingest --model line q.csv")
	p.await("1,234")
	r.must(chromedp.Do(p.ctx, chromedp.KeyEvent(kb.Enter)))
	p.await("Latest predictions")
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

func TestPageShowsAnAlarmAndKeepsNamesAsText(t *testing.T) {
	t.Parallel()
	const name, group = "<script>", "<img src=x onerror=document.title=1>"
	hostile := strings.NewReplacer("head", name, "east", group)
	r, address := newRig(t), freeAddress(t)
	r.serve("--http " + address)
	p := r.openTab("http://" + address + "/#/m")
	r.write("normal.csv", hostile.Replace(pumpLog(1, 0, 300, nil)))
	r.write("fault.csv", hostile.Replace(pumpLog(2, 300, 30, func(minute int, pump string, cells []string) {
		if pump == "east" && minute >= 310 {
			cells[1] = fmt.Sprint(minute - 250)
		}
	})))
	r.run("kernflow fit monitor --samples normal.csv --by pump --out m.kfm")
	r.run("kernflow model push m m.kfm")
	r.run("ingest --model m fault.csv")
	for _, text := range []string{"Act now An alarm is raised; check " + name, "1, " + group, "20 rows in alarm", "multiples of their limits"} {
		p.await(text)
	}
	if n := p.value("document.querySelectorAll('body script, body img').length"); n != "0" {
		t.Errorf("names became %s elements", n)
	}
	r.must(chromedp.Do(p.ctx, chromedp.EmulateViewport(360, 700)))
	eventually(t, "it fits a phone", func() bool { return p.value("document.documentElement.scrollWidth") == "360" })
}

// BenchmarkPage has 200 models. It times the first view, and a job with and without an open page.
func BenchmarkPage(b *testing.B) {
	r, address := newRig(b), freeAddress(b)
	r.serve("--http " + address)
	r.pushLine("")
	for i := range 199 {
		r.run(fmt.Sprintf("kernflow model push m%d line.kfm --input-mb 1 --result-mb 1", i))
	}
	queries, _ := lineJob(2_000_000)
	r.write("q.csv", queries)
	p := r.openTab("http://" + address + "/page.css")
	time.Sleep(3 * time.Second) // so that the browser has started
	open := func(url string) { r.must(chromedp.Do(p.ctx, chromedp.Navigate(url))) }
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
