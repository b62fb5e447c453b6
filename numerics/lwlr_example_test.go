package numerics_test

import (
	"context"
	"fmt"
	"log"
	"math"
	"math/rand/v2"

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

func ExampleTuneLWLR() {
	ctx := context.Background()
	samples := numerics.Samples{X: numerics.Matrix{Rows: 500, Cols: 1}}
	noise := rand.New(rand.NewPCG(1, 1))
	for i := range samples.X.Rows {
		x := float64(i) / 80
		samples.X.Data = append(samples.X.Data, x)
		samples.Y = append(samples.Y, math.Sin(x)+0.1*noise.NormFloat64())
	}
	tuned, err := numerics.TuneLWLR(ctx, samples, numerics.LWLRConfig{}, numerics.TuneConfig{})
	if err != nil {
		log.Fatal(err)
	}
	model, err := numerics.FitLWLR(ctx, samples, tuned.Config)
	if err != nil {
		log.Fatal(err)
	}
	p, err := model.Predict(ctx, numerics.Matrix{Rows: 1, Cols: 1, Data: []float64{math.Pi / 2}}, numerics.Outputs{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("sin(π/2) is %.1f, and the noise %.1f\n", p.Value[0], tuned.RMSE)
	// Output: sin(π/2) is 1.0, and the noise 0.1
}
