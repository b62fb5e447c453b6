package chart

import (
	"image/color"
	"math"
	"slices"

	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// Point is drawn only if its X and Y are finite; otherwise it breaks a line or band.
type Point struct {
	X, Y float64
	// Low and High bound Y for a band, and X for a whisker or a span.
	Low, High float64
	// Label sorts a point into a group.
	Label string
}

func (p Point) missing() bool { return !finite(p.X) || !finite(p.Y) }

// Mark is a way to draw a layer.
type Mark int

// The marks. Level, Threshold and Diagonal are dashed lines right across the panel, and need no points.
const (
	Dots Mark = iota
	Line
	Band
	Bars
	Whiskers
	Spans     // thick bars from Low to High
	Tags      // each point's Label
	Level     // where Y is the layer's Value
	Threshold // where X is the layer's Value
	Diagonal  // where Y is X; it gives both axes one range
)

// Layer is one thing in a panel, with a line in the legend if it has a name.
type Layer struct {
	Name   string
	Mark   Mark
	Ink    Ink
	Points []Point
	Value  float64
}

// Ink is a colour, and a shape for dots. Counting from 0 gives inks that all look different, up to 65.
type Ink int

// The inks with a name.
const (
	Blue Ink = iota
	Vermilion
	Green
	Grey  Ink = -1
	Black Ink = -2
)

// palette starts with Okabe and Ito's for colour-blind readers, without its yellow, which is faint on white. The rest is from Tol's muted scheme.
var palette = []color.NRGBA{
	{0x00, 0x72, 0xb2, 0xff}, {0xd5, 0x5e, 0x00, 0xff}, {0x00, 0x9e, 0x73, 0xff}, {0xcc, 0x79, 0xa7, 0xff},
	{0xe6, 0x9f, 0x00, 0xff}, {0x56, 0xb4, 0xe9, 0xff}, {0x00, 0x00, 0x00, 0xff},
	{0x33, 0x22, 0x88, 0xff}, {0x99, 0x99, 0x33, 0xff}, {0x88, 0x22, 0x55, 0xff}, {0x11, 0x77, 0x33, 0xff}, {0xaa, 0x44, 0x99, 0xff}, {0xdd, 0xcc, 0x77, 0xff},
}

// shapes are all filled, because outlines are faint in the lighter colours.
var shapes = []draw.GlyphDrawer{
	draw.CircleGlyph{},
	polygon{{X: -1.15, Y: -0.8}, {X: 1.15, Y: -0.8}, {Y: 1.2}},
	polygon(box(-0.85, -0.85, 0.85, 0.85)),
	polygon{{X: -1.2}, {Y: -1.2}, {X: 1.2}, {Y: 1.2}},
	polygon{{X: -1.15, Y: 0.8}, {X: 1.15, Y: 0.8}, {Y: -1.2}},
}

// polygon has its corners in units of a dot's radius.
type polygon []vg.Point

// DrawGlyph implements draw.GlyphDrawer.
func (p polygon) DrawGlyph(c *draw.Canvas, style draw.GlyphStyle, centre vg.Point) {
	corners := make([]vg.Point, len(p))
	for i, corner := range p {
		corners[i] = centre.Add(corner.Scale(style.Radius))
	}
	c.FillPolygon(style.Color, corners)
}

func (i Ink) colour(opacity float64) color.Color {
	c := color.NRGBA{0x80, 0x80, 0x80, 0xff}
	if i == Black {
		c = color.NRGBA{}
	} else if i != Grey {
		c = palette[int(i)%len(palette)]
	}
	c.A = uint8(0xff * opacity)
	return c
}

// glyph is smaller and fainter the more points the layer has.
func (l Layer) glyph(crowd int) draw.GlyphStyle {
	sparse := 1 - min(math.Log10(float64(max(crowd, 30))/30)/2, 1)
	return draw.GlyphStyle{Color: l.Ink.colour(0.45 + 0.5*sparse), Radius: vg.Length(1.4 + 1.8*sparse), Shape: shapes[int(max(l.Ink, 0))%len(shapes)]}
}

func (l Layer) stroke() draw.LineStyle {
	style := draw.LineStyle{Color: l.Ink.colour(1), Width: 1.5}
	if l.Mark >= Level {
		style.Width, style.Dashes = 1, []vg.Length{5, 3}
	} else if l.jagged() {
		style.Width = 0.7
	}
	return style
}

// jagged reports whether a line turns so often that a thick one would be a smear.
func (l Layer) jagged() bool {
	turns, p := 0, l.Points
	for i := 2; i < len(p); i++ {
		if (p[i].Y-p[i-1].Y)*(p[i-1].Y-p[i-2].Y) < 0 {
			turns++
		}
	}
	return turns > 150
}

func (l Layer) fill() color.Color {
	if l.Mark == Band {
		return l.Ink.colour(0.22)
	}
	return l.Ink.colour(1)
}

// cover widens the scales to hold the layer.
func (l Layer) cover(x, y *scale) {
	for _, p := range l.Points {
		if p.missing() {
			continue
		}
		x.cover(p.X)
		y.cover(p.Y)
		switch l.Mark {
		case Band:
			y.cover(p.Low, p.High)
		case Whiskers, Spans:
			x.cover(p.Low, p.High)
		case Bars:
			x.cover(p.X-0.4, p.X+0.4)
			y.cover(0)
		}
	}
	switch l.Mark {
	case Level:
		y.cover(l.Value)
	case Threshold:
		x.cover(l.Value)
	case Diagonal:
		x.cover(y.low, y.high)
		y.cover(x.low, x.high)
	}
}

// frame is a canvas that takes the data's own coordinates.
type frame struct {
	draw.Canvas
	x, y *scale
}

func (f frame) at(x, y float64) vg.Point {
	return vg.Point{X: f.X(f.x.share(f.x.position(x))), Y: f.Y(f.y.share(f.y.position(y)))}
}

func box(left, bottom, right, top vg.Length) []vg.Point {
	return []vg.Point{{X: left, Y: bottom}, {X: right, Y: bottom}, {X: right, Y: top}, {X: left, Y: top}}
}

func (l Layer) draw(f frame) {
	at := f.at(l.Value, l.Value)
	switch l.Mark {
	case Level:
		f.StrokeLine2(l.stroke(), f.Min.X, at.Y, f.Max.X, at.Y)
	case Threshold:
		f.StrokeLine2(l.stroke(), at.X, f.Min.Y, at.X, f.Max.Y)
	case Diagonal:
		f.StrokeLine2(l.stroke(), f.Min.X, f.Min.Y, f.Max.X, f.Max.Y)
	case Line:
		for _, run := range runs(l.Points, Point.missing) {
			l.drawLine(f, run)
		}
	case Band:
		for _, run := range runs(l.Points, func(p Point) bool { return p.missing() || !finite(p.Low) || !finite(p.High) }) {
			l.drawBand(f, run)
		}
	case Dots, Whiskers, Bars, Spans, Tags:
		l.Points = slices.DeleteFunc(slices.Clone(l.Points), Point.missing)
		for _, p := range l.Points {
			l.drawPoint(f, p)
		}
	}
}

func (l Layer) drawPoint(f frame, p Point) {
	switch l.Mark {
	case Bars:
		foot, head := f.at(p.X-0.4, 0), f.at(p.X+0.4, p.Y)
		f.FillPolygon(l.fill(), box(foot.X, foot.Y, head.X, head.Y))
		return
	case Spans:
		left, right := f.at(p.Low, p.Y), f.at(p.High, p.Y)
		f.FillPolygon(l.fill(), box(left.X-0.75, left.Y-4, right.X+0.75, left.Y+4))
		return
	case Tags:
		style, at := lettering(10), f.at(p.X, p.Y)
		tag := fitted(style, p.Label, widestEntry/2)
		half := style.Width(tag) / 2
		f.FillPolygon(color.NRGBA{0xff, 0xff, 0xff, 0xc0}, box(at.X-half-2, at.Y-6, at.X+half+2, at.Y+6))
		f.FillText(style, vg.Point{X: at.X - half, Y: at.Y - 5}, tag)
		return
	}
	if l.Mark == Whiskers && finite(p.Low) && finite(p.High) {
		f.StrokeLines(l.stroke(), []vg.Point{f.at(p.Low, p.Y), f.at(p.High, p.Y)})
	}
	f.DrawGlyphNoClip(l.glyph(len(l.Points)), f.at(p.X, p.Y))
}

func (l Layer) drawLine(f frame, run []Point) {
	path := make([]vg.Point, len(run))
	for i, p := range run {
		path[i] = f.at(p.X, p.Y)
	}
	if len(path) == 1 {
		f.DrawGlyphNoClip(draw.GlyphStyle{Color: l.Ink.colour(1), Radius: 1.5, Shape: draw.CircleGlyph{}}, path[0])
		return
	}
	// The rasteriser's time grows with the square of a zigzag's length, so it gets short pieces, which overlap to hide the seams.
	const piece = 32
	style := l.stroke()
	for from := 0; from < len(path)-1; from += piece {
		f.StrokeLines(style, path[from:min(from+piece+2, len(path))])
	}
}

func (l Layer) drawBand(f frame, run []Point) {
	outline := make([]vg.Point, 2*len(run))
	for i, p := range run {
		outline[i], outline[len(outline)-1-i] = f.at(p.X, p.Low), f.at(p.X, p.High)
	}
	if len(run) == 1 {
		outline = box(outline[0].X-1, outline[0].Y, outline[1].X+1, outline[1].Y)
	}
	f.FillPolygon(l.fill(), outline)
}

// runs splits points at the gaps.
func runs(points []Point, gap func(Point) bool) (all [][]Point) {
	for len(points) > 0 {
		end := slices.IndexFunc(points, gap)
		if end < 0 {
			return append(all, points)
		} else if end > 0 {
			all = append(all, points[:end])
		}
		points = points[end+1:]
	}
	return all
}
