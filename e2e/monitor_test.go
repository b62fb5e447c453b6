package e2e

import (
	"cmp"
	"encoding/csv"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// The expected figures come from scikit-learn's scores.
func TestTennesseeEastman(t *testing.T) {
	t.Parallel()
	// Later than two hours in, fault 6 has driven many other sensors further out than its cause.
	const faultStarts, twoHours = 160, 40
	file := filepath.Join(t.TempDir(), "tep.kfm")
	kernflow(t, "fit", "kpca", "--samples", dataset(t, "process/tep_d00.csv"), "--gamma", fmt.Sprint(1.0/520), "--variance", "0.9",
		"--monitor", "--calibrate", dataset(t, "process/tep_d00_te.csv.gz"), "--keep", "none", "--out", file)
	if text := kernflow(t, "model", "show", file); !strings.Contains(text, "components 41") || !strings.Contains(text, "limits") {
		t.Errorf("model show:\n%s", text)
	}
	causes := map[int][]string{4: {"xmv_10", "xmeas_9"}, 6: {"xmeas_1", "xmv_3"}}
	var early, late float64
	for fault := 1; fault <= 21; fault++ {
		rows, err := csv.NewReader(strings.NewReader(kernflow(t, "apply", file, "--queries", dataset(t, fmt.Sprintf("process/tep_d%02d_te.csv.gz", fault))))).ReadAll()
		if err != nil {
			t.Fatal(err)
		}
		named := 0
		for i, row := range rows[1:] {
			alarm, suspects := row[len(row)-2] == "true", ";"+row[len(row)-1]+";"
			if alarm && i < faultStarts {
				early++
			} else if alarm {
				late++
				if c := causes[fault]; c != nil && i < faultStarts+twoHours && (strings.Contains(suspects, ";"+c[0]+";") || strings.Contains(suspects, ";"+c[1]+";")) {
					named++
				}
			}
		}
		if causes[fault] != nil && named < twoHours {
			t.Errorf("fault %d: only %d of the first %d rows name one of %v", fault, named, twoHours, causes[fault])
		}
	}
	if got := fmt.Sprintf("%.2f%% false, %.1f%% detected", 100*early/(21*faultStarts), 100*late/(21*800)); got != "1.31% false, 66.0% detected" {
		t.Error(got)
	}
}

func TestAlarmAfterCountsAcrossBatchesAndRestarts(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.write("normal.csv", "x\n0\n1\n2\n3\n4\n5\n6\n7\n8\n9\n")
	r.run("kernflow fit kpca --samples normal.csv --monitor --out m.kfm")
	r.write("q1.csv", "id,x\na,99\nb,99\nc,4\nd,99\ne,99\n")
	r.write("q2.csv", "id,x\nf,\ng,99\nh,99\ni,4\nj,99\n")
	r.write("all.csv", r.read("q1.csv")+strings.TrimPrefix(r.read("q2.csv"), "id,x\n"))
	want := "id,alarm,suspects\na,false,\nb,false,\nc,false,\nd,false,\ne,false,\nf,,\ng,true,x\nh,true,x\ni,false,\nj,false,\n"
	r.same(r.expect(r.start("kernflow apply m.kfm --queries all.csv --alarm-after 3 --batch-rows 2"), 0, "in 1 episode, the first at row 7").stdout.String(), want)

	r.serve("")
	r.run("kernflow model push m m.kfm")
	for _, part := range [][2]string{{"q1.csv", "\ne,"}, {"q2.csv", "\nj,"}} {
		sink := r.start("sink --model m --alarm-after 3 --out out.csv")
		r.run("ingest --model m --batch-rows 2 " + part[0])
		eventually(t, "the rows are written and saved", func() bool {
			return strings.Contains(r.read("out.csv"), part[1]) && strings.Contains(r.read("out.csv.kernflow/checkpoint.json"), fmt.Sprintf(`"bytes":%d`, len(r.read("out.csv"))))
		})
		sink.kill()
	}
	r.same(r.read("out.csv"), want)

	r.pushLine("")
	r.expect(r.start("kernflow apply line.kfm --queries q1.csv --alarm-after 3"), 2, "--monitor")
	r.run("ingest --model line --job j q1.csv")
	r.expect(r.start("sink --model line --job j --alarm-after 3"), 1, "--monitor")
}

// The log of this test is the figures in docs/reference/accuracy.md.
func TestMonitorOnTennesseeEastman(t *testing.T) {
	t.Parallel()
	const faultStarts = 160
	file := filepath.Join(t.TempDir(), "tep.kfm")
	for _, calibrate := range [][]string{{"--calibrate", dataset(t, "process/tep_d00_te.csv.gz")}, nil} {
		kernflow(t, append([]string{"fit", "monitor", "--samples", dataset(t, "process/tep_d00.csv"), "--out", file}, calibrate...)...)
		var early, late float64
		for fault := 1; fault <= 21; fault++ {
			rows, err := csv.NewReader(strings.NewReader(kernflow(t, "apply", file, "--queries", dataset(t, fmt.Sprintf("process/tep_d%02d_te.csv.gz", fault))))).ReadAll()
			if err != nil {
				t.Fatal(err)
			}
			detected, first, blamed, commonest := 0.0, 0, map[string]float64{}, ""
			for i, row := range rows[1:] {
				if row[2] == "true" && i < faultStarts {
					early++
				} else if row[2] == "true" {
					suspect, _, _ := strings.Cut(row[4], ";")
					detected, first, blamed[suspect] = detected+1, cmp.Or(first, i+1-faultStarts), blamed[suspect]+1
					if blamed[suspect] > blamed[commonest] {
						commonest = suspect
					}
				}
			}
			late += detected
			t.Logf("| %d | %.1f%% | %d | `%s` |", fault, detected/8, first, commonest)
			if cooling := blamed["xmv_10"] + blamed["xmeas_9"] + blamed["xmeas_21"]; (fault == 4 || fault == 11 || fault == 14) && cooling < 0.9*detected {
				t.Errorf("fault %d is blamed on %v", fault, blamed)
			}
		}
		early, late = early/(21*faultStarts), late/(21*800)
		if t.Logf("%v: %.2f%% false, %.1f%% detected", calibrate, 100*early, 100*late); late < 0.82 || early > 0.03 || calibrate != nil && early > 0.01 {
			t.Fail()
		}
	}
}

// pumpLog has a row a minute for each of two pumps, whose head falls with the square of the flow. change may spoil a row's three readings.
func pumpLog(seed uint64, from, minutes int, change func(minute int, pump string, cells []string)) string {
	rng, text := rand.New(rand.NewPCG(seed, 1)), []string{"time,pump,flow,head,power\n"}
	for minute := from; minute < from+minutes; minute++ {
		for p, pump := range []string{"east", "west"} {
			flow := float64(20+30*p) + 4*rng.Float64()
			cells := []string{fmt.Sprintf("%.3f", flow), fmt.Sprintf("%.3f", 90-flow*flow/100+0.02*rng.NormFloat64()), fmt.Sprintf("%.3f", 3*flow+0.1*rng.NormFloat64())}
			if change != nil {
				change(minute, pump, cells)
			}
			text = append(text, fmt.Sprintf("%s,%s,%s\n", time.Unix(1772323200+60*int64(minute), 0).UTC().Format(time.DateTime), pump, strings.Join(cells, ",")))
		}
	}
	return strings.Join(text, "")
}

func TestConfidenceIsTheShareOfNormalRowsWithoutAnAlarm(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.write("normal.csv", pumpLog(1, 0, 3000, nil))
	r.write("fresh.csv", pumpLog(2, 3000, 5000, nil))
	for flags, bounds := range map[string][2]float64{"0.9": {0.05, 0.14}, "0.98 --smoothing 1 --clear-after 0": {0.012, 0.028}} {
		text := r.run("kernflow run monitor --samples normal.csv --queries fresh.csv --by pump --confidence " + flags)
		if share := float64(strings.Count(text, ",true,")) / 10_000; share < bounds[0] || share > bounds[1] {
			t.Errorf("--confidence %s puts %.4f of normal rows in alarm", flags, share)
		}
	}
}

func TestALiveMonitorGivesApplysEpisodesThroughKills(t *testing.T) {
	t.Parallel()
	c := newChaos(newRig(t))
	c.write("normal.csv", pumpLog(1, 0, 600, nil))
	today := pumpLog(2, 600, 400, func(minute int, pump string, cells []string) {
		switch {
		case pump == "east" && minute >= 650 && minute < 720:
			cells[1] = fmt.Sprint(80 + float64(minute%7)/10)
		case pump == "east" && minute >= 800 && minute < 860:
			cells[2] = ""
		case pump == "west" && minute >= 900:
			cells[0], cells[1], cells[2] = "52", "62.96", fmt.Sprint(156+float64(minute%3)/10)
		}
	})
	c.write("today.csv", today)
	c.run("kernflow fit monitor --samples normal.csv --time time --by pump --lags 1 --confidence 0.9999 --out m.kfm")
	rows := c.expect(c.start("kernflow apply m.kfm --queries today.csv"), 0, "power (60 rows)").stdout.String()
	episodes := c.run("kernflow apply m.kfm --queries today.csv --episodes --plot p.svg")
	c.same(episodes, "pump,episode,start,start_row\neast,1,2026-03-01 10:50:00,101\nwest,2,2026-03-01 15:13:00,628\n")
	if !strings.Contains(episodes, "head") || !strings.Contains(rows, "flow;head") || !strings.Contains(c.read("p.svg"), "east: head") {
		t.Errorf("the faults are not named:\n%s", episodes)
	}

	c.keep("broker", c.brokerLine("--workers 0"))
	c.keep("worker", "worker")
	c.run("kernflow model push m m.kfm --ack-wait 1s")
	c.keep("sink", "sink --model m --out rows.csv")
	c.keep("log", "sink --model m --name log --episodes --out episodes.csv")
	header, body, _ := strings.Cut(today, "\n")
	roles := []string{"sink", "log", "worker", "log", "broker", "sink", "log", "sink"}
	for i, part := range slices.Collect(slices.Chunk(strings.SplitAfter(body, "\n")[:800], 100)) {
		c.write("part.csv", header+"\n"+strings.Join(part, ""))
		c.run("ingest --model m --batch-rows 7 part.csv")
		eventually(t, "the sink is under way", func() bool { return strings.Count(c.read("rows.csv"), "\n") > 100*i })
		c.kill(roles[i], 0)
	}
	eventually(t, "all rows are written", func() bool {
		return strings.Count(c.read("rows.csv"), "\n") == 801 && strings.Count(c.read("episodes.csv"), "\n") == 2
	})
	c.same(c.read("rows.csv"), rows)
	c.same(c.read("episodes.csv"), strings.Join(strings.SplitAfter(episodes, "\n")[:2], ""))

	// A job's end also writes the episode that is still open, and only once.
	c.run("ingest --model m --job j today.csv")
	for range 2 {
		c.run("sink --model m --job j --episodes --out job.csv")
		c.same(c.read("job.csv"), episodes)
	}
	if text := c.run("kernflow ask --model m today.csv"); strings.Contains(text, "evidence") || !strings.Contains(text, "true,,head") {
		t.Errorf("ask gives %.300s", text)
	}
}

func TestASummaryNeverSaysNoneOfRowsThatItCouldNotJudge(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.write("normal.csv", pumpLog(1, 0, 100, nil))
	r.write("dead.csv", "pump,flow,head,power\neast,,,\nnorth,22,85.16,66\n")
	r.write("some.csv", r.read("dead.csv")+"east,22,85.16,66\n")
	for _, method := range []string{"monitor", "kpca --monitor --features flow,head,power"} {
		r.run("kernflow fit " + method + " --samples normal.csv --by pump --out m.kfm")
		r.expect(r.start("kernflow apply m.kfm --queries dead.csv"), 0, "no row could be judged")
		r.expect(r.start("kernflow apply m.kfm --queries some.csv"), 0, "0 of 1 row; 2 other rows could not be judged")
	}
	r.expect(r.start("kernflow apply m.kfm --queries some.csv --episodes"), 2, "fit monitor")
	r.expect(r.start("kernflow run kpca --samples normal.csv --axes 1,3 --plot p.svg"), 2, "--components")
	if r.run("kernflow run kpca --samples normal.csv --components 3 --axes 1,2,3 --plot p.svg"); strings.Count(r.read("p.svg"), ">pc3") != 2 {
		t.Error("the grid lacks a pair")
	}
}
