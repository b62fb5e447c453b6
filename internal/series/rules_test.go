package series

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/kernflow/kernflow/internal/model/drift"
)

func long(every, hold time.Duration, lags ...int) Config {
	return Config{Settings: Settings{Time: "t", Tags: []string{"tag", "v"}, Every: every, Hold: hold, Lags: lags}, Features: []string{"a", "b"}, Target: "y", Elapsed: true}
}

func wide(lags ...int) Config {
	return Config{Settings: Settings{Time: "t", Lags: lags}, Features: []string{"a"}, Target: "y", Elapsed: true}
}

func TestAnOutageGivesNoRowsButCountsAsSteps(t *testing.T) {
	f := newFeed(t, long(10*time.Second, 0, 1))
	f.readings("t,tag,v; 0,a,1; 0,b,2; 10,a,3; 100,a,4; 100,b,5; 110,a,6; 110,b,7")
	f.want("rows", f.rows, "0,1,2,,;10,3,2,1,2;20,3,,3,2;100,4,5,,;110,6,7,4,5")
}

func TestWithoutAStepEachDistinctTimeIsARow(t *testing.T) {
	f := newFeed(t, long(0, 0))
	f.readings("t,tag,v; 1,a,1; 1,b,2; 1,other,Running; 2.5,b,3; 4,a,4")
	f.want("rows", f.rows, "1,1,2;2.5,,3")
	f.pass(time.Minute)
	f.want("rows", f.rows, "1,1,2;2.5,,3;4,4,")
}

func TestALateReadingIsCountedAndServesLaterRows(t *testing.T) {
	f := newFeed(t, long(10*time.Second, time.Minute))
	f.readings("t,tag,v; 0,a,1; 0,b,2; 11,a,3")
	f.pass(time.Minute)
	f.readings("t,tag,v; 10,b,99; 21,a,4")
	f.want("rows", f.rows, "0,1,2;10,1,2;20,3,99")
	f.wantNote("late, and so left out: 1 reading, the last at 10")
}

func TestAClockFarAheadCompletesNothing(t *testing.T) {
	for name, wrong := range map[string]string{"one reading": "5000,a,99", "every tag at once": "5000,a,99; 5000,b,99", "one sender": "5000,a,99; 5001,a,99; 5002,a,99", "beyond today": "4e9,a,9; 4.1e9,b,9; 4.2e9,a,9"} {
		t.Run(name, func(t *testing.T) {
			f := newFeed(t, long(10*time.Second, time.Minute))
			f.readings("t,tag,v; 0,a,1; 1,b,2; 11,a,3")
			f.readings("t,tag,v;" + wrong)
			f.pass(5 * time.Second)
			f.restart()
			f.readings("t,tag,v; 15,b,4; 21,a,5")
			f.pass(time.Minute)
			f.want("rows", f.rows, "0,1,;10,1,2;20,3,4")
			f.wantNote("far ahead")
		})
	}
}

func TestALineFarAheadIsAnsweredAndForgotten(t *testing.T) {
	f := newFeed(t, wide(1))
	for _, line := range []string{"1,10", "2,20", "9000,99", "3,30", "1.5,77", "4,40"} {
		f.readings("t,a;" + line)
	}
	f.want("rows", f.rows, "1,10,;2,20,10;9000,99,20;3,30,20;1.5,77,;4,40,30")
	f.labels("t,y; 1,5")
	f.want("samples", f.samples, "10,,5,0")
}

func TestLabelsAreCorrectedAndWithdrawn(t *testing.T) {
	c := wide()
	c.Recent = 1
	f := newFeed(t, c)
	f.readings("t,a; 10,1; 20,2; 30,3")
	f.labels("t,y; 11,5; 25,6")
	f.readings("t,a; 40,4")
	f.labels("t,y; 11,5; 20,7") // the first is a repeat
	f.readings("t,a; 50,5")
	f.labels("t,y; 29,; 45,")
	f.readings("t,a; 60,6")
	f.want("samples", f.samples, "1,,5,0;2,,6,0;2,,7,1;2,,,1")
	f.want("rows", f.rows[3:], "40,4,6;50,5,7;60,6,5")
}

func TestALabelWithoutARowIsListed(t *testing.T) {
	c := long(10*time.Second, 0)
	c.Wait = time.Minute
	f := newFeed(t, c)
	f.readings("t,a,b; 10,1,1; 20,2,2; 100,3,3; 110,4,4; 120,5,5; 130,6,6; 140,7,7")
	f.labels("t,y; 5,1.5; 15,2.5; 55,3.5; 105,4.5; 900,5.5")
	f.want("samples", f.samples, "3,3,4.5,0")
	f.wantNote("no row for 3 labels, the last of them 1.5 at 5, 2.5 at 15, 3.5 at 55")
	f.wantNote("no row yet for 1 label, the last at 900")
}

func TestAWildLabelIsHeldBackAndAShiftIsFollowed(t *testing.T) {
	c := wide()
	c.Groups = map[string]drift.Range{"": {Low: 50, High: 70, Count: 10}}
	f := newFeed(t, c)
	f.readings("t,a; 1,1; 2,2; 3,3; 4,4; 5,5; 6,6")
	f.labels("t,y; 1,6000; 2,60")
	f.want("samples", f.samples, "2,60,0")
	f.wantNote("the label at 1 is held back: 6000 is far outside the earlier labels, 50 to 70")
	f.restart()
	f.labels("t,y; 3,200; 4,210; 5,190; 6,220; 1,61")
	f.want("samples", f.samples, "2,60,0;1,61,0;3,200,0;4,210,0;5,190,0;6,220,0")
	if notes := f.LiveNotes(); notes != nil {
		t.Errorf("there are still the notes %v", notes)
	}
}

