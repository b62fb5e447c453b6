package table

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/kernflow/kernflow/internal/model/column"
)

// readCells reads one column of cells as numbers, from CSV and from JSON Lines, which must agree. model may be nil.
func readCells(t *testing.T, name, cells string, model *column.Rule) (got string, decided column.Rule, err error) {
	t.Helper()
	csv, lines := name+",y\n", ""
	for cell := range strings.SplitSeq(cells, "|") {
		object, _ := json.Marshal(map[string]string{name: cell})
		csv, lines = csv+`"`+cell+"\",1\n", lines+string(object)+"\n"
	}
	for i, content := range []string{lines, csv} {
		r := open(t, save(t, "in", content), Options{})
		if model != nil {
			r.AddRules(column.Rules{Columns: map[string]column.Rule{name: *model}})
		}
		r.Select([]Field{{Name: name, Number: true}})
		before := got
		got, err = showRest(t, r, 5000)
		if decided = r.Decided(name); i > 0 && got != before {
			t.Errorf("%.80s gives %.80q from CSV, and %.80q from JSON Lines", cells, got, before)
		}
	}
	return got, decided, err
}

func TestFormattedCellsAreNumbers(t *testing.T) {
	type rule = column.Rule
	for _, c := range []struct {
		name, cells string
		model       *rule
		want        string
	}{
		{"x", "$12.50|-$3|$-4|($1,200.50)|$ -|0", nil, " 12.5 -3 -4 -1200.5 0 0"},
		{"x", "45%|-0.5 %|.5%", nil, " 45 -0.5 0.5"},
		{"x", "12.5 °C|'-3°C|1e-2 ℃|-", nil, " 12.5 -3 0.01 ~"},
		{"x", "45%|-9999|50%|55%|-999.0", nil, " 45 ~ 50 55 ~"},
		{"x", "36 months|60 months", nil, " 36 60"},
		{"x", "'-0.63|2|(4.5)|7.5-", nil, " -0.63 2 -4.5 -7.5"},
		{"x", "-|?|.|1.5|-", nil, " ~ ~ ~ 1.5 ~"},
		{"x", "3 °C|4 °C", &rule{}, ""},
		{"x", "12.5|13", &rule{Unit: "°C"}, " 12.5 13"},
		{"x", "13/01/1970|01/02/1970|?", nil, " 1036800 2678400 ~"},
		{"x", "1/2/70 12:00 AM|1/13/70 1:00:00 PM", nil, " 86400 1083600"},
		{"x", "01.02.70|13.01.70", nil, " 2678400 1036800"},
		{"x", "1970/1/2|1970/1/3 0:01", nil, " 86400 172860"},
		{"x", "01/02/1970", &rule{Dates: "dmy"}, " 2678400"},
		{"x", "01/02/1970|01/13/1970", &rule{Dates: "dmy"}, " 86400 1036800"},
		{"x", "19700102|19700103|19700104|19700105|19700201", nil, " 86400 172800 259200 345600 2678400"},
		{"x", "19700102|19700103|19700104|19700105|19700199", nil, " 19700102 19700103 19700104 19700105 19700199"},
		{"x", "19700102", &rule{Dates: "ymd"}, " 86400"},
		{"date", "19700102", &rule{}, " 19700102"},
		{"OrderDate", "25570|25570.04167", nil, " 86400 90000"},
		{"sales to date", "25570|25571", nil, " 25570 25571"},
		{"update", "25570|25571", nil, " 25570 25571"},
	} {
		got, _, err := readCells(t, c.name, c.cells, c.model)
		if got != c.want || (err != nil) != (c.want == "") {
			t.Errorf("%s of %s gives %q and %v, want %q", c.name, c.cells, got, err, c.want)
		}
	}
}

func TestCellsInDoubtAreRefused(t *testing.T) {
	for _, c := range []struct{ cells, unit, want string }{
		{"12 °C|13 °C|55 °F", "", `"55 °F" is not in "°C"`},
		{"45%|50%|0.3", "", `"0.3" is not in "%"`},
		{"0.45|0.5|30%", "", "which have no unit"},
		{"€5", "$", `"€5" is not in "$"`},
		{"0.45|0.5", "%", `"0.45" is not in "%"`},
		{"01/02/2024|01/03/2024", "", "--dates dmy"},
		{"13/01/2024|14/01/2024|01/15/2024", "", "order dmy"},
	} {
		var model *column.Rule
		if c.unit != "" {
			model = &column.Rule{Unit: c.unit}
		}
		_, _, err := readCells(t, "x", c.cells, model)
		wantError(t, err, c.want)
	}
	for _, text := range []string{"x;y\n987;1\n1.234;2\n", "x,y\n1.234,1\n987,2\n", "x;y\n" + strings.Repeat("987;1\n", 2*inferenceRows) + "1.234;2\n"} {
		_, err := showFile(t, save(t, "in", text), Options{})
		wantError(t, err, `"1.234"`, "--decimal comma")
	}
}

func TestLabelsWithDigitsStayText(t *testing.T) {
	r := open(t, save(t, "in", "seat,street,place,version,range,sign\n12A,12 Main,1st,3.9.12,10-20,-\n14A,7 High,2nd,3.10.11,20-30,+\n"), Options{})
	for _, c := range r.Columns() {
		if !c.Text {
			t.Errorf("%+v is not text", c)
		}
	}
}

func TestTheOrderOfDatesComesFromTheWholeColumn(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for layout, order := range map[string]string{"02/01/2006 15:04": "dmy", "1/2/06 3:04 PM": "mdy", "02.01.06 15:04": "dmy"} {
		var cells []string
		var want strings.Builder
		at := time.Date(2000+random.IntN(30), time.Month(1+random.IntN(12)), 1, 0, 0, 0, 0, time.UTC)
		for range 2 * inferenceRows { // the 13th comes after the first rows
			cells = append(cells, at.Format(layout))
			fmt.Fprint(&want, " ", at.Unix())
			at = at.Add(time.Duration(1+random.IntN(25)) * time.Minute)
		}
		got, decided, err := readCells(t, "x", strings.Join(cells, "|"), nil)
		must(t, err)
		wantText(t, got, want.String())
		wantText(t, decided.Dates, order)
	}
}

func TestNamesThatAreNumbersMatchByValue(t *testing.T) {
	r := open(t, save(t, "in", "id,1100.0,1.250,1e3\na,1,2,3\n"), Options{})
	for name, want := range map[string]int{"1100": 1, "1.25": 2, "1000": 3} {
		if got, err := r.Find(name); got != want {
			t.Errorf("%s is column %d (%v), want %d", name, got, err, want)
		}
	}
}
