package kinds

import (
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"testing"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/base/feedback"
	"github.com/kernflow/kernflow/internal/model"
	"github.com/kernflow/kernflow/internal/series"
	"github.com/kernflow/kernflow/numerics"
)

func TestAMatrixIsJudgedAsItsColumnsAre(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	shapes := []func() float64{
		random.Float64, random.NormFloat64, func() float64 { return math.Exp(3 * random.NormFloat64()) }, func() float64 { return 60 + 30*random.Float64() },
		func() float64 { return float64(random.IntN(5)) }, func() float64 { return float64(random.IntN(900)) }, func() float64 { return 7 },
	}
	odd := []float64{-1, -9, 99, 255, -999, -999.9, 9999, 1e30, 4.5, 31.7, -12.3, 54321, math.NaN(), math.Inf(1)}
	codes, notices := 0, 0
	for range 3000 {
		spec := model.Spec{Method: model.KPCA}
		x := numerics.Matrix{Rows: 2 + random.IntN(150), Cols: 1 + random.IntN(6)}
		if random.IntN(100) == 0 {
			x.Cols = 300
		}
		x.Data = make([]float64, x.Rows*x.Cols)
		for j := range x.Cols {
			spec.Features = append(spec.Features, fmt.Sprint("x", j))
			for i, draw := 0, shapes[random.IntN(len(shapes))]; i < x.Rows; i++ {
				x.Row(i)[j] = draw()
			}
			for range random.IntN(4) * random.IntN(3) {
				x.Row(random.IntN(x.Rows))[j] = odd[random.IntN(len(odd))]
			}
		}
		var target []float64
		var more []codec.Column
		if random.IntN(2) == 0 {
			spec.Method, spec.Target, target = model.OLS, "y", make([]float64, x.Rows)
			for i := range target {
				target[i] = random.Float64()
			}
			target[0] = odd[random.IntN(len(odd))]
			more = append(more, codec.Floats("y", target))
		}
		var said [2][]string
		to := func(i int) feedback.Reporter {
			r := feedback.Discard
			r.Notice = func(text string) { said[i] = append(said[i], text) }
			return r
		}
		batch, _ := codec.FromMatrix(spec.Features, x.Data, more...)
		survey := NewSurvey(spec, series.Config{})
		if _, err := survey.Add(batch); err != nil {
			t.Fatal(err)
		}
		want, _ := survey.Decide(to(0))
		got, err := OfMatrix(spec, x, target, to(1))
		if err != nil || !reflect.DeepEqual(got, want) || !reflect.DeepEqual(said[0], said[1]) {
			t.Fatalf("got %v, %q, %v, want %v, %q", got.Rules, said[1], err, want.Rules, said[0])
		}
		codes, notices = codes+len(want.Rules.Columns), notices+len(said[0])
	}
	if codes < 100 || notices < 100 {
		t.Errorf("only %d codes and %d notices were compared", codes, notices)
	}
}
