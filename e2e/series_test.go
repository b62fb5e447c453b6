package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/kernflow/kernflow/internal/base/effort"
)

// plant is a generated export: three tags at their own rates, and a label for every third minute that depends on b five minutes before.
type plant struct {
	// readings and labels have the lines of each minute.
	readings, labels [][]string
}

const readingsHeader, labelsHeader = "ts,tag,value\n", "ts,y\n"

var plantStart = time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)

func newPlant(seed uint64, from, minutes int) (p plant) {
	rng, level := rand.New(rand.NewPCG(seed, 0)), 0.0
	var a, b []float64
	for minute := range minutes {
		at := func(second int) string {
			return plantStart.Add(time.Duration(60*(from+minute)+second) * time.Second).Format(time.DateTime)
		}
		a, b, level = append(a, rng.NormFloat64()), append(b, rng.NormFloat64()), 0.99*level+0.1*rng.NormFloat64()
		lines := []string{fmt.Sprintf("%s,a,%.4f\n", at(-40), a[minute]), fmt.Sprintf("%s,pump,Running\n", at(-30)), fmt.Sprintf("%s,b,%.4f\n", at(0), b[minute])}
		if minute%4 == 0 {
			lines = slices.Insert(lines, 2, fmt.Sprintf("%s,c,%.4f\n", at(-10), rng.Float64()))
		}
		p.readings, p.labels = append(p.readings, lines), append(p.labels, nil)
		if minute%3 == 0 && minute >= 5 && minute < minutes-20 {
			p.labels[minute] = []string{fmt.Sprintf("%s,%.4f\n", at(25), 50+math.Sin(a[minute])+2*b[minute-5]+level+0.1*rng.NormFloat64())}
		}
	}
	return p
}

func joined(minutes [][]string) string { return strings.Join(slices.Concat(minutes...), "") }

const plantFlags = " --samples history.csv --labels lab.csv --target y --time ts --tags tag,value --every 1m --hold 5m --delay 10"

// writePlant writes a history, and after an outage, the later period that it returns.
func (r *rig) writePlant(minutes int) plant {
	history, later := newPlant(1, 0, 900), newPlant(2, 2000, minutes)
	r.write("history.csv", readingsHeader+joined(history.readings))
	r.write("later.csv", readingsHeader+joined(later.readings))
	r.write("lab.csv", labelsHeader+joined(history.labels)+joined(later.labels))
	return later
}

// laterPeriod returns a table's header, and its lines from after the outage.
func laterPeriod(table string) string {
	header, _, _ := strings.Cut(table, "\n")
	return header + table[strings.Index(table, "\n"+plantStart.Add(2000*time.Minute).Format(time.RFC3339)):]
}

func TestALiveSeriesThroughKillsEqualsItsBacktest(t *testing.T) {
	if testing.Short() {
		t.Skip("the processes are not built with the race detector")
	}
	t.Parallel()
	const flags = plantFlags + " --lags 5 --bias --interval 0.9 --neighbors 80 --ridge 0.01 --window 150"
	minutes := 50 * effort.Cases(20)
	c := newChaos(newRig(t))
	later := c.writePlant(minutes)
	c.run("kernflow backtest lwlr --queries later.csv --out backtest.csv" + flags)
	c.expect(c.start("kernflow fit lwlr --out m.kfm"+flags), 0, "of the mean error")

	c.keep("broker", c.brokerLine("--workers 0"))
	// So small a feed has many snapshots.
	c.run("kernflow model push m m.kfm --ack-wait 1s --input-mb 1")
	c.keep("worker1", "worker")
	c.keep("worker2", "worker")
	c.keep("sink", "sink --model m --out live.csv")
	ctx, calm := context.WithCancel(t.Context())
	var striking sync.WaitGroup
	defer striking.Wait()
	defer calm()
	striking.Go(func() {
		for rng := rand.New(rand.NewPCG(*seedFlag, 2)); ctx.Err() == nil; {
			time.Sleep(time.Duration(rng.IntN(500)) * time.Millisecond)
			c.kill([]string{"broker", "worker1", "worker2", "worker1", "worker2", "sink", "ingest"}[rng.IntN(7)], 0)
		}
	})
	rng := rand.New(rand.NewPCG(*seedFlag, 3))
	for from := 0; from < minutes; from += 50 {
		c.write("labels.csv", labelsHeader+joined(later.labels[from:from+50]))
		c.write("readings.csv", readingsHeader+joined(later.readings[from:from+50]))
		c.finish("ingest --model m --learn labels.csv", rng)
		c.finish("ingest --model m readings.csv", rng)
	}
	eventually(t, "half is written", func() bool { return strings.Count(c.read("live.csv"), "\n") > minutes/2 })
	calm()
	striking.Wait()
	eventually(t, "the last row is written", func() bool { return strings.Count(c.read("live.csv"), "\n") > minutes })
	live, backtest := c.read("live.csv"), laterPeriod(c.read("backtest.csv"))
	var want strings.Builder
	for line := range strings.Lines(backtest) {
		want.WriteString(strings.Join(slices.Delete(strings.Split(line, ","), 1, 2), ",")) // without the label
	}
	c.same(live, want.String())
	// A join stores its notes after it has published the rows.
	eventually(t, "no label waits for its row", func() bool { return len(c.status().Models[0].Notes) == 0 })
	if m := c.status().Models[0]; len(m.Failures)+len(m.Notes) > 0 || strings.Count(live, ",ok,") < minutes/2 {
		t.Errorf("%d rows are ok, with the failures %v and the notes %q", strings.Count(live, ",ok,"), m.Failures, m.Notes)
	}
	t.Logf("%d kills: %v", c.kills.Load(), c.counts)
}

