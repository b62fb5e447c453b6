package e2e

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/kernflow/kernflow/internal/watch/live"
)

// watchedModel is what the page's server gives of one model.
type watchedModel struct {
	Live     live.Summary
	Problems []live.Problem
	History  live.View
}

func (r *rig) awaitView(url, what string, holds func(watchedModel) bool) (m watchedModel) {
	r.Helper()
	eventually(r, what, func() bool {
		var view struct{ Models []watchedModel }
		if json.Unmarshal([]byte(fetch(url)), &view) != nil || len(view.Models) == 0 {
			return false
		}
		m = view.Models[0]
		return holds(m)
	})
	return m
}

func TestOneOfFourUnitsThatIsOffIsNamed(t *testing.T) {
	t.Parallel()
	r, rng := newRig(t), rand.New(rand.NewPCG(3, 3))
	const start = 1772323200
	table := func(from, to int, offset float64) string {
		text := []string{"time,line,x,y\n"}
		for minute := from; minute < to; minute++ {
			for _, line := range []string{"a", "b", "c", "d"} {
				x := rng.Float64()
				y := 99 + x + 0.08*rng.NormFloat64() + map[string]float64{"c": offset}[line]
				text = append(text, fmt.Sprintf("%s,%s,%.4f,%.4f\n", time.Unix(start+60*int64(minute), 0).UTC().Format(time.DateTime), line, x, y))
			}
		}
		return strings.Join(text, "")
	}
	r.write("history.csv", table(0, 400, 0))
	r.write("later.csv", table(400, 440, 0.15))
	r.serve("")
	url := r.watched()
	for name, flags := range map[string]string{"plain": "", "timed": " --time time --timezone +01:00"} {
		r.run("kernflow fit ols --samples history.csv --target y --features x --by line --out m.kfm" + flags)
		r.run("kernflow model push " + name + " m.kfm")
		r.run("ingest --model " + name + " later.csv")
		r.run("ingest --learn --model " + name + " later.csv")
		m := r.awaitView(url+"api/models/"+name, name+" has its labels and rows", func(m watchedModel) bool {
			return m.Live.Labels == 160 && len(m.History.Labels) == 40 && len(m.History.Rows) == 40
		})
		if len(m.Problems) != 1 || m.Problems[0].Key != "error/c" || !strings.HasPrefix(m.Problems[0].Text, `line "c": `) || m.History.Unit != "c" || len(m.History.Units) != 4 {
			t.Errorf("%s has the problems %v, and the charts of %q", name, m.Problems, m.History.Unit)
		}
		const first = start + 400*60 - 3600
		if h := m.History; name == "timed" && (h.Clock.Zone != "+01:00" || h.Labels[0].Time != first || h.Rows[0].Time != first || h.Labels[39].Time != first+39*60) {
			t.Errorf("the first label is %+v, and the first row %+v, on %+v", h.Labels[0], h.Rows[0], h.Clock)
		}
		r.awaitView(url+"api/models/"+name+"?unit=b", "another unit is drawn", func(m watchedModel) bool { return m.History.Unit == "b" })
		eventually(t, "the metrics name it", func() bool { return metric(url, `unit_problems{model="`+name+`",unit="c"}`) == 1 })
	}
}

func TestAlarmsOfManyUnitsSurviveRestarts(t *testing.T) {
	t.Parallel()
	const units = 150
	r, rng := newRig(t), rand.New(rand.NewPCG(4, 4))
	// The first three units are in alarm.
	table := func(from, to, repeats int, fault float64) string {
		text := []string{"pump,a,b,c\n"}
		for range repeats {
			for unit := from; unit < to; unit++ {
				spread := map[bool]float64{true: 1, false: 0.05}[fault == 0]
				text = append(text, fmt.Sprintf("p%d,%.4f,%.4f,%.4f\n", unit, spread*rng.NormFloat64()+map[bool]float64{true: fault}[unit < 3], spread*rng.NormFloat64(), spread*rng.NormFloat64()))
			}
		}
		return strings.Join(text, "")
	}
	r.write("normal.csv", table(0, units, 60, 0))
	r.run("kernflow fit monitor --samples normal.csv --by pump --out m.kfm")
	r.serve("--workers 0")
	r.run("kernflow model push m m.kfm")
	url, sent := r.watched()+"api/models/m", 0
	for _, step := range [][3]int{{0, units, 20}, {10, 11, 1}, {0, 3, 1}} {
		worker, sink := r.start("worker"), r.start("sink --model m --out out.csv")
		r.write("rows.csv", table(step[0], step[1], step[2], 1000))
		r.run("ingest --model m rows.csv")
		sent += (step[1] - step[0]) * step[2]
		m := r.awaitView(url, "the rows are counted", func(m watchedModel) bool { return m.Live.Rows() == int64(sent) && len(m.History.Alarms) > 0 })
		if a := m.Live.Alarms; a.Open != 3 || a.Episodes != 3 || len(m.History.Alarms) != 3 || m.History.Alarms[0].End != nil || m.History.Alarms[0].PeakOf == "" {
			t.Errorf("after %d rows the alarms are %+v: %+v", sent, a, m.History.Alarms)
		}
		eventually(t, "the rows are written and saved", func() bool {
			out := r.read("out.csv")
			return strings.Count(out, "\n") == sent+1 && strings.Contains(r.read("out.csv.kernflow/checkpoint.json"), fmt.Sprintf(`"bytes":%d`, len(out)))
		})
		r.must(worker.Process.Signal(os.Interrupt))
		sink.kill()
	}
	if out := r.read("out.csv"); strings.Count(out, ",true,") != 3*21 || strings.Contains(out, ",true,4,") {
		t.Errorf("the sink has %d rows in alarm, and ends with\n%s", strings.Count(out, ",true,"), out[len(out)-500:])
	}
	layers, _ := filepath.Glob(filepath.Join(r.dir, "out.csv.kernflow", "*.kernflow-state"))
	if size := len(r.read("out.csv.kernflow/checkpoint.json")); size > 3000 || len(layers) == 0 {
		t.Errorf("the checkpoint has %d bytes, beside %q", size, layers)
	}
}

func TestAKPCAsAlarmNamesItsUnitAndItsPeak(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.write("normal.csv", pumpLog(1, 0, 100, nil))
	r.write("later.csv", pumpLog(2, 100, 5, func(_ int, pump string, cells []string) {
		if cells[0], cells[1], cells[2] = "22", "85.16", "66"; pump == "west" {
			cells[1] = "500"
		}
	}))
	r.run("kernflow fit kpca --monitor --samples normal.csv --features flow,head,power --by pump --out m.kfm")
	r.serve("")
	r.run("kernflow model push m m.kfm")
	r.run("ingest --model m later.csv")
	m := r.awaitView(r.watched()+"api/models/m", "the rows are drawn", func(m watchedModel) bool { return len(m.History.Rows) == 5 && m.Live.Rows() == 10 })
	if a := m.History.Alarms; len(m.Problems) != 1 || m.Problems[0].Key != "alarm/west" || len(a) != 1 || a[0].Peak <= 1 || a[0].Peak != max(*m.History.Rows[0].T2, *m.History.Rows[0].SPE) {
		t.Errorf("got %v and %+v", m.Problems, a)
	}
}
