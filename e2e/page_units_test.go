package e2e

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

// tankLog has a line for each tank and ten minutes, on a wall clock from 1 July 2026. The purity of T3 is higher by off.
func tankLog(from, steps int, off float64) string {
	text := []string{"time,tank,steam,purity\n"}
	for step := from; step < from+steps; step++ {
		rng := rand.New(rand.NewPCG(uint64(step), 2))
		for i := range 4 {
			steam := 10 + math.Sin(float64(step)/6+float64(i))
			purity := 99.5 + 0.03*(steam-10) + 0.01*rng.NormFloat64()
			if i == 2 {
				purity += off
			}
			text = append(text, fmt.Sprintf("%s,T%d,%.3f,%.4f\n", tankTime(step), i+1, steam, purity))
		}
	}
	return strings.Join(text, "")
}

func tankTime(step int) string {
	return time.Date(2026, 7, 1, 0, 10*step, 0, 0, time.UTC).Format(time.DateTime)
}

// expectLabel wants a text to have the time of a step in Berlin's summer, and T3's label, prediction and bounds, all distinct.
func (p *tab) expectLabel(selector string, step int) {
	p.Helper()
	found := p.matches(selector, "^"+tankTime(step)+` UTC\+02:00\D+(99\.\d+)\D+(99\.\d+)[a-z ]+(\S+)[a-z ]+(\S+)`)
	var shown [4]float64
	for j, text := range found {
		shown[j], _ = strconv.ParseFloat(text, 64)
	}
	label, predicted, lower, upper := shown[0], shown[1], shown[2], shown[3]
	if want := column(p, tankLog(step, 1, 0.15), "purity")[2]; math.Abs(label-want) > 0.00051 || !(lower < predicted && predicted < upper && upper != label) {
		p.Errorf("%s shows %v for the label %v", selector, found, want)
	}
}

// brokerMessages counts what the broker's clients have sent to it.
func (r *rig) brokerMessages() int {
	var statistics struct {
		Messages int `json:"in_msgs"`
	}
	r.must(json.Unmarshal([]byte(fetch("http://"+r.monitor+"/varz")), &statistics))
	return statistics.Messages
}

