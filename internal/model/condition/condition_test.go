package condition

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/model/column"
)

func TestVerdicts(t *testing.T) {
	// 1772323200 is 2026-03-01 00:00 UTC, which is 01:00 in Berlin.
	rows, err := codec.NewBatch(
		codec.Floats("a", []float64{1, 60, math.NaN(), -999}),
		codec.Floats("pump.speed", []float64{0, 1, 0, 2}),
		codec.Strings("the mode", []string{"Run", "stop", "run", ""}, nil),
		codec.Bools("open", []bool{true, false, true, false}, nil),
		codec.Floats("stamp", []float64{1772323199, 1772323200, 1772323201, 0}),
		codec.Floats("y", []float64{-1, 1, 1, 1}),
	)
	if err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string]string{
		"a > 50":                             "[0 1 NaN NaN]",
		"!(a > 50)":                          "[1 0 NaN NaN]",
		"a != 1":                             "[0 1 NaN NaN]",
		"0 < a < 50":                         "[1 0 NaN NaN]",
		"a > 50 && pump.speed > 0":           "[0 1 0 NaN]",
		"a > 50 or pump.speed":               "[0 1 NaN 1]",
		"abs(-a * 2 + 1) / 7 == 17":          "[0 1 NaN NaN]",
		`column("the mode") == "run"`:        "[1 0 1 NaN]",
		`column("the mode") not in ["stop"]`: "[1 0 1 NaN]",
		"open":                               "[1 0 1 0]",
		"false == open":                      "[0 1 0 1]",
		`"2026-03-01 01:00" <= time`:         "[0 1 1 0]",
		`time > "2026-03-01T00:00:00Z"`:      "[0 0 1 0]",
		"y > 0 && open":                      "[1 0 1 0] [0 0 1 0]",
	} {
		source := Source{Text: text, Time: "stamp", Timezone: "Europe/Berlin", Target: "y"}
		if err := source.Check(); err != nil {
			t.Fatal(text, err)
		}
		if !strings.Contains(want, "] [") {
			want += " " + want
		}
		gaps := column.Rules{Missing: []string{"-999"}}
		queries, _ := Of(source).Judge(rows, gaps, false)
		samples, _ := Of(source).Judge(rows, gaps, true)
		if got := fmt.Sprint(queries, samples); got != want {
			t.Errorf("%s gives %s for queries and samples, want %s", text, got, want)
		}
	}
}

func TestBadExpressionsAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		"a >": "is not like", "a = 1": "is not like", "FI-101 Feed > 5": `column("`, "a + 1": "no comparison", "now() > 1": "no number", "len(1..9999999) > 1": "no number",
		`a > "soon"`: "no date", `y == "high"`: "target is a number", `"a" == "b"`: "no number", "true": "no comparison",
		strings.Repeat("(", 3000) + "a": "is not like", strings.Repeat("a", 9000): "limit",
	} {
		if err := (Source{Text: text, Target: "y"}).Check(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40s: got %v, want %q", text, err, want)
		}
	}
}