func TestLabelsWithoutATimeGoByOrderOrByTheirFeatures(t *testing.T) {
	f := newFeed(t, Config{Settings: Settings{Lags: []int{1}}, Features: []string{"a"}, Target: "y"})
	f.readings("a;1;2;3;4;5")
	f.labels("y;10;;30")
	f.labels("a,y; 5,50; 9,90")
	f.want("samples", f.samples, "1,,10,0;3,2,30,0;5,4,50,0")
	f.wantNote("no row for 1 label")
}

func TestALabelledLineThatWasNeverSentIsItsOwnRow(t *testing.T) {
	f := newFeed(t, wide())
	f.readings("t,a; 10,1; 20,2")
	f.labels("t,a,y; 15,7,70; 20,2,20")
	f.want("samples", f.samples, "7,70,0;2,20,0")
}

func TestFilesOutOfOrder(t *testing.T) {
	clock := func(times string) (lines []string) {
		for i, at := range strings.Fields(times) {
			lines = append(lines, fmt.Sprintf("2026-10-25 %s,a,%d", at, i+1))
		}
		return lines
	}
	for name, c := range map[string]struct{ times, values, note string }{
		"shuffled":              {"02:30 01:30 03:00 02:00", "2;4;1;3", "sorted"},
		"newest first":          {"03:00 02:30 02:00 01:30", "4;3;2;1", "sorted"},
		"one late line":         {"11:30 12:00 12:50 12:10 13:00", "1;2;4;3;5", "sorted"},
		"a repeated hour":       {"01:30 02:00 02:30 02:00 02:30 03:00", "1;2;3;4;5;6", "the hour from 2026-10-25 02:00:00 comes twice"},
		"the same, from newest": {"03:00 02:40 02:20 02:00 02:40 02:20 02:00 01:40", "8;7;6;5;4;3;2;1", "comes twice"},
		"hourly":                {"01:00 02:00 02:00 03:00", "1;2;3;4", "comes twice"},
	} {
		t.Run(name, func(t *testing.T) {
			config := long(0, 0)
			config.Features, config.Elapsed = []string{"a"}, false
			f := newFeed(t, config)
			check(t, f.Readings(table("t,tag,v;"+strings.Join(clock(c.times), ";")), time.Time{}))
			f.End()
			f.want("values", spelt(must(f.Take()).Rows, "a"), c.values)
			f.wantNote(c.note)
		})
	}
}

func TestTimesInAnyUnit(t *testing.T) {
	for _, text := range []string{"1767225600", "1767225600000", "1767225600000000", "1767225600000000000", "2026-01-01T01:00:00+01:00", "2026-01-01 00:00:00", "2026/01/01"} {
		if got := must(readTimes(table("t;" + text).Columns()[0])); got[0] != sent.UnixMicro() {
			t.Errorf("%s is read as %v", text, time.UnixMicro(got[0]).UTC())
		}
	}
	for _, text := range []string{"202601011430", "20260101143000", "yesterday"} {
		if _, err := readTimes(table("t;" + text).Columns()[0]); err == nil {
			t.Errorf("%s is taken for a time", text)
		}
	}
}

func TestABadBatchChangesNothing(t *testing.T) {
	f := newFeed(t, long(10*time.Second, 0))
	for text, want := range map[string]string{"tag,v; a,1": `no column "t"`, "t,tag,v; 0,b,1; 20,a,high": `"high" is not a number`, "t,x; 0,1": "neither the columns"} {
		if err := f.Readings(table(text), sent); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got the error %v, want one with %q", text, err, want)
		}
	}
	f.readings("t,tag,v; 0,a,1; 5,b,2; 11,a,3; 11,b,4")
	f.want("rows", f.rows, "0,1,;10,1,2")
}

func TestRenamedTagsAreListed(t *testing.T) {
	f := newFeed(t, long(10*time.Second, 0))
	f.readings("t,tag,v; 0,a,1; 1,b,2")
	for at := 10; at < 200; at += 10 {
		f.readings(fmt.Sprintf("t,tag,v; %d,a,1; %[1]d,B,2", at))
	}
	f.pass(time.Minute)
	f.wantNote(`readings have stopped for b (last at 1) tags that are no features, and are ignored, include ["B"]`)
	f.readings("t,tag,v" + strings.Repeat("; 300,A,1", 49))
	f.wantNote("none of the last 50 readings is of a feature")
}

func TestAWildLabelOfAHistoryIsNamedAndLearnedOnce(t *testing.T) {
	c := wide()
	c.Groups = map[string]drift.Range{"": {Low: 50, High: 70, Count: 10}}
	f := newFeed(t, c)
	f.History = true
	f.readings("t,a; 1,1; 2,2; 3,3; 4,4")
	f.labels("t,y; 1,600")
	f.wantNote("the label at 1 is learned, but check it: 600")
	f.labels("t,y; 2,610; 3,620")
	f.want("samples", f.samples, "1,600,0;2,610,0;3,620,0")
}
