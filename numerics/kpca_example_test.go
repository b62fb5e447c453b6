package numerics_test

import (
	"context"
	"fmt"
	"log"

	"github.com/kernflow/kernflow/numerics"
)

func ExampleFitKPCA() {
	ctx := context.Background()
	samples := numerics.Matrix{Rows: 4, Cols: 1, Data: []float64{0, 1, 3, 7}}
	model, err := numerics.FitKPCA(ctx, samples, numerics.KPCAConfig{Scale: numerics.ScaleNone, Gamma: 0.1, Components: 2})
	if err != nil {
		log.Fatal(err)
	}
	projected, err := model.Project(ctx, numerics.Matrix{Rows: 1, Cols: 1, Data: []float64{2}})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.6f %v\n", projected.Scores.Row(0), projected.Status[0])
	// Output: [-0.296000 0.356244] ok
}
