package plot

import (
	"math"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/internal/report/alarm"
	"github.com/kernflow/kernflow/internal/report/plot/chart"
	"github.com/kernflow/kernflow/numerics"
)

func monitorRows(t *testing.T, times ...float64) column.Rows {
	t.Helper()
	rows, err := codec.NewBatch(codec.Floats("t2", []float64{0.5, 3, 0.5, 3}), codec.Floats("spe", []float64{0.5, 0.5, 4, 0.5}),
		codec.Bools("alarm", []bool{false, true, true, false}, nil), codec.Floats("time", times))
	if err != nil {
		t.Fatal(err)
	}
	return column.Rows{Batch: rows, Fields: column.Named(column.T2, column.SPE, column.Alarm, column.Time)}
}

func figureOf(t *testing.T, p Plot) chart.Figure {
	t.Helper()
	figure, err := p.Figure(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return figure
}

func drawn(layer chart.Layer) []chart.Point {
	return slices.DeleteFunc(layer.Points, func(p chart.Point) bool { return math.IsNaN(p.Y) })
}

func TestOnlyTheStatisticThatRaisedAnAlarmIsMarked(t *testing.T) {
	p := &monitorPlot{limits: numerics.Limits{T2: 2, SPE: 1}}
	p.Add(monitorRows(t, 1, 2, 3, 4))
	figure := figureOf(t, p)
	t2, spe := drawn(figure.Panels[0].Layers[1]), drawn(figure.Panels[1].Layers[1])
	if !slices.Equal(t2, []chart.Point{{X: 2, Y: 3}}) || !slices.Equal(spe, []chart.Point{{X: 3, Y: 4}}) || !strings.HasSuffix(figure.Title, "2 alarms in 4 rows") {
		t.Errorf("%q marks %v and %v", figure.Title, t2, spe)
	}
}

func TestEpisodesLieOnTheTimesOfTheirRowsIfThoseAreInOrder(t *testing.T) {
	for label, c := range map[string]struct {
		times     []float64
		low, high float64
	}{"time": {[]float64{10, 20, 50, 60}, 20, 50}, "row": {[]float64{10, 50, 20, 60}, 2, 3}} {
		p := &episodePlot{}
		p.Add(monitorRows(t, c.times...))
		p.AddEpisodes([]alarm.Episode{{First: 2, Last: 3, Rows: 2, Group: "east", Suspects: "flow;level"}})
		lanes := figureOf(t, p).Panels[0]
		want := []chart.Point{{X: c.low, Y: 1, Low: c.low, High: c.high}}
		if lanes.X.Label != label || !slices.Equal(lanes.Y.Names, []string{"east: level", "east: flow"}) || !slices.Equal(lanes.Layers[1].Points, want) {
			t.Errorf("by %s: got %+v", label, lanes)
		}
	}
}

func TestBlockErrorsByHand(t *testing.T) {
	got := blockErrors([]float64{1, 7, 2, math.NaN(), 3}, make([]float64, 5), 2)
	if want := []chart.Point{{X: 1.5, Y: 5}, {X: 3.5, Y: 2}, {X: 5, Y: 3}}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestADiscardedPlotLeavesNoFile(t *testing.T) {
	folder := t.TempDir()
	file, err := Create(filepath.Join(folder, "plot.svg"))
	if err != nil {
		t.Fatal(err)
	}
	file.Discard()
	if _, err := Create(filepath.Join(folder, "plot.doc")); err == nil {
		t.Error("an unknown format was accepted")
	}
	if left, err := os.ReadDir(folder); len(left) > 0 || err != nil {
		t.Errorf("got %v and %v", left, err)
	}
}
