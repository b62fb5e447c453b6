package alarm

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"testing"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/model/column"
)

// reading is a row with one sensor. A T² of NaN cannot be judged.
type reading struct {
	group     string
	t2, value float64
}

func batchOf(t testing.TB, readings []reading, smoothing float64) column.Rows {
	values, groups := make([][]byte, len(readings)), make([]string, len(readings))
	for i, r := range readings {
		e := RowStatistics{Statistics: [2]float64{r.t2}, Smoothing: smoothing, ClearAfter: 2, Sensors: []Sensor{{Name: "caf\xe9", Value: r.value, Contribution: float32(r.t2), FrozenAfter: 3}}}
		if groups[i] = r.group; !math.IsNaN(r.t2) {
			values[i] = e.Append(nil)
		}
	}
	evidence, err := codec.Raw(string(column.Evidence), "binary", values)
	if err != nil {
		t.Fatal(err)
	}
	rows, err := codec.NewBatch(append(NewResults(len(readings)).Columns(), evidence, codec.Strings("unit", groups, nil))...)
	if err != nil {
		t.Fatal(err)
	}
	return column.Rows{Batch: rows, Fields: append(Fields(), column.Field{Name: "unit", Role: column.GroupOf})}
}

func TestEpisodesByHand(t *testing.T) {
	gap := math.NaN()
	for _, c := range []struct {
		name       string
		smoothing  float64
		after      int
		t2, values []float64
		want       string
	}{
		{"the delay bridges two rows", 1, 0, []float64{0, 2, 0, 0, 3, 0, 0, 0, 2}, nil, "2-7:3 9-9:2 "},
		{"a gap does not clear", 1, 0, []float64{2, 0, gap, gap, 0, 0}, nil, "1-5:2 "},
		{"a late start", 1, 2, []float64{2, 0, 2, 2, 0, 0, 0}, nil, "4-6:2 "},
		{"a mean builds up", 0.5, 0, []float64{1.5, 1.5, 0, 0, 0}, nil, "2-4:1.125 "},
		{"a wild row is soon forgotten", 0.5, 0, []float64{2e9, 0, 0, 0, 0, 0, 0}, nil, "1-5:1e+09 "},
		{"frozen through a missing value", 1, 0, make([]float64, 9), []float64{7, 7, gap, 7, 7, 7, 8, 9, 8}, "5-8:0 "},
	} {
		var readings []reading
		for i, t2 := range c.t2 {
			if readings = append(readings, reading{"", t2, float64(i)}); c.values != nil {
				readings[i].value = c.values[i]
			}
		}
		step, err := Watch{}.Follow(batchOf(t, readings, c.smoothing), 0, c.after)
		got := ""
		for _, e := range append(step.Cleared, step.Next.Open()...) {
			got += fmt.Sprintf("%d-%d:%v ", e.First, e.Last, e.Peak)
		}
		if got != c.want || err != nil {
			t.Errorf("%s: got %q and %v, want %q", c.name, got, err, c.want)
		}
	}
}

func TestAnEpisodeTellsItsWorstReading(t *testing.T) {
	var readings []reading
	for _, row := range [][2]float64{{2, 31}, {4, 52.34}, {3, 44}, {0, 1}, {0, 2}, {0, 3}, {2, 12}, {0, 1}, {0, 2}, {0, 7.25}, {0, 7.25}, {0, 7.25}, {0, 7.25}, {0, 8}} {
		readings = append(readings, reading{"", row[0], row[1]})
	}
	step, err := Watch{}.Follow(batchOf(t, readings, 1), 0, 0)
	var got []string
	for _, e := range append(step.Cleared, step.Next.Open()...) {
		got = append(got, e.Reading)
	}
	if want := []string{"caf\xe9 read 52, expected 0", "caf\xe9 read 12, expected 0", "caf\xe9 froze at 7.25"}; !reflect.DeepEqual(got, want) || err != nil {
		t.Errorf("got %q and %v, want %q", got, err, want)
	}
	for want, w := range map[string]worstReading{
		"x read 99.5123, expected 99.5101": {Value: 99.51234, Expected: 99.51012},
		"x read 123457, expected 100000":   {Value: 123456.7, Expected: 1e5},
		"x read -12, expected 0":           {Value: -12.01, Expected: 3e-7},
		"":                                 {},
	} {
		if got := w.describe("x"); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAnAlarmEndsWhenThePlantLeavesItsMode(t *testing.T) {
	gap := math.NaN() // as in a mode that the model does not know
	readings := []reading{{"a", 2, 1}, {"", gap, 2}, {"a", 2, 3}, {"b", 2, 4}, {"a", 0, 5}, {"a", 2, 6}, {"cleaning", gap, 7}}
	for _, size := range []int{1, len(readings)} {
		var step Step
		got := ""
		for from := 0; from < len(readings); from += size {
			rows := batchOf(t, readings[from:from+size], 1)
			rows.Fields = append(rows.Fields, column.Field{Name: "unit", Role: column.Mode})
			var err error
			if step, err = step.Next.Follow(rows, int64(from), 0); err != nil {
				t.Fatal(err)
			}
			for _, e := range step.Cleared {
				got += fmt.Sprintf("%s %d-%d %v, ", e.Group, e.First, e.Last, e.Open)
			}
		}
		if want := "a 1-3 false, b 4-4 false, a 6-6 false, "; got != want || step.Next.Open() != nil {
			t.Errorf("in batches of %d: got %q with %v open, want %q", size, got, step.Next.Open(), want)
		}
	}
}

func TestBatchesAndCheckpointsDoNotChangeEpisodes(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	readings := make([]reading, 2000)
	for i := range readings {
		readings[i] = reading{fmt.Sprint("u", rng.IntN(3)), 0.7 * rng.ExpFloat64(), float64(rng.IntN(3))}
	}
	whole, err := Watch{}.Follow(batchOf(t, readings, 0.3), 0, 0)
	if err != nil || len(whole.Cleared) < 50 {
		t.Fatal(len(whole.Cleared), err)
	}
	var w Watch
	var cleared []Episode
	for from, to := 0, 0; from < len(readings); from = to {
		to = min(from+rng.IntN(20), len(readings))
		rows := batchOf(t, readings[from:to], 0.3)
		_, _ = w.Follow(rows, int64(from), 0) // as when the batch cannot be written
		step, err := w.Follow(rows, int64(from), 0)
		stored, _ := json.Marshal(step.Next)
		if w, cleared = (Watch{}), append(cleared, step.Cleared...); err != nil || json.Unmarshal(stored, &w) != nil {
			t.Fatal(err, string(stored))
		}
	}
	if !reflect.DeepEqual(cleared, whole.Cleared) || !reflect.DeepEqual(w.Open(), whole.Next.Open()) {
		t.Errorf("got %v, want %v", cleared, whole.Cleared)
	}
}

func FuzzRowStatistics(f *testing.F) {
	f.Add((&RowStatistics{Smoothing: 1, Sensors: []Sensor{{Name: "a"}, {Name: "bc", Value: 2}}}).Append(nil))
	f.Fuzz(func(t *testing.T, b []byte) {
		var e RowStatistics
		if e.read(b) == nil && len(e.Append(nil)) != len(b) {
			t.Errorf("%x is read as %+v", b, e)
		}
	})
}
