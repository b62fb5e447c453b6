package fit

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/base/effort"
	"github.com/kernflow/kernflow/internal/base/feedback"
	"github.com/kernflow/kernflow/internal/model"
	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/internal/model/recipe"
)

// foulingPlant has a history of 600 rows. Over the next 300, the effect of b changes by drift, and then stays.
type foulingPlant struct {
	rng    *rand.Rand
	row    int
	drift  float64
	curved bool
}

func (p *foulingPlant) next(n int) *codec.Batch {
	a, b, y, times, units := make([]float64, n), make([]float64, n), make([]float64, n), make([]float64, n), make([]string, n)
	for i := range n {
		p.row++
		a[i], b[i], times[i], units[i] = p.rng.Float64(), p.rng.Float64(), float64(60*p.row), fmt.Sprint("u", p.row%2)
		if y[i] = a[i] + b[i]*(1+p.drift*min(max(float64(p.row-600)/300, 0), 1)) + 0.1*p.rng.NormFloat64(); p.curved {
			y[i] += math.Sin(4 * a[i])
		}
	}
	rows, _ := codec.NewBatch(codec.Floats("t", times), codec.Strings("unit", units, nil), codec.Floats("a", a), codec.Floats("b", b), codec.Floats("y", y))
	return rows
}

func sure[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Each case is refitted after every 300 labels, through its file and a snapshot as on a broker, beside a model that never is.
func TestRefitsMendADriftAndLeaveASteadyPlantAlone(t *testing.T) {
	cases := []struct {
		method   string
		settings map[string]any
	}{{"lwlr", map[string]any{"metric": "none"}}, {"ols", nil}, {"ols", map[string]any{"by": "unit"}}, {"ols", map[string]any{"time": "t", "bias": true}}, {"lwlr", map[string]any{"neighbors": 150}}}
	for seed := range effort.Cases(3) * len(cases) {
		for _, drift := range []float64{0, 2} {
			c := cases[seed%len(cases)]
			t.Run(fmt.Sprint(c.method, c.settings, " drift ", drift), func(t *testing.T) {
				ctx, plant := t.Context(), &foulingPlant{rng: rand.New(rand.NewPCG(uint64(seed), 7)), drift: drift, curved: c.method == "lwlr"}
				config := sure(Plan(sure(recipe.Recipe{Method: c.method, Settings: c.settings}.With(map[string]any{"samples": "-", "target": "y", "features": "a,b"}))))
				data := Data{Rows: InMemory(plant.next(600))}
				stored := func(m *model.Model) *model.Model { return sure(model.Decode(sure(m.Encode()))) }
				first := stored(sure(Fit(ctx, config, data, feedback.Discard)).Model)
				pushed, live, never := first, first, first
				errorOf := func(m *model.Model, rows *codec.Batch) float64 {
					errs := append([]float64{}, column.Floats(sure(m.Answer(ctx, rows)), "prediction")...)
					for i, y := range column.Floats(rows, "y") {
						errs[i] -= y
					}
					return rmse(errs)
				}
				var with, without, worst float64
				for range 5 {
					labels := plant.next(300)
					for _, m := range []**model.Model{&live, &never} {
						next, _, err := (*m).Learn(ctx, labels)
						*m = sure(next, err)
					}
					if r := sure(Refit(ctx, pushed, live)); r.Model != nil {
						pushed = stored(r.Model)
						live = sure(pushed.Restore(ctx, sure(live.Snapshot())))
					}
					ahead := *plant
					ahead.rng = rand.New(rand.NewPCG(99, 1))
					rows := ahead.next(1000)
					with, without = errorOf(live, rows), errorOf(never, rows)
					worst = max(worst, with/without)
				}
				promise := first.Promised()
				if promise == 0 {
					promise = 0.1
				}
				t.Logf("%d refits; %.2f times the promise, and %.2f without them; at worst %.3f times the error without", live.Refits, with/promise, without/promise, worst)
				if with > 1.2*promise || worst > 1.05 || drift > 0 && without < 1.5*promise {
					t.Error("that is too much")
				}
				// A rollback has every label, once.
				back := sure(first.Restore(ctx, sure(live.Snapshot())))
				if rows := plant.next(100); back.LearnedRows() != never.LearnedRows() || math.Abs(errorOf(back, rows)-errorOf(never, rows)) > 1e-6 {
					t.Errorf("a rollback has %d labels and the error %v, want %d and %v", back.LearnedRows(), errorOf(back, rows), never.LearnedRows(), errorOf(never, rows))
				}
			})
		}
	}
}

func TestAProofWeighsEveryLabel(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	var stale, lucky proof
	for i := range 200 {
		noise := rng.NormFloat64()
		stale.before, stale.after = append(stale.before, noise+rng.NormFloat64()), append(stale.after, noise)
		lucky.before, lucky.after = append(lucky.before, noise), append(lucky.after, 1.05*noise)
		if i >= 100 && i < 104 { // the old model has one wild spell
			stale.before[i], lucky.before[i] = 20, 20
		}
	}
	if !stale.isBetter() || lucky.isBetter() {
		t.Errorf("better on most labels gives %v, and better on only four %v", stale.isBetter(), lucky.isBetter())
	}
	if stale.after[0] = math.NaN(); stale.isBetter() {
		t.Error("a model that gives up on a row is better")
	}
}
