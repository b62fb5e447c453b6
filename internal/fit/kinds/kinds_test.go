package kinds

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/base/feedback"
	"github.com/kernflow/kernflow/internal/model"
	"github.com/kernflow/kernflow/internal/series"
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

// decided describes what a survey decides and notices. It checks that one batch and many small ones give the same.
func (t table) decided(test *testing.T, spec model.Spec, more ...codec.Column) []string {
	test.Helper()
	for name, values := range t {
		more = append(more, codec.Floats(name, values))
	}
	batch, err := codec.NewBatch(more...)
	if err != nil {
		test.Fatal(err)
	}
	var said [2][]string
	for i, size := range []int{batch.Rows(), 37} {
		s := NewSurvey(spec, series.Config{})
		for from := 0; from < batch.Rows(); from += size {
			if _, err := s.Add(batch.Slice(from, min(from+size, batch.Rows()))); err != nil {
				test.Fatal(err)
			}
		}
		got, err := s.Decide(feedback.Reporter{Notice: func(text string) { said[i] = append(said[i], text) }})
		if err != nil {
			said[i] = append(said[i], "refused")
		}
		for _, name := range slices.Sorted(maps.Keys(got.Rules.Columns)) {
			said[i] = append(said[i], fmt.Sprint(name, got.Rules.Columns[name].Missing, got.Rules.Columns[name].NotMissing))
		}
		if got.LeftOut != nil {
			said[i] = append(said[i], fmt.Sprint(got.LeftOut))
		}
	}
	if !slices.Equal(said[0], said[1]) {
		test.Errorf("whole: %q, in pieces: %q", said[0], said[1])
	}
	return said[0]
}

