package numerics_test

import (
	"context"
	"fmt"
	"log"

	"github.com/kernflow/kernflow/numerics"
)

func ExampleFitLWLR() {
	ctx := context.Background()
	samples := numerics.Samples{
		X: numerics.Matrix{Rows: 5, Cols: 1, Data: []float64{0, 1, 2, 3, 4}},
		Y: []float64{0, 1, 4, 9, 16},
	}
	model, err := numerics.FitLWLR(ctx, samples, numerics.LWLRConfig{Bandwidth: 1, Degree: numerics.Quadratic})
	if err != nil {
		log.Fatal(err)
	}
	queries := numerics.Matrix{Rows: 2, Cols: 1, Data: []float64{2.5, 5}}
	p, err := model.Predict(ctx, queries, numerics.Outputs{Slopes: true})
	if err != nil {
		log.Fatal(err)
	}
	for i := range queries.Rows {
		fmt.Printf("%.2f, slope %.2f, %v\n", p.Value[i], p.Slopes.Row(i)[0], p.Status[i])
	}
	// Output:
	// 6.25, slope 5.00, ok
	// 25.00, slope 10.00, extrapolated
}
