package live

import (
	"encoding/json"
	"math"
	"testing"
	"time"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/flow"
	"github.com/kernflow/kernflow/internal/model/column"
)

func batchOf(t *testing.T, columns ...codec.Column) *codec.Batch {
	t.Helper()
	rows, err := codec.NewBatch(columns...)
	if err != nil {
		t.Fatal(err)
	}
	return rows
}

// handOver saves a recorder, and returns its summary and another worker's recorder.
func handOver(t *testing.T, r *Recorder) (s Summary, next *Recorder) {
	t.Helper()
	summary, stored, err := r.Save(0, 1<<20)
	if err != nil || json.Unmarshal(summary, &s) != nil {
		t.Fatal(err, string(summary))
	}
	next = NewRecorder(stored, nil)
	next.fields, next.limits = r.fields, r.limits
	return s, next
}

func TestLiveErrorsByHand(t *testing.T) {
	r := NewRecorder(nil, nil)
	for _, l := range [][3]float64{{10, 3, 3}, {10, -4, 1}, {10, 0, math.NaN()}, {10, math.NaN(), 1}, {10, 0, 1}} {
		r.Scores(batchOf(t, codec.Floats("label", l[:1]), codec.Floats("error", l[1:2]), codec.Floats("half_width", l[2:])), time.Unix(100, 0))
		_, r = handOver(t, r)
	}
	if s := r.Summary; s.Labels != 4 || *s.RMSE != 2.5 || *s.Bias != -0.25 || *s.Coverage != 2.0/3 {
		t.Errorf("got %d labels, with %v, %v and %v", s.Labels, *s.RMSE, *s.Bias, *s.Coverage)
	}
}

func TestAKPCAsAlarmLastsUntilItsOwnGroupClearsIt(t *testing.T) {
	r := NewRecorder(nil, nil)
	r.fields, r.limits, r.Summary.Alarms = column.Named(column.GroupOf, column.Alarm, column.Suspects), [2]float64{1, 1}, &Alarms{}
	for _, c := range []struct {
		group string
		over  bool
		want  Alarms
	}{
		{"east", true, Alarms{Rows: 1, Episodes: 1, Open: 1, Suspects: "flow;level"}},
		{"west", false, Alarms{Rows: 1, Episodes: 1, Open: 1, Suspects: "flow;level"}},
		{"east", false, Alarms{Rows: 1, Episodes: 1}},
	} {
		over := []bool{c.over}
		r.Result(flow.DefaultJob, flow.Result{Rows: batchOf(t, codec.Strings("group", []string{c.group}, nil), codec.Bools("alarm", over, nil), codec.Strings("suspects", []string{"flow;level"}, over))})
		var s Summary
		if s, r = handOver(t, r); *s.Alarms != c.want {
			t.Errorf("after %+v: got %+v", c, *s.Alarms)
		}
	}
	if listed := r.History.Episodes; len(listed) != 1 || listed[0].Group != "east" || listed[0].Cleared == 0 {
		t.Errorf("the episodes are %+v", listed)
	}
}
