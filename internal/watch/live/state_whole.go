package live

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"

	"github.com/kernflow/kernflow/internal/report/alarm"
)

// decodeWhole reads the state of an earlier release, which is one JSON object in gzip. Its times are those of arrival.
// Its charts do not tell units apart, so a model with units starts them again.
func decodeWhole(stored []byte) state {
	var old struct {
		Digest  string
		Summary Summary
		History struct {
			Labels, Rows [][4]number
			Load, Trend  steps
			Episodes     []struct {
				alarm.Episode
				Job, Suspects   string
				Raised, Cleared int64
			}
		}
		Jobs map[string]struct {
			Rows, Last int64
			Watch      alarm.Watch
		}
	}
	const mostBytes = 64 << 20
	r, err := gzip.NewReader(bytes.NewReader(stored))
	if err != nil || json.NewDecoder(io.LimitReader(r, mostBytes)).Decode(&old) != nil {
		return state{}
	}
	h := old.History
	s := state{Digest: old.Digest, Summary: old.Summary, Load: h.Load, Jobs: map[string]*job{}}
	raised := map[string]int64{}
	for _, e := range h.Episodes {
		if raised[fmt.Sprint(e.Job, " ", e.Number)] = e.Raised; e.Cleared != 0 {
			e.Start, e.End, e.Episode.Suspects = fmt.Sprint(e.Raised), fmt.Sprint(e.Cleared), e.Suspects
			s.Cleared = append(s.Cleared, alarmOf(e.Job, e.Episode))
		}
	}
	for name, j := range old.Jobs {
		s.Jobs[name] = &job{Rows: j.Rows, Last: j.Last, Episodes: j.Watch.Episodes, watch: j.Watch}
		for _, u := range j.Watch.Units {
			if u == nil || u.Episode == nil {
				continue
			}
			start, listed := raised[fmt.Sprint(name, " ", u.Episode.Number)]
			if !listed {
				start = j.Last
			}
			u.Episode.Start, u.Episode.End = fmt.Sprint(start), fmt.Sprint(j.Last)
		}
	}
	if s.Summary.Grouped {
		s.Summary.Gaps = Gaps{}
		return s
	}
	u := &unit{Unit: Unit{Figures: old.Summary.Figures}, Trend: h.Trend, changed: true, labelled: true}
	if u.Alarms != nil {
		u.Alarms = new(*u.Alarms)
	}
	for _, l := range h.Labels {
		u.labels = append(u.labels, label{Time: float64(l[0]), Stored: float64(l[0]), Label: float64(l[1]), Error: float64(l[2]), HalfWidth: float64(l[3])})
	}
	for _, p := range h.Rows {
		u.Points = append(u.Points, [4]float64{float64(p[0]), float64(p[1]), float64(p[2]), float64(p[3])})
	}
	u.judge(s.Summary.Interval)
	s.units = map[string]*unit{"": u}
	return s
}
