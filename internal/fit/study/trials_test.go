package study

import (
	"slices"
	"testing"

	"github.com/kernflow/kernflow/numerics"
)

func TestEachOuterSplitChoosesOnItsOwnTrainingRowsAlone(t *testing.T) {
	for rows, fits := range map[int]int{100: 2 * (5 + 25), 503: 2 * (5 + 10)} {
		s, copies := &study{Config: Config{Folds: 5, Repeats: 2}, x: numerics.Matrix{Rows: rows}}, make(groups, rows)
		for i := range rows {
			s.labels, copies[i] = append(s.labels, i%3), []int{i}
		}
		outers, trials := s.trials(copies)
		tested := make([][]int, len(outers))
		for _, inner := range trials[len(outers):] {
			for k, owner := range inner.owners {
				test := inner.test[append([]int{0}, inner.ends...)[k]:inner.ends[k]]
				tested[owner] = append(tested[owner], test...)
				if !sameRows(slices.Concat(inner.train, test), outers[owner].train) {
					t.Fatalf("%d rows: an inner split does not divide the training rows of split %d", rows, owner)
				}
			}
		}
		for i, outer := range outers {
			if !sameRows(tested[i], outer.train) || len(trials) != fits {
				t.Errorf("%d rows: split %d does not test each training row once, or there are %d fits", rows, i, len(trials))
			}
		}
	}
}

func sameRows(a, b []int) bool {
	return slices.Equal(slices.Sorted(slices.Values(a)), slices.Sorted(slices.Values(b)))
}
