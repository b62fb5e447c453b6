package chart

import (
	"bytes"
	"encoding/xml"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"gonum.org/v1/plot"
)

func TestASeriesKeepsSpikesOfOneRow(t *testing.T) {
	var s Series
	spikes := map[int]float64{1: 7, 1234: -9, 1_999_999: 50, 3_000_000: -3}
	for row := 1; row <= 3_000_000; row++ {
		if row > 1_000_000 && row < 1_100_000 {
			s.Add(math.NaN())
		} else {
			s.Add(spikes[row])
		}
	}
	points := s.Points()
	for row, value := range spikes {
		if !slices.Contains(points, Point{X: float64(row), Y: value}) {
			t.Errorf("the spike at row %d is lost", row)
		}
	}
	if pieces := len(runs(points, Point.missing)); len(points) > 2000 || pieces != 2 {
		t.Errorf("got %d points in %d pieces, want at most 2000 in 2", len(points), pieces)
	}
}

func TestACloudIsUniformRepeatableAndKeepsItsEdges(t *testing.T) {
	const n = 1_000_000
	var a, b Cloud
	for i := range n {
		p := Point{X: float64(i)}
		if i == 654_321 {
			p.Y = 1
		}
		a.Add(p)
		b.Add(p)
		b.Add(Point{Y: math.Inf(1)})
	}
	points := a.Points()
	if !slices.Equal(points, b.Points()) || len(points) > 4004 || !slices.Contains(points, Point{X: 654_321, Y: 1}) {
		t.Fatalf("the %d points differ between runs, are too many, or lack the outlier", len(points))
	}
	var quarters [4]int
	for _, p := range points {
		quarters[4*int(p.X)/n]++
	}
	// A quarter's count is binomial, with mean 1000 and deviation 27.
	if slices.Min(quarters[:]) < 890 || slices.Max(quarters[:]) > 1110 {
		t.Errorf("the quarters hold %v", quarters)
	}
}

func TestRareLabelsShareOneGroup(t *testing.T) {
	points := []Point{{Label: "zebra"}, {Label: "zebra"}}
	for i := range 99 {
		points = append(points, Point{Label: fmt.Sprint(i)})
	}
	layers, labels := Groups(points)
	if labels != 100 || len(layers) != 23 || layers[0].Name != "79 others" || len(layers[0].Points) != 79 || layers[21].Name != "zebra" || layers[22].Points[20].Label != "zebra" {
		t.Errorf("got %d labels in %v", labels, layers)
	}
}

func TestTicksSayWhereTheyAre(t *testing.T) {
	for _, floor := range []float64{0, 1e-12} {
		for _, r := range [][2]float64{{0, 0}, {5, 5}, {0.3, 0.1 + 0.21}, {1e300, 1e300}, {-1.7e308, 1.7e308}, {1e-9, 3e-9}, {1.7e9, 1.7e9 + 1}, {1e15, 1e15 + 2}, {0, 5e-324}, {-40, 7000}} {
			s := newScale(Axis{Floor: floor})
			s.cover(r[:]...)
			s.settle(&plot.New().X, 100)
			if len(s.ticks) < 2 || len(s.ticks) > 10 {
				t.Errorf("%v, floor %v: ticks %v", r, floor, s.ticks)
			}
			for _, tick := range s.ticks {
				value, err := strconv.ParseFloat(tick.Label, 64)
				if err != nil || !(math.Abs(s.share(s.position(value))-tick.Value) < 1e-3) && value >= floor {
					t.Errorf("%v, floor %v: tick %v is misplaced", r, floor, tick)
				}
			}
		}
	}
}

func TestTextStaysTextAndOddNumbersDraw(t *testing.T) {
	const name = "<b>&\"$\\x^{$\x00\x1b\n\uffff\xff"
	for _, v := range []float64{0, 3, math.NaN(), math.Inf(1), math.MaxFloat64, 5e-324} {
		panel := Panel{X: Axis{Label: name}, Y: Axis{Label: name}, LegendTitle: name, Height: 150}
		for mark := range Diagonal + 1 {
			panel.Layers = append(panel.Layers, Layer{Name: name, Mark: mark, Value: v, Points: []Point{{X: v, Y: v, Low: -v, High: v}, {X: -v, Y: v}}})
		}
		figure := Figure{Title: strings.Repeat("long", 1000), Panels: []Panel{panel, {Height: 80}}}
		var picture, file bytes.Buffer
		if err := figure.Write(&picture, png); err != nil || !bytes.HasPrefix(picture.Bytes(), []byte("\x89PNG")) {
			t.Fatalf("%v: no PNG: %v", v, err)
		}
		if err := figure.Write(&file, svg); err != nil {
			t.Fatal(err)
		}
		var parsed struct {
			Texts []string `xml:"g>text"`
		}
		if err := xml.Unmarshal(file.Bytes(), &parsed); err != nil {
			t.Fatal(err)
		}
		if !slices.Contains(parsed.Texts, "<b>&\"$\\x^{$    \ufffd") || strings.Contains(file.String(), "NaN") || strings.Contains(file.String(), "Inf") {
			t.Errorf("%v: got\n%s", v, &file)
		}
	}
}

func TestDatesAreRoundAndWhereTheySay(t *testing.T) {
	for span := 5.0; span < 2e10; span *= 1.3 {
		s := newScale(Axis{Time: true})
		s.cover(1.7e9+17-span, 1.7e9+17)
		s.settle(&plot.New().X, 100)
		if len(s.ticks) < 1 || len(s.ticks) > 7 {
			t.Errorf("%g seconds: ticks %v", span, s.ticks)
		}
		for _, tick := range s.ticks {
			at, err := time.Parse(time.DateTime[:len(tick.Label)], tick.Label)
			if err != nil || math.Abs(s.share(float64(at.Unix()))-tick.Value) > 1e-9 {
				t.Errorf("%g seconds: tick %v is misplaced (%v)", span, tick, err)
			}
		}
	}
}
