// Package chart draws figures as PNG or SVG, and thins streams of any length to what a figure can show.
package chart

import (
	"bytes"
	"cmp"
	"fmt"
	"image/color"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgimg"
	"gonum.org/v1/plot/vg/vgsvg"
)

// Format is a kind of picture file.
type Format string

const (
	png Format = ".png"
	svg Format = ".svg"
)

// FormatOf tells the format from a file's extension.
func FormatOf(path string) (Format, error) {
	format := Format(strings.ToLower(filepath.Ext(path)))
	if format != png && format != svg {
		return "", fmt.Errorf("%s must end in .png or .svg", path)
	}
	return format, nil
}

// Figure is panels one above the other, each with its legend on the right.
type Figure struct {
	Title  string
	Panels []Panel
	// Columns, if above 1, puts that many panels side by side. Those without layers are blank, and the first one's legend serves all.
	Columns int
}

// Panel is one pair of axes. Later layers cover earlier ones.
type Panel struct {
	X, Y   Axis
	Layers []Layer
	// Height is in points; 0 gives that of a figure with one panel.
	Height float64
	// LegendTitle heads the legend.
	LegendTitle string
}

const (
	figureWidth = 720
	panelHeight = 360
	titleHeight = 24
	margin      = 12
	dotsPerInch = 120
)

// Write draws the figure.
func (f Figure) Write(w io.Writer, format Format) error {
	height := vg.Length(titleHeight + margin)
	for row := range slices.Chunk(f.Panels, max(f.Columns, 1)) {
		height += row[0].height() + margin
	}
	if format == png {
		canvas := vgimg.NewWith(vgimg.UseWH(figureWidth, height), vgimg.UseDPI(dotsPerInch))
		f.draw(draw.New(canvas))
		_, err := vgimg.PngCanvas{Canvas: canvas}.WriteTo(w)
		return err
	}
	canvas, file := vgsvg.New(figureWidth, height), new(bytes.Buffer)
	f.draw(draw.New(canvas))
	if _, err := canvas.WriteTo(file); err != nil {
		return err
	}
	// Few readers have Liberation Sans, and Arial has its widths. Users' text cannot match, as its quotes are escaped.
	const style = `style="font-family:Liberation Sans`
	_, err := w.Write(bytes.ReplaceAll(file.Bytes(), []byte(style), []byte(style+",Arial,sans-serif")))
	return err
}

func (f Figure) draw(c draw.Canvas) {
	c.SetColor(color.White)
	c.Fill(c.Path())
	c = draw.Crop(c, margin, -margin, margin, -margin)
	title := lettering(13)
	title.YAlign = draw.YTop
	c.FillText(title, vg.Point{X: c.Min.X, Y: c.Max.Y}, fitted(title, f.Title, c.Size().X))
	c.Max.Y -= titleHeight
	if f.Columns > 1 {
		f.drawGrid(c)
		return
	}

	// Panels share their left and right edges, so that rows line up from one to the next.
	plots, insets := make([]*plot.Plot, len(f.Panels)), make([]vg.Length, len(f.Panels))
	var left, right vg.Length
	for i, p := range f.Panels {
		plots[i] = p.plot()
		insets[i] = plots[i].DataCanvas(c).Min.X - c.Min.X
		left, right = max(left, insets[i]), max(right, p.legendWidth())
	}
	for i, p := range f.Panels {
		c.Min.Y = c.Max.Y - p.height()
		plots[i].Draw(draw.Crop(c, left-insets[i], -right-margin, 0, 0))
		p.drawLegend(draw.Crop(c, c.Size().X-right, 0, 0, 0))
		c.Max.Y = c.Min.Y - margin
	}
}

func (f Figure) drawGrid(c draw.Canvas) {
	legend := f.Panels[0].legendWidth()
	f.Panels[0].drawLegend(draw.Crop(c, c.Size().X-legend, 0, 0, 0))
	width := (c.Size().X - legend) / vg.Length(f.Columns)
	for i, p := range f.Panels {
		if left, top := c.Min.X+width*vg.Length(i%f.Columns), c.Max.Y-(p.height()+margin)*vg.Length(i/f.Columns); p.Layers != nil {
			cell := c
			cell.Min, cell.Max = vg.Point{X: left, Y: top - p.height()}, vg.Point{X: left + width - margin, Y: top}
			p.plot().Draw(cell)
		}
	}
}

func (p Panel) height() vg.Length { return vg.Length(cmp.Or(p.Height, panelHeight)) }

