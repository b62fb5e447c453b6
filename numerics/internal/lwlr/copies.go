package lwlr

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/kernflow/kernflow/internal/compute/alike"
	"github.com/kernflow/kernflow/internal/compute/vec"
	"github.com/kernflow/kernflow/numerics/internal/data"
	"github.com/kernflow/kernflow/numerics/internal/store"
)

// sameValue is the share of a deviation within which two values are one, as after an export with six digits.
const sameValue = 1e-4

// copyRule says which samples give a held-out one away, and so are held out with it.
type copyRule struct {
	// target is how far the target of a sample with the same features may differ. For replicates it is infinite.
	target float64
	// byChance says that equal rows are separate observations, so that only one is held out.
	byChance bool
}

func (t *tuner) findCopyRule(samples data.Samples) copyRule {
	rule, chance := copyRule{target: sameValue * stat.StdDev(samples.Y, nil)}, new(alike.Chance)
	for i, y := range samples.Y {
		chance.Add(append(slices.Clip(samples.X.Row(i)), y))
	}
	if rule.byChance = chance.Likely(); !rule.byChance && hasReplicates(t.rounded(samples.X)) {
		rule.target = math.Inf(1)
	}
	return rule
}

// rounded makes rows equal that differ by sameValue, unless they lie on both sides of a step.
func (t *tuner) rounded(x data.Matrix) data.Matrix {
	x = t.scaling.Scaled(x)
	for i, v := range x.Data {
		x.Data[i] = math.Round(v / (10*sameValue*t.deviations[i%x.Cols] + 1e-300))
	}
	return x
}

// hasReplicates reports whether many rows have a twin, and far more than independent features would give.
// Among flags and grades alone, twins are usual, and new rows will have them too.
func hasReplicates(x data.Matrix) bool {
	n, columns := float64(x.Rows), x.Transposed()
	// twinsOf returns the mean number of other rows that have a row's key, and the number of keys.
	twinsOf := func(key func(row int) uint64) (twins float64, keys int) {
		counts := map[uint64]float64{}
		for i := range x.Rows {
			twins += 2 * counts[key(i)] / n
			counts[key(i)]++
		}
		return twins, len(counts)
	}
	expected, fine := n-1, false
	for j := range x.Cols {
		twins, keys := twinsOf(func(i int) uint64 { return alike.Hash(columns.Row(j)[i : i+1]) })
		expected, fine = expected*twins/(n-1), fine || keys > alike.FewValues
	}
	twins, keys := twinsOf(func(i int) uint64 { return alike.Hash(x.Row(i)) })
	return fine && float64(keys) < 0.97*n && twins > 3*expected
}

// copyGroups numbers the samples at random, from 0 up, and gives copies the same number.
func (t *tuner) copyGroups(samples data.Samples) []int {
	order := newRandom().Perm(samples.X.Rows)
	if t.copies.byChance {
		return order
	}
	x, groups, byContent := t.rounded(samples.X), make([]int, len(order)), make(map[uint64]int, len(order))
	row := make([]float64, x.Cols+1)
	for _, i := range order {
		row[copy(row, x.Row(i))] = math.Round(samples.Y[i] / (10*t.copies.target + 1e-300))
		key := alike.Hash(row)
		if _, seen := byContent[key]; !seen {
			byContent[key] = len(byContent)
		}
		groups[i] = byContent[key]
	}
	return groups
}

// leftOut picks the copies of one sample: the first count within the squared distance r2 and with a target from low to high.
type leftOut struct {
	r2, low, high float64
	count         int
}

func (out leftOut) shifted(by float64) leftOut {
	out.low, out.high = out.low+by, out.high+by
	return out
}

// copiesOf finds those of a test sample among the samples that scan searches.
func (t *tuner) copiesOf(scan *scanner, s split, query []float64, target float64) leftOut {
	variance := t.variance
	if near := t.config.Near; near > 0 {
		variance = meanSquare(t.deviations[:near])
	}
	out := leftOut{r2: sameValue * sameValue * variance, low: target - t.copies.target, high: target + t.copies.target}
	scan.within(query, out.r2, func(chunk store.Columns, _ []float64) {
		for _, y := range chunk.Targets() {
			if out.low <= y && y <= out.high {
				out.count++
			}
		}
	})
	if t.copies.byChance && s.overlap {
		out.count = min(out.count, 1)
	} else if t.copies.byChance {
		out.count = 0
	}
	return out
}

// drop moves the samples that are left out to a harmless distance, and appends their places.
func (out *leftOut) drop(dropped []int, chunk store.Columns, r2 []float64, harmless float64) []int {
	if out.count == 0 || vec.Min(r2) > out.r2 {
		return dropped
	}
	for i, y := range chunk.Targets() {
		if out.count > 0 && r2[i] <= out.r2 && out.low <= y && y <= out.high {
			r2[i], dropped = harmless, append(dropped, i)
			out.count--
		}
	}
	return dropped
}
