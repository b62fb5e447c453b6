package series

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

func TestGroupsThatSleepMissNothing(t *testing.T) {
	slept, rows := 0, 0
	for seed := range uint64(150) {
		rng := rand.New(rand.NewPCG(seed, 7))
		c := Config{Features: []string{"a", "b"}, Target: "y", By: "g"}
		c.Time, c.Tags, c.Lags = "t", []string{"tag", "v"}, []int{1}
		c.Every, c.Hold = time.Duration(rng.IntN(2))*10*time.Second, time.Duration(1+rng.IntN(3))*10*time.Second
		sleeps, watches := newFeed(t, c), newFeed(t, c)
		// watches visits every group whenever sleeps visits any.
		both := func(act func(*feed)) {
			watches.wakeAll()
			act(sleeps)
			act(watches)
			watches.wakeAll()
			if !slices.Equal(sleeps.rows, watches.rows) || !slices.Equal(sleeps.samples, watches.samples) || !sleeps.Due().Equal(watches.Due()) {
				t.Fatalf("seed %d: got %v and %v, due at %v\nwant %v and %v, due at %v", seed, sleeps.rows, sleeps.samples, sleeps.Due(), watches.rows, watches.samples, watches.Due())
			}
		}
		for now := 0; now < 300; now += rng.IntN(4) {
			for due := sleeps.Due(); !due.IsZero() && due.Before(sent.Add(time.Duration(now)*time.Second)); due = sleeps.Due() {
				both(func(f *feed) {
					f.Tick(due)
					f.take()
				})
			}
			off := []int{0, 0, 0, 0, 0, -now % 10, -now % 10, -rng.IntN(60), 500 * rng.IntN(2) * rng.IntN(2)}[rng.IntN(9)]
			at, group, tag := sent.Add(time.Duration(now+off)*time.Second).Format(time.RFC3339), rng.IntN(4), c.Features[rng.IntN(2)]
			isLabel, source := rng.IntN(5) == 0, []string{"", tag}[seed%2]
			both(func(f *feed) {
				if f.elapsed = max(f.elapsed, time.Duration(now)*time.Second); isLabel {
					f.labels(fmt.Sprintf("t,g,y;%s,u%d,%d", at, group, now%7))
				} else {
					f.readingsFrom(source, fmt.Sprintf("t,g,tag,v;%s,u%d,%s,%d", at, group, tag, now))
				}
			})
			if slices.ContainsFunc(sleeps.wakes, func(at int64) bool { return at > 0 && at != never }) {
				slept++
			}
		}
		rows += len(sleeps.rows)
	}
	if slept < 1000 || rows < 1000 {
		t.Errorf("groups slept through a wait only %d times, and made %d rows", slept, rows)
	}
}
