package model

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestOnlyAStretchOfMatchesCountsAsFitted(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	draw := func(n int, kinds uint64) (keys []uint64) {
		for range n {
			keys = append(keys, random.Uint64N(kinds))
		}
		return keys
	}
	fine, coarse := draw(1500, 1<<60), draw(1500, 2000)
	swapped := slices.Clone(fine[800:1200])
	slices.Reverse(swapped[100:300])
	for name, c := range map[string]struct {
		live, history []uint64
		full          bool
		least, most   int
	}{
		"new rows":                       {fine[1000:], fine[:1000], false, 0, 0},
		"an export":                      {fine[800:], fine[:1000], false, 200, 200},
		"labels that came out of order":  {swapped, fine[:900], false, 100, 100},
		"an export of a part":            {fine, fine[500:1000], false, 500, 500},
		"a fit with more than it shows":  {fine, fine[500:1000], true, 1000, 1000},
		"a label that came twice":        {slices.Concat(fine[:50], fine[49:100]), fine[:100], false, 100, 100},
		"coarse rows that match by luck": {coarse[1000:], coarse[:1000], false, 0, 0},
		"an export of coarse rows":       {coarse[800:], coarse[:1000], false, 200, 210},
		"rows of few kinds":              {draw(500, 5), draw(1000, 5), false, 0, 0},
	} {
		if fitted, fresh := splitByHistory(c.live, c.history, c.full); len(fitted) < c.least || len(fitted) > c.most || len(fitted)+len(fresh) != len(c.live) {
			t.Errorf("%s: %d are fitted and %d fresh, want %d to %d of %d", name, len(fitted), len(fresh), c.least, c.most, len(c.live))
		}
	}
}

func TestASnapshotKeepsWhatWasSetAsideAndWhatWasRepeated(t *testing.T) {
	rows, queries := plantRows(7, 60), plantRows(8, 10)
	for _, f := range []features{{}, {correction: true, guard: true}} {
		old := f.fit(t)
		next := old.WithHistory(must(old.inStoredTypes(rows.Slice(0, 40))))
		live := taught(t, must(next.Restore(t.Context(), must(taught(t, old, rows).Snapshot()))), rows.Slice(0, 30))
		again := must(next.Restore(t.Context(), must(live.Snapshot())))
		if again.OverlapRows() != 40 || again.LearnedRows() != 50 {
			t.Errorf("%v: %d are set aside and %d learned, want 40 and 50", f, again.OverlapRows(), again.LearnedRows())
		}
		wantClose(t, allAnswers(t, again, queries), allAnswers(t, live, queries), 1e-8)
	}
}
