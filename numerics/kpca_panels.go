package numerics

import (
	"github.com/kernflow/kernflow/internal/eigen"
	"github.com/kernflow/kernflow/internal/vec"
)

const (
	// panelWidth is how many samples are paired with a block of rows at a time.
	panelWidth = eigen.Tile
	// panelDepth is how many features are taken at a time, which keeps wide data in cache.
	panelDepth = 256
)

// pairForm says what is computed for a row and a sample.
type pairForm int

const (
	formProduct pairForm = iota
	// formDistance sums squared differences.
	formDistance
	// formExpanded gives the squared distance as [x, |x|², 1]·[−2y, 1, |y|²], which is faster but can cancel.
	formExpanded
)

// panels hold samples across the vector lanes: panelWidth at a time, feature by feature.
type panels struct {
	form pairForm
	// depth is the length of a row that is ready for pairing.
	count, depth int
	data         []float64
}

func newPanels(x Matrix, form pairForm) *panels {
	p := &panels{form: form, count: x.Rows, depth: x.Cols}
	factor := 1.0
	if form == formExpanded {
		p.depth, factor = x.Cols+2, -2
	}
	p.data = make([]float64, vec.Pad(x.Rows)*p.depth)
	for i := range x.Rows {
		panel, row := p.panel(i-i%panelWidth), x.Row(i)
		column := panel.Data[i%panelWidth:]
		for j, v := range row {
			column[j*panel.Step] = factor * v
		}
		if form == formExpanded {
			column[x.Cols*panel.Step], column[(x.Cols+1)*panel.Step] = 1, vec.Dot(row, row)
		}
	}
	return p
}

// panel returns the panel that starts with the given sample. Its Step is its padded width.
func (p *panels) panel(first int) vec.Rows {
	return vec.Rows{Data: p.data[first*p.depth:], Step: min(panelWidth, vec.Pad(p.count-first))}
}

// complete readies a row of length depth that starts with its scaled features.
func (p *panels) complete(row []float64) {
	if p.form == formExpanded {
		features := row[:p.depth-2]
		row[p.depth-2], row[p.depth-1] = vec.Dot(features, features), 1
	}
}

// pair sets tile[i*panelWidth+j] from row i and sample first+j. Columns past
// the last sample hold nothing of use. spare is at least as long as tile.
func (p *panels) pair(tile, spare []float64, rows Matrix, first int) {
	panel, out := p.panel(first), vec.Rows{Data: tile, Step: panelWidth}
	for at := 0; at < p.depth; at += panelDepth {
		a := vec.Scalars{Data: rows.Data[at:], RowStep: rows.Cols, ColStep: 1}
		b := vec.Rows{Data: panel.Data[at*panel.Step:], Step: panel.Step}
		depth := min(panelDepth, p.depth-at)
		switch {
		case p.form != formDistance && at == 0:
			vec.Mul(out, a, b, rows.Rows, panel.Step, depth)
		case p.form != formDistance:
			vec.MulAdd(out, a, b, rows.Rows, panel.Step, depth)
		case at == 0:
			vec.Distances(out, a, b, rows.Rows, panel.Step, depth)
		default:
			vec.Distances(vec.Rows{Data: spare, Step: panelWidth}, a, b, rows.Rows, panel.Step, depth)
			vec.AddScaled(tile, 1, spare)
		}
	}
}
