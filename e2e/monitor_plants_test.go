package e2e

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// stateLog has a pump that adds to the flow while it is on, a mode that sets the temperature, and a batch that changes every 100 rows.
// told may change what the pump, the mode and the control say.
func stateLog(from, rows int, told func(states []string)) string {
	rng, text := rand.New(rand.NewPCG(uint64(from), 1)), []string{"flow,temp,pump,mode,control,batch\n"}
	for i := from; i < from+rows; i++ {
		on, mode := i/7%2, i/20%3
		states := []string{[]string{"OFF", "ON"}[on], []string{"fill", "heat", "drain"}[mode], "true"}
		if told != nil {
			told(states)
		}
		text = append(text, fmt.Sprintf("%.2f,%.2f,%s,B%d\n", float64(50+10*on)+rng.NormFloat64(), float64(60+15*mode)+rng.NormFloat64(), strings.Join(states, ","), i/100))
	}
	return strings.Join(text, "")
}

func TestAMonitorWatchesStates(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.write("normal.csv", stateLog(0, 600, nil))
	r.write("more.csv", stateLog(1000, 600, nil))
	for _, flags := range []string{"", "--lags 1 --calibrate more.csv"} {
		r.expect(r.start("kernflow fit monitor --samples normal.csv --out m.kfm "+flags), 0, "batch (text)")
		for name, c := range map[string]struct {
			told        func(states []string)
			mark        string
			least, most int
		}{
			"another spelling": {func(s []string) { s[0] = strings.ToLower(s[0]) }, ",ok\n", 95, 100},
			"a gap":            {func(s []string) { s[1] = "" }, ",mode,imputed\n", 100, 100},
			"normal":           {nil, ",false,", 100, 100},
			"a wrong state":    {func(s []string) { s[0] = map[string]string{"ON": "OFF", "OFF": "ON"}[s[0]] }, "pump", 90, 101},
			"a new level":      {func(s []string) { s[1] = "tripped" }, ",true,1,mode,", 95, 100},
			"a constant one":   {func(s []string) { s[2] = "false" }, ",true,1,control,", 95, 100},
		} {
			r.write("today.csv", stateLog(600, 100, c.told))
			text := r.run("kernflow apply m.kfm --queries today.csv")
			if n := strings.Count(text, c.mark); n < c.least || n > c.most || !strings.HasPrefix(text, "pump,mode,control,batch,") {
				t.Errorf("%s %s: %d rows have %q:\n%.700s", name, flags, n, c.mark, text)
			}
		}
	}
	names := "flow,name\n"
	for i := range 40 {
		names += fmt.Sprintf("%d,n%d\n", i%7, i)
	}
	r.write("names.csv", names)
	r.expect(r.start("kernflow fit monitor --samples names.csv --features flow,name --out m.kfm"), 2, "40 different texts")
}

func TestAUnitThatStoodStillTooLongIsNamed(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.write("normal.csv", pumpLog(1, 0, 300, func(minute int, pump string, cells []string) {
		if pump == "west" && minute >= 100 && minute < 210 {
			copy(cells, []string{"0", "0", "0"})
		}
	}))
	r.expect(r.start("kernflow fit monitor --samples normal.csv --by pump --out m.kfm"), 1, `"west": too much of the normal data is a stop or a dropout: 37% of the rows, most of all "flow" in rows 101 to 210`)
}

func TestAKPCAMonitorLeavesOutARunningTotal(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	// The units' totals are far apart, so the column as a whole goes up and down.
	lines := func(from, to int) (all []string) {
		rng := rand.New(rand.NewPCG(uint64(from), 1))
		for minute := from; minute < to; minute++ {
			for u, unit := range []string{"east", "west"} {
				flow := 20 + rng.NormFloat64()
				all = append(all, fmt.Sprintf("%s,%s,%.3f,%.3f,%.2f\n", stationTime(minute), unit, flow, 3*flow+rng.NormFloat64(), float64(9000*u+20*minute)+flow))
			}
		}
		return all
	}
	const header = "time,unit,flow,power,total\n"
	r.write("later.csv", header+strings.Join(lines(300, 600), ""))
	normal := lines(0, 300)
	for _, flags := range []string{"", "--time time"} {
		r.write("normal.csv", header+strings.Join(normal, ""))
		r.expect(r.start("kernflow fit kpca --monitor --samples normal.csv --by unit --out k.kfm "+flags), 0, "total (like a clock or a total)")
		if n := strings.Count(r.run("kernflow apply k.kfm --queries later.csv"), ",true,"); n > 30 {
			t.Errorf("%s: %d of 600 normal rows raise an alarm", flags, n)
		}
		slices.Reverse(normal)
	}
	long := "time,unit,tag,value\n"
	for _, line := range normal {
		cells := strings.Split(strings.TrimSpace(line), ",")
		for j, tag := range []string{"flow", "power", "total"} {
			long += strings.Join([]string{cells[0], cells[1], tag, cells[2+j]}, ",") + "\n"
		}
	}
	r.write("long.csv", long)
	r.expect(r.start("kernflow fit kpca --monitor --samples long.csv --time time --tags tag,value --by unit --out k.kfm"), 0, "total (like a clock or a total)")
	r.expect(r.start("kernflow fit kpca --monitor --samples normal.csv --by unit --features flow,total --out k.kfm"), 0, "flow, total")
}

func TestAStopIsNamedByItsTimes(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.write("normal.csv", stationLog(0, 300, func(minute int, pump string, cells []string) bool {
		if pump == "west" && minute >= 100 && minute < 120 {
			copy(cells, []string{"0", "0", "0"})
		}
		return true
	}))
	r.expect(r.start("kernflow fit monitor --samples normal.csv --by pump --time time --out m.kfm"), 0, `in rows 101 to 120 of this unit (2026-03-01 01:40:00 to 2026-03-01 01:59:00)`)
}

func TestAJumpInAWanderingSensorIsAnAlarmWithinItsRoom(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	// The bearing warms by 5 degrees in 800 rows, with a ripple so that it is no counter.
	log := func(from, rows int, change func(row int, bearing float64) string) string {
		rng, text := rand.New(rand.NewPCG(uint64(from), 2)), []string{"flow,head,bearing\n"}
		for i := from; i < from+rows; i++ {
			flow := rng.NormFloat64()
			text = append(text, fmt.Sprintf("%.3f,%.3f,%s\n", flow, 2*flow+0.3*rng.NormFloat64(), change(i-from, 60+float64(i)/160+0.1*rng.NormFloat64())))
		}
		return strings.Join(text, "")
	}
	jumpAfter := func(gap int, by float64) func(int, float64) string {
		return func(row int, bearing float64) string {
			if row >= 50+gap {
				bearing += by
			} else if row >= 50 {
				return ""
			}
			return fmt.Sprintf("%.3f", bearing)
		}
	}
	r.write("normal.csv", log(0, 800, jumpAfter(0, 0)))
	r.expect(r.start("kernflow fit monitor --samples normal.csv --out m.kfm"), 0, "wander")
	for _, c := range []struct {
		gap  int
		by   float64
		want string
	}{{0, 0, ""}, {0, 4, "1,51,"}, {20, 4, ""}} {
		r.write("today.csv", log(800, 150, jumpAfter(c.gap, c.by)))
		_, episodes, _ := strings.Cut(r.run("kernflow apply m.kfm --queries today.csv --episodes"), "\n")
		if !strings.HasPrefix(episodes, c.want) || strings.Contains(episodes, "bearing") != (c.want != "") {
			t.Errorf("a jump of %v after a gap of %d rows gives %q", c.by, c.gap, episodes)
		}
	}
}
