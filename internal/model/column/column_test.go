package column

import (
	"slices"
	"testing"
)

func TestAppendRowsKeepsWhatIsThere(t *testing.T) {
	for rows := range 11 {
		for n := range 4 {
			columns, want := make([][]float64, n), []float64{-1}
			for k := range rows * n {
				columns[k%n], want = append(columns[k%n], float64(k)), append(want, float64(k))
			}
			if got := AppendRows([]float64{-1}, columns, rows); !slices.Equal(got, want) {
				t.Errorf("%d rows of %d columns give %v", rows, n, got)
			}
		}
	}
}
