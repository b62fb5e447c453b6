package chart

import (
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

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
	case Band, Bars:
		c.FillPolygon(l.fill(), box(left, centre.Y-4, right, centre.Y+4))
	case Line, Level, Threshold, Diagonal:
		c.StrokeLine2(l.stroke(), left, centre.Y, right, centre.Y)
	}
}