func TestNumbersGetTheirKindAndCodes(t *testing.T) {
	const n = 300
	from := func(first int) func(int) float64 { return func(i int) float64 { return float64(first + i) } }
	cycle := func(values ...float64) func(int) float64 { return func(i int) float64 { return values[i%len(values)] } }
	add := func(name string, value func(int) float64) func(table, *model.Spec) {
		return func(t table, s *model.Spec) {
			t.fill(name, n, value)
			s.Features, s.Guessed = append(s.Features, name), append(s.Guessed, name)
		}
	}
	filled := func(rows int, impute bool) func(table, *model.Spec) {
		return func(t table, s *model.Spec) {
			copy(t["a"][rows:], slices.Repeat([]float64{math.NaN()}, n))
			s.Impute = impute
		}
	}
	for _, c := range []struct {
		name, want string
		spoil      func(table, *model.Spec)
	}{
		{"clean", "", func(table, *model.Spec) {}},
		{"code in the target", "y[-200] []", func(t table, _ *model.Spec) { t.set("y", -200, 7, 90, 299) }},
		{"code that is a value", "", func(t table, s *model.Spec) { t.set("y", -200, 7, 90); s.Rules.NotMissing = []string{"-200.0"} }},
		{"codes at both ends", "a[9999 -9999] []", func(t table, _ *model.Spec) { t.set("a", -9999, 1, 2); t.set("a", 9999, 3, 4) }},
		{"code in one row", "a[32767] []", func(t table, _ *model.Spec) { t.set("a", 32767, 5) }},
		{"code of 32 bits", "a[-999.9] []", func(t table, _ *model.Spec) { t.set("a", float64(float32(-999.9)), 5, 6) }},
		{"code that another column shows", "a[-200] []|b[-200] []", func(t table, _ *model.Spec) {
			t.fill("b", n, func(i int) float64 { return float64(i * i) })
			t.set("a", -200, 1, 2)
			t.set("b", -200, 3)
		}},
		{"unusual value", "", func(t table, _ *model.Spec) { t.set("a", 1234.5, 1, 2, 3) }},
		{"code among grades", "d[99] []", add("d", cycle(1, 2, 3, 4, 5, 99))},
		{"code beside a valve", "d[-9999] []", add("d", cycle(0, 100, 0, -9999))},
		{"valve", "", add("d", cycle(0, 100))},
		{"switch", "", add("d", cycle(0, 255))},
		{"prices", "", add("d", cycle(199, 299, 999))},
		{"code in most rows", "map[mostly empty:[a]]", func(t table, _ *model.Spec) { copy(t["a"], slices.Repeat([]float64{-999}, 200)) }},
		{"mostly empty", "map[mostly empty:[a]]", filled(100, false)},
		{"mostly empty and imputed", "", filled(100, true)},
		{"nearly empty", "map[mostly empty:[a]]", filled(4, true)},
		{"wild row", `row 150 is far from all others: its "b" is 5000`, func(t table, _ *model.Spec) { t.set("a", math.NaN(), 3, 80); t.set("b", 5000, 150) }},
		{"counter", "map[numbers the rows:[No.]]", add("No.", from(1))},
		{"counter beside classes", "map[numbers the rows:[d]]", func(t table, s *model.Spec) { s.Target, s.Label = "", "kind"; add("d", from(1))(t, s) }},
		{"dose", "", add("d", from(1))},
		{"dose or counter of a sorted table", "refused", func(t table, s *model.Spec) { slices.Sort(t["y"]); add("d", from(1))(t, s) }},
		{"dose that decides the target", "", func(t table, s *model.Spec) {
			t.fill("y", n, func(i int) float64 { return 20*float64(i) + t["a"][i] })
			add("d", from(1))(t, s)
		}},
		{"powers of a dose", "", func(t table, s *model.Spec) {
			slices.Sort(t["y"])
			add("d", from(0))(t, s)
			add("d2", func(i int) float64 { return float64(i * i) })(t, s)
		}},
		{"shuffled counter", "map[numbers the rows:[d]]", add("d", func(i int) float64 { return float64(5000 + i*7%n) })},
		{"identifier", "map[numbers the rows:[Batch ID]]", add("Batch ID", func(i int) float64 { return float64(i * i) })},
		{"named counter", "", func(t table, s *model.Spec) { t.fill("a", n, from(1)); s.Guessed = nil }},
		{"lone counter", "", func(t table, s *model.Spec) { s.Features, s.Guessed = nil, nil; add("d", from(1))(t, s) }},
		{"days", "", add("day", from(1))},
		{"years", "", add("d", from(1700))},
		{"sweep", "", add("temperature", from(20))},
	} {
		columns, spec := clean(n), model.Spec{Features: []string{"a", "b", "c"}, Guessed: []string{"a", "b", "c"}, Target: "y"}
		c.spoil(columns, &spec)
		if got, _, _ := strings.Cut(strings.Join(columns.decided(t, spec), "|"), ", against"); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestTextGetsItsKind(t *testing.T) {
	const n = 3000
	text := func(name string, levels ...string) codec.Column {
		cells := make([]string, n)
		for i := range cells {
			cells[i] = strings.ReplaceAll(levels[i%len(levels)], "#", fmt.Sprint(i))
		}
		return codec.Strings(name, cells, nil)
	}
	names := []string{"region", "shift", "name", "unit"}
	spec := model.Spec{Features: append([]string{"a"}, names...), Categories: names, Guessed: names, Target: "y", Impute: true}
	got := clean(n).decided(t, spec, text("region", "EU", "NA", "AS", "eu", "na", "as", "Eu"), text("shift", "day", "NA", "night"), text("name", "part #"), text("unit", "kg", "KG", "NA"))
	if want := []string{"region[] [NA]", "shift[NA] []", "map[text:[name unit]]"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestOddButHonestColumnsStayAsTheyAre(t *testing.T) {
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
			if got := columns.decided(t, model.Spec{Features: []string{"a", "b"}}); got != nil {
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
			if got := columns.decided(t, model.Spec{Features: []string{"a"}}); len(got) != 1 || !strings.Contains(got[0], fmt.Sprint([]float64{code})) {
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
	if got := columns.decided(t, spec); len(got) != 1 || !strings.HasPrefix(got[0], "row 2 ") {
		t.Errorf("%q", got)
	}
}
