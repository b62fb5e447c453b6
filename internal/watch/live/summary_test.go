package live

import (
	"strings"
	"testing"
	"time"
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
	var h History
	const year = 365 * 24 * 3600
	for second := int64(0); second < year; second += 60 {
		h.Trend.addTrend(second, float64(second), 0, greatest)
		h.Load.addLoad(second, 1, 0)
	}
	if p := h.Trend.Points; len(p) > mostTrendSteps || len(h.Load.Points) > mostLoadSteps || p[len(p)-1][1] != year-60 || year-p[0][0] < 7*24*3600 {
		t.Errorf("the trend has %d points from %v to %v", len(p), p[0], p[len(p)-1])
	}
}
