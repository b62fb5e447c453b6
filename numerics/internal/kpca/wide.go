package kpca

import (
	"context"

	"github.com/kernflow/kernflow/internal/compute/parallel"
	"github.com/kernflow/kernflow/internal/compute/vec"
	"github.com/kernflow/kernflow/numerics/internal/data"
	"github.com/kernflow/kernflow/numerics/internal/eigen"
)

// isWide reports whether there are so few rows, and such long ones, that laying them out in panels would take longer than their products.
func isWide(x data.Matrix) bool { return x.Rows <= 256 && x.Cols >= 2048 }

// gram has the product of each pair of rows, as the upper triangle row by row.
type gram struct {
	rows     int
	products []float64
}

func newGram(ctx context.Context, x data.Matrix) (gram, error) {
	// Each span of columns has its own sums, so that the number of cores changes nothing.
	const span, piece = 4096, 512
	sums := data.NewMatrix((x.Cols+span-1)/span, x.Rows*(x.Rows+1)/2)
	err := parallel.Chunks(ctx, x.Cols, span, func() func(from, to int) {
		g := vec.NewGram(x.Rows, piece)
		return func(from, to int) {
			for at := from; at < to; at += piece {
				n := min(piece, to-at)
				for i := range x.Rows {
					row := g.Piece.Data[i*g.Piece.Stride:][:vec.Pad(n)]
					clear(row[copy(row, x.Row(i)[at:at+n]):])
				}
				g.Add(vec.Pad(n))
			}
			g.Drain(sums.Row(from / span))
		}
	})
	for i := 1; i < sums.Rows; i++ {
		vec.AddScaled(sums.Row(0), 1, sums.Row(i))
	}
	return gram{x.Rows, sums.Row(0)}, err
}

func (g gram) product(i, j int) float64 {
	i, j = min(i, j), max(i, j)
	return g.products[i*g.rows-i*(i+1)/2+j]
}

// squaredDistance can cancel as formExpanded does, but is exactly 0 for equal rows.
func (g gram) squaredDistance(i, j int) float64 {
	return max(g.product(i, i)+g.product(j, j)-2*g.product(i, j), 0)
}

// squaredDistances returns one number for each pair of rows, or nil if any has lost more than three digits.
func (g gram) squaredDistances() (squares []float64) {
	for i := range g.rows {
		for j := range i {
			if squares = append(squares, g.squaredDistance(i, j)); !(squares[len(squares)-1] >= 1e-3*g.product(i, i)) {
				return nil
			}
		}
	}
	return squares
}

// wideMatrix is [kernelBasis.matrix] by way of the Gram matrix.
func (k *kernelBasis) wideMatrix(ctx context.Context, x data.Matrix) (*eigen.Symmetric, error) {
	g, err := newGram(ctx, x)
	if err != nil {
		return nil, err
	}
	pair := g.product
	if k.form == formExpanded {
		pair = g.squaredDistance
	}
	return eigen.NewSymmetric(ctx, x.Rows, func() func(eigen.Block) {
		scratch := make([]float64, eigen.Tile*panelWidth)
		return func(b eigen.Block) {
			tile := b.Data[:b.Rows*panelWidth]
			for i := range b.Rows {
				for j := range min(panelWidth, x.Rows-b.Col) {
					tile[i*panelWidth+j] = pair(b.Row+i, b.Col+j)
				}
			}
			k.evaluate(tile, scratch)
		}
	})
}

// deepMatrix is [kernelBasis.matrix] for many long rows. It lays out one panel at a time, which stays in cache
// while the other rows pass by in place. So it needs no second copy of the samples.
func (k *kernelBasis) deepMatrix(ctx context.Context, x data.Matrix) (*eigen.Symmetric, error) {
	factor, norms := 1.0, make([]float64, x.Rows)
	if k.form == formExpanded {
		factor = -2
		for i := range norms {
			norms[i] = vec.Dot(x.Row(i), x.Row(i))
		}
	}
	return eigen.NewSymmetric(ctx, x.Rows, func() func(eigen.Block) {
		panel, turned := make([]float64, x.Cols*panelWidth), make([]float64, eigen.Tile*panelWidth)
		return func(b eigen.Block) {
			for j := 0; j < x.Cols && b.Col == 0; j++ {
				for i := range b.Rows {
					panel[j*panelWidth+i] = factor * x.Data[(b.Row+i)*x.Cols+j]
				}
			}
			clear(turned)
			for at := 0; at < x.Cols; at += panelDepth {
				vec.MulAdd(vec.Rows{Data: turned, Stride: panelWidth}, vec.Scalars{Data: x.Data[b.Col*x.Cols+at:], RowStride: x.Cols, ColStride: 1},
					vec.Rows{Data: panel[at*panelWidth:], Stride: panelWidth}, b.Cols, vec.Pad(b.Rows), min(panelDepth, x.Cols-at))
			}
			tile := b.Data[:b.Rows*panelWidth]
			for i := range b.Rows {
				for j, norm := range norms[b.Col:][:b.Cols] {
					tile[i*panelWidth+j] = turned[j*panelWidth+i] + norms[b.Row+i] + norm
				}
				if b.Row == b.Col && k.form == formExpanded {
					tile[i*panelWidth+i] = 0
				}
			}
			k.evaluate(tile, turned)
		}
	})
}
