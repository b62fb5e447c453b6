package audit

import (
	"fmt"
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/base/feedback"
	"github.com/kernflow/kernflow/internal/model"
	"github.com/kernflow/kernflow/numerics"
)

type table map[string][]float64

// clean has the columns a, b, c and y, each uniform from 10 to 20.
func clean(rows int) table {
	rng, t := rand.New(rand.NewPCG(1, 2)), table{}
	for _, name := range []string{"a", "b", "c", "y"} {
		t.fill(name, rows, func(int) float64 { return 10 + 10*rng.Float64() })
	}
	return t
}

func (t table) fill(name string, rows int, value func(i int) float64) {
	t[name] = make([]float64, rows)
	for i := range rows {
		t[name][i] = value(i)
	}
}

// set takes row numbers from 1.
func (t table) set(name string, value float64, rows ...int) {
	for _, row := range rows {
		t[name][row-1] = value
	}
}

func collect(notices *[]string) feedback.Reporter {
	return feedback.Reporter{Notice: func(text string) { *notices = append(*notices, text) }}
}

// notices checks that a whole set, and two passes of a stream of small sets, give the same.
func (t table) notices(test *testing.T, spec model.Spec) (whole []string) {
	test.Helper()
	var columns []codec.Column
	for name, values := range t {
		columns = append(columns, codec.Floats(name, values))
	}
	batch, err := codec.NewBatch(columns...)
	if err != nil {
		test.Fatal(err)
	}
	set := model.NewSampleSet(spec)
	if err := set.Add(batch); err != nil {
		test.Fatal(err)
	}
	Samples(spec, set, collect(&whole))
	var streamed []string
	stream := Watch(spec, func(yield func(*model.SampleSet) error) error {
		set := model.NewSampleSet(spec)
		for from := 0; from < batch.Rows(); from += 37 {
			set.Empty()
			if err := set.Add(batch.Slice(from, min(from+37, batch.Rows()))); err != nil {
				return err
			}
			_ = yield(set)
		}
		return nil
	}, collect(&streamed))
	for range 2 {
		if err := stream(func(*model.SampleSet) error { return nil }); err != nil {
			test.Fatal(err)
		}
	}
	if !slices.Equal(whole, streamed) {
		test.Errorf("whole: %q, streamed: %q", whole, streamed)
	}
	return whole
}

func TestEachFaultIsNamed(t *testing.T) {
	const n = 300
	counter := func(i int) float64 { return float64(i + 1) }
	for _, c := range []struct {
		name, want string
		spoil      func(table, *model.Spec)
	}{
		{"clean", `^$`, func(table, *model.Spec) {}},
		{"code in the target", `^column "y" is -200 in 3 rows \(the first is row 7\).*--missing=-200$`, func(t table, _ *model.Spec) { t.set("y", -200, 7, 90, 299) }},
		{"codes at both ends", `^column "a" is -9999 .*\ncolumn "a" is 9999 .*$`, func(t table, _ *model.Spec) { t.set("a", -9999, 1, 2); t.set("a", 9999, 3, 4) }},
		{"one code in two columns", `^column "a" .* so it is in "b".*$`, func(t table, _ *model.Spec) { t.set("a", 999.9, 1, 2); t.set("b", 999.9, 3, 4) }},
		{"unusual code", `--missing=1234.5$`, func(t table, _ *model.Spec) { t.set("a", 1234.5, 1, 2, 3) }},
		{"near code below a wide positive column", `--missing=-200$`, func(t table, _ *model.Spec) {
			t.fill("a", n, func(i int) float64 { return float64(i*i) / 60 })
			t.set("a", -200, 5, 6)
		}},
		{"code among grades", `--missing=99$`, func(t table, _ *model.Spec) {
			t.fill("a", n, func(i int) float64 { return float64(i % 5) })
			t.set("a", 99, 5, 6)
		}},
		{"code in most rows", `is -999 in 200 rows`, func(t table, _ *model.Spec) { copy(t["a"], slices.Repeat([]float64{-999}, 200)) }},
		{"code among gaps", `--missing=-200$`, func(t table, s *model.Spec) { s.Impute = true; t.set("a", math.NaN(), 1, 300); t.set("a", -200, 5, 6) }},
		{"category", `^$`, func(t table, s *model.Spec) { s.Categories = []string{"a"}; t.fill("a", n, counter) }},
		{"wild row after dropped ones", `^row 150 is far from all others: its "b" is 5000,.*$`, func(t table, _ *model.Spec) {
			t.set("a", math.NaN(), 3, 80, 149, 151)
			t.set("b", 5000, 150)
		}},
		{"row far off in most columns", `^row 300 .* 2 more columns.*$`, func(t table, _ *model.Spec) { t.set("a", 70, n); t.set("b", 70, n); t.set("c", 70, n) }},
		{"wild row of weight 0", `^$`, func(t table, s *model.Spec) {
			s.Weight = "w"
			t.fill("w", n, counter)
			t.set("w", 0, 9)
			t.set("a", 1e6, 9)
		}},
		{"many wild rows", `^(row .*\n){3}5 more rows.*$`, func(t table, _ *model.Spec) {
			for i := range 8 {
				t.set([]string{"a", "b", "c", "y"}[i/2], 1e6+float64(i), i+1)
			}
		}},
		{"counter", `^features that only count the rows: "a";.*$`, func(t table, _ *model.Spec) { t.fill("a", n, counter); t.set("b", math.NaN(), 2, 5) }},
		{"shuffled counter", `count the rows`, func(t table, _ *model.Spec) { t.fill("a", n, func(i int) float64 { return float64(5000 + i*7%n) }) }},
		{"lone counter", `^$`, func(t table, s *model.Spec) { s.Features = []string{"a"}; t.fill("a", n, counter) }},
		{"counter in near", `^$`, func(t table, s *model.Spec) { s.Near = []string{"a"}; t.fill("a", n, counter) }},
		{"days", `^$`, func(t table, s *model.Spec) { s.Features = []string{"a", "day"}; t.fill("day", n, counter) }},
		{"years", `^$`, func(t table, _ *model.Spec) { t.fill("a", n, func(i int) float64 { return float64(1700 + i) }) }},
		{"days beside a label", `"day"`, func(t table, s *model.Spec) {
			s.Features, s.Label = []string{"a", "day"}, "kind"
			t.fill("day", n, counter)
		}},
	} {
		columns, spec := clean(n), model.Spec{Features: []string{"a", "b", "c"}, Target: "y"}
		c.spoil(columns, &spec)
		if got := strings.Join(columns.notices(t, spec), "\n"); !regexp.MustCompile(c.want).MatchString(got) {
			t.Errorf("%s: got %q", c.name, got)
		}
	}
}

