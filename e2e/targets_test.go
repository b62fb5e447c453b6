package e2e

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// pickColumns returns some of a table's, which must have no quoted cells.
func pickColumns(table string, names ...string) (picked string) {
	header, _, _ := strings.Cut(table, "\n")
	for line := range strings.Lines(table) {
		var cells []string
		for _, name := range names {
			cells = append(cells, strings.Split(strings.TrimSpace(line), ",")[slices.Index(strings.Split(header, ","), name)])
		}
		picked += strings.Join(cells, ",") + "\n"
	}
	return picked
}

func TestSeveralTargetsOfALiveSeriesEqualTheirOwnBacktests(t *testing.T) {
	t.Parallel()
	const minutes = 300
	flags := strings.Replace(plantFlags, "--target y", "--target y,z", 1) + " --lags 5 --bias --interval 0.9 --explain"
	r := newRig(t)
	later := r.writePlant(minutes)
	// z has a label for every other line of y's, in a line of its own.
	widen := func(labels string) (wide string) {
		for i, line := range strings.Split(strings.TrimSpace(labels), "\n") {
			if wide += line + ",\n"; i%2 == 0 {
				at, value, _ := strings.Cut(line, ",")
				wide += at + ",,-" + value + "\n"
			}
		}
		return wide
	}
	history := "ts,y,z\n" + widen(joined(newPlant(1, 0, 900).labels))
	r.write("lab.csv", history+widen(joined(later.labels)))
	r.write("labels.csv", "ts,y,z\n"+widen(joined(later.labels)))
	r.run("kernflow backtest ols --queries later.csv --out backtest.csv --save m.kfm --plot p.png" + flags)
	names := []string{"ts", "y_prediction", "y_upper", "y_effect_b", "y_similar", "z_prediction", "z_upper", "z_similar"}
	want := pickColumns(laterPeriod(r.read("backtest.csv")), names...)

	broker := r.serve("")
	r.run("kernflow model push m m.kfm")
	r.run("ingest --model m --learn labels.csv")
	sink := r.start("sink --model m --out live.csv")
	for _, half := range [][][]string{later.readings[:minutes/2], later.readings[minutes/2:]} {
		r.write("readings.csv", readingsHeader+joined(half))
		r.run("ingest --model m readings.csv")
	}
	eventually(t, "the last row is written", func() bool { return strings.Count(r.read("live.csv"), "\n") > minutes })
	r.same(pickColumns(r.read("live.csv"), names...), want)
	if m := r.status().Models[0]; len(m.Failures) > 0 || broker.exited() || sink.exited() {
		t.Errorf("the failures are %v", m.Failures)
	}
	eventually(t, "each target has its own live error", func() bool {
		return len(regexp.MustCompile(`(?m)^ +[yz] .* labels\)`).FindAllString(r.run("kernflow status"), -1)) == 2
	})
	// A file of queries takes its recent labels and its bias from each target's own.
	const run = "kernflow run ols --queries later.csv --recent-labels 2"
	both, alone := r.run(run+flags), r.run(run+strings.Replace(flags, "y,z", "z", 1))
	r.same(strings.Replace(pickColumns(both, "z_prediction", "z_effect_z"), "z_", "", 2), pickColumns(alone, "prediction", "effect_z"))
}

func TestSeveralTargetsLearnLiveAndSurvivePushes(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.serve("--sync-every 1h")
	rng, old, later := rand.New(rand.NewPCG(1, 1)), "id,x,size,state\n", ""
	for i := range 200 {
		x := rng.Float64()
		old += fmt.Sprintf("old%d,%v,%v,%s\n", i, x, 2*x, []string{"pass", "fail"}[int(x+rng.Float64())])
		later += fmt.Sprintf("{\"id\":\"new%d\",\"x\":%v,\"size\":\"<0.1\",\"state\":\"FAIL\"}\n", i, x+1e-6)
	}
	r.write("old.csv", old)
	r.write("later.jsonl", later)
	r.write("q.csv", "x\n0.1\n")
	const flags = " --samples old.csv --span 0.5 --window 200 --explain"
	r.run("kernflow fit lwlr --target size,state --out m.kfm" + flags)
	r.run("kernflow model push m m.kfm")
	ask := func(names ...string) string { return pickColumns(r.run("kernflow ask --model m q.csv"), names...) }
	r.same(ask("size_prediction", "state_class"), "size_prediction,state_class\n0.2,pass\n")
	r.run("ingest --model m --learn later.jsonl")
	r.run("kernflow fit lwlr --target state,size --degree 2 --out next.kfm" + flags)
	r.run("kernflow model push m next.kfm")
	r.same(ask("size_prediction", "state_class"), "size_prediction,state_class\n0.2,fail\n")
	if similar := ask("size_similar", "state_similar"); strings.Count(similar, "old") != 3 || strings.Count(similar, "new") != 3 {
		t.Errorf("the similar samples are\n%s", similar)
	}
	r.run("kernflow fit lwlr --target state --features x --out one.kfm" + flags)
	r.run("kernflow model push m one.kfm --force --keep-samples")
	r.same(ask("class"), "class\nfail\n")
	// Nothing says which of two other words the live labels mean.
	r.write("old.csv", strings.NewReplacer("pass", "b", "fail", "a").Replace(old))
	r.run("kernflow fit lwlr --target state --features x --out other.kfm" + flags)
	r.expect(r.start("kernflow model push m other.kfm"), 1, "their classes are")
}
