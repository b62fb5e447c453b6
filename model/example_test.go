package model_test

import (
	"context"
	"fmt"
	"log"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/model"
	"github.com/kernflow/kernflow/numerics"
)

func check[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

// Fit the line y = 1 + 2x, save it, load it, and teach it two more samples.
func Example() {
	ctx := context.Background()
	samples := check(codec.NewBatch(codec.Floats("x", []float64{0, 1}), codec.Floats("y", []float64{1, 3})))
	fitted := check(model.FitOLS(ctx, samples, model.Regression{Features: []string{"x"}, Target: "y"}, numerics.OLSConfig{}))

	file := check(fitted.Save()) // os.WriteFile makes this a .kfm file for `kernflow model push`
	loaded := check(model.Load(file))

	more := check(codec.NewBatch(codec.Floats("x", []float64{0, 1}), codec.Floats("y", []float64{3, 9})))
	taught, _, err := loaded.Learn(ctx, more)
	if err != nil {
		log.Fatal(err)
	}
	queries := check(codec.NewBatch(codec.Floats("x", []float64{0, 0.5, 1})))
	for _, m := range []*model.Model{loaded, taught} {
		predictions, _ := check(m.Answer(ctx, queries)).Column("prediction")
		fmt.Printf("%.1f\n", check(predictions.Floats()))
	}
	// Output:
	// [1.0 2.0 3.0]
	// [2.0 4.0 6.0]
}
