//go:build unix

package e2e

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/kernflow/kernflow/flow"
)

func (r *rig) versions(model string) (all []flow.Version) {
	r.Helper()
	r.must(json.Unmarshal([]byte(r.run("kernflow model history --json "+model)), &all))
	return all
}

func TestRollbacksGoBackOneByOneAndKeepTheSamples(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.serve("")
	r.write("q.csv", "x\n0.5\n")
	// Each model is the mean of two samples, and later of the two live ones too.
	for level := 1; level <= 12; level++ {
		r.write("s.csv", fmt.Sprintf("x,y\n0,%d\n1,%[1]d\n", level))
		r.run("kernflow fit ols --samples s.csv --target y --out m.kfm")
		r.run("kernflow model push m m.kfm")
		if level == 1 {
			r.expect(r.start("kernflow model rollback m"), 1, "none before")
			r.expect(r.start("kernflow model refit m"), 0, "")
		}
	}
	r.run("ingest --model m --learn s.csv")
	for _, step := range []struct {
		version string
		level   float64
	}{{"", 11}, {"", 10}, {"12", 12}, {"", 11}} {
		r.expect(r.start("kernflow model rollback m "+step.version), 0, "kept 2 live samples")
		r.same(r.run("kernflow ask --model m q.csv"), fmt.Sprint("prediction\n", (step.level+12)/2))
	}
	r.expect(r.start("kernflow model rollback m 2"), 1, "from 7 to 16")
	if all := r.versions("m"); len(all) != 10 || all[9].Number != 16 || all[9].By != "rollback" || all[9].Restores != 11 || all[9].Digest != all[4].Digest || all[0].By != "push" {
		t.Errorf("the history is %+v", all)
	}
}

func TestAPushMayAddResultColumns(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.serve("")
	r.pushLine("")
	r.start("sink --model line --out out.csv")
	send := func(id string) {
		r.write(id+".csv", "id,x\n"+id+",1\n")
		r.run("ingest --model line " + id + ".csv")
		r.awaitRow("out.csv", id)
	}
	send("a")
	r.pushLine("--slopes")
	send("b")
	r.expect(r.start("kernflow model rollback line"), 1, `would lose columns: "slope_x";`)
	r.run("kernflow model rollback line --force")
	send("c")
	r.same(r.read("out.csv"), "id,prediction,slope_x\na,3,\nb,3,2\nc,3,\n")
}

func TestAMonitorIsRefittedOnAFile(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.serve("")
	const header = "time,unit,a,b,c\n"
	r.write("old.csv", header+monitoredRows(0, 300, 0))
	r.write("new.csv", header+monitoredRows(300, 600, 3))
	r.write("q.csv", header+monitoredRows(600, 601, 3))
	r.run("kernflow fit monitor --samples old.csv --features a,b,c --out m.kfm")
	r.run("kernflow model push m m.kfm")
	r.same(r.run("kernflow ask --model m q.csv"), "alarm\ntrue\n")
	r.expect(r.start("kernflow model refit m"), 1, "--samples")
	r.run("kernflow model refit m --samples new.csv")
	r.same(r.run("kernflow ask --model m q.csv"), "alarm\nfalse\n")
}

// The plant's slope triples as it goes live. The other model's labels stay as they were, and its schedule is always due.
func TestRefitInAPlantMendsADrift(t *testing.T) {
	t.Parallel()
	r, rng := newPlantRig(t), rand.New(rand.NewPCG(*seedFlag, 5))
	rows := func(n int) (text string) {
		for range n {
			x := rng.Float64()
			text += fmt.Sprintf("%v,%v,%v\n", x, x+0.1*rng.NormFloat64(), 3*x+0.1*rng.NormFloat64())
		}
		return text
	}
	r.write("history.csv", "x,drifting,unused\n"+rows(1000))
	r.write("steady.csv", "x,steady,unused\n"+rows(1000))
	r.write("lab.csv", "x,steady,drifting\n")
	r.write("kernflow.yaml", `sources: {lab: {from: lab.csv, follow: true}}
models:
  drifting: {method: lwlr, samples: history.csv, features: x, target: drifting, learn: lab, refit: 7d, events: events.jsonl}
  steady: {method: lwlr, samples: steady.csv, features: x, target: steady, learn: lab, refit: 1s}
`)
	up := r.up("--listen " + r.address())
	r.awaitLog(up, "msg=pushed model=drifting")
	r.appendTo("lab.csv", rows(600))
	eventually(t, "a refit takes over", func() bool { return strings.Contains(r.read("events.jsonl"), "by refit") })
	r.awaitLog(up, "msg=refit model=steady")
	r.appendTo("lab.csv", rows(300))
	for _, model := range []string{"drifting", "steady"} {
		var all []flow.Version
		eventually(t, model+" has a live error", func() bool {
			all = r.versions(model)
			return all[len(all)-1].LiveError > 0 && all[len(all)-1].LiveError < 0.2
		})
		ratio := all[len(all)-1].LiveError / all[0].Promised
		t.Logf("%s: %d versions; the first's live error was %.2f times its promise, and it is now %.2f times", model, len(all), all[0].LiveError/all[0].Promised, ratio)
		if ratio > 1.2 || math.IsNaN(ratio) || model == "steady" && len(all) > 1 {
			t.Errorf("%s has the history %+v", model, all)
		}
	}
}

// The slope is 1 in the history and 3 since. Each run sends one query.
func TestAnEditOfARefittedModelDoesNotBringTheDriftBack(t *testing.T) {
	t.Parallel()
	r, rng := newPlantRig(t), rand.New(rand.NewPCG(1, 6))
	for name, slope := range []float64{1, 3} {
		text := "x,y\n"
		for range 300 {
			x := rng.Float64()
			text += fmt.Sprintf("%v,%v\n", x, slope*x+0.01*rng.NormFloat64())
		}
		r.write(fmt.Sprint(name, ".csv"), text)
	}
	r.write("q.csv", "id,x\n")
	for _, run := range [][2]string{{"a", "refit: 1ms"}, {"b", "refit: 7d, slopes: true"}} {
		r.appendTo("q.csv", run[0]+",1\n")
		r.write("kernflow.yaml", "sources: {q: q.csv, lab: 1.csv}\nmodels:\n  m: {method: ols, samples: 0.csv, target: y, from: q, learn: lab, to: out.csv, "+run[1]+"}\n")
		r.expect(r.up(""), 0, "m, fitted")
	}
	var prediction float64
	_, last, _ := strings.Cut(r.read("out.csv"), "\nb,")
	if _, err := fmt.Sscanf(last, "%g,", &prediction); err != nil || math.Abs(prediction-3) > 0.02 {
		t.Errorf("the edited model answers %s, want 3", last)
	}
}

func TestAVersionDoesNotInheritTheLiveErrorOfTheLast(t *testing.T) {
	t.Parallel()
	r := newPlantRig(t)
	r.serve("")
	r.pushLine("")
	r.write("lab.csv", "x,y\n0,2\n1,2\n")
	r.run("ingest --model line --learn lab.csv")
	eventually(t, "the first has a live error", func() bool { return r.versions("line")[0].LiveError > 0 })
	r.pushLine("--slopes")
	r.run("kernflow model rollback line --force")
	if all := r.versions("line"); all[0].LiveError == 0 || all[1].LiveError != 0 {
		t.Errorf("the history is %+v", all)
	}
}
