package backtest_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/kernflow/kernflow/internal/base/feedback"
	"github.com/kernflow/kernflow/internal/fit"
	"github.com/kernflow/kernflow/internal/fit/backtest"
	"github.com/kernflow/kernflow/internal/local"
	"github.com/kernflow/kernflow/internal/model"
	"github.com/kernflow/kernflow/internal/table"
	"github.com/kernflow/kernflow/internal/table/input"
)

// The target is noise of size 1 that no feature shows, and each result stands for 50 rows. An honest error cannot be far below 1.
func TestARepeatedResultDoesNotFlatterAPlainBacktest(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	period := func(name string) input.Source {
		text := "x,y\n"
		for range 100 {
			result := rng.NormFloat64()
			for range 50 {
				text += fmt.Sprintf("%.4f,%.4f\n", rng.Float64(), result)
			}
		}
		return input.Source{Path: name, Options: table.Options{Content: []byte(text)}}
	}
	config := fit.Config{Spec: model.Spec{Method: model.OLS, Target: "y"}}
	config.Join.Delay, config.OLS.Window = 1, 20
	replay, err := backtest.Run(t.Context(), config, backtest.Files{History: period("history.csv"), Later: period("later.csv")}, local.Executor{}, feedback.Discard)
	if err != nil {
		t.Fatal(err)
	}
	for _, m := range replay[0].Methods {
		if m.Rows != 100 || *m.RMSE < 0.8 {
			t.Errorf("%s has an RMSE of %.3g on %d rows, want about 1 or more on the 100 results", m.Name, *m.RMSE, m.Rows)
		}
	}
}
