package classify

import (
	"encoding/json"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"github.com/kernflow/kernflow/numerics"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func rowsOf(inputs int, data ...float64) numerics.Matrix {
	return numerics.Matrix{Rows: len(data) / inputs, Cols: inputs, Data: data}
}

func TestClassifiersMatchScikitLearnAfterStorage(t *testing.T) {
	var reference struct {
		X      []float64
		Labels []int
		Cases  []struct {
			Config    Config
			Classes   []int
			Decisions []float64
		}
	}
	if err := json.Unmarshal(must(os.ReadFile("testdata/sklearn_classes.json")), &reference); err != nil || len(reference.Cases) == 0 {
		t.Fatal(err)
	}
	split := 5 * len(reference.Labels)
	train, test := rowsOf(5, reference.X[:split]...), rowsOf(5, reference.X[split:]...)
	for _, c := range reference.Cases {
		stored := must(must(Fit(t.Context(), train, reference.Labels, 4, c.Config)).MarshalBinary())
		m := must(Unmarshal(stored))
		if got := must(m.Predict(t.Context(), test)); !slices.Equal(got, c.Classes) {
			t.Errorf("%+v: got %v, want %v", c.Config, got, c.Classes)
		}
		for i, v := 0, m.newVoter(); i < len(c.Decisions)/6; i++ {
			v.classOf(test.Row(i))
			if want := c.Decisions[6*i:][:6]; !slices.EqualFunc(v.decisions, want, func(a, b float64) bool { return math.Abs(a-b) < 1e-2 }) {
				t.Errorf("%+v, row %d: decision values %v, want %v", c.Config, i, v.decisions, want)
			}
		}
		if _, err := Unmarshal(stored[:len(stored)-8]); err == nil {
			t.Errorf("%+v: a cut model was accepted", c.Config)
		}
	}
}

func TestTheSVMMeetsItsOptimalityConditions(t *testing.T) {
	for seed := range uint64(60) {
		rng := rand.New(rand.NewPCG(seed, 1))
		config := must(Config{Kind: SVM, Linear: seed%2 == 0, C: math.Pow(10, 3*rng.Float64()-2)}.resolved(2))
		p := newPoints(2+rng.IntN(120), 2)
		positives := 1 + rng.IntN(p.count-1)
		for i := range p.count {
			p.column(0)[i], p.column(1)[i] = float64(rng.IntN(6)+2*min(i/positives, 1))/2, float64(rng.IntN(4)) // with repeats
		}
		weights, offset, err := (&smo{config: config}).solve(t.Context(), p, positives)
		if err != nil {
			t.Fatal(err)
		}
		total := 0.0
		for i, w := range weights {
			value, label := offset, float64(1-2*min(i/positives, 1))
			for k, other := range weights {
				a, b, c, d := p.column(0)[i], p.column(1)[i], p.column(0)[k], p.column(1)[k]
				value += other * map[bool]float64{true: a*c + b*d, false: math.Exp(-((a-c)*(a-c) + (b-d)*(b-d)) / 2)}[config.Linear]
			}
			if margin, size := label*value, label*w; size < 0 || size > config.C || size < config.C && margin < 0.998 || size > 0 && margin > 1.002 {
				t.Fatalf("seed %d: point %d has the margin %v and the multiplier %v of %v", seed, i, margin, size, config.C)
			}
			total += w
		}
		if math.Abs(total) > 1e-9 {
			t.Errorf("seed %d: the multipliers sum to %v", seed, total)
		}
	}
}

func TestAbsentClassesAreNeverChosen(t *testing.T) {
	for _, kind := range []string{SVM, KNN, NaiveBayes} {
		for _, labels := range [][]int{{1, 1, 3, 3}, {2, 2, 2, 2}} {
			m := must(Fit(t.Context(), rowsOf(1, 0, 1, 10, 11), labels, 5, Config{Kind: kind, Neighbors: 1}))
			if got := must(m.Predict(t.Context(), rowsOf(1, 0.5, 10.5, math.NaN()))); !slices.Equal(got, []int{labels[0], labels[3], -1}) {
				t.Errorf("%s on %v: got %v", kind, labels, got)
			}
		}
	}
}
