package study

import (
	"math/rand/v2"
	"slices"
)

// From sharingRows on, an outer split's inner folds are the other outer folds. They then hold rows enough to choose by,
// and a fit that leaves out two folds serves as an inner one for both, so that 10 fits do the work of 25.
const sharingRows, sharingFolds = 500, 5

// trial is a split to evaluate. Its test rows may be those of several tallies, one after another.
type trial struct {
	split
	inner bool
	// owners has the outer split that each tally is for, and ends where its test rows end.
	owners, ends []int
}

func trialOf(rows split, inner bool, owner int) trial {
	return trial{rows, inner, []int{owner}, []int{len(rows.test)}}
}

// trials returns the outer splits, and a trial for each of them, followed by the inner ones.
func (s *study) trials(copies groups) (outers []split, trials []trial) {
	rng, all := rand.New(rand.NewPCG(s.Seed, 0)), upTo(s.x.Rows)
	for range s.Repeats {
		outers = append(outers, copies.stratify(rng, all, s.labels, s.Folds)...)
	}
	for i, outer := range outers {
		trials = append(trials, trialOf(outer, false, i))
	}
	shares := len(copies.firsts(all)) >= sharingRows && s.Folds >= sharingFolds
	for i := 0; i < len(outers) && !s.Paper; i++ {
		if !shares {
			for _, inner := range copies.stratify(rng, outers[i].train, s.labels, s.Folds) {
				trials = append(trials, trialOf(inner, true, i))
			}
			continue
		}
		for j := i - i%s.Folds; j < i; j++ {
			test, tested := slices.Concat(outers[j].test, outers[i].test), make([]bool, s.x.Rows)
			for _, row := range test {
				tested[row] = true
			}
			train := slices.DeleteFunc(slices.Clone(outers[i].train), func(row int) bool { return tested[row] })
			trials = append(trials, trial{split{train, test}, true, []int{i, j}, []int{len(outers[j].test), len(test)}})
		}
	}
	return outers, trials
}
