package order

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

// sensors wander, each keeping 95% of its last value.
func sensors(rng *rand.Rand, count, rows int) (columns [][]float64) {
	for range count {
		values := make([]float64, rows)
		for i := 1; i < rows; i++ {
			values[i] = 0.95*values[i-1] + rng.NormFloat64()
		}
		columns = append(columns, values)
	}
	return columns
}

func pick(columns [][]float64, rows []int) (picked [][]float64) {
	for _, values := range columns {
		var some []float64
		for _, i := range rows {
			some = append(some, values[i])
		}
		picked = append(picked, some)
	}
	return picked
}

func TestOnlyRowsInTimeDrift(t *testing.T) {
	const n = 900
	for seed := range uint64(10) {
		rng := rand.New(rand.NewPCG(seed, 1))
		plant, sorted, grid := sensors(rng, 3, n), make([][]float64, 3), make([][]float64, 2)
		for i := range n {
			size := float64(i) / n
			sorted[0], sorted[1], sorted[2] = append(sorted[0], size), append(sorted[1], size+0.05*rng.NormFloat64()), append(sorted[2], rng.Float64())
			grid[0], grid[1] = append(grid[0], float64(i/100)), append(grid[1], math.Exp(float64(i%100)/50))
		}
		plant[1][7] = math.NaN()
		for name, c := range map[string]struct {
			columns [][]float64
			want    bool
		}{
			"a plant": {plant, true}, "a plant with a calendar": {slices.Concat(plant[:1], grid), true},
			"shuffled": {pick(plant, rng.Perm(n)), false}, "sorted by size": {sorted, false}, "a grid": {grid, false},
		} {
			if Drift(c.columns) != c.want {
				t.Errorf("seed %d, %s: drift is %v", seed, name, !c.want)
			}
		}
	}
}

func TestQueriesAreAmongTheSamplesOrAfterThem(t *testing.T) {
	for seed := range uint64(10) {
		rng := rand.New(rand.NewPCG(seed, 2))
		plant, rows := sensors(rng, 5, 600), rng.Perm(600)
		slices.Sort(rows[:450])
		if !Among(pick(plant, rows[:450]), pick(plant, rows[450:])) {
			t.Errorf("seed %d: rows drawn at random are taken for later ones", seed)
		}
		slices.Sort(rows)
		if Among(pick(plant, rows[:450]), pick(plant, rows[450:])) {
			t.Errorf("seed %d: later rows are taken for gaps", seed)
		}
	}
}
