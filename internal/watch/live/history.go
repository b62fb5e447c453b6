package live

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"io"
	"math"
	"strconv"

	"github.com/kernflow/kernflow/internal/report/alarm"
)

// History is what the page draws. Each part has a bounded length, and times are in seconds since 1970.
type History struct {
	// Labels has the time, the label, its error and the half-width of its interval.
	Labels [][4]number `json:"labels"`
	// Rows has the time, and then for a regression the prediction and its lower and upper bound.
	// For a monitor it has T² and SPE as multiples of their limits, and 1 for an alarm.
	Rows [][4]number `json:"rows"`
	// Load has the rows and the greatest backlog of each step. Trend has the live RMSE and bias, or the greatest T² and SPE.
	Load     steps     `json:"load"`
	Trend    steps     `json:"trend"`
	Episodes []Episode `json:"episodes"`
}

// Episode is an alarm, with when its first and last rows arrived.
type Episode struct {
	alarm.Episode
	Job      string `json:"job"`
	Suspects string `json:"suspects"`
	Raised   int64  `json:"raised"`
	Cleared  int64  `json:"cleared,omitempty"`
}

const (
	mostLabels, mostRows, mostEpisodes = 1000, 300, 50
	// The load covers ten minutes. The trend's steps grow from two seconds, until it covers some days.
	loadStep, mostLoadSteps                       = 5, 120
	firstTrendStep, lastTrendStep, mostTrendSteps = 2, 4096, 200
)

// number is null in JSON if it is not finite.
type number float64

func (n number) MarshalJSON() ([]byte, error) {
	if !(math.Abs(float64(n)) <= math.MaxFloat64) {
		return []byte("null"), nil
	}
	return strconv.AppendFloat(nil, float64(n), 'g', 10, 64), nil
}

func (n *number) UnmarshalJSON(text []byte) error {
	v, err := strconv.ParseFloat(string(text), 64)
	if *n = number(v); err != nil {
		*n = number(math.NaN())
	}
	return nil
}

func newest[T any](all []T, most int) []T { return all[max(len(all)-most, 0):] }

// steps is a time series in steps of Seconds. Each point has the start of a step and two values. Idle steps have no point.
type steps struct {
	Seconds int64       `json:"seconds"`
	Points  [][3]number `json:"points"`
}

type merge func(earlier, later [3]number) [3]number

func (s *steps) add(time int64, a, b float64, merge merge) {
	point := [3]number{number(time - time%s.Seconds), number(a), number(b)}
	if last := len(s.Points) - 1; last >= 0 && s.Points[last][0] >= point[0] {
		point[0] = s.Points[last][0]
		s.Points[last] = merge(s.Points[last], point)
	} else {
		s.Points = append(s.Points, point)
	}
}

// addTrend adds a point, and doubles the length of a step while there are too many points.
func (s *steps) addTrend(time int64, a, b float64, merge merge) {
	s.Seconds = max(s.Seconds, firstTrendStep)
	for s.add(time, a, b, merge); len(s.Points) > mostTrendSteps && s.Seconds < lastTrendStep; {
		wider := steps{Seconds: 2 * s.Seconds}
		for _, p := range s.Points {
			wider.add(int64(p[0]), float64(p[1]), float64(p[2]), merge)
		}
		*s = wider
	}
	s.Points = newest(s.Points, mostTrendSteps)
}

func (s *steps) addLoad(time int64, rows int, backlog uint64) {
	s.Seconds = loadStep
	s.add(time, float64(rows), float64(backlog), func(a, b [3]number) [3]number { return [3]number{a[0], a[1] + b[1], max(a[2], b[2])} })
	s.Points = newest(s.Points, mostLoadSteps)
}

func latest(_, later [3]number) [3]number { return later }
func greatest(a, b [3]number) [3]number   { return [3]number{a[0], max(a[1], b[1]), max(a[2], b[2])} }

// state is all that a Recorder stores, as JSON in gzip.
type state struct {
	Digest  string          `json:"digest"`
	Summary Summary         `json:"summary"`
	History History         `json:"history"`
	Jobs    map[string]*job `json:"jobs,omitempty"`
}

// job has the alarm state of one job, its number of rows, and when the last came.
type job struct {
	Rows  int64       `json:"rows"`
	Last  int64       `json:"last"`
	Watch alarm.Watch `json:"watch"`
}

func (s *state) encode() ([]byte, error) {
	var out bytes.Buffer
	w, _ := gzip.NewWriterLevel(&out, gzip.BestSpeed)
	if err := json.NewEncoder(w).Encode(s); err != nil {
		return nil, err
	}
	err := w.Close()
	return out.Bytes(), err
}

// decode returns an empty state for one that is missing or damaged, as the figures can only start again.
func decode(stored []byte) (s state) {
	const mostBytes = 64 << 20
	r, err := gzip.NewReader(bytes.NewReader(stored))
	if err != nil || json.NewDecoder(io.LimitReader(r, mostBytes)).Decode(&s) != nil {
		return state{}
	}
	return s
}

// HistoryOf returns the history in a Recorder's stored state.
func HistoryOf(stored []byte) History { return decode(stored).History }
