package study

import (
	"math/rand/v2"

	"github.com/kernflow/kernflow/internal/base/feedback"
	"github.com/kernflow/kernflow/internal/base/words"
	"github.com/kernflow/kernflow/internal/compute/alike"
	"github.com/kernflow/kernflow/numerics"
)

// groups has, for the first of some rows with equal features, all of them, and nothing for the others.
type groups [][]int

// groupCopies groups equal rows whatever their labels, unless they are equal by chance.
func groupCopies(x numerics.Matrix, to feedback.Reporter) groups {
	g, firsts := make(groups, x.Rows), map[uint64]int{}
	var chance alike.Chance
	for i := range x.Rows {
		chance.Add(x.Row(i))
		hash := alike.Hash(x.Row(i))
		if _, seen := firsts[hash]; !seen {
			firsts[hash] = i
		}
		g[firsts[hash]] = append(g[firsts[hash]], i)
	}
	if copies := x.Rows - len(firsts); copies > 0 && chance.Likely() {
		to.Noticef("the features have so few values that rows are equal by chance, so equal rows count as separate samples (%s, %s distinct); if they are copies, delete them",
			words.Plural(x.Rows, "row"), words.Count(len(firsts)))
		for i := range g {
			g[i] = []int{i}
		}
	} else if copies > 0 {
		to.Noticef("the features of an earlier row are repeated in %s; copies stay on one side of every split", words.Plural(copies, "row"))
	}
	return g
}

// firsts returns those of the rows that stand for a group.
func (g groups) firsts(rows []int) (firsts []int) {
	for _, row := range rows {
		if g[row] != nil {
			firsts = append(firsts, row)
		}
	}
	return firsts
}

// stratify deals out whole groups, each as the class of its first row.
func (g groups) stratify(rng *rand.Rand, rows, labels []int, folds int) []split {
	splits := stratify(rng, g.firsts(rows), labels, folds)
	for i, s := range splits {
		splits[i] = split{train: g.members(s.train), test: g.members(s.test)}
	}
	return splits
}

func (g groups) members(firsts []int) (rows []int) {
	for _, first := range firsts {
		rows = append(rows, g[first]...)
	}
	return rows
}
