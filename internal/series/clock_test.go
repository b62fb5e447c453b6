package series

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
)

// shapes are the ways to send the tags a and b every ten seconds.
var shapes = map[string]Settings{
	"long with a step": {Time: "t", Tags: []string{"tag", "v"}, Every: 10 * time.Second},
	"long":             {Time: "t", Tags: []string{"tag", "v"}},
	"wide with a step": {Time: "t", Every: 10 * time.Second, Hold: time.Hour},
	"wide":             {Time: "t"},
}

func eachShape(t *testing.T, test func(f *feed)) {
	for name, s := range shapes {
		t.Run(name, func(t *testing.T) {
			test(newFeed(t, Config{Settings: s, Features: []string{"a", "b"}, Target: "y", Elapsed: true, Pace: 10 * time.Second}))
		})
	}
}

// eachSplitShape leaves out the shape in which a line must have all tags.
func eachSplitShape(t *testing.T, test func(f *feed)) {
	eachShape(t, func(f *feed) {
		if !f.config.ByLine() {
			test(f)
		}
	})
}

// send gives a message for each step from one up to another, with a clock that is off by some seconds. At step i, a is i and b is -i.
func (f *feed) send(source, tags string, from, to, off int) {
	for i := from; i < to; i++ {
		long, header, line := "t,tag,v", "t", fmt.Sprint(10*i+off)
		for _, tag := range strings.Split(tags, "") {
			value := map[string]int{"a": i, "b": -i}[tag]
			long, header, line = fmt.Sprintf("%s;%d,%s,%d", long, 10*i+off, tag, value), header+","+tag, fmt.Sprint(line, ",", value)
		}
		if f.config.Tags == nil {
			long = header + ";" + line
		}
		f.readingsFrom(source, long)
	}
}

// wantAnswered checks that each of some steps has one right row.
func (f *feed) wantAnswered(from, to int) {
	f.Helper()
	for i := from; i < to; i++ {
		want := fmt.Sprintf("%d,%d,%d", 10*i, i, -i)
		if at := slices.Index(f.rows, want); at < 0 || slices.Contains(f.rows[at+1:], want) {
			f.Fatalf("the row %s does not come once in %v", want, f.rows)
		}
	}
}

func (f *feed) wantProblem(text string) {
	f.Helper()
	if got := f.Problem(); !strings.Contains(got, text) || text == "" && got != "" {
		f.Errorf("the problem is %q, want %q", got, text)
	}
}

func (f *feed) inStep(sourceA, sourceB string, from, to int) {
	for i := from; i < to; i++ {
		f.send(sourceA, "a", i, i+1, 0)
		f.send(sourceB, "b", i, i+1, 0)
	}
}

func TestAnOutageOnlyDelaysRows(t *testing.T) {
	for _, names := range [][3]string{{"", "", ""}, {"one", "one", "one"}, {"north", "south", "south"}, {"north", "south", "renamed"}} {
		eachSplitShape(t, func(f *feed) {
			f.inStep(names[0], names[1], 1, 9)
			f.send(names[0], "a", 9, 12, 0)
			f.elapsed += time.Hour // the broker is away, so there are no ticks
			f.send(names[0], "a", 12, 300, 0)
			f.pass(15 * time.Second)
			f.wantProblem("rows wait for b, whose last reading is at 80")
			f.restart()
			f.send(names[2], "b", 9, 300, 0)
			f.wantAnswered(1, 300)
			f.wantProblem("")
		})
	}
}

func TestADeadTagHoldsRowsUpOnce(t *testing.T) {
	eachSplitShape(t, func(f *feed) {
		f.inStep("north", "south", 1, 20)
		f.send("north", "a", 20, 30, 0)
		f.pass(29 * time.Second)
		if len(f.rows) != 19 {
			f.Errorf("%d rows came before the wait had ended, want 19", len(f.rows))
		}
		f.pass(2 * time.Second)
		f.send("north", "a", 30, 31, 0)
		if len(f.rows) != 30 || !f.Due().IsZero() {
			f.Errorf("%d rows came, want 30; a tick is due at %v", len(f.rows), f.Due())
		}
		if f.config.Hold == 0 {
			f.wantProblem("rows lack b, whose readings have stopped: the last is at 190")
		} else {
			f.wantProblem("") // its value is still held
		}
		f.inStep("north", "south", 31, 33)
		f.wantProblem("")
	})
}

func TestASourceThatIsCatchingUpIsWaitedFor(t *testing.T) {
	eachSplitShape(t, func(f *feed) {
		f.inStep("", "", 1, 9)
		f.send("", "a", 9, 100, 0)
		for i := 9; i < 100; i++ {
			f.pass(time.Second)
			f.send("", "b", i, i+1, 0)
		}
		f.wantAnswered(1, 100)
	})
}

