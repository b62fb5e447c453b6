//go:build unix

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func newPlantRig(t *testing.T) *rig {
	r := newRig(t)
	r.roles = false
	return r
}

func (r *rig) up(flags string) *process { return r.start("kernflow up " + flags) }

func (r *rig) appendTo(name, text string) {
	file, err := os.OpenFile(filepath.Join(r.dir, name), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o644)
	r.must(err)
	defer file.Close()
	_, err = file.WriteString(text)
	r.must(err)
}

// edit replaces a running plant's file, and waits until the log has one more of some text.
func (r *rig) edit(up *process, file, logged string) {
	r.Helper()
	before := strings.Count(up.stderr.String(), logged)
	r.write("kernflow.yaml", file)
	r.must(up.Process.Signal(syscall.SIGHUP))
	eventually(r, "the log has "+logged, func() bool { return strings.Count(up.stderr.String(), logged) > before })
}

func TestUpSendsOnlyWhatIsNewAndFitsOnlyWhatChanged(t *testing.T) {
	t.Parallel()
	r := newPlantRig(t)
	r.write("line.csv", "x,y\n0,1\n1,3\n")
	r.write("q.csv", "id,x\na,1\n")
	r.write("kernflow.yaml", "sources: {q: q.csv}\nmodels:\n  line: {method: ols, samples: line.csv, target: y, from: q, to: out.csv}\n")
	r.expect(r.up(""), 0, "line, fitted")
	r.appendTo("q.csv", "b,2\n")
	r.expect(r.up(""), 0, "line, unchanged")
	r.write("line.csv", "x,y\n0,0\n1,10\n")
	r.appendTo("q.csv", "c,3\n")
	r.expect(r.up(""), 0, "line, fitted")
	r.same(r.read("out.csv"), "id,prediction\na,3\nb,5\nc,30\n")
}

func TestUpAnswersTheExampleAsRunDoes(t *testing.T) {
	t.Parallel()
	r := newPlantRig(t)
	file, err := os.ReadFile("../" + examplePlant)
	r.must(err)
	testdata, err := filepath.Abs("../testdata")
	r.must(err)
	r.write("kernflow.yaml", strings.ReplaceAll(string(file), "../../testdata", testdata))
	r.expect(r.up(""), 0, "written to  impurity.csv")
	r.same(r.read("column.csv"), kernflow(t, "run", "monitor", "--samples", testdata+"/column-history.csv", "--queries", testdata+"/column-later.csv",
		"--time", "time", "--tags", "tag,value", "--every", "10m", "--hold", "40m"))
	if got, want := strings.Count(r.read("impurity.csv"), "\n"), strings.Count(r.read("column.csv"), "\n"); got != want {
		t.Errorf("the soft sensor has %d lines, and the monitor %d", got, want)
	}
}

func TestUpAppliesGoodEditsAndOutlastsAFailingPart(t *testing.T) {
	t.Parallel()
	r := newPlantRig(t)
	r.env = append(r.env, "SECRET=hunter2")
	r.write("line.csv", "x,y,z\n0,1,0\n1,3,10\n")
	r.write("q.csv", "id,x\na,1\n")
	plant := func(target string) string {
		return fmt.Sprintf(`sources:
  q: {from: q.csv, follow: true}
  away: mqtt://plant:${SECRET}@%s/rows
models:
  line: {method: ols, samples: line.csv, target: %s, features: x, from: [q, away], to: out.csv}
  broken: {method: ols, samples: line.csv, target: absent, from: q}
`, freeAddress(t), target)
	}
	r.write("kernflow.yaml", plant("y"))
	page := freeAddress(t)
	up := r.up("--http " + page)
	r.awaitRow("out.csv", "a")
	r.edit(up, plant("y, windoe: 3"), "did you mean window?")
	r.edit(up, plant("typo"), "nothing has changed")
	r.appendTo("q.csv", "b,2\n")
	r.awaitRow("out.csv", "b")
	r.edit(up, plant("z"), "pushed")
	r.appendTo("q.csv", "c,3\n")
	r.awaitRow("out.csv", "c")
	r.same(r.read("out.csv"), "id,prediction\na,3\nb,5\nc,30\n")
	eventually(t, "/healthz names the broken model", func() bool { return strings.Contains(fetch("http://"+page+"/healthz"), "model broken") })
	if alive := fetch("http://" + page + "/livez"); alive != "ok\n" {
		t.Errorf("/livez says %q", alive)
	}
	r.must(up.Process.Signal(syscall.SIGTERM))
	if said := r.expect(up, 0, "").stderr.String(); strings.Contains(said, "hunter2") {
		t.Errorf("the secret is logged: %s", said)
	}
}

