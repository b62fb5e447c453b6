package series

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

// wrongClock is a feed of the tags a and b, of which some are off by some steps for a while.
type wrongClock struct {
	tags          string
	from, to, off int
	// pace is the broker's time between steps.
	pace time.Duration
}

// play sends the steps up to end. Each value says at which step it was truly read.
func (w wrongClock) play(f *feed, sources [2]string, end int, between func()) {
	for i := 1; i < end; i++ {
		for k, tag := range []string{"a", "b"} {
			off := 0
			if i >= w.from && i < w.to && strings.Contains(w.tags, tag) {
				off = 10 * w.off
			}
			if f.config.ByLine() {
				f.send(sources[0], "ab", i, i+1, off)
				break
			}
			f.send(sources[k], tag, i, i+1, off)
		}
		f.pass(w.pace)
		between()
	}
	f.pass(2 * time.Minute)
}

// check wants no misdated value in any row, and the clean file's rows from soon after the clock is right.
// While all clocks are wrong alike nothing shows it, so rows may then have the time that they all give.
func (w wrongClock) check(f *feed, end int) {
	f.Helper()
	held, last := int(f.hold/1e7), map[int]string{}
	for _, row := range f.rows {
		cells := strings.Split(row, ",")
		step := must(strconv.Atoi(cells[0])) / 10
		last[step] = row
		isOf := func(step int) bool {
			return !slices.ContainsFunc(cells[1:3], func(cell string) bool {
				read, err := strconv.Atoi(strings.TrimPrefix(cell, "-"))
				return err == nil && (read > step || read < step-held)
			})
		}
		if !isOf(step) && (w.tags != "ab" || !isOf(step-w.off)) {
			f.Fatalf("%+v, %+v: the row %s has a misdated value", w, f.config.Settings, row)
		}
	}
	for i := w.to + 3; i < end; i++ {
		if want := fmt.Sprintf("%d,%d,%d,%d,%d", 10*i, i, -i, i-2, 2-i); last[i] != want {
			f.Fatalf("%+v, %+v: the row is %q, want %s", w, f.config.Settings, last[i], want)
		}
	}
	f.wantProblem("")
}

func withLag(f *feed) {
	f.config.Lags = []int{2}
	f.Joiner = New(f.config, Options{})
}

func TestTheReadingsOfAWrongClockAreForgotten(t *testing.T) {
	for _, w := range []wrongClock{{"b", 40, 60, 30, time.Second / 4}, {"b", 40, 100, 30, time.Second / 4}, {"a", 40, 100, -30, time.Second / 4}} {
		eachSplitShape(t, func(f *feed) {
			withLag(f)
			w.play(f, [2]string{"north", "south"}, 150, func() {})
			w.check(f, 150)
		})
	}
}

func TestClocksThatWereBelievedForLongAreFollowedBack(t *testing.T) {
	eachShape(t, func(f *feed) {
		w := wrongClock{"ab", 30, 80, 30, time.Second / 4}
		withLag(f)
		w.play(f, [2]string{"north", "south"}, 150, func() {})
		w.check(f, 150)
		f.wantNote("the sender's clock was set back")
		if !slices.ContainsFunc(f.rows, func(row string) bool { return strings.HasPrefix(row, "800,80,-80,") }) {
			f.Errorf("the first row with the right time lacks a tag: %v", f.rows)
		}
	})
}

func TestWrongClocksMisdateNoValueAndSilenceNothing(t *testing.T) {
	names := []string{"long with a step", "long", "wide with a step", "wide"}
	for seed := range uint64(150) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			rng := rand.New(rand.NewPCG(seed, 4))
			c := Config{Settings: shapes[names[rng.IntN(4)]], Features: []string{"a", "b"}, Target: "y", Elapsed: true, Pace: 10 * time.Second}
			c.Lags, c.Lateness = []int{2}, time.Duration(rng.IntN(2))*9*time.Second
			w := wrongClock{tags: []string{"a", "b", "ab"}[rng.IntN(3)], from: 20 + rng.IntN(20)}
			w.to = w.from + 1 + rng.IntN([]int{3, 30, 90}[rng.IntN(3)])
			w.off = (13 + rng.IntN([]int{5, 40, 2000}[rng.IntN(3)])) * (1 - 2*rng.IntN(2))
			w.pace = []time.Duration{0, 10, 250, 1000, 4000, 10000}[rng.IntN(6)] * time.Millisecond
			if c.ByLine() {
				w.tags = "ab"
			}
			f, end := newFeed(t, c), w.to+50
			w.play(f, [][2]string{{"", ""}, {"north", "south"}}[rng.IntN(2)], end, func() {
				if rng.IntN(100) == 0 {
					f.restart()
				}
			})
			w.check(f, end)
		})
	}
}