func TestABackfillOfASeriesTakesFewBatchesAndEqualsItsBacktest(t *testing.T) {
	t.Parallel()
	const flags, minutes = plantFlags + " --lags 5 --bias --interval 0.9", 1500
	r := newRig(t)
	later := r.writePlant(minutes)
	r.run("kernflow backtest ols --queries later.csv --out backtest.csv" + flags)
	r.run("kernflow fit ols --out m.kfm" + flags)
	r.serve("")
	r.run("kernflow model push m m.kfm")
	r.start("sink --model m --out live.csv")
	r.write("labels.csv", labelsHeader+joined(later.labels))
	r.run("ingest --model m --learn labels.csv")
	r.run("ingest --model m later.csv")
	eventually(t, "the last row is written", func() bool { return strings.Count(r.read("live.csv"), "\n") > minutes })
	backtest := strings.Split(laterPeriod(r.read("backtest.csv")), "\n")
	for i, line := range strings.Split(r.read("live.csv"), "\n")[:minutes+1] {
		want := slices.Delete(strings.Split(backtest[i], ","), 1, 2) // without the label
		if !slices.EqualFunc(strings.Split(line, ","), want, func(a, b string) bool {
			x, notNumber := strconv.ParseFloat(a, 64)
			y, _ := strconv.ParseFloat(b, 64)
			return a == b || notNumber == nil && math.Abs(x-y) < 1e-9
		}) {
			t.Fatalf("line %d is %s, want %s", i, line, want)
		}
	}
	js := r.jetStream()
	name, err := js.StreamNameBySubject(t.Context(), "kernflow.m.results.default")
	r.must(err)
	results, err := js.Stream(t.Context(), name)
	r.must(err)
	if batches := results.CachedInfo().State.LastSeq; batches > 50 {
		t.Errorf("the rows between %d labels took %d batches", len(slices.Concat(later.labels...)), batches)
	}
}

func TestNoPredictionDependsOnWhatCameLater(t *testing.T) {
	t.Parallel()
	const minutes, cut, delay = 300, 151, 10
	r := newRig(t)
	later := r.writePlant(minutes)
	backtest := func() (predictions []string) {
		r.run("kernflow backtest lwlr --queries later.csv --out out.csv --lags auto --recent-labels 1 --bias" + plantFlags)
		for line := range strings.Lines(laterPeriod(r.read("out.csv"))) {
			predictions = append(predictions, strings.SplitN(line, ",", 3)[2])
		}
		return predictions[1:]
	}
	before, other, history := backtest(), newPlant(3, 2000, minutes), newPlant(1, 0, 900)
	r.write("later.csv", readingsHeader+joined(later.readings[:cut+1])+joined(other.readings[cut+1:]))
	r.write("lab.csv", labelsHeader+joined(history.labels)+joined(later.labels[:cut-delay+1])+joined(other.labels[cut-delay+1:]))
	if after := backtest(); !slices.Equal(after[:cut+1], before[:cut+1]) || after[cut+1] == before[cut+1] {
		t.Errorf("the first row to change is not %d:\n%v\n%v", cut+1, before[cut-2:cut+2], after[cut-2:cut+2])
	}
	// The newest usable label does count.
	r.write("later.csv", readingsHeader+joined(later.readings))
	r.write("lab.csv", labelsHeader+joined(history.labels)+joined(later.labels[:cut-delay])+joined(other.labels[cut-delay:]))
	if after := backtest(); after[cut] == before[cut] || after[cut-1] != before[cut-1] {
		t.Errorf("the label of row %d does not first count at row %d", cut-delay, cut)
	}
}