func TestASourceThatWasReplacedIsNotWaitedFor(t *testing.T) {
	eachSplitShape(t, func(f *feed) {
		f.inStep("morning", "morning", 1, 9)
		f.send("morning", "a", 9, 10, 0)
		f.send("evening", "b", 9, 10, 0)
		f.inStep("evening", "evening", 10, 20)
		f.wantAnswered(1, 20)
	})
}

func TestRareTagsDelayNoRows(t *testing.T) {
	for name, reports := range map[string]func(i int) bool{
		"once":         func(i int) bool { return i == 1 },
		"regularly":    func(i int) bool { return i%20 == 1 },
		"by exception": func(i int) bool { return slices.Contains([]int{1, 3, 20, 21, 60, 67, 150}, i) },
	} {
		t.Run(name, func(t *testing.T) {
			c := long(10*time.Second, 24*time.Hour)
			f := newFeed(t, c)
			for i := 1; i < 300; i++ {
				if reports(i) {
					f.send("", "b", i, i+1, 0)
				}
				f.send("", "a", i, i+1, 0)
				if f.pass(10 * time.Millisecond); len(f.rows) != i {
					t.Fatalf("step %d has no row after 10 ms", i)
				}
			}
		})
	}
}

func TestAClockThatIsSetRightSilencesNothing(t *testing.T) {
	for _, wrongSteps := range []int{1, 3, 50} {
		for _, off := range []int{3600, 30 * 86400, 4e9, -3600} {
			eachShape(t, func(f *feed) {
				f.send("", "ab", 1, 100, 0)
				f.send("", "ab", 100, 100+wrongSteps, off)
				f.restart()
				f.send("", "ab", 100+wrongSteps, 200, 0)
				f.pass(time.Minute)
				f.wantAnswered(1, 100)
				f.wantAnswered(100+wrongSteps, 200)
				f.wantProblem("")
			})
		}
	}
}

func TestAFastClockMakesNoRowsInTheBrokersFuture(t *testing.T) {
	f, now := newFeed(t, long(10*time.Second, time.Hour)), int(sent.Unix())
	f.send("", "ab", -9, 1, now)
	f.send("", "ab", 1, 50, now+3600)
	f.pass(20 * time.Second)
	f.wantProblem("jump ahead")
	f.send("", "ab", 1, 3, now)
	f.wantProblem("")
	if f.pass(time.Hour); len(f.rows) != 12 {
		t.Errorf("%d rows came, want 12", len(f.rows))
	}
}

func TestAWrongFirstReadingSilencesNothing(t *testing.T) {
	for _, off := range []int{3600, 4e9, -1e6} {
		for _, pause := range []time.Duration{0, time.Minute} {
			eachShape(t, func(f *feed) {
				f.send("", map[bool]string{true: "ab", false: "a"}[f.config.ByLine()], 0, 1, off)
				f.pass(pause)
				f.send("", "ab", 1, 100, 0)
				f.wantAnswered(1, 100)
			})
		}
	}
}

func TestAClockThatWasFastFromTheStartIsFollowedBack(t *testing.T) {
	eachShape(t, func(f *feed) {
		f.send("", "ab", 1, 100, 86400)
		f.send("", "ab", 100, 150, 0)
		f.wantProblem("come too late")
		f.pass(15 * time.Second)
		f.send("", "ab", 150, 160, 0)
		f.wantAnswered(100, 160)
		f.wantProblem("")
	})
}

func TestAClockThatJumpsBackForGoodIsFollowed(t *testing.T) {
	eachShape(t, func(f *feed) {
		f.send("", "ab", 1, 100, 500)
		for i := 100; i < 130; i++ {
			f.pass(10 * time.Second)
			f.send("", "ab", i, i+1, 0)
		}
		f.wantAnswered(100, 130)
		f.wantNote("the sender's clock was set back")
		f.send("", "ab", 90, 91, 0)
		f.send("", "ab", 130, 131, 0)
		if f.Problems.SetBack.Count != 1 {
			f.Errorf("a lone late reading set the series back again")
		}
	})
}

func TestOneFastGatewayDoesNotMakeTheOtherLate(t *testing.T) {
	eachSplitShape(t, func(f *feed) {
		f.inStep("", "", 1, 20)
		for i := 20; i < 80; i++ {
			f.pass(10 * time.Second)
			f.send("", "a", i, i+1, 0)
			f.send("", "b", i, i+1, 3600)
		}
		f.wantProblem("check the sender's clock")
		f.inStep("", "", 80, 90)
		f.pass(time.Minute)
		f.wantAnswered(81, 90)
		f.wantProblem("")
		if f.Problems.Late.Count > 1 || len(f.rows) != 89 {
			f.Errorf("%d readings were late, and %d rows came", f.Problems.Late.Count, len(f.rows))
		}
	})
}