func TestUpChecksAFile(t *testing.T) {
	t.Parallel()
	r := newPlantRig(t)
	r.write("s.csv", "x,y\n0,1\n1,3\n")
	const start = "sources: {q: s.csv}\nmodels:\n  m:\n    samples: s.csv\n"
	const ols = "    method: ols\n    target: y\n"
	for rest, want := range map[string]string{
		ols + "    windw: 3":                       `line 7: model m has no key "windw"; did you mean window?`,
		ols + "    window: many":                   "line 7: model m: window is",
		ols + "    from: qq":                       `line 7: model m: from: there is no source "qq"`,
		ols + "    neighbors: 3":                   "it belongs to a method",
		ols + "    target: x":                      "already, on line 6",
		ols + "    to: s.csv":                      "also read by the model",
		ols + "    to: ${NOT_SET}":                 "NOT_SET is not set",
		ols + "    to: [a.csv":                     "not valid YAML",
		ols + "    <<: &a {<<: *a}":                "hold themselves",
		ols + "    when: !stopped":                 "line 7: YAML would drop the !",
		ols + "    when: ! stopped":                "line 7: YAML would drop the !",
		ols + "    when: &a ! stopped":             "in quotes",
		ols + "    when: !a && x > 1":              "starts with ! in quotes",
		ols + "    events: $HOOK":                  "a variable is written ${NAME}",
		ols + "    events: hooks.invalid/hunter2":  "line 7: model m: events takes a file, or a URL",
		ols + "    events: htps://hooks.invalid/a": "http:// or https://",
		ols + "    events: b.csv\n  n: {method: ols, samples: b.csv, target: y}": "line 7: model m: b.csv is also read",
		ols + "    to: {out: o.csv, events: s.csv}":                              "s.csv is also read",
		"    method: olz":                   "must be one of",
		"    method: ols":                   "target is missing",
		"    method: monitor\n    learn: q": "is for a regression",
	} {
		r.write("kernflow.yaml", start+rest+"\n")
		r.expect(r.up("--check"), 2, want)
	}
	r.write("kernflow.yaml", start+ols+`    when: "!(x > 5) && x != 3"`)
	r.expect(r.up("--check"), 0, "is valid")
	if _, err := os.Stat(filepath.Join(r.dir, "kernflow-store")); err == nil {
		t.Error("a check made a store")
	}
	var schema struct {
		Definitions map[string]struct{ Properties map[string]any }
	}
	r.must(json.Unmarshal([]byte(r.run("kernflow up --schema")), &schema))
	if d := schema.Definitions; d["lwlr"].Properties["neighbors"] == nil || d["ols"].Properties["neighbors"] != nil || d["monitor"].Properties["to"] == nil {
		t.Errorf("the schema has the wrong keys: %v", d)
	}
}

// The results are several times what the broker holds, so the other sink alone would let the first ones go.
func TestUpKeepsResultsForADestinationThatCannotBeOpenedYet(t *testing.T) {
	t.Parallel()
	r := newPlantRig(t)
	r.write("line.csv", "x,y\n0,1\n1,3\n")
	const rows = 3000
	var text strings.Builder
	for i := range rows {
		fmt.Fprintf(&text, "%01000d-,1\n", i)
	}
	r.write("q.csv", "id,x\n"+text.String()+"last,1\n")
	r.write("kernflow.yaml", `sources: {q: q.csv}
models:
  line: {method: ols, samples: line.csv, target: y, from: q, to: [later/out.csv, now.csv], result-mb: 1, ack-wait: 2s}
`)
	r.expect(r.up(""), 1, "later/out.csv")
	r.must(os.Mkdir(filepath.Join(r.dir, "later"), 0o755))
	r.expect(r.up(""), 0, "")
	r.same(r.read("later/out.csv"), r.read("now.csv"))
	if got := strings.Count(r.read("later/out.csv"), "\n"); got != rows+2 {
		t.Errorf("it has %d lines, want %d", got, rows+2)
	}
}

func TestUpRefusesAnEditThatTheBrokerWould(t *testing.T) {
	t.Parallel()
	r := newPlantRig(t)
	r.write("line.csv", "x,z,y\n0,0,1\n1,0,3\n0,1,1\n")
	r.write("lab.csv", "x,y\n2,5\n")
	r.write("q.csv", "id,x\na,1\n")
	plant := func(more string) string {
		return "sources: {q: {from: q.csv, follow: true}, lab: lab.csv}\nmodels:\n  line: {method: ols, samples: line.csv, target: y, from: q, learn: lab, " + more + "}\n"
	}
	r.write("kernflow.yaml", plant("features: x, slopes: true, to: out.csv"))
	up := r.up("")
	r.awaitRow("out.csv", "a")
	r.edit(up, plant("features: x, to: other.csv"), `nothing has changed" reason="model line: the results would lose`)
	r.edit(up, plant("features: [x, z], slopes: true, force: true, to: other.csv"), `nothing has changed" reason="model line: the new model cannot use`)
	r.appendTo("q.csv", "b,2\n")
	r.awaitRow("out.csv", "b")
	r.edit(up, plant("features: x, force: true, to: out.csv"), "pushed")
}
