package series

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
)

type event struct {
	time       int
	group, tag string
	value      int
}

// reference applies the rules of docs/reference/series.md by brute force, to one group. It returns the rows and samples as text.
func reference(c Config, readings, labels []event) (rows, samples []string) {
	every, hold := int(c.Every.Seconds()), int(c.durations().hold/1e6)
	valuesAt := func(t int) []string {
		values := make([]string, len(c.Features))
		for _, r := range readings {
			if r.time <= t && t-r.time <= hold {
				values[slices.Index(c.Features, r.tag)] = fmt.Sprint(r.value)
			}
		}
		return values
	}
	// times has every step, also those of an outage.
	var times []int
	for t := readings[0].time; t <= readings[len(readings)-1].time; t++ {
		if every > 0 && t%every == 0 || every == 0 && slices.ContainsFunc(readings, func(r event) bool { return r.time == t }) {
			times = append(times, t)
		}
	}
	exists := func(i int) bool { return i >= 0 && strings.Join(valuesAt(times[i]), "") != "" }
	labelOf := map[int]int{}
	for _, l := range labels {
		if i, found := slices.BinarySearch(times, l.time); found && exists(i) {
			labelOf[i] = l.value
		} else if !found && exists(i-1) && l.time < times[len(times)-1]+max(every, 1) {
			labelOf[i-1] = l.value
		}
	}
	for i, t := range times {
		if !exists(i) {
			continue
		}
		features := valuesAt(t)
		for _, lag := range c.Lags {
			if i >= lag {
				features = append(features, valuesAt(times[i-lag])...)
			} else {
				features = append(features, make([]string, len(c.Features))...)
			}
		}
		usable := slices.DeleteFunc(slices.Sorted(maps.Keys(labelOf)), func(row int) bool { return row+c.Delay > i })
		for k := range c.Recent {
			features = append(features, "")
			if k < len(usable) {
				features[len(features)-1] = fmt.Sprint(labelOf[usable[len(usable)-1-k]])
			}
		}
		rows = append(rows, fmt.Sprint(t, ",", strings.Join(features, ",")))
		if label, ok := labelOf[i]; ok {
			samples = append(samples, fmt.Sprint(strings.Join(features, ","), ",", label, ",0"))
		}
	}
	return rows, samples
}

func randomHistory(rng *rand.Rand) (c Config, readings, labels []event) {
	c = long(time.Duration(rng.IntN(3)*5)*time.Second, time.Duration(rng.IntN(3)*12)*time.Second, [][]int{nil, {1}, {2, 7}}[rng.IntN(3)]...)
	c.Recent, c.Delay = rng.IntN(3), 1+rng.IntN(6)
	for t := -50 + rng.IntN(20); len(readings) < 150; t += 1 + rng.IntN(4) {
		if rng.IntN(40) == 0 {
			t += 30 + rng.IntN(300)
		}
		for _, tag := range c.Features {
			if rng.IntN(3) > 0 {
				readings = append(readings, event{time: t, tag: tag, value: rng.IntN(1000)})
			}
		}
		if rng.IntN(3) == 0 {
			labels = append(labels, event{time: t + rng.IntN(8), value: rng.IntN(10)})
		}
	}
	return c, readings, labels
}

func text(header string, events []event) string {
	for _, e := range events {
		header += fmt.Sprintf(";%d,%s,%s,%d", e.time, e.group, e.tag, e.value)
	}
	return header
}

// corrected lets a sample replace the one before it. A live feed may learn a row's first label before its second is due.
func corrected(samples []string) (final []string) {
	for _, s := range samples {
		if rest, replaces := strings.CutSuffix(s, ",1"); replaces {
			final[len(final)-1] = rest + ",0"
		} else {
			final = append(final, s)
		}
	}
	return final
}

func TestRowsAndSamplesFollowTheRulesHoweverTheyAreSent(t *testing.T) {
	for seed := range uint64(200) {
		rng := rand.New(rand.NewPCG(seed, 1))
		c, readings, labels := randomHistory(rng)
		rows, samples := reference(c, readings, labels)
		file, live := newFeed(t, c), newFeed(t, c)
		file.History, live.History = true, true
		for _, f := range []*feed{file, live} {
			f.labels(text("t,g,none,y", labels))
		}

		byTag := slices.Clone(readings)
		slices.SortStableFunc(byTag, func(a, b event) int { return strings.Compare(a.tag, b.tag) })
		check(t, file.Readings(table(text("t,g,tag,v", byTag)), time.Time{}))
		for rest := readings; len(rest) > 0; {
			n := 1 + rng.IntN(min(len(rest), 12))
			live.readings(text("t,g,tag,v", rest[:n]))
			if rest = rest[n:]; rng.IntN(3) == 0 {
				live.restart()
			}
		}
		for _, f := range []*feed{file, live} {
			f.End()
			f.take()
			f.want("rows", f.rows, strings.Join(rows, ";"))
			f.want("samples", corrected(f.samples), strings.Join(samples, ";"))
		}
		if t.Failed() {
			t.Fatalf("seed %d, %+v", seed, c.Settings)
		}
	}
}

func TestEachGroupIsASeriesOfItsOwn(t *testing.T) {
	for seed := range uint64(30) {
		rng := rand.New(rand.NewPCG(seed, 2))
		c, _, _ := randomHistory(rng)
		c.By = "g"
		var readings, labels []event
		want := map[string][]string{}
		for _, name := range []string{"north", "south"} {
			_, r, l := randomHistory(rng)
			want[name], _ = reference(c, r, l)
			for _, events := range [][]event{r, l} {
				for i := range events {
					events[i].group = name
				}
			}
			readings, labels = append(readings, r...), append(labels, l...)
		}
		j := New(c, Options{History: true})
		check(t, j.Labels(table(text("t,g,none,y", labels))))
		check(t, j.Readings(table(text("t,g,tag,v", readings)), time.Time{}))
		j.End()
		got := map[string][]string{}
		for _, row := range spelt(must(j.Take()).Rows, slices.Concat([]string{"g", "t"}, c.Features, c.Derived())...) {
			name, rest, _ := strings.Cut(row, ",")
			got[name] = append(got[name], rest)
		}
		if !maps.EqualFunc(got, want, slices.Equal) {
			t.Fatalf("seed %d: got\n%v, want\n%v", seed, got, want)
		}
	}
}

func TestKeptRowsDoNotGrowWithTheFeed(t *testing.T) {
	c := wide(3)
	c.Wait = time.Minute
	f := newFeed(t, c)
	for i := range 5000 {
		f.readings(fmt.Sprintf("t,a;%d,1", i))
	}
	if kept := len(f.Groups[0].Past.Rows); kept > 70 {
		t.Errorf("%d rows are kept for a minute's wait, at one a second", kept)
	}
}
