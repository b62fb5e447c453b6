//go:build unix

package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/nats-io/nats.go"
)

type event struct {
	Event, Key, Model, Unit, Time, Text string
	Suspects                            []string
}

// eventsIn reads lines of JSON, and drops repeats by their key.
func eventsIn(lines string, kinds ...string) (all []event) {
	for line := range strings.Lines(lines) {
		var e event
		if json.Unmarshal([]byte(line), &e) == nil && slices.Contains(kinds, e.Event) && !slices.ContainsFunc(all, func(other event) bool { return other.Key == e.Key }) {
			all = append(all, e)
		}
	}
	return all
}

// monitoredRows has a minute in each row. The fault is added to the sensor b.
func monitoredRows(from, to int, fault float64) (text string) {
	for i := from; i < to; i++ {
		a := math.Sin(float64(i * i))
		noise := func(k int) float64 { return 0.05 * math.Sin(float64(k*i*i+1)) }
		text += fmt.Sprintf("%d,<!all>,%v,%v,%v\n", 1772323200+60*i, a, a+noise(7)+fault, a+noise(11))
	}
	return text
}

func TestEventsComeAtOnceInOrderAndOutlastAKillAndAnOutage(t *testing.T) {
	t.Parallel()
	r := newPlantRig(t)
	var posted, published lockedBuffer
	var mended, followed atomic.Bool
	hook := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if request.URL.Path == "/elsewhere" {
			followed.Store(true)
		} else if !mended.Load() {
			http.Redirect(w, request, "/elsewhere", http.StatusTemporaryRedirect)
		} else {
			body, _ := io.ReadAll(request.Body)
			_, _ = posted.Write(append(body, '\n'))
		}
	}))
	defer hook.Close()
	r.serve("--workers 0")
	_, err := r.jetStream().Conn().Subscribe("alarms", func(m *nats.Msg) { _, _ = published.Write(append(m.Data, '\n')) })
	r.must(err)
	const header = "time,unit,a,b,c\n"
	r.write("normal.csv", header+monitoredRows(0, 600, 0))
	r.write("live.csv", header+monitoredRows(600, 620, 0)+monitoredRows(620, 630, 3))
	r.write("kernflow.yaml", fmt.Sprintf(`sources: {live: {from: live.csv, follow: true}}
models:
  m: {method: monitor, samples: normal.csv, time: time, by: unit, ack-wait: 1s, from: live, to: out.csv, events: [events.jsonl, "%s/hunter2?a=1,2", "nats://%s/alarms"]}
`, hook.URL, r.address()))
	line := "kernflow up --server nats://" + r.address()
	first := r.start(line)
	r.awaitLog(first, "redirect")
	eventually(t, "the open alarm is in the file", func() bool { return eventsIn(r.read("events.jsonl"), "alarm_raised") != nil })
	first.kill()
	r.appendTo("live.csv", monitoredRows(630, 700, 0))
	second := r.start(line)
	r.awaitRow("out.csv", fmt.Sprint(1772323200+60*699))
	mended.Store(true)

	for name, lines := range map[string]func() string{"file": func() string { return r.read("events.jsonl") }, "webhook": posted.String, "NATS": published.String} {
		eventually(t, "the "+name+" has the end of the alarm", func() bool { return eventsIn(lines(), "alarm_cleared") != nil })
		got := eventsIn(lines(), "alarm_raised", "alarm_cleared")
		if e := got[0]; len(got) != 2 || e.Event != "alarm_raised" || e.Model != "m" || e.Unit != "<!all>" || e.Time != "2026-03-01T10:20:00Z" || e.Suspects[0] != "b" ||
			!strings.HasPrefix(e.Text, `m: unit "‹!all›": an alarm is raised; check b`) || !strings.Contains(e.Text, " (b read ") {
			t.Errorf("the %s has %+v", name, got)
		}
	}
	r.must(second.Process.Signal(syscall.SIGTERM))
	if said := first.stderr.String() + r.expect(second, 0, "").stderr.String(); followed.Load() || strings.Contains(said, "hunter2") {
		t.Errorf("the redirect was followed (%v), or the secret logged: %s", followed.Load(), said)
	}
}

func TestASinkSendsWarningsAndChangesOfTheModel(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.serve("--workers 0")
	r.pushLine("")
	for _, wrong := range []string{"https:/hunter2", "postgres://plant:hunter2@127.0.0.1/db", "mqtt://127.0.0.1/a/#", "out.csv"} {
		if said := r.expect(r.start("sink --model line --out out.csv --events "+wrong), 2, "").stderr.String(); strings.Contains(said, "hunter2") {
			t.Errorf("the secret is shown: %s", said)
		}
	}
	r.start("sink --model line --out out.csv --events events.jsonl --events copy.jsonl")
	await := func(kind, text string) {
		t.Helper()
		eventually(t, "there is the event "+kind, func() bool { return eventsIn(r.read("copy.jsonl"), kind) != nil })
		if got := eventsIn(r.read("copy.jsonl"), kind); len(got) != 1 || !strings.Contains(got[0].Text, text) {
			t.Errorf("got %+v, want one with %q", got, text)
		}
	}
	await("warning", "no worker")
	r.start("worker")
	r.pushLine("--window 9")
	await("model_changed", "line: version 2 has taken over, by push")
	await("resolved", "resolved: no worker")
}

// The fault lasts from row 410 until the plant changes its mode, at row 420.
func TestAnAlarmClearsWhenThePlantChangesItsMode(t *testing.T) {
	t.Parallel()
	r := newPlantRig(t)
	readings := func(from, to int) (text string) {
		for i := from; i < to; i++ {
			mode, a := []string{"light", "heavy"}[i/20%2], float64(i*7%11)
			b := a + float64(i*3%5)/10
			if i >= 410 && i < 420 {
				b += 50
			}
			text += fmt.Sprintf("%d,mode,%s\n%[1]d,a,%[3]v\n%[1]d,b,%[4]v\n", 1772000040+60*i, mode, a, b)
		}
		return "time,tag,value\n" + text
	}
	r.write("history.csv", readings(0, 400))
	r.write("later.csv", readings(400, 430))
	r.write("kernflow.yaml", `sources: {s: later.csv}
models:
  m: {method: monitor, samples: history.csv, time: time, tags: [tag, value], by: mode, from: s, events: events.jsonl}
`)
	r.expect(r.up(""), 0, "")
	if text := r.read("events.jsonl"); len(eventsIn(text, "alarm_raised", "alarm_cleared")) != 2 || !strings.Contains(text, "cleared, after 10 rows") {
		t.Errorf("the events are %s", text)
	}
}
