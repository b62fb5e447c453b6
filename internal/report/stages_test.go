package report

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/flow"
	"github.com/kernflow/kernflow/internal/model/column"
)

func resultOf(t *testing.T, columns ...codec.Column) flow.Result {
	t.Helper()
	rows, err := codec.NewBatch(columns...)
	if err != nil {
		t.Fatal(err)
	}
	return flow.Result{Rows: rows}
}

// kpcaResult has a row for each letter: a or b is a row of that group that is over a limit, . is a normal row of a, and _ has no answer.
func kpcaResult(t *testing.T, letters string) flow.Result {
	var over, answered []bool
	var groups, suspects []string
	for _, letter := range letters {
		over, answered = append(over, letter >= 'a'), append(answered, letter != '_')
		groups, suspects = append(groups, string(max(letter, 'a'))), append(suspects, "y;x")
	}
	return resultOf(t, codec.Strings("unit", groups, nil), codec.Bools("alarm", over, answered), codec.Strings("suspects", suspects, over))
}

// cells joins a column's text, in which null is empty.
func cells(rows *codec.Batch, name string) string {
	c, _ := rows.Column(name)
	var text []string
	for i := range c.Len() {
		text = append(text, string(c.AppendText(nil, i)))
	}
	return strings.Join(text, ",")
}

func alarmCollector(settings Alarms, grouped bool, write func(*codec.Batch) error) *Collector {
	c := &Collector{Fields: column.Named(column.Alarm, column.Suspects)}
	if grouped {
		c.Fields = append(c.Fields, column.Field{Name: "unit", Role: column.GroupOf})
	}
	c.Stages = []Stage{c.Judge(settings), c.CountAlarms(), Observe(c.Tally.Add), WriteTo(write)}
	return c
}

func TestAKPCAsAlarmsWaitForTheirGroupsStreak(t *testing.T) {
	var alarms, suspects []string
	c := alarmCollector(Alarms{After: 2}, true, func(rows *codec.Batch) error {
		alarms, suspects = append(alarms, cells(rows, "alarm")), append(suspects, cells(rows, "suspects"))
		return nil
	})
	for _, batch := range []string{"a.ab", "_a.b"} {
		if err := c.Write(kpcaResult(t, batch)); err != nil {
			t.Fatal(err)
		}
	}
	if got := strings.Join(append(alarms, suspects...), " "); got != "false,false,false,false ,true,false,true ,,, ,y;x,,y;x" {
		t.Errorf("got %s", got)
	}
	if a := c.Tally.Alarms; a.Rows != 8 || a.Raised != 2 || a.First != 6 || a.Unjudged != 1 {
		t.Errorf("the tally is %+v", a)
	}
	if cleared, open := c.Step.Cleared, c.Watch.Open(); len(cleared) != 1 || cleared[0].First != 6 || cleared[0].Suspects != "y;x" || len(open) != 1 || open[0].Group != "b" {
		t.Errorf("cleared %+v, open %+v", cleared, open)
	}
}

func TestAnOlderCheckpointKeepsItsStreak(t *testing.T) {
	for _, c := range []struct {
		streaks, want string
		grouped       bool
	}{
		{`"streak":2`, "true,true,true", false},
		{`"streak":0`, "false,false,true", false},
		{`"streak":2,"streaks":{"b":2}`, "false,true,false", true},
	} {
		var got string
		collector := alarmCollector(Alarms{After: 3}, c.grouped, func(rows *codec.Batch) error {
			got = cells(rows, "alarm")
			return nil
		})
		stored := `{"tally":{"rows":2,"statuses":[2],"alarms":{` + c.streaks + `,"first":0,"rows":2,"raised":0}}}`
		if err := errors.Join(json.Unmarshal([]byte(stored), &collector.Progress), collector.Write(kpcaResult(t, "aba"))); err != nil || got != c.want {
			t.Errorf("%s: got %s and %v, want %s", c.streaks, got, err, c.want)
		}
	}
}

func TestABatchThatCannotBeWrittenLeavesNoTrace(t *testing.T) {
	var failure error
	c := alarmCollector(Alarms{After: 2}, true, func(*codec.Batch) error { return failure })
	if err := c.Write(kpcaResult(t, "ab")); err != nil {
		t.Fatal(err)
	}
	before, _ := json.Marshal(c.Progress)
	failure = errors.New("the disk is full")
	err := c.Write(kpcaResult(t, "b.b"))
	if after, _ := json.Marshal(c.Progress); !errors.Is(err, failure) || string(after) != string(before) {
		t.Errorf("got %v, and %s in place of %s", err, after, before)
	}
}

func TestAlarmSettingsDeclineARegression(t *testing.T) {
	for settings, declined := range map[Alarms]bool{{}: false, {After: 1}: true, {Episodes: true}: true} {
		c := alarmCollector(settings, false, func(*codec.Batch) error { return nil })
		if err := c.Write(resultOf(t, codec.Floats("prediction", []float64{1}))); errors.Is(err, flow.ErrDeclined) != declined || (err != nil) != declined {
			t.Errorf("%+v: got %v", settings, err)
		}
	}
}

func TestStagesAddAndDropColumns(t *testing.T) {
	var got *codec.Batch
	c := &Collector{Fields: column.Named(column.Prediction, column.Target)}
	c.Stages = []Stage{AddResiduals, DropColumns([]string{"target"}), AddStamps, Observe(func(rows column.Rows) { got = rows.Batch })}
	r := resultOf(t, codec.Floats("target", []float64{5, 1}), codec.Strings("residual", []string{"p", "q"}, nil), codec.Floats("prediction", []float64{3, 1.5}))
	r.Query, r.Digest = 7, "abc"
	if err := c.Write(r); err != nil {
		t.Fatal(err)
	}
	if names := strings.Join(column.Names(got.Columns()), " "); names != "input_residual prediction residual query_seq model_digest last_sample_seq" ||
		cells(got, "residual") != "2,-0.5" || cells(got, "query_seq") != "7,7" || cells(got, "model_digest") != "abc,abc" {
		t.Errorf("got %s, with the residuals %s", names, cells(got, "residual"))
	}
}
