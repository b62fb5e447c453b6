package live

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/flow"
	"github.com/kernflow/kernflow/internal/model"
	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/internal/model/estimator"
	"github.com/kernflow/kernflow/internal/series"
)

// shape is an estimator of which only the results and limits are known.
type shape struct {
	estimator.Estimator
	fields column.Fields
}

func (s shape) Results() column.Fields   { return slices.Clone(s.fields) }
func (shape) Describe(*estimator.Report) {}

var (
	regression = model.Spec{Method: model.LWLR, Target: "y", Interval: 0.95}
	monitor    = model.Spec{Method: model.KPCA}
)

// modelOf promises an error of 0.1.
func modelOf(spec model.Spec, units ...string) *model.Model {
	fields := column.Named(column.Prediction, column.Status)
	if spec.Target == "" {
		fields = column.Named(column.Status, column.T2, column.SPE, column.Alarm, column.Suspects)
	}
	m, models := model.New(spec, nil, nil, shape{fields: fields}).Promising(0.1), map[string]*model.Model{}
	for _, name := range units {
		models[name] = m
	}
	if spec.By = "pump"; units != nil {
		return model.Grouped(spec, models)
	}
	return m
}

// plant hands the record to another worker at every save.
type plant struct {
	*testing.T
	*Recorder
	model  *model.Model
	digest string
	stored map[string][]byte
	now    time.Time
	// summary and changed are from the last save.
	summary Summary
	changed map[string][]byte
}

func newPlant(t *testing.T, m *model.Model) *plant {
	p := &plant{T: t, model: m, digest: "first", stored: map[string][]byte{}, now: time.Unix(1_800_000_000, 0)}
	p.restart()
	return p
}

func (p *plant) restart() {
	p.Recorder = NewRecorder(p.stored, func(flow.Model) *model.Model { return p.model })
	p.Use(nil, p.digest)
}

func (p *plant) save() {
	p.Helper()
	summary, changed, err := p.Save(0)
	if p.summary, p.changed = (Summary{}), changed; err != nil || json.Unmarshal(summary, &p.summary) != nil {
		p.Fatal(err, string(summary))
	}
	maps.Copy(p.stored, changed)
	maps.DeleteFunc(p.stored, func(name string, part []byte) bool { return len(part) == 0 || name == "" })
	p.restart()
}

func (p *plant) push(m *model.Model) {
	p.model, p.digest = m, p.digest+"'"
	p.Use(nil, p.digest)
	p.save()
}

func (p *plant) view(unit string) *View { return Read(p.stored).View(unit, p.now) }

func (p *plant) batch(columns ...codec.Column) *codec.Batch {
	p.Helper()
	rows, err := codec.NewBatch(columns...)
	if err != nil {
		p.Fatal(err)
	}
	return rows
}

// rows sends a row for each unit, a second after the last. After a colon comes its status, or "alarm".
func (p *plant) rows(units ...string) {
	n := len(units)
	names, statuses, over, t2 := make([]string, n), make([]string, n), make([]bool, n), make([]float64, n)
	for i, unit := range units {
		names[i], statuses[i], _ = strings.Cut(unit, ":")
		if over[i] = statuses[i] == "alarm"; over[i] {
			t2[i] = 3
		}
		if over[i] || statuses[i] == "" {
			statuses[i] = "ok"
		}
	}
	p.now = p.now.Add(time.Second)
	p.Result(flow.DefaultJob, flow.Result{Time: p.now, Rows: p.batch(codec.Strings("pump", names, nil), codec.Strings("status", statuses, nil), codec.Floats("prediction", t2),
		codec.Floats("t2", t2), codec.Floats("spe", make([]float64, n)), codec.Bools("alarm", over, nil), codec.Strings("suspects", slices.Repeat([]string{"flow;level"}, n), over))})
}

func (p *plant) label(unit string, miss, halfWidth float64) {
	one := func(name string, v float64) codec.Column { return codec.Floats(name, []float64{v}) }
	p.Scores(p.batch(one("label", 10), one("error", miss), one("half_width", halfWidth), one("time", math.NaN()), codec.Strings(scoreGroup, []string{unit}, nil)), p.now)
}

func keysOf(problems []Problem) string {
	var keys []string
	for _, problem := range problems {
		keys = append(keys, problem.Key)
	}
	return strings.Join(keys, " ")
}