func TestASlowClockIsNamedUntilItIsRight(t *testing.T) {
	eachSplitShape(t, func(f *feed) {
		f.inStep("", "", 1, 20)
		f.send("", "a", 20, 60, 0)
		for i := 60; i < 80; i++ {
			f.pass(10 * time.Second)
			f.send("", "a", i, i+1, 0)
			f.send("", "b", i, i+1, -400)
		}
		f.wantProblem("readings of b come too late")
		f.send("", "b", 80, 81, 0)
		f.send("", "a", 80, 81, 0)
		f.inStep("", "", 81, 90)
		f.wantAnswered(80, 90)
		f.wantProblem("")
	})
}

func TestOneUnitsClockDoesNotTouchAnother(t *testing.T) {
	c := long(10*time.Second, 0)
	c.By = "g"
	f := newFeed(t, c)
	for i := 1; i < 50; i++ {
		f.readings(fmt.Sprintf("t,g,a,b; %d,right,%d,%d; %d,fast,0,0", 10*i, i, -i, 10*i+86400*min(i/10, 1)))
		f.wantAnswered(i, i+1)
	}
}

func TestLabelsFindTheRowsOfALateBacklog(t *testing.T) {
	for _, tags := range []string{"ab", "b"} {
		eachShape(t, func(f *feed) {
			if tags == "b" && f.config.ByLine() {
				return
			}
			c := f.config
			c.Lags = []int{2}
			f.Joiner = New(c, Options{})
			f.inStepOrWhole(1, 20)
			if tags == "b" {
				f.send("", "a", 20, 50, 0)
			}
			f.send("", "ab", 50, 60, 0)
			f.pass(2 * time.Minute)
			f.send("", tags, 20, 50, 0)
			f.pass(2 * time.Minute)
			f.restart()
			f.labels("t,y; 205,1; 300,2; 300,2; 510,3; 550,4")
			slices.Sort(f.samples)
			f.want("samples", f.samples, "20,-20,18,-18,1,0;30,-30,28,-28,2,0;51,-51,49,-49,3,0;55,-55,53,-53,4,0")
			f.wantProblem("")
		})
	}
}

func (f *feed) inStepOrWhole(from, to int) {
	if f.config.ByLine() {
		f.send("", "ab", from, to, 0)
	} else {
		f.inStep("", "", from, to)
	}
}

func TestARepeatCountsOnce(t *testing.T) {
	eachShape(t, func(f *feed) {
		for _, steps := range [][2]int{{1, 20}, {19, 40}, {37, 60}, {1, 60}} {
			f.send("", "ab", steps[0], steps[1], 0)
			f.restart()
		}
		f.wantProblem("")
		f.pass(time.Hour)
		if f.wantAnswered(1, 60); len(f.rows) != 59 {
			f.Errorf("%d rows came, want 59", len(f.rows))
		}
	})
	f := newFeed(t, wide(1))
	check(t, f.Readings(table("t,a,id; 1,5,p; 2,6,q; 2,6,q; 2,6,r; 3,7,s"), time.Time{}))
	f.want("rows of a file", spelt(must(f.Take()).Rows, "id", "a_lag1"), "p,;q,5;r,6;s,6")
}

func TestARepeatFromEarlyInAStepChangesNoSample(t *testing.T) {
	f := newFeed(t, long(10*time.Second, time.Minute))
	f.readings("t,a,b; 0,1,1; 5,2,2; 10,3,3; 15,4,4; 20,5,5")
	f.readings("t,a,b; 5,2,2")
	f.labels("t,y; 10,7")
	f.want("samples", f.samples, "3,3,7,0")
}

func TestLinesThatWaitKeepTheirOtherColumns(t *testing.T) {
	c := wide()
	c.Features, c.Hold, c.Pace = []string{"a", "b"}, time.Minute, 10*time.Second
	f := newFeed(t, c)
	var rows []string
	for _, text := range []string{"t,a,id; 0,1,p", "t,b,id; 5,2,q", "t,a,id; 10,3,r; 20,5,t", "t,b,id; 15,4,s; 25,6,u", "t,a,id; 30,7,v"} {
		f.Spill = func(out Output) error {
			rows = append(rows, spelt(out.Rows, "id", "a", "b")...)
			return nil
		}
		check(t, f.Readings(table(text), sent))
		if f.Pause(); !f.IsEmpty() {
			check(t, f.Spill(must(f.Take())))
		}
		f.restart()
	}
	f.want("rows", rows, "p,1,;q,1,2;r,3,2;s,3,4;t,5,4;u,5,6")
}

