package lwlr

import (
	"github.com/kernflow/kernflow/numerics/internal/data"
	"github.com/kernflow/kernflow/numerics/internal/mapping"
)

const (
	// A fold holds out about foldRows at most, so that the folds of a long table train on nearly all of it.
	foldRows = 800
	// All folds together predict at most judgedRows.
	judgedRows = 2400
	// Rows in time order are peers only across so many stretches, as the next rows give a row away.
	stretches = 20
)

func rowsFrom(from, to int) []int {
	rows := make([]int, to-from)
	for i := range rows {
		rows[i] = from + i
	}
	return rows
}

// forwardFolds holds out about count of n samples, from each block but the first.
func (t *tuner) forwardFolds(n, count int) (folds []mapping.Fold) {
	start := func(block int) int { return (block*n + blocks - 1) / blocks }
	for block := 1; block < blocks; block++ {
		from := 0
		if window := t.config.Window; window > 0 {
			from = max(start(block)-max(window*n/t.samples.X.Rows, 2), 0)
		}
		test := data.RandomRows(newRandom(), start(block+1)-start(block), count/(blocks-1)+1)
		for i := range test {
			test[i] += start(block)
		}
		folds = append(folds, mapping.Fold{Train: rowsFrom(from, start(block)), Test: test})
	}
	return folds
}

// folds are for judging what is learned from the targets. There are up to count, or in time order one for each later block.
// It also numbers the groups of rows that give each other away.
func (t *tuner) folds(samples data.Samples, count int) (folds []mapping.Fold, groups []int) {
	n := samples.X.Rows
	if t.Forward {
		groups = make([]int, n)
		for i := range groups {
			groups[i] = i * stretches / n
		}
		return t.forwardFolds(n, judgedRows/2), groups
	}
	groups = t.copyGroups(samples)
	parts := max(count, n/foldRows)
	for part := range count {
		var f mapping.Fold
		for i, group := range groups {
			if group%parts == part {
				f.Test = append(f.Test, i)
			} else {
				f.Train = append(f.Train, i)
			}
		}
		if len(f.Train) >= 2 && len(f.Test) > 0 {
			f.Test = someRows(f.Test, judgedRows/count)
			folds = append(folds, f)
		}
	}
	return folds, groups
}

func someRows(rows []int, limit int) []int {
	some := data.RandomRows(newRandom(), len(rows), limit)
	for i, at := range some {
		some[i] = rows[at]
	}
	return some
}

// splitOf predicts a fold's test rows from the earlier samples, or else from all but their copies.
func (t *tuner) splitOf(samples data.Samples, f mapping.Fold) split {
	if t.Forward {
		return split{train: samples.Slice(f.Train[0], f.Train[0]+len(f.Train)), test: samples.Pick(f.Test)}
	}
	return split{train: samples, test: samples.Pick(f.Test), overlap: true}
}
