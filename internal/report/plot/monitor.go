package plot

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/kernflow/kernflow/internal/base/words"
	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/internal/report/alarm"
	"github.com/kernflow/kernflow/internal/report/plot/chart"
	"github.com/kernflow/kernflow/numerics"
)

// monitorPlot draws T² and SPE by row, against their limits.
type monitorPlot struct {
	limits       numerics.Limits
	t2, spe      statistic
	rows, raised int64
}

type statistic struct{ all, alarming chart.Series }

func (s *statistic) add(value, limit float64, alarm bool) {
	s.all.Add(value)
	if !alarm || value <= limit {
		value = math.NaN()
	}
	s.alarming.Add(value)
}

func (s *statistic) panel(name string, limit float64) chart.Panel {
	// A fault can be many powers of ten above its limit, and what lies far below it is of no interest.
	return chart.Panel{X: rowAxis, Y: chart.Axis{Label: name, Floor: limit / 1000}, Height: 210, Layers: []chart.Layer{
		{Name: name, Mark: chart.Line, Points: s.all.Points()},
		{Name: "alarm", Ink: chart.Vermilion, Points: s.alarming.Points()},
		{Name: fmt.Sprintf("limit %.4g", limit), Mark: chart.Level, Ink: chart.Black, Value: limit},
	}}
}

func (s *monitorPlot) Add(rows column.Rows) {
	t2, spe := rows.Floats(column.T2), rows.Floats(column.SPE)
	for i, alarm := range rows.Floats(column.Alarm) {
		s.rows++
		if alarm == 1 {
			s.raised++
		}
		s.t2.add(t2[i], s.limits.T2, alarm == 1)
		s.spe.add(spe[i], s.limits.SPE, alarm == 1)
	}
}

func (s *monitorPlot) Figure(context.Context) (chart.Figure, error) {
	return chart.Figure{
		Title:  fmt.Sprintf("Kernel PCA monitor: %s in %s", words.Plural(s.raised, "alarm"), words.Plural(s.rows, "row")),
		Panels: []chart.Panel{s.t2.panel("T²", s.limits.T2), s.spe.panel("SPE", s.limits.SPE)},
	}, nil
}

// Episodes is a Plot that also shows a monitor's episodes.
type Episodes interface{ AddEpisodes([]alarm.Episode) }

// episodePlot draws the episodes in a lane for each suspect, above the statistics.
type episodePlot struct {
	monitorPlot
	times chart.Series
	// count is the number of episodes. If they are many, episodes keeps only the longest.
	episodes []alarm.Episode
	count    int
}

const mostEpisodes, mostLanes = 1000, 16

func (s *episodePlot) Add(rows column.Rows) {
	s.limits = numerics.Limits{T2: 1, SPE: 1}
	s.monitorPlot.Add(rows)
	for _, time := range rows.Floats(column.Time) {
		s.times.Add(time)
	}
}

func (s *episodePlot) AddEpisodes(episodes []alarm.Episode) {
	s.episodes, s.count = append(s.episodes, episodes...), s.count+len(episodes)
	if len(s.episodes) > 2*mostEpisodes {
		slices.SortStableFunc(s.episodes, func(a, b alarm.Episode) int { return cmp.Compare(b.Rows, a.Rows) })
		s.episodes = s.episodes[:mostEpisodes]
	}
}

func lanesOf(e alarm.Episode) []string {
	lanes := strings.Split(e.Suspects, ";")
	for i := 0; i < len(lanes) && e.Group != ""; i++ {
		lanes[i] = e.Group + ": " + lanes[i]
	}
	return lanes
}

// lanes draws a lane for each main suspect. A suspect weighs more the longer its episodes, and the higher its rank in them.
func (s *episodePlot) lanes() chart.Panel {
	weights := map[string]int64{}
	for _, e := range s.episodes {
		for rank, name := range lanesOf(e) {
			weights[name] += e.Rows * 16 >> (2 * rank)
		}
	}
	names := slices.SortedFunc(maps.Keys(weights), func(a, b string) int { return cmp.Or(cmp.Compare(weights[a], weights[b]), cmp.Compare(a, b)) })
	if len(names) > mostLanes {
		names = append([]string{"others"}, names[len(names)-mostLanes+1:]...)
	}
	layers := []chart.Layer{{Name: "other suspect", Mark: chart.Spans, Ink: chart.Grey}, {Name: "first suspect", Mark: chart.Spans, Ink: chart.Vermilion}}
	for _, e := range s.episodes {
		for rank, name := range lanesOf(e) {
			layer := &layers[1-min(rank, 1)]
			layer.Points = append(layer.Points, chart.Point{X: float64(e.First), Y: float64(max(slices.Index(names, name), 0)), Low: float64(e.First), High: float64(e.Last)})
		}
	}
	return chart.Panel{X: rowAxis, Y: chart.Axis{Names: names}, Layers: layers, Height: float64(50 + 16*len(names))}
}

// timeline returns the axis of time and each row's place on it, or that of rows if they have no times in order.
func (s *episodePlot) timeline() (chart.Axis, func(row float64) float64) {
	known := s.times.Points()
	if len(known) < 2 || !slices.IsSortedFunc(known, func(a, b chart.Point) int { return cmp.Compare(a.Y, b.Y) }) || math.IsNaN(known[0].Y) {
		return rowAxis, func(row float64) float64 { return row }
	}
	const year1973 = 1e8 // smaller numbers are more likely a run's own seconds or hours
	return chart.Axis{Label: "time", Time: known[0].Y > year1973}, func(row float64) float64 {
		at, _ := slices.BinarySearchFunc(known, row, func(p chart.Point, row float64) int { return cmp.Compare(p.X, row) })
		return known[min(at, len(known)-1)].Y
	}
}

func (s *episodePlot) Figure(context.Context) (chart.Figure, error) {
	panels := []chart.Panel{s.t2.panel("T² / limit", 1), s.spe.panel("SPE / limit", 1)}
	if s.count > 0 {
		panels = append([]chart.Panel{s.lanes()}, panels...)
	}
	axis, place := s.timeline()
	axis.Span = []float64{place(1), place(float64(max(s.rows, 1)))}
	for i := range panels {
		panels[i].X = axis
		for _, layer := range panels[i].Layers {
			for k, p := range layer.Points {
				layer.Points[k] = chart.Point{X: place(p.X), Y: p.Y, Low: place(p.Low), High: place(p.High)}
			}
		}
	}
	return chart.Figure{Title: fmt.Sprintf("Monitor: %s, with %s of %s in alarm", words.Plural(s.count, "episode"), words.Count(s.raised), words.Plural(s.rows, "row")), Panels: panels}, nil
}