func TestTheRowsOfALongGapComeInPieces(t *testing.T) {
	for _, now := range []time.Time{{}, sent} {
		total, most := 0, 0
		count := func(out Output) error {
			total, most = total+out.Rows.Rows(), max(most, out.Rows.Rows())
			return nil
		}
		c := long(time.Second, 4*24*time.Hour)
		c.Target = ""
		j := New(c, Options{Spill: count})
		check(t, j.Readings(table("t,a,b; 0,1,1; 1,2,2; 500000,3,3"), now))
		j.End()
		if check(t, count(must(j.Take()))); total != 4*86400+3 || most > mostCells/2 {
			t.Errorf("%d rows came, and %d of them in one piece", total, most)
		}
	}
}

func TestAReportedOutageEndsTheHold(t *testing.T) {
	f := newFeed(t, long(10*time.Second, time.Hour))
	f.readings("t,tag,v; 0,a,1; 0,b,2; 10,a,3; 15,b,; 20,a,4; 30,a,5; 40,a,6; 40,b,7")
	f.want("rows", f.rows, "0,1,2;10,3,2;20,4,;30,5,;40,6,7")
}

func TestATargetStaysWithItsLine(t *testing.T) {
	for _, times := range [][4]int{{0, 61, 120, 179}, {20, 80, 141, 199}} {
		c := wide()
		c.Every, c.Pace = time.Minute, time.Minute
		f := newFeed(t, c)
		f.Inline = true
		f.readings(fmt.Sprintf("t,a,y; %d,1,10; %d,2,20; %d,3,30; %d,4,40; 300,5,", times[0], times[1], times[2], times[3]))
		f.want("samples", f.samples, "1,10,0;2,20,0;3,30,0;4,40,0")
	}
}

// Each source has some tags, or some units, or takes turns with the others. It falls behind within the bound, and sends some lines again.
func TestDelaysAndRepeatsWithinTheBoundChangeNoRow(t *testing.T) {
	for seed := range uint64(100) {
		rng := rand.New(rand.NewPCG(seed, 3))
		c := Config{Features: []string{"a", "b", "c"}, Target: "y", Elapsed: true, Pace: 10 * time.Second, By: "g"}
		c.Time, c.Lags, c.Every, c.Hold = "t", []int{1, 4}, time.Duration(rng.IntN(3))*10*time.Second, time.Duration(rng.IntN(3))*time.Minute
		takesTurns, isLong := rng.IntN(3) == 0, rng.IntN(2) == 0
		if isLong {
			c.Tags = []string{"tag", "v"}
		} else if c.ByLine() {
			c.Hold += time.Minute
		}
		var all []event
		var bySource [3][]event
		for step := range 90 {
			for k, tag := range c.Features {
				for _, unit := range []string{"north", "south"} {
					e, source := event{10*step + 3*k + 400*(step/60), unit, tag, rng.IntN(1000)}, k
					if takesTurns {
						source = step % 3
					}
					all, bySource[source] = append(all, e), append(bySource[source], e)
				}
			}
		}
		spell := func(events []event) string {
			if isLong {
				return text("t,g,tag,v", events)
			}
			lines := "t,g,a,b,c"
			for _, e := range events {
				cells := make([]string, 3)
				cells[slices.Index(c.Features, e.tag)] = fmt.Sprint(e.value)
				lines += fmt.Sprintf(";%d,%s,%s", e.time, e.group, strings.Join(cells, ","))
			}
			return lines
		}
		file, live := newFeed(t, c), newFeed(t, c)
		check(t, file.Readings(table(spell(all)), time.Time{}))

		names, sentOf := []string{"one", "two", "three"}, [3]int{}
		if !takesTurns && rng.IntN(2) == 0 {
			names = []string{"", "", ""}
		}
		send := func(source, n int) {
			from, to := sentOf[source], min(sentOf[source]+n, len(bySource[source]))
			if rng.IntN(5) == 0 {
				from = max(from-rng.IntN(6), 0)
			}
			if sentOf[source] = to; from < to {
				live.readingsFrom(names[source], spell(bySource[source][from:to]))
			}
		}
		for i := 0; takesTurns && i < 6; i++ { // a source is waited for once it has been live
			send(i%3, 6)
		}
		for slices.Min(sentOf[:]) < len(bySource[0]) {
			send(rng.IntN(3), 1+rng.IntN(30))
			live.pass(time.Duration(rng.IntN(200)) * time.Millisecond)
			switch rng.IntN(30) {
			case 0:
				live.restart()
			case 1:
				next := New(c, Options{})
				next.Continue(live.Joiner)
				live.Joiner = next
			}
		}
		for _, f := range []*feed{file, live} {
			f.End()
			f.take()
			slices.Sort(f.rows)
		}
		if live.want("rows", live.rows, strings.Join(file.rows, ";")); t.Failed() {
			t.Fatalf("seed %d, %+v, turns %v, %q", seed, c.Settings, takesTurns, live.Notes())
		}
	}
}
