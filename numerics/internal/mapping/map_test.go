package mapping

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/kernflow/kernflow/numerics/internal/data"
)

// learned maps a number, a category of three levels and a constant. The target is additive.
func learned(t *testing.T) *Map {
	t.Helper()
	const n = 600
	rng, table := rand.New(rand.NewPCG(1, 2)), Table{Categories: []bool{false, true}, Variance: 1}
	table.X = data.NewMatrix(n, 3)
	var rows []int
	for i := range n {
		x := table.X.Row(i)
		x[0], x[1] = 2*rng.Float64()-1, float64(i%3)
		table.Y, table.Groups, rows = append(table.Y, 3*x[0]+[]float64{0, 4, 1}[i%3]+0.01*rng.NormFloat64()), append(table.Groups, i), append(rows, i)
	}
	return Learn(t.Context(), table, []Fold{{Train: rows[:500], Test: rows[500:]}}).Judged[0]
}

func TestTheAdditivePartHasEachFeaturesEffect(t *testing.T) {
	m := learned(t)
	for row, want := range map[[3]float64]float64{{0.5, 0}: 1.5, {0, 1}: 4, {-0.5, 2}: -0.5, {1.2, 0}: 3.6, {0, 9}: 5.0 / 3} {
		if got := m.At(row[:])[Axes] - m.At([]float64{0, 0, 0})[Axes]; math.Abs(got-want) > 0.1 {
			t.Errorf("at %v it is %v, want %v", row, got, want)
		}
	}
}

func TestAStoredMapIsTheSameOrRefused(t *testing.T) {
	m, row := learned(t), []float64{0.3, 1, 0}
	numbers := m.Numbers()
	if restored, err := Load(numbers, 3); err != nil || restored.At(row) != m.At(row) {
		t.Fatalf("the restored map differs: %v", err)
	}
	for i := range numbers {
		if _, err := Load(numbers[:i], 3); err == nil {
			t.Errorf("the first %d of %d numbers pass for a map", i, len(numbers))
		}
		for _, value := range []float64{-1, 0, 1, 0.5, 1e18, math.NaN()} {
			damaged := slices.Clone(numbers)
			damaged[i] = value
			if other, err := Load(damaged, 3); err == nil && math.IsNaN(other.At(row)[Axes]) {
				t.Errorf("%v as number %d gives no prediction", value, i)
			}
		}
	}
}
