package series

import (
	"fmt"
	"testing"
	"time"

	"github.com/kernflow/kernflow/codec"
)

// One line to a message, with a restart after each, gives the times that the zone's own rules give.
func TestSummerTimeEndsOnAFeed(t *testing.T) {
	for name, end := range map[string]string{"Europe/Berlin": "2026-10-25T01:00:00Z", "America/Chicago": "2026-11-01T07:00:00Z", "Australia/Sydney": "2026-04-04T16:00:00Z"} {
		for _, step := range []time.Duration{5 * time.Minute, 30 * time.Minute, time.Hour} {
			for _, given := range []string{"", name} {
				config := Config{Settings: Settings{Time: "t", Tags: []string{"tag", "v"}, Timezone: given}, Features: []string{"a", "b"}}
				f, zone, start := newFeed(t, config), must(time.LoadLocation(name)), must(time.Parse(time.RFC3339, end)).Add(-3*time.Hour)
				_, offset := start.In(zone).Zone()
				for at := start; at.Sub(start) < 6*time.Hour; at = at.Add(step) {
					want, local := at.UnixMicro(), at.In(zone).Format(time.DateTime)
					if given == "" {
						want += int64(offset) * 1e6
					}
					for _, tag := range config.Features {
						l := must(f.read(table(fmt.Sprintf("t,tag,v;%s,%s,1", local, tag)), false))
						if l.times[0] != want || f.config.spell(want)[:len(local)] != local {
							t.Fatalf("%s each %v, zone %q: %s of %s is off by %d µs, and is shown as %s", name, step, given, local, tag, l.times[0]-want, f.config.spell(want))
						}
						f.restart()
					}
				}
			}
		}
	}
}

func TestAStepBackIsNotAlwaysSummerTime(t *testing.T) {
	for _, times := range [][]string{
		{"2026-06-14 02:49", "2026-06-14 02:50", "2026-06-14 02:00"},
		{"2026-10-25 02:49", "2026-10-25 02:50", "2026-10-25 02:50", "2026-10-25 02:45"},
		{"2026-10-25T02:49:00Z", "2026-10-25T02:50:00Z", "2026-10-25T02:00:00Z"},
	} {
		j := New(Config{Settings: Settings{Time: "t"}, Features: []string{"a"}}, Options{})
		for _, at := range times {
			must(j.read(table("t,a;"+at+",1"), false))
		}
		if j.Habits.Summer.Repeats != nil {
			t.Errorf("%q are taken to repeat an hour", times)
		}
	}
}

func TestAnEmptyCellIsNoOutage(t *testing.T) {
	j := New(Config{Settings: Settings{Time: "t"}, Features: []string{"a"}}, Options{})
	b := table("t,a,quality;1,5,192;2,,192;3,6,0;4,,0;5,Bad,192")
	for _, part := range []*codec.Batch{b.Slice(0, 2), b.Slice(2, 3), b.Slice(3, 5)} {
		l := must(j.read(part, false))
		for i, at := range l.times {
			if want := at == 3e6 || at == 5e6; l.isOutage(0, i) != want {
				t.Errorf("at %v an outage is %v, want %v", secondsOf(at), !want, want)
			}
		}
	}
}
