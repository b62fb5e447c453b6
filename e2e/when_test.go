package e2e

import (
	"fmt"
	"math"
	"strings"
	"testing"
)

// stoppingPlant returns some minutes of a long table, and the results that are right for them. In the minutes 20 to 29 of each hour it stands,
// and its labels are nonsense until minute 34. Its state and grade are reported only when they change. Grade B has another line.
func stoppingPlant(from, to int) (readings, labels, results string) {
	readings, labels, results = "time,tag,value\n", "time,y\n", "status,prediction\n"
	for minute := from; minute < to; minute++ {
		t, at, x := 1772323200+60*minute, minute%60, 2+math.Sin(float64(minute))
		if state, changes := map[int]string{0: "run", 20: "stop", 30: "run"}[at]; changes {
			readings += fmt.Sprintf("%d,state,%s\n", t, state)
		}
		if grade, changes := map[int]string{0: "A", 45: "B"}[at]; changes {
			readings += fmt.Sprintf("%d,grade,%s\n", t, grade)
		}
		y := 1 + 2*x
		if at >= 45 {
			y = 9 - x
		}
		if at >= 20 && at < 35 {
			y, results = 4, results+"excluded,\n"
		} else {
			results += fmt.Sprintf("ok,%v\n", y)
		}
		readings, labels = readings+fmt.Sprintf("%d,x,%v\n", t, x), labels+fmt.Sprintf("%d,%v\n", t, y)
	}
	return readings, labels, results
}

func TestTheSameRowsCountInAFitABacktestAndLive(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	history, labels, _ := stoppingPlant(0, 240)
	later, laterLabels, want := stoppingPlant(240, 360)
	r.write("history.csv", history)
	r.write("lab.csv", labels+strings.TrimPrefix(laterLabels, "time,y\n"))
	r.write("later-lab.csv", laterLabels)
	r.write("later.csv", later)
	same := func(got string) { r.Helper(); r.same(strings.ReplaceAll(got, "extrapolated", "ok"), want) }
	const recipe = ` ols --samples history.csv --labels lab.csv --target y --time time --tags tag,value --every 1m --by grade --when state=="run" --settle 5m`
	same(r.run("kernflow run" + recipe + " --queries later.csv"))
	r.run("kernflow backtest" + recipe + " --queries later.csv --out backtest.csv --save m.kfm")
	same(r.read("backtest.csv"))

	r.serve("")
	r.run("kernflow model push m m.kfm")
	r.run("ingest --model m --learn later-lab.csv")
	r.run("ingest --model m later.csv")
	r.write("next.csv", fmt.Sprintf("time,tag,value\n%[1]d,x,2\n%[1]d,state,stop\n%[1]d,grade,A\n", 1772323200+60*360))
	r.run("ingest --model m next.csv")
	r.start("sink --model m --out live.csv")
	eventually(t, "all rows are answered", func() bool { return strings.Count(r.read("live.csv"), "\n") == 122 })
	want += "excluded,\n"
	same(r.read("live.csv"))
	r.expect(r.start("kernflow model pull m live.kfm --live"), 0, "90 live samples")
}

func TestAConditionOnAPlainTable(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.write("s.csv", "x,feed,y\n0,9,1\n1,9,3\n2,0,4\n3,9,-70\n")
	r.write("q.csv", "x,feed\n1,9\n1,0\n1,\n")
	const want = "prediction,status\n3,ok\n,excluded\n,invalid_input\n"
	const recipe = " ols --samples s.csv --target y --features x --when feed>5&&y>0"
	if got := r.run("kernflow run" + recipe + " --queries q.csv --keep none"); !strings.HasPrefix(got, "prediction,status\n") {
		t.Errorf("a column passes through: %s", got)
	}
	r.expect(r.start("kernflow fit ols --samples s.csv --target y --when feed>50 --out m.kfm"), 1, "leaves no row")
	r.expect(r.start("kernflow fit ols --samples s.csv --target y --when fed>50 --out m.kfm"), 1, `"fed"`)
	r.run("kernflow fit" + recipe + " --out m.kfm")
	r.same(r.run("kernflow apply m.kfm --queries q.csv"), want)

	r.serve("")
	r.run("kernflow model push m m.kfm")
	r.run("ingest --model m --learn s.csv")
	r.request(r.jetStream().Conn(), "kernflow.m.samples", `[{"x":1,"feed":0,"y":2},{"x":0.5,"feed":"9","y":2}]`)
	r.same(r.run("kernflow ask --model m q.csv"), want)
	r.expect(r.start("kernflow model pull m live.kfm --live"), 0, "3 live samples")
}

func TestAStopClearsAnAlarmAndRaisesNone(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	table := func(rows int, fault, stop func(int) bool) string {
		text := "feed,a,b\n"
		for i := range rows {
			feed, a := 9, math.Sin(float64(i*i))
			b := a + 0.05*math.Sin(float64(7*i*i+1))
			if stop(i) {
				feed, a, b = 0, -20, 20
			} else if fault(i) {
				b += 3
			}
			text += fmt.Sprintf("%d,%v,%v\n", feed, a, b)
		}
		return text
	}
	within := func(from, to int) func(int) bool { return func(i int) bool { return i >= from && i < to } }
	r.write("s.csv", table(900, within(0, 0), within(200, 600)))
	r.write("q.csv", table(60, within(10, 20), within(20, 40)))
	r.same(r.run("kernflow run monitor --samples s.csv --queries q.csv --features a,b --when feed>5 --episodes"), "start_row,end_row\n11,20\n")
}

func TestAConditionAndAGroupMayBeTagsOfMessages(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	history, labels, _ := stoppingPlant(0, 240)
	r.write("history.csv", history)
	r.write("lab.csv", labels)
	r.run(`kernflow fit ols --samples history.csv --labels lab.csv --target y --time time --tags tag,value --every 1m --by grade --when state=="run"&&y!=4 --lateness 1s --out m.kfm`)
	r.serve("")
	r.run("kernflow model push m m.kfm")
	conn := r.jetStream().Conn()
	for minute, keys := range []string{`"state":"run","grade":"A"`, `"grade":"B"`, `"state":"stop"`, `"state":"run"`} {
		r.request(conn, "kernflow.m.readings", fmt.Sprintf(`{"time":%d,"x":2,%s}`, 1772400000+60*minute, keys))
	}
	r.start("sink --model m --out out.csv")
	eventually(t, "all rows are answered", func() bool { return strings.Count(r.read("out.csv"), "\n") == 5 })
	r.same(r.read("out.csv"), "grade,prediction\nA,5\nB,7\nB,\nB,7\n")
}
