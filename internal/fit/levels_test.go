package fit

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/base/feedback"
	"github.com/kernflow/kernflow/internal/model"
	"github.com/kernflow/kernflow/internal/model/column"
)

// fitAndAnswer answers with the model as it is read from its file.
func fitAndAnswer(t *testing.T, c Config, samples, queries *codec.Batch) (*model.Model, *codec.Batch) {
	t.Helper()
	result, err := Fit(t.Context(), c, Data{Rows: InMemory(samples)}, feedback.Discard)
	if err != nil {
		t.Fatal(err)
	}
	file, _ := result.Encode()
	m, err := model.Decode(file)
	if err != nil {
		t.Fatal(err)
	}
	answers, err := m.Answer(t.Context(), queries)
	if err != nil {
		t.Fatal(err)
	}
	return m, answers
}

func TestSpellingsAreOneLevelOrGroup(t *testing.T) {
	var x, y []float64
	var shifts []string
	for i := range 40 {
		x, y = append(x, float64(i)), append(y, float64(i+100*(i%2)))
		shifts = append(shifts, []string{"Day", "Night", "DAY", "night "}[i%4])
	}
	samples, _ := codec.NewBatch(codec.Floats("x", x), codec.Strings("shift", shifts, nil), codec.Floats("y", y))
	queries, _ := codec.NewBatch(codec.Floats("x", []float64{1, 2}), codec.Strings("shift", []string{"day", "NIGHT"}, nil), codec.Floats("y", []float64{1, 102}))
	for _, spec := range []model.Spec{
		{Features: []string{"x", "shift"}, Categories: []string{"shift"}},
		{Features: []string{"x"}, By: "shift"},
	} {
		spec.Method, spec.Target = model.OLS, "y"
		m, answers := fitAndAnswer(t, Config{Spec: spec}, samples, queries)
		if got := column.Floats(answers, "prediction"); !(math.Abs(got[0]-1)+math.Abs(got[1]-102) < 1e-6) {
			t.Errorf("by %q, got %v", spec.By, got)
		}
		if _, rows, err := m.Learn(t.Context(), queries); rows != 2 || err != nil {
			t.Errorf("by %q, learned %d rows: %v", spec.By, rows, err)
		}
		if spec.By == "" {
			if terms := m.Report().Coefficients; len(terms) != 3 || terms[2].Name != "shift=Night" {
				t.Errorf("got the terms %v", terms)
			}
		} else if shown, _ := answers.Column("shift"); !slices.Equal(m.GroupNames(), []string{"Day", "Night"}) || column.LabelAt(shown, 1) != "Night" {
			t.Errorf("got the groups %v, and %q in the results", m.GroupNames(), column.LabelAt(shown, 1))
		}
	}
}

func TestOnlyATunedModelWeighsAGap(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	var a, b, y []float64
	for i := range 200 {
		a, b = append(a, rng.Float64()), append(b, rng.Float64())
		y = append(y, a[i]+b[i]+0.05*rng.NormFloat64())
		if i%5 == 0 { // the sensor fails when it is out of range
			y[i], b[i] = y[i]-b[i]+5, math.NaN()
		}
	}
	samples, _ := codec.NewBatch(codec.Floats("a", a), codec.Floats("b", b), codec.Floats("y", y))
	queries, _ := codec.NewBatch(codec.Floats("a", []float64{0.5, 0.5}), codec.Floats("b", []float64{0.5, math.NaN()}))
	c := Config{Spec: model.Spec{Method: model.LWLR, Features: []string{"a", "b"}, Target: "y", Impute: true, Slopes: true}}
	m, answers := fitAndAnswer(t, c, samples, queries)
	if got := column.Floats(answers, "prediction"); !(math.Abs(got[0]-1)+math.Abs(got[1]-5.5) < 0.15) {
		t.Errorf("got %v, want 1 and 5.5", got)
	}
	if got := m.Results().Names(column.Slope); !slices.Equal(got, []string{"slope_a", "slope_b"}) {
		t.Errorf("got the slopes %v", got)
	}
	if _, rows, err := m.Learn(t.Context(), samples.Slice(0, 5)); rows != 5 || err != nil {
		t.Errorf("learned %d rows: %v", rows, err)
	}
	c.LWLR.Span = 0.5
	_, answers = fitAndAnswer(t, c, samples, queries)
	if got := column.Floats(answers, "prediction"); !(math.Abs(got[0]-got[1]) < 0.5) {
		t.Errorf("with a given width a gap is the median, but got %v", got)
	}
}
