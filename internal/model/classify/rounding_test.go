package classify

import (
	"slices"
	"testing"

	"github.com/kernflow/kernflow/numerics"
)

func TestRoundingInAConstantInputDecidesNothing(t *testing.T) {
	const a, b = 0.3, 0.30000000000000004
	x := numerics.Matrix{Rows: 4, Cols: 2, Data: []float64{0, a, 2, a, 3, b, 5, b}}
	for _, config := range []Config{{Kind: SVM}, {Kind: KNN, Neighbors: 1}, {Kind: NaiveBayes}} {
		m, err := Fit(t.Context(), x, []int{0, 0, 1, 1}, 2, config)
		if err != nil {
			t.Fatal(err)
		}
		if got, _ := m.Predict(t.Context(), numerics.Matrix{Rows: 2, Cols: 2, Data: []float64{2, b, 3, a}}); !slices.Equal(got, []int{0, 1}) {
			t.Errorf("%s gives %v", config.Kind, got)
		}
	}
}