func TestAGapInOneTagsFileIsNoWrongClock(t *testing.T) {
	eachSplitShape(t, func(f *feed) {
		f.inStep("north", "south", 1, 20)
		f.send("south", "b", 50, 55, 0)
		for i := 20; i < 55; i++ {
			f.send("north", "a", i, i+1, 0)
		}
		f.wantAnswered(50, 55)
	})
}

func TestLinesThatAreSentAgainAfterAGapSetNothingBack(t *testing.T) {
	eachShape(t, func(f *feed) {
		f.send("", "ab", 1, 20, 0)
		f.send("", "ab", 50, 120, 0)
		f.send("", "ab", 60, 130, 0)
		f.wantAnswered(50, 130)
	})
}

func TestTheLabelsOfMisdatedRowsAreWithdrawn(t *testing.T) {
	f := newFeed(t, long(10*time.Second, 0))
	f.send("", "ab", 1, 30, 0)
	f.send("", "ab", 30, 80, 300)
	f.labels("t,y; 700,1")
	f.send("", "ab", 80, 90, 0)
	f.want("samples", f.samples, "40,-40,1,0;40,-40,,1")
}

func TestALabelThatComesBeforeTheBacklogIsLearnedWithIt(t *testing.T) {
	for _, tags := range []string{"ab", "b"} {
		eachSplitShape(t, func(f *feed) {
			if tags == "ab" && f.config.Every == 0 {
				return // without a step, a label in a gap belongs to the row before it
			}
			withLag(f)
			f.inStep("", "", 1, 20)
			if tags == "b" {
				f.send("", "a", 20, 50, 0)
				f.pass(2 * time.Minute)
			}
			f.send("", "ab", 50, 60, 0)
			f.pass(2 * time.Minute)
			f.labels("t,y; 100,1; 300,2; 510,3; 550,4")
			if f.config.Hold == 0 {
				f.wantNote("lack a reading for")
			}
			for _, tag := range strings.Split(tags, "") {
				f.restart()
				for i := 20; i < 50; i++ {
					f.send("", tag, i, i+1, 0)
					f.pass(100 * time.Millisecond)
				}
			}
			f.pass(2 * time.Minute)
			// As a model does, this drops a sample with a gap, and replaces only one that it has.
			final := map[string]string{}
			for _, s := range f.samples {
				cells := strings.Split(s, ",")
				features, value, replaces := strings.Join(cells[:4], ","), cells[4], cells[5] == "1"
				if _, had := final[value]; had && !replaces {
					f.Errorf("the sample %s comes twice in %v", s, f.samples)
				} else if had == replaces && !slices.Contains(cells, "") {
					final[value] = features
				}
			}
			f.want("samples", []string{final["1"], final["2"], final["3"], final["4"]}, "10,-10,8,-8;30,-30,28,-28;51,-51,49,-49;55,-55,53,-53")
			if notes := fmt.Sprint(f.LiveNotes()); strings.Contains(notes, "label") {
				f.Errorf("labels are still listed: %s", notes)
			}
		})
	}
}

func TestARepeatedBadReadingCountsOnce(t *testing.T) {
	f := newFeed(t, long(10*time.Second, 0))
	for range 2 {
		f.readings("t,tag,v,quality; 0,a,1,Bad; 0,a,1,Bad; 0,b,1,Bad; 10,a,1,Bad; 10,b,2,Good")
		f.restart()
	}
	f.wantNote("taken as gaps: 3 readings")
}

func TestWaitingReadingsBecomeRowsIfTheNextModelCannotTakeThem(t *testing.T) {
	same := long(10*time.Second, time.Hour)
	zoned := same
	zoned.Timezone = "UTC"
	for next, want := range map[*Config]int{&same: 19, &zoned: 29, nil: 29} {
		f := newFeed(t, same)
		f.inStep("north", "south", 1, 20)
		f.send("north", "a", 20, 30, 0)
		f.Replaced(sent.Add(f.elapsed))
		f.MakeWayFor(next)
		if f.take(); len(f.rows) != want {
			t.Errorf("%d rows came, want %d", len(f.rows), want)
		}
	}
}

func TestAFinishedFileIsNotWaitedFor(t *testing.T) {
	f := newFeed(t, long(time.Minute, 5*time.Minute))
	f.readingsFrom("file-1", "t,tag,v; 0,a,1; 0,b,2; 60,a,3")
	f.readingsFrom("file-2", "t,tag,v; 60,b,4; 120,a,5; 120,b,6; 180,a,7; 180,b,8")
	f.want("rows", f.rows, "0,1,2;60,3,4;120,5,6;180,7,8")
}