type backtestReport struct {
	Series  struct{ Lags []int }
	Results []struct {
		Method         string
		RMSE, Coverage float64
	}
}

func (r *rig) backtest(flags string) (report backtestReport) {
	r.must(json.Unmarshal([]byte(r.run("kernflow backtest "+flags+" --json")), &report))
	return report
}

func TestAutomaticLagsFindTheDeadTime(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.writePlant(600)
	report := r.backtest("lwlr --queries later.csv --lags auto --bias" + plantFlags)
	errors := map[string]float64{}
	for _, m := range report.Results {
		errors[m.Method] = m.RMSE
	}
	// Without the lag, the error has all of 2b, whose deviation is 2.
	if !slices.Contains(report.Series.Lags, 5) || errors["lwlr"] > 0.7 || errors["lwlr-no-lags"] < 1.8 {
		t.Errorf("the lags %v have the errors %v", report.Series.Lags, errors)
	}
	rng, table := rand.New(rand.NewPCG(1, 1)), "x,y\n"
	for range 1000 {
		x := rng.Float64()
		table += fmt.Sprintf("%v,%v\n", x, 3*x+rng.NormFloat64()/10)
	}
	r.write("timeless.csv", table)
	if said := r.expect(r.start("kernflow fit ols --samples timeless.csv --target y --lags auto --bias --out m.kfm"), 0, "").stderr.String(); strings.Contains(said, "series ") || strings.Contains(said, "bias ") {
		t.Errorf("independent rows get lags or a bias:\n%s", said)
	}
}

func TestSoftSensorsOnRealPlants(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		history, later, flags string
		rmse                  float64
	}{
		{"gas_turbine_2014", "gas_turbine_2015", "--target NOX --features AT,AP,AH,AFDP,GTEP,TIT,TAT,TEY,CDP --delay 24 --window 2000", 3.65},
		{"debutanizer_history", "debutanizer_replay", "--target y --delay 8", 0.040},
	} {
		files := " --samples " + dataset(t, "process/"+c.history+".csv.gz") + " --queries " + dataset(t, "process/"+c.later+".csv.gz")
		if got := newRig(t).backtest("lwlr --cv time --lags auto --bias " + c.flags + files).Results[0]; got.RMSE > c.rmse || got.Coverage < 0.93 || got.Coverage > 0.97 {
			t.Errorf("%s: %+v", c.later, got)
		}
	}
}