func (p Panel) plot() *plot.Plot {
	area := area{layers: p.Layers, x: newScale(p.X), y: newScale(p.Y)}
	for _, layer := range p.Layers {
		layer.cover(area.x, area.y)
	}
	area.empty = area.x.empty() || area.y.empty()
	area.x.cover(p.X.Span...)
	area.y.cover(p.Y.Span...)
	drawn := plot.New()
	area.x.settle(&drawn.X, figureWidth/2)
	area.y.settle(&drawn.Y, p.height()-40)
	drawn.Add(area)
	return drawn
}

// area draws what lies between the axes.
type area struct {
	layers []Layer
	x, y   *scale
	empty  bool
}

// Plot implements plot.Plotter.
func (a area) Plot(c draw.Canvas, _ *plot.Plot) {
	if a.empty {
		note := lettering(11)
		note.XAlign = draw.XCenter
		c.FillText(note, vg.Point{X: c.X(0.5), Y: c.Y(0.5)}, "no rows to draw")
		return
	}
	rule := draw.LineStyle{Color: color.Gray{Y: 0xec}, Width: 0.6}
	for _, tick := range a.x.ticks {
		c.StrokeLine2(rule, c.X(tick.Value), c.Min.Y, c.X(tick.Value), c.Max.Y)
	}
	for _, tick := range a.y.ticks {
		c.StrokeLine2(rule, c.Min.X, c.Y(tick.Value), c.Max.X, c.Y(tick.Value))
	}
	for _, layer := range a.layers {
		layer.draw(frame{c, a.x, a.y})
	}
}

func lettering(size vg.Length) text.Style {
	return text.Style{
		Color: color.Gray{Y: 0x20}, Handler: text.Plain{Fonts: font.DefaultCache},
		Font: font.Font{Typeface: "Liberation", Variant: "Sans", Size: size},
	}
}

// fitted makes users' text one line that XML can hold and that is no wider than width.
func fitted(style text.Style, words string, width vg.Length) string {
	const longest = 200
	runes := []rune(words)
	runes = runes[:min(len(runes), longest)]
	for i, r := range runes {
		if unicode.IsControl(r) || r == 0xfffe || r == 0xffff {
			runes[i] = ' '
		}
	}
	line := string(runes)
	// Cut from the middle, as names often differ only in their ends.
	for keep := len(runes) / 2; keep > 0 && style.Width(line) > width; keep-- {
		line = string(runes[:keep]) + "…" + string(runes[len(runes)-keep:])
	}
	return line
}

const (
	legendLine  = 15
	swatchWidth = 18
	swatchGap   = 5
	widestEntry = 150
)

func (p Panel) legendWidth() (width vg.Length) {
	style := lettering(10)
	for _, layer := range p.Layers {
		if layer.Name != "" {
			width = max(width, swatchWidth+swatchGap+min(style.Width(fitted(style, layer.Name, widestEntry)), widestEntry))
		}
	}
	return max(width, style.Width(fitted(style, p.LegendTitle, widestEntry)))
}

func (p Panel) drawLegend(c draw.Canvas) {
	style, y := lettering(10), c.Max.Y-legendLine/2
	if p.LegendTitle != "" {
		c.FillText(style, vg.Point{X: c.Min.X, Y: y - 5}, fitted(style, p.LegendTitle, widestEntry))
		y -= legendLine
	}
	for _, layer := range p.Layers {
		if layer.Name != "" {
			layer.drawSwatch(c, vg.Point{X: c.Min.X + swatchWidth/2, Y: y})
			c.FillText(style, vg.Point{X: c.Min.X + swatchWidth + swatchGap, Y: y - 5}, fitted(style, layer.Name, widestEntry))
			y -= legendLine
		}
	}
}

func (l Layer) drawSwatch(c draw.Canvas, centre vg.Point) {
	left, right := centre.X-swatchWidth/2, centre.X+swatchWidth/2
	switch l.Mark {
	case Dots, Whiskers:
		c.DrawGlyphNoClip(l.glyph(1), centre)
	case Band, Bars, Spans:
		c.FillPolygon(l.fill(), box(left, centre.Y-4, right, centre.Y+4))
	case Line, Level, Threshold, Diagonal:
		c.StrokeLine2(l.stroke(), left, centre.Y, right, centre.Y)
	}
}

// Stack puts the panels of at least one figure below each other.
func Stack(figures []Figure) Figure {
	all := figures[0]
	for _, f := range figures[1:] {
		all.Panels = append(slices.Clip(all.Panels), f.Panels...)
		if f.Title != figures[0].Title {
			all.Title += "; " + f.Title
		}
	}
	return all
}
