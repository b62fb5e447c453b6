package live

import (
	"cmp"
	"encoding/base64"
	"encoding/binary"
	"math"
	"slices"
	"strconv"
)

// budget bounds a chart. Many units share a total, so that the record of hundreds can still be written every few seconds.
type budget struct{ most, total, least int }

var (
	labelBudget = budget{1000, 8000, 60}
	rowBudget   = budget{300, 6000, 30}
	trendBudget = budget{200, 4000, 20}
)

func (b budget) each(units int) int { return min(b.most, max(b.total/max(units, 1), b.least)) }

const (
	mostCleared = 50
	// The load covers ten minutes.
	loadStep, mostLoadSteps = 5, 120
)

// trendSteps are the lengths through which a trend's step grows, until it covers some days. Each divides the next, and starts at round times.
var trendSteps = []int64{2, 10, 30, 60, 120, 600, 1800, 3600}

func finite(v float64) bool { return math.Abs(v) <= math.MaxFloat64 }

// number is null in JSON if it is not finite.
type number float64

func (n number) MarshalJSON() ([]byte, error) {
	if !finite(float64(n)) {
		return []byte("null"), nil
	}
	return strconv.AppendFloat(nil, float64(n), 'g', -1, 64), nil
}

func (n *number) UnmarshalJSON(text []byte) error {
	*n = parseNumber(string(text))
	return nil
}

func parseNumber(text string) number {
	v, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return number(math.NaN())
	}
	return number(v)
}

// packed is a list of floats in groups. It is stored as their bytes, which is shorter and faster than their digits.
type packed[T any] []T

func (p packed[T]) MarshalText() ([]byte, error) {
	data, err := binary.Append(nil, binary.LittleEndian, []T(p))
	return base64.StdEncoding.AppendEncode(nil, data), err
}

func (p *packed[T]) UnmarshalText(text []byte) error {
	data, err := base64.StdEncoding.AppendDecode(nil, text)
	if err != nil {
		return err
	}
	*p = make([]T, len(data)/binary.Size(new(T)))
	_, err = binary.Decode(data, binary.LittleEndian, []T(*p))
	return err
}

func newest[S ~[]T, T any](all S, most int) S { return all[max(len(all)-most, 0):] }

// steps is a time series in steps of Seconds. Each point has the start of a step and two values. Idle steps have no point.
type steps struct {
	Seconds int64       `json:"seconds"`
	Points  [][3]number `json:"points"`
}

type merge func(earlier, later [3]number) [3]number

// add returns the place of the point. Rows' own times need not come in order.
func (s *steps) add(time, a, b float64, merge merge) int {
	step := float64(s.Seconds)
	point := [3]number{number(step * math.Floor(time/step)), number(a), number(b)}
	at, found := slices.BinarySearchFunc(s.Points, point[0], func(p [3]number, start number) int { return cmp.Compare(p[0], start) })
	if found {
		s.Points[at] = merge(s.Points[at], point)
	} else {
		s.Points = slices.Insert(s.Points, at, point)
	}
	return at
}

// addTrend adds a point, and lengthens the step while there are too many points.
func (s *steps) addTrend(time, a, b float64, merge merge, most int) {
	if !finite(time) {
		return
	}
	s.Seconds = max(s.Seconds, trendSteps[0])
	at := s.add(time, a, b, merge)
	for _, seconds := range trendSteps {
		if len(s.Points) <= most || seconds <= s.Seconds {
			continue
		}
		wider := steps{Seconds: seconds}
		for i, p := range s.Points {
			if moved := wider.add(float64(p[0]), float64(p[1]), float64(p[2]), merge); i == at {
				at = moved
			}
		}
		*s = wider
	}
	// The end that is further from the new point goes, so a clock that was set back is followed.
	for len(s.Points) > most {
		if last := len(s.Points) - 1; s.Points[last][0]-s.Points[at][0] > s.Points[at][0]-s.Points[0][0] {
			s.Points = s.Points[:last]
		} else {
			s.Points, at = s.Points[1:], at-1
		}
	}
}

func (s *steps) addLoad(time int64, rows int, backlog uint64) {
	s.Seconds = loadStep
	s.add(float64(time), float64(rows), float64(backlog), func(a, b [3]number) [3]number { return [3]number{a[0], a[1] + b[1], max(a[2], b[2])} })
	s.Points = newest(s.Points, mostLoadSteps)
}

func latest(_, later [3]number) [3]number { return later }
func greatest(a, b [3]number) [3]number   { return [3]number{a[0], max(a[1], b[1]), max(a[2], b[2])} }