func TestPageOfASoftSensorWithUnits(t *testing.T) {
	t.Parallel()
	const fit = "kernflow fit ols --target purity --by tank --time time --timezone Europe/Berlin --interval 0.95 --out m.kfm --samples "
	const labels, readout = "[data-chart=labels] ", "[data-chart=labels] .readout"
	r := newBrowserRig(t)
	r.monitor = freeAddress(t)
	broker := r.serve("")
	r.write("history.csv", tankLog(0, 600, 0))
	r.run(fit + "history.csv")
	r.run("kernflow model push purity m.kfm")
	next := 600
	send := func(steps int) {
		name := fmt.Sprint("from", next, ".csv")
		r.write(name, tankLog(next, steps, 0.15))
		r.run("ingest --model purity " + name)
		r.run("ingest --model purity --learn " + name)
		next += steps
	}
	send(40)
	p := r.openTab(r.watched())

	p.step("the unit that is off is named, and comes first", func(p *tab) {
		p.matches("#problems .problem", `^▲ Warning purity: Tank "T3": `)
		p.activate("#summary a")
		bias, _ := strconv.ParseFloat(p.matches("#units tbody tr", `^T3 ▲ Warning \S+ promised: 0\.0\d+ (\S+)`)[0], 64)
		if bias < 0.13 || bias > 0.16 || strings.Count(p.text("#units"), "✓ OK") != 3 {
			p.Errorf("the units are %s", p.text("#units"))
		}
		p.matches(labels+"h2", "tank T3$")
	})
	p.step("a label has its own time, and digits enough", func(p *tab) {
		p.expectLabel(readout, 639)
		p.photograph("soft-sensor")
	})
	p.step("the keyboard reads a chart", func(p *tab) {
		p.activate(labels + ".plot")
		p.press(kb.ArrowLeft + kb.ArrowLeft)
		p.expectLabel(readout, 637)
		p.press(kb.Home + kb.ArrowRight)
		p.expectLabel(readout, 601)
		p.until("a screen reader is told", "document.activeElement.ariaValueText.startsWith('"+tankTime(601)+" UTC+02:00, label 99.')")
		p.press(kb.Tab)
		p.expectLabel(readout, 639)
	})
	p.step("a chart is a table too", func(p *tab) {
		p.activate(labels + "summary")
		p.expectLabel(labels+"tbody tr:first-child", 639)
		p.expectLabel(labels+"tbody tr:last-child", 600)
	})
	// This comes before any mouse, which a phone lacks: Chromium moves a resting one again after a scroll, and so off the chart.
	p.step("a tap reads a chart", func(p *tab) {
		p.resize(phoneWidth)
		p.do(chromedp.TapXY(p.pointOf(labels+".u-over", 20.0/39)))
		p.expectLabel(readout, 620)
		p.do(chromedp.TapXY(p.pointOf(labels+"h2", 0.5)))
		p.expectLabel(readout, 639)
		p.resize(desktopWidth)
	})
	p.step("a chart holds still under the pointer", func(p *tab) {
		x, y := p.pointOf(labels+".u-over", 13.0/39)
		p.do(chromedp.MouseEvent("mouseMoved", x, y))
		p.expectLabel(readout, 613)
		picture := node(labels+"canvas") + ".toDataURL()"
		before := p.value(picture)
		send(10)
		p.matches("#summary", "200 recent labels")
		if p.expectLabel(readout, 613); p.value(picture) != before {
			p.Error("the chart has moved")
		}
		p.do(chromedp.MouseEvent("mouseMoved", 1, 1))
		p.expectLabel(readout, 649)
	})
	p.step("each unit has its charts", func(p *tab) {
		p.activate(`#units a[href$="/T1"]`)
		p.matches(labels+"h2", "tank T1$")
		p.matches(readout, `label 99\.[45]`)
		p.press(kb.ArrowDown) // the focus is now on the list of units
		p.matches("[data-chart=rows] h2", "tank T2$")
		p.do(chromedp.Reload())
		p.matches(labels+"h2", "tank T2$")
	})
	p.step("browsers share one reading", func(p *tab) {
		// A reading takes about 90 messages and lasts a second. Without sharing, each of these requests would make one.
		const perSecond = 300
		start, before := time.Now(), p.brokerMessages()
		p.value("Promise.all(Array.from({length: 20}, async (_, i) => { for (let n = 0; n < 5; n++) await (await fetch(`api/models/purity?unit=T${1 + i % 4}`)).json() }))")
		sent, took := p.brokerMessages()-before, time.Since(start)
		if p.Logf("100 requests in %v made %d messages to the broker", took, sent); float64(sent) > perSecond*(1+took.Seconds()) {
			p.Error("that is too many")
		}
	})
	p.step("a push clears the warning, and the old errors", func(p *tab) {
		p.write("recent.csv", tankLog(600, 50, 0.15))
		p.run(fit + "recent.csv")
		p.run("kernflow model push purity m.kfm")
		p.await("Nothing needs attention")
		p.expectNone("#charts", "Error over time")
		send(30)
		p.activate(`#units a[href$="/T3"]`)
		p.matches("[data-chart=error] h2", "tank T3$")
		p.activate("[data-chart=error] summary")
		first := p.matches("[data-chart=error] tbody tr:last-child", `^(\S+ \S+) UTC\+02:00 0\.0[0-3]`)[0]
		if first < tankTime(640) {
			p.Errorf("the new model's errors start at %s", first)
		}
	})
	p.step("an outage leaves the view", func(p *tab) {
		p.matches(readout, "^"+tankTime(679))
		before := p.text(readout)
		broker.kill()
		p.await("These data are stale: the broker is not answering")
		p.activate("h1 a")
		p.await("1 model")
		p.value("history.back()")
		for _, reload := range []bool{false, true} {
			if reload {
				p.do(chromedp.Reload())
			}
			p.matches(readout, regexp.QuoteMeta(before))
			p.expectIn("#units", "4 units")
			p.expectIn("#tables", "Jobs")
			p.expectIn("#stale", "stale")
		}
	})
}

func TestPageWarnsOfADeadSinkUntilItIsBack(t *testing.T) {
	t.Parallel()
	const sink = "sink --model m --out out.csv"
	r, address := newBrowserRig(t), freeAddress(t)
	r.serve("--http " + address)
	r.write("history.csv", tankLog(0, 20, 0))
	r.write("later.csv", tankLog(20, 20, 0))
	r.run("kernflow fit ols --samples history.csv --target purity --features steam --by tank --out m.kfm")
	r.run("kernflow model push m m.kfm")
	first := r.start(sink)
	r.run("ingest --model m history.csv")
	eventually(t, "the sink writes", func() bool { return strings.Count(r.read("out.csv"), "\n") == 81 })
	first.kill()
	r.run("ingest --model m later.csv")
	p := r.openTab("http://" + address + "/")
	p.matches("#problems", "(Warning|Act now) m: .*sink")
	r.start(sink)
	p.await("Nothing needs attention")
}