func TestOddButHonestColumnsGetNoNotice(t *testing.T) {
	source := rand.NewPCG(0, 0)
	rng := rand.New(source)
	for name, draw := range map[string]func() float64{
		"skewed":              func() float64 { return math.Exp(1.5 * rng.NormFloat64()) },
		"mostly 0":            func() float64 { return float64(rng.IntN(20)/19) * math.Round(500*rng.ExpFloat64()) },
		"0 or far from it":    func() float64 { return float64(rng.IntN(2)) * (2000 + rng.Float64()) },
		"rare flag":           func() float64 { return float64(rng.IntN(100) / 99) },
		"clipped":             func() float64 { return max(-1, min(99, 50+40*rng.NormFloat64())) },
		"whole numbers":       func() float64 { return math.Round(2 + rng.NormFloat64()) },
		"doses":               func() float64 { return math.Pow(10, float64(rng.IntN(5))) },
		"two separate states": func() float64 { return float64(1000*rng.IntN(2)) + rng.Float64() },
	} {
		source.Seed(3, 4)
		for trial := range 30 {
			columns := clean([]int{50, 200, 1000}[trial%3])
			columns.fill("a", len(columns["a"]), func(int) float64 { return draw() })
			if got := columns.notices(t, model.Spec{Features: []string{"a", "b"}}); got != nil {
				t.Errorf("%s: %q", name, got)
			}
		}
	}
}

func TestCodesAreFoundAfterManyPlainValues(t *testing.T) {
	for _, levels := range []int{2, 5} {
		for _, code := range []float64{-99, 999} {
			columns := clean(5000)
			columns.fill("a", 5000, func(i int) float64 { return float64(i * levels / 5000) })
			columns.set("a", code, 4000, 4500)
			if got := columns.notices(t, model.Spec{Features: []string{"a"}}); len(got) != 1 || !strings.Contains(got[0], fmt.Sprint(code, " in 2 rows")) {
				t.Errorf("%v among %d levels: %q", code, levels, got)
			}
		}
	}
}

func TestOneValueAmongThousandsOfColumnsMustBeWilder(t *testing.T) {
	rng, columns, spec := rand.New(rand.NewPCG(5, 6)), table{}, model.Spec{}
	for j := range 2500 {
		spec.Features = append(spec.Features, fmt.Sprint("g", j))
		columns.fill(spec.Features[j], 40, func(int) float64 { return rng.Float64() })
	}
	columns.set("g1", 40, 1)
	columns.set("g2", 4000, 2)
	if got := columns.notices(t, spec); len(got) != 1 || !strings.HasPrefix(got[0], "row 2 ") {
		t.Errorf("%q", got)
	}
}

func TestLabelsThatDifferOnlyInSpelling(t *testing.T) {
	for labels, want := range map[string]string{
		"1,2,1.0": `"1" beside "1.0", which`, "ok,bad,OK": `"OK" beside "ok"`, "a,A,b,B,c,C,d,D,e,E": "and 2 more",
		"1,10,1.5,a,,b": "", "90071992547409921,90071992547409922": "",
		"S\u00fcd,Su\u0308d": `"Su\u0308d" beside "S\u00fcd"`, "A1,\uff21\uff11": "beside", "Inc,Inc.": "beside", "0,1,true": `"1" beside "true", which`, "A+,A-,A,S\u00fcd,Sud": "",
	} {
		var got []string
		Samples(model.Spec{Label: "kind"}, &model.SampleSet{Labels: strings.Split(labels, ",")}, collect(&got))
		if len(got) != min(len(want), 1) || !strings.Contains(strings.Join(got, ""), want) {
			t.Errorf("%s: %q", labels, got)
		}
	}
}

// BenchmarkMillionRows compares the audit with the cheapest fit.
func BenchmarkMillionRows(b *testing.B) {
	rng, spec := rand.New(rand.NewPCG(1, 1)), model.Spec{Target: "y"}
	for j := range 8 {
		spec.Features = append(spec.Features, fmt.Sprint("x", j))
	}
	set := model.NewSampleSet(spec)
	for i := range 1_000_000 {
		set.X.Rows, set.X.Data, set.Y = i+1, append(set.X.Data, float64(i)/10, float64(rng.IntN(2)), float64(rng.IntN(5))), append(set.Y, rng.NormFloat64())
		for range 5 {
			set.X.Data = append(set.X.Data, rng.NormFloat64())
		}
	}
	b.Run("audit", func(b *testing.B) {
		for b.Loop() {
			Samples(spec, set, feedback.Discard)
		}
	})
	b.Run("ols", func(b *testing.B) {
		for b.Loop() {
			if _, err := numerics.FitOLS(b.Context(), set.Samples, numerics.OLSConfig{}); err != nil {
				b.Fatal(err)
			}
		}
	})
}
