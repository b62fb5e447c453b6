package study

import (
	"math/rand/v2"
	"slices"

	"github.com/kernflow/kernflow/numerics"
)

// split lists the rows to learn from and those to test on.
type split struct{ train, test []int }

// stratify deals the shuffled rows out class by class, so that folds differ by at most one in size and in each class.
func stratify(rng *rand.Rand, rows, labels []int, folds int) []split {
	rows = slices.Clone(rows)
	rng.Shuffle(len(rows), func(i, j int) { rows[i], rows[j] = rows[j], rows[i] })
	slices.SortStableFunc(rows, func(a, b int) int { return labels[a] - labels[b] })
	splits := make([]split, folds)
	for i, row := range rows {
		for fold := range splits {
			s := &splits[fold]
			if i%folds == fold {
				s.test = append(s.test, row)
			} else {
				s.train = append(s.train, row)
			}
		}
	}
	return splits
}

// take copies the first columns of some rows, or with nil of all.
func take(x numerics.Matrix, rows []int, columns int) numerics.Matrix {
	if rows == nil {
		rows = upTo(x.Rows)
	}
	taken := numerics.Matrix{Rows: len(rows), Cols: columns, Data: make([]float64, len(rows)*columns)}
	for i, row := range rows {
		copy(taken.Row(i), x.Row(row))
	}
	return taken
}

func upTo(n int) []int {
	numbers := make([]int, n)
	for i := range numbers {
		numbers[i] = i
	}
	return numbers
}