// The model is y = x, and a label at minute m belongs to the row whose x is m.
func TestLiveLabelsAndPushesOfASeries(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	minutes := func(from, to int, format string) (text string) {
		for m := from; m < to; m++ {
			text += fmt.Sprintf(format, plantStart.Add(time.Duration(m)*time.Minute).Format(time.RFC3339), m)
		}
		return text
	}
	send := func(flags, table string) {
		r.write("next.csv", table)
		r.run("ingest --model m next.csv " + flags)
	}
	lastPrediction := func(m int) float64 {
		send("", "ts,x\n"+minutes(m, m+1, "%s,%d\n"))
		r.awaitRow("out.csv", minutes(m, m+1, "%[1]s"))
		lines := slices.Collect(strings.Lines(r.read("out.csv")))
		return column(t, lines[0]+lines[len(lines)-1], "prediction")[0]
	}
	r.write("history.csv", "ts,x,y\n"+minutes(0, 20, "%s,%d,%[2]d\n"))
	r.run("kernflow fit lwlr --samples history.csv --target y --time ts --degree 0 --bandwidth 1e9 --window 2 --out m.kfm")
	broker := r.serve("--workers 0")
	r.run("kernflow model push m m.kfm")
	worker := r.start("worker")
	r.start("sink --model m --out out.csv")
	send("", "ts,x\n"+minutes(100, 104, "%s,%d\n"))
	for i, c := range []struct {
		labels string
		mean   float64
	}{
		{"01:40:30Z,10\n2026-03-01T01:41:00Z,3000\n2026-03-01T00:30:00Z,5", (19 + 10) / 2.0},
		{"01:41:00Z,30", (10 + 30) / 2.0},
		{"01:40:00Z,20", (20 + 30) / 2.0},
		{"01:41:00Z,", (19 + 20) / 2.0},
	} {
		send("--learn", "sampled,y\n2026-03-01T"+c.labels+"\n")
		if got := lastPrediction(104 + i); math.Abs(got-c.mean) > 1e-9 {
			t.Errorf("after the labels %q the prediction is %v, want %v", c.labels, got, c.mean)
		}
		eventually(t, "status lists the labels that were not learned", func() bool {
			text := r.run("kernflow status")
			return strings.Contains(text, "no row for 1 label, the last of them 5 at 2026-03-01 00:30:00") && strings.Contains(text, "3000 is far outside") == (i == 0)
		})
	}

	// A push waits behind the readings before it, also for a worker, and also through a restart. The new model's lags come from them.
	worker.stop()
	send("", "ts,x\n"+minutes(110, 111, "%s,%d\n"))
	r.run("kernflow fit ols --samples history.csv --target y --time ts --lags 1 --out lagged.kfm")
	r.expect(r.start("kernflow model push m lagged.kfm --discard-samples"), 0, "takes effect once a worker")
	send("", "ts,x\n"+minutes(111, 112, "%s,%d\n"))
	broker.kill()
	r.serve("")
	if got := lastPrediction(112); math.Abs(got-112) > 1e-6 || !strings.Contains(r.read("out.csv"), "01:50:00Z,19.5,") || math.Abs(column(t, r.read("out.csv"), "prediction")[9]-111) > 1e-6 {
		t.Errorf("the rows around the push are wrong:\n%s", r.read("out.csv"))
	}
	r.expect(r.start("kernflow ask --model m history.csv"), 0, "does not know the feed's past")
	r.run("ingest --model m --job old history.csv")
	r.same(r.run("sink --model m --job old"), r.run("kernflow apply lagged.kfm --queries history.csv"))

	r.run("kernflow fit ols --samples history.csv --features x --target y --out plain.kfm")
	r.run("kernflow model push m plain.kfm")
	if got := lastPrediction(113); math.Abs(got-113) > 1e-6 || len(r.status().Models[0].Failures) > 0 {
		t.Errorf("a plain model after a series gives %v, and the failures %v", got, r.status().Models[0].Failures)
	}
	r.run("kernflow model rm m")
}

func TestAWildSampleIsListedByStatus(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.write("history.csv", "x,y\n"+strings.Repeat("0,1\n1,3\n", 6))
	r.write("typo.csv", "x,y\n1,300\n")
	r.serve("")
	r.run("kernflow fit ols --samples history.csv --target y --out m.kfm")
	r.run("kernflow model push m m.kfm")
	r.run("ingest --model m --learn typo.csv")
	r.same(r.run("kernflow ask --model m typo.csv"), "prediction\n3\n")
	if text := r.run("kernflow status"); !strings.Contains(text, "300 is far outside the earlier labels, 1 to 3") {
		t.Errorf("status does not list it:\n%s", text)
	}
}

// Unit u has y = u + x, and after it has learned, y = u − x.
func TestAThousandGroupsEachHaveAWindow(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	var history, relearned, queries, before, after strings.Builder
	for u := range 1000 {
		for x := range 4 {
			fmt.Fprintf(&history, "%d,%d,%d\n", u, x, u+x)
			if u%2 == 0 && x < 3 {
				fmt.Fprintf(&relearned, "%d.0,%d,%d\n", u, x, u-x)
			}
		}
		unit := (u*7 + 3) % 1000
		fmt.Fprintf(&queries, "%d,2\n", unit)
		fmt.Fprintf(&before, "%d,%d,ok\n", unit, unit+2)
		fmt.Fprintf(&after, "%d,%d,ok\n", unit, unit+2-4*(1-unit%2))
	}
	const header, unknown = "unit,prediction,status\n", "new,,unknown_group\n,,invalid_input\n"
	r.write("history.csv", "unit,x,y\n"+history.String()+"lonely,1,1\n")
	r.write("relearned.csv", "unit,x,y\n"+relearned.String())
	r.write("queries.csv", "unit,x\n"+queries.String()+"new,2\n,2\n")
	r.expect(r.start("kernflow fit ols --samples history.csv --target y --by unit --window 3 --out m.kfm"), 0, "unknown_group: lonely")
	r.same(r.run("kernflow apply m.kfm --queries queries.csv"), header+before.String()+unknown)
	r.serve("")
	r.run("kernflow model push m m.kfm")
	r.run("ingest --model m --learn relearned.csv")
	r.same(r.run("kernflow ask --model m queries.csv"), header+after.String()+unknown)
	r.run("kernflow model pull m live.kfm --live")
	r.same(r.run("kernflow apply live.kfm --queries queries.csv"), header+after.String()+unknown)
}
