package local

import (
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/base/feedback"
	"github.com/kernflow/kernflow/internal/fit"
	"github.com/kernflow/kernflow/internal/fit/training"
	"github.com/kernflow/kernflow/internal/model"
	"github.com/kernflow/kernflow/internal/table/input"
	"github.com/kernflow/kernflow/internal/table/output"
	"github.com/kernflow/kernflow/numerics"
)

func TestASlowJobSaysSoAtTheStart(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2))
	rng, columns := rand.New(rand.NewPCG(1, 1)), []codec.Column(nil)
	for _, name := range []string{"a", "b", "y"} {
		values := make([]float64, 300_000)
		for i := range values {
			values[i] = rng.Float64()
		}
		columns = append(columns, codec.Floats(name, values))
	}
	samples := source(t, string(must(codec.Encode(must(codec.NewBatch(columns...))))))
	for _, c := range []struct {
		config  numerics.LWLRConfig
		queries input.Source
		slow    bool
	}{
		{numerics.LWLRConfig{Span: 0.75}, input.Source{}, true},
		{numerics.LWLRConfig{Span: 0.75, Robust: 3}, source(t, "a,b\n0,0\n"), true},
		{numerics.LWLRConfig{Span: 0.75}, source(t, "a,b\n0,0\n"), false},
		{numerics.LWLRConfig{Span: 0.75, Tolerance: 0.5}, input.Source{}, false},
	} {
		ctx, stop := context.WithCancel(t.Context())
		to := feedback.Discard
		to.Notice = func(text string) {
			if strings.Contains(text, "minutes on this machine; a model fitted with --tolerance") {
				stop()
			}
		}
		training := training.Training{Config: fit.Config{Spec: model.Spec{Method: model.LWLR, Target: "y"}, LWLR: c.config}, Samples: samples}
		_, err := Job{Out: output.Target{Stdout: io.Discard}}.Run(ctx, training, c.queries, to)
		if stop(); errors.Is(err, context.Canceled) != c.slow || !c.slow && err != nil {
			t.Errorf("%+v ended with %v", c.config, err)
		}
	}
}
