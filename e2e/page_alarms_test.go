package e2e

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
	"time"
)

// Names that a careless page would run, or spell otherwise.
const (
	oddSensor = "<script>"
	oddPump   = "<img src=x onerror=document.title=1>/`50%`#"
)

var stationPumps = []string{"east", "west", "north", oddPump}

// stationLog has a line for each of four pumps and minute. change may alter the flow, head and power, or return false to drop the line.
func stationLog(from, minutes int, change func(minute int, pump string, cells []string) bool) string {
	rng, text := rand.New(rand.NewPCG(uint64(from), 3)), []string{"time,pump,flow,head," + oddSensor + "\n"}
	for minute := from; minute < from+minutes; minute++ {
		for _, pump := range stationPumps {
			flow := 20 + 4*rng.Float64()
			cells := []string{fmt.Sprintf("%.3f", flow), fmt.Sprintf("%.3f", 90-flow/2+0.05*rng.NormFloat64()), fmt.Sprintf("%.3f", 3*flow+0.1*rng.NormFloat64())}
			if change == nil || change(minute, pump, cells) {
				text = append(text, fmt.Sprintf("%s,%s,%s\n", stationTime(minute), pump, strings.Join(cells, ",")))
			}
		}
	}
	return strings.Join(text, "")
}

func stationTime(minute int) string {
	return time.Date(2026, 3, 1, 0, minute, 0, 0, time.UTC).Format(time.DateTime)
}

func TestPageOfAMonitorWithUnits(t *testing.T) {
	t.Parallel()
	r, address := newBrowserRig(t), freeAddress(t)
	r.serve("--http " + address)
	r.write("normal.csv", stationLog(0, 300, nil))
	r.run("kernflow fit monitor --samples normal.csv --by pump --time time --smoothing 1 --clear-after 0 --confidence 0.9999 --out m.kfm")
	r.run("kernflow model push pumps m.kfm")
	next := 300
	// The head of the pump east is wrong from the minute 310 until it is mended.
	mended := false
	send := func(minutes int, change func(minute int, pump string, cells []string) bool) {
		name := fmt.Sprint("from", next, ".csv")
		r.write(name, stationLog(next, minutes, func(minute int, pump string, cells []string) bool {
			if pump == "east" && minute >= 310 && !mended {
				cells[1] = fmt.Sprint(83 + 0.1*float64(minute%5))
			}
			return change(minute, pump, cells)
		}))
		r.run("ingest --model pumps --batch-rows 40 " + name)
		next += minutes
	}
	p := r.openTab("http://" + address + "/#/pumps")

	p.step("an open alarm stays on top of sixty that clear", func(p *tab) {
		send(260, func(minute int, pump string, cells []string) bool {
			if pump == oddPump && minute >= 315 && minute < 555 && minute%4 == 0 {
				cells[2] = fmt.Sprint(80 + minute%7)
			}
			return true
		})
		p.matches("#alarms", `^✖ 1 open alarm Pump Suspects Since At its worst Peak Rows Episode east head\b[^:]* `+stationTime(310)+` plant time head read 83[\d.]*, expected 7[89][\d.]* [\d.]+ × the limit of (SPE|T²) 250 1$`)
		p.expectIn("#cleared tbody tr", stationTime(552)+" plant time "+stationTime(552)+" plant time")
		p.activate("#cleared button")
		p.until("fifty are listed", "document.querySelectorAll('#cleared tbody tr').length == 50")
		p.press("\r")
		p.matches("#units tbody tr", `^east ✖ Act now [\d.]+ × its limit`)
		p.matches("[data-chart=rows] .readout", "^"+stationTime(559)+" plant time .* alarm yes$")
	})
	p.step("names stay text", func(p *tab) {
		p.expectIn("#cleared tbody tr", oddPump+" "+oddSensor)
		p.activate("#cleared a")
		p.matches("#charts h2", "pump "+regexp.QuoteMeta(oddPump)+"$")
		if n := p.value("document.querySelectorAll('body script, body img').length"); n != "0" {
			p.Errorf("names became %s elements", n)
		}
		p.activate(`#alarms a`)
	})
	p.step("a dead sensor and a silent unit are named, after the alarm", func(p *tab) {
		// One line comes late, which once hid the sensor.
		p.write("late.csv", "time,pump,flow,head,"+oddSensor+"\n"+stationTime(400)+",west,22,79,66\n")
		p.run("ingest --model pumps late.csv")
		faults := func(_ int, pump string, cells []string) bool {
			if pump == oddPump {
				cells[0] = ""
			}
			return pump != "north"
		}
		send(60, faults)
		p.matches("#problems", regexp.QuoteMeta(`Pump "`+oddPump+`": `)+"[^.]*flow")
		// A unit is silent once the others have gone on without it for a minute.
		p.wait("north is silent", func() bool {
			time.Sleep(3 * time.Second)
			send(1, faults)
			return p.shows(`Pump "north": no row has come`)
		})
		p.matches("#problems .problem", `^✖ Act now Pump "east": [^.]*alarm`)
		if text := p.text("#problems"); strings.Contains(text, "late") && strings.Index(text, "late") < strings.Index(text, "flow") {
			p.Errorf("a late line comes before a dead sensor: %s", text)
		}
		p.matches("#units tbody tr:last-child", "^west ✓ OK")
		p.photograph("monitor")
		p.activate("h1 a")
		p.matches("#problems .problem", `^✖ Act now pumps: Pump "east": `)
		p.photograph("models")
		p.activate("#summary a")
		p.matches("#alarms", "east")
	})
	p.step("on a phone the alarm comes first", func(p *tab) {
		p.resize(phoneWidth)
		p.until("the alarm is on the first screen, above the rest", fmt.Sprintf(`(scrollTo(0, 0), %s.getBoundingClientRect().bottom <= Math.min(innerHeight,
			...["#problems", "#summary", "#units", "#charts"].map(part => document.querySelector(part).getBoundingClientRect().top)))`, node("#alarms tbody tr")))
		p.resize(desktopWidth)
	})
	p.step("warnings clear when their causes have", func(p *tab) {
		lastWrong := stationTime(next - 1)
		mended = true
		send(200, func(int, string, []string) bool { return true })
		p.wait("no unit has a problem", func() bool { return strings.Count(p.text("#units"), "✓ OK") == 4 })
		p.expectNone("#problems", "Pump")
		p.expectNone("#alarms", "alarm")
		p.expectIn("#cleared", stationTime(310)+" plant time "+lastWrong+" plant time")
	})
	p.step("a KPCA's alarm is one too", func(p *tab) {
		p.run("kernflow fit kpca --monitor --samples normal.csv --by pump --features flow,head --kernel linear --components 1 --confidence 0.9999 --out k.kfm")
		p.run("kernflow model push kernel k.kfm")
		p.write("fault.csv", stationLog(300, 30, func(minute int, pump string, cells []string) bool {
			if pump == "west" && minute >= 310 {
				cells[1] = "85"
			}
			return true
		}))
		p.run("ingest --model kernel fault.csv")
		p.activate("h1 a")
		p.matches("#summary tbody tr", "^kernel ✖ Act now")
		p.activate("#summary a")
		p.matches("#alarms", `^✖ 1 open alarm .* west .* × the limit of (SPE|T²) 20 `)
		p.matches("[data-chart=rows]", `pump west .* SPE [\d.]+ limit 1\.00 alarm yes`)
	})
}