func (p *plant) want(keys string) {
	p.Helper()
	p.save()
	problems := p.summary.Problems(p.now)
	if keysOf(problems) != keys {
		p.Errorf("got %v, want %q", problems, keys)
	}
	for _, problem := range problems {
		if problem.Unit != "" && !strings.HasPrefix(problem.Text, fmt.Sprintf("pump %q: ", problem.Unit)) {
			p.Errorf("%+v does not name its unit", problem)
		}
	}
}

func TestLiveErrorsByHand(t *testing.T) {
	p := newPlant(t, modelOf(regression))
	for _, l := range [][2]float64{{3, 3}, {-4, 1}, {0, math.NaN()}, {math.NaN(), 1}, {0, 1}} {
		p.label("", l[0], l[1])
		p.save()
	}
	if s := p.summary; s.Labels != 4 || *s.RMSE != 2.5 || *s.Bias != -0.25 || *s.Coverage != 2.0/3 {
		t.Errorf("got %d labels, with %v, %v and %v", s.Labels, *s.RMSE, *s.Bias, *s.Coverage)
	}
	if v := p.view(""); len(v.Labels) != 4 || v.Labels[1] != (Label{1.8e9, "", 10, 14, 13, 15}) || len(v.Trend.Points) != 1 {
		t.Errorf("got %+v", v)
	}
	p.push(modelOf(regression))
	if v := p.view(""); len(v.Labels)+len(v.Trend.Points) > 0 || p.summary.RMSE != nil {
		t.Errorf("a push leaves %+v", v)
	}
}

func TestAUnitThatIsOffIsNamedUntilItIsBack(t *testing.T) {
	units, rng := []string{"a", "b", "c", "d"}, rand.New(rand.NewPCG(1, 2))
	p := newPlant(t, modelOf(regression, units...))
	for _, c := range []struct {
		labels int
		offset float64
		want   string
	}{{300, 0, ""}, {30, 0.15, "error/c"}, {30, 0, ""}, {1, 1.5, ""}} {
		for range c.labels {
			for _, unit := range units {
				p.label(unit, 0.1*rng.NormFloat64()+map[string]float64{"c": c.offset}[unit], 0.196)
				if misfit := p.units[unit].Misfit; misfit != nil && (unit != "c" || c.labels == 300) {
					t.Fatalf("%s is sound, and has an error of %v", unit, *misfit.RMSE)
				}
			}
		}
		if p.want(c.want); c.want != "" && (p.view("").Unit != "c" || p.view("a").Labels[0].Unit != "a") {
			t.Errorf("the charts are of %q", p.view("").Unit)
		}
	}
}

func TestASilentUnitAndADeadSensorAreNamed(t *testing.T) {
	p := newPlant(t, modelOf(regression, "a", "b", "c", "d"))
	for _, c := range []struct {
		seconds     int
		units, want string
	}{
		{30, "a b c", ""},
		{40, "a b c", "no_rows/d"},
		{70, "a c d", "no_rows/b"},
		{5, "a:imputed b c:invalid_input d", "unanswered/c sensor/a"},
		{200, "a b c:invalid_input d", "unanswered/c"},
		{1, "a b c d", ""},
		{60, "a b c d e:unknown_group f:unknown_group", "unanswered"},
		{70, "a b c", "no_rows/d"},
	} {
		for i := range c.seconds {
			if p.rows(strings.Fields(c.units)...); i == 0 {
				p.save()
			}
		}
		p.want(c.want)
	}
	p.now = p.now.Add(time.Hour)
	p.want("no_rows no_rows/d")
	p.rows("a")
	p.want("no_rows/d")
}

func TestOpenAlarmsStayOnTopAndAreCountedOnce(t *testing.T) {
	var units, raised []string
	for i := range 100 {
		if units = append(units, fmt.Sprintf("u%02d", i)); i < 30 {
			raised = append(raised, units[i]+":alarm")
		}
	}
	p := newPlant(t, modelOf(monitor, units...))
	p.rows(raised...)
	p.save()
	for range 25 {
		p.rows(append(raised, "u98:alarm", "u98", "u99:alarm", "u99", "u99:alarm", "u99")...)
	}
	p.save()
	v := p.view("")
	if a := *p.summary.Alarms; a != (Alarms{Rows: 26*30 + 75, Episodes: 105, Open: 30, Suspects: "flow;level"}) || len(v.Alarms) != 80 || len(v.Units) != 100 {
		t.Fatalf("got %+v, and %d are listed", a, len(v.Alarms))
	}
	for i, a := range v.Alarms {
		if a.Open != (i < 30) || a.Open != (a.End == nil) || a.Peak != 3 || a.PeakOf != "T²" || a.Open && a.Start != 1_800_000_001 {
			t.Errorf("alarm %d is %+v", i, a)
		}
	}
	if some, all := p.summary.Problems(p.now), Read(p.stored).Problems(flow.ModelStatus{Workers: []string{"w"}}, p.now); len(some) != mostListed+1 || len(all) != 30 || len(p.summary.Listed) != mostListed {
		t.Errorf("got %s, and in all %s", keysOf(some), keysOf(all))
	}
	p.rows("u50")
	if p.save(); len(p.changed) != 3 {
		t.Errorf("one row writes %q", slices.Sorted(maps.Keys(p.changed)))
	}
	p.push(modelOf(monitor, "u07", "u50"))
	if p.want("alarm/u07"); p.summary.Alarms.Open != 1 || len(p.stored) != 5 {
		t.Errorf("a push of two units leaves %+v in %q", *p.summary.Alarms, slices.Sorted(maps.Keys(p.stored)))
	}
}

