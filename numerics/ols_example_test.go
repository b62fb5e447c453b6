package numerics_test

import (
	"context"
	"fmt"
	"log"

	"github.com/kernflow/kernflow/numerics"
)

func ExampleFitOLS() {
	ctx := context.Background()
	samples := numerics.Samples{X: numerics.Matrix{Rows: 3, Cols: 1, Data: []float64{0, 1, 2}}, Y: []float64{1, 3, 5}}
	model, err := numerics.FitOLS(ctx, samples, numerics.OLSConfig{Window: 3})
	if err != nil {
		log.Fatal(err)
	}
	later, err := model.Add(ctx, numerics.Samples{X: numerics.Matrix{Rows: 2, Cols: 1, Data: []float64{3, 4}}, Y: []float64{4, 3}})
	if err != nil {
		log.Fatal(err)
	}
	for _, m := range []*numerics.OLS{model, later} {
		intercept, slopes := m.Coefficients()
		fmt.Printf("%.1f %.1f\n", intercept, slopes)
	}
	// Output:
	// 1.0 [2.0]
	// 7.0 [-1.0]
}
