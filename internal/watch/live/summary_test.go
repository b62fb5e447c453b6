package live

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/kernflow/kernflow/flow"
)

func TestAFeedIsLateByItsOwnRhythm(t *testing.T) {
	now := time.Unix(1_800_000_000, 0)
	for name, c := range map[string]struct {
		every, silence time.Duration
		standing, late bool
	}{
		"fast and stopped": {time.Second, 2 * time.Minute, true, true},
		"fast and paused":  {time.Second, 30 * time.Second, true, false},
		"daily":            {24 * time.Hour, 60 * time.Hour, true, false},
		"daily, stopped":   {24 * time.Hour, 6 * 24 * time.Hour, true, true},
		"a named job":      {time.Second, time.Hour, false, false},
	} {
		var s Summary
		for i := range 20 {
			s.LastRow.add(now.Add(time.Duration(i-19)*c.every), c.standing)
		}
		problems := s.Problems(now.Add(c.silence))
		if late := len(problems) == 1 && strings.HasPrefix(problems[0].Text, "no row has come"); late != c.late {
			t.Errorf("%s: got %v", name, problems)
		}
	}
}

func TestTheHistoryOfAYearIsBounded(t *testing.T) {
	var h View
	const year = 365 * 24 * 3600
	for second := int64(0); second < year; second += 60 {
		h.Trend.addTrend(float64(second), float64(second), 0, greatest, trendBudget.most)
		h.Load.addLoad(second, 1, 0)
	}
	if p := h.Trend.Points; len(p) > trendBudget.most || len(h.Load.Points) > mostLoadSteps || p[len(p)-1][1] != year-60 || year-p[0][0] < 8*24*3600 || p[len(p)-1][0] != year-3600 {
		t.Errorf("the trend has %d points from %v to %v", len(p), p[0], p[len(p)-1])
	}
}

func TestATrendFollowsAClockThatWasSetBack(t *testing.T) {
	var trend steps
	for _, start := range []float64{2e9, 1e9} {
		for step := range 100 {
			trend.addTrend(start+float64(step*3600), 1, 1, greatest, 20)
		}
	}
	if p := trend.Points; len(p) != 20 || p[19][0] > 1.1e9 || p[0][0] < 1e9+79*3600 {
		t.Errorf("got %v", p)
	}
}

func TestProblemsComeGravestFirstAndGoWithTheirCause(t *testing.T) {
	start := time.Unix(1_800_000_000, 0)
	m := flow.ModelStatus{
		Workers: []string{"w"}, Failed: 1, LastFailures: []flow.DatedFailure{{Failure: flow.Failure{Job: "default"}, Time: start}},
		KeyedNotes:    []flow.Note{{Key: "late", Text: "late: 1 line", Changed: start}, {Key: "sensor", Group: "b", Lasting: true, Changed: start}, {Text: "an explanation"}},
		KeyedWarnings: []flow.Note{{Key: "sink/default/out"}},
	}
	for _, c := range []struct {
		lastRow, now time.Duration
		want         string
	}{
		{10 * time.Second, 10 * time.Second, "sensor/b sink/default/out failed note/late"},
		{2 * time.Minute, 2 * time.Minute, "sensor/b sink/default/out"},
		{0, time.Hour, "no_rows sensor/b sink/default/out failed note/late"},
	} {
		m.Live, _ = json.Marshal(Summary{Figures: Figures{LastRow: Arrival{start.Add(c.lastRow), 100, 1}}})
		if got := keysOf(Problems(m, start.Add(c.now))); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}