func TestChartsAreOnTheRowsOwnTimes(t *testing.T) {
	const noon = 1772366400 // 2026-03-01 in UTC
	text := func(s string) codec.Column { return codec.Strings("t", []string{s}, nil) }
	for _, c := range []struct {
		config series.Config
		time   codec.Column
		want   number
		clock  Clock
	}{
		{series.Config{}, text("2026-03-01 12:00:00"), noon, Clock{Kind: Local}},
		{series.Config{}, text("01/03/2026 12:00"), noon, Clock{Kind: Local}},
		{series.Config{}, text("2026-03-01T13:00:00.25+01:00"), noon + 0.25, Clock{Kind: Instant}},
		{series.Config{Settings: series.Settings{Timezone: "Europe/Berlin"}}, text("2026-03-01 13:00"), noon, Clock{Instant, "Europe/Berlin"}},
		{series.Config{Notation: series.Local}, codec.Times("t", []int64{noon * 1e6}, nil), noon, Clock{Kind: Local}},
		{series.Config{Elapsed: true}, codec.Floats("t", []float64{41}), 41, Clock{Kind: Elapsed}},
		{series.Config{Elapsed: true}, text("41.5"), 41.5, Clock{Kind: Elapsed}},
		{series.Config{Elapsed: true}, codec.Floats("t", []float64{noon * 1e3}), noon, Clock{Kind: Instant}},
		{series.Config{}, text("noon"), 1.8e9, Clock{Kind: Arrived}},
	} {
		spec := regression
		c.config.Time, spec.Series, spec.Rules.Columns = "t", &c.config, map[string]column.Rule{"t": {Dates: "dmy"}}
		p := newPlant(t, modelOf(spec))
		p.Result(flow.DefaultJob, flow.Result{Time: p.now, Rows: p.batch(c.time, codec.Floats("prediction", []float64{99.50000001234}))})
		p.save()
		if v := p.view(""); v.Clock != c.clock || len(v.Rows) != 1 || v.Rows[0].Time != c.want || *v.Rows[0].Prediction != 99.50000001234 {
			t.Errorf("%s: got %+v on %+v", c.time.AppendText(nil, 0), v.Rows, v.Clock)
		}
	}
}

func TestAnEarlierReleasesRecordKeepsItsAlarms(t *testing.T) {
	var old bytes.Buffer
	w := gzip.NewWriter(&old)
	fmt.Fprint(w, `{"digest":"first","summary":{"method":"kpca","grouped":true,"statuses":{"ok":9},"alarms":{"rows":3,"episodes":2,"open":1}},
		"history":{"episodes":[{"number":1,"group":"b","job":"default","raised":5,"cleared":6},{"number":2,"group":"a","job":"default","raised":7}]},
		"jobs":{"default":{"rows":9,"last":8,"watch":{"episodes":2,"units":{"\"a\"":{"over":2,"episode":{"number":2,"group":"a","rows":2}}}}}}}`)
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	p := newPlant(t, modelOf(monitor, "a", "b"))
	p.stored[""] = old.Bytes()
	p.restart()
	p.want("alarm/a")
	p.rows("a:alarm", "b:alarm")
	p.save()
	if a := p.view("").Alarms; p.summary.Rows() != 11 || p.summary.Alarms.Episodes != 3 || len(a) != 3 || a[0].Number != 3 || a[1].Start != 7 || a[1].Rows != 3 || *a[2].End != 6 {
		t.Errorf("got %+v and %+v", p.summary.Alarms, a)
	}
}
