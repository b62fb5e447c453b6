// Package eigen finds the leading eigenpairs of large symmetric matrices.
package eigen

import (
	"context"
	"slices"

	"github.com/kernflow/kernflow/internal/compute/parallel"
	"github.com/kernflow/kernflow/internal/compute/vec"
)

// Tile is the side of the squares in which a matrix is stored.
const Tile = 96

// partitions is how many partial sums a pass over the matrix keeps. It is fixed,
// so that results do not depend on the number of cores.
const partitions = 16

// Symmetric holds the tiles on and below the diagonal of a symmetric matrix.
type Symmetric struct {
	n     int
	tiles []float64
	sums  []float64 // of each row
}

// Bytes returns the memory that a matrix of order n takes.
func Bytes(n int) float64 {
	side := float64(tilesAcross(n))
	return side * (side + 1) / 2 * Tile * Tile * 8
}

func tilesAcross(n int) int { return (n + Tile - 1) / Tile }

// Block is a tile: Data[i*Tile+j] is element (Row+i, Col+j) for i < Rows and
// j < Cols. The rest of Data is padding, which may hold anything.
type Block struct {
	Row, Col, Rows, Cols int
	Data                 []float64
}

func (b Block) row(i int) []float64 { return b.Data[i*Tile:][:b.Cols] }

// mirror makes a tile on the diagonal exactly symmetric.
func (b Block) mirror() {
	if b.Row != b.Col {
		return
	}
	for i := range b.Rows {
		for j := range i {
			b.Data[j*Tile+i] = b.Data[i*Tile+j]
		}
	}
}

// NewSymmetric builds a matrix of order n on all cores. Each goroutine calls
// newFiller once, and then the result for its tiles, row by row.
func NewSymmetric(ctx context.Context, n int, newFiller func() func(Block)) (*Symmetric, error) {
	a := &Symmetric{n: n, tiles: vec.Large(int(Bytes(n) / 8)), sums: make([]float64, n)}
	partial, ones := make([]float64, partitions*n), slices.Repeat([]float64{1}, Tile)
	err := a.visit(ctx, func() func(int, Block) {
		fill := newFiller()
		return func(part int, b Block) {
			fill(b)
			b.mirror()
			sums := partial[part*n:][:n]
			vec.MulAdd(vec.Rows{Data: sums[b.Col:]}, vec.Scalars{Data: ones, ColStride: 1}, vec.Rows{Data: b.Data, Stride: Tile}, 1, b.Cols, b.Rows)
			if b.Row != b.Col {
				for i := range b.Rows {
					sums[b.Row+i] += vec.Dot(b.row(i), ones)
				}
			}
		}
	})
	if err != nil {
		return nil, err
	}
	a.addPartitions(a.sums, partial)
	return a, nil
}

// addPartitions sets dst to the sum of the partial sums, and leaves those 0 while they are in cache.
func (a *Symmetric) addPartitions(dst, partial []float64) {
	clear(dst)
	for part := range min(partitions, tilesAcross(a.n)) {
		// A partition has no rows below those of its first tiles.
		rows := min(a.n, (tilesAcross(a.n)-part)*Tile)
		sums := partial[part*len(dst):][:rows*(len(dst)/a.n)]
		vec.AddScaled(dst[:len(sums)], 1, sums)
		clear(sums)
	}
}

func (a *Symmetric) block(i, j int) Block {
	return Block{
		Row: i * Tile, Col: j * Tile, Rows: min(Tile, a.n-i*Tile), Cols: min(Tile, a.n-j*Tile),
		Data: a.tiles[(i*(i+1)/2+j)*Tile*Tile:][:Tile*Tile],
	}
}

// visit hands out every tile. Those of one partition go to one goroutine, in a fixed order.
func (a *Symmetric) visit(ctx context.Context, newVisitor func() func(part int, b Block)) error {
	return parallel.Chunks(ctx, partitions, 1, func() func(int, int) {
		visitor := newVisitor()
		return func(part, _ int) {
			for i := tilesAcross(a.n) - 1 - part; i >= 0; i -= partitions {
				for j := 0; j <= i && ctx.Err() == nil; j++ {
					visitor(part, a.block(i, j))
				}
			}
		}
	})
}

// Centre makes every row and column sum to 0, and returns the means that the rows had.
func (a *Symmetric) Centre(ctx context.Context) (means []float64, err error) {
	n := a.n
	means, a.sums = a.sums, make([]float64, n)
	vec.Affine(means, 1/float64(n), 0)
	// With s = grand mean / 2 − means, the change is the product [s 1]·[1 s]ᵀ.
	factors := slices.Repeat([]float64{1}, 3*n)
	grand := vec.Dot(means, factors) / float64(n)
	for i, mean := range means {
		factors[n+i] = grand/2 - mean
	}
	return means, a.visit(ctx, func() func(int, Block) {
		return func(_ int, b Block) {
			vec.MulAdd(vec.Rows{Data: b.Data, Stride: Tile}, vec.Scalars{Data: factors[n+b.Row:], RowStride: 1, ColStride: n},
				vec.Rows{Data: factors[b.Col:], Stride: n}, b.Rows, b.Cols, 2)
			b.mirror()
		}
	})
}

// Order returns the number of rows.
func (a *Symmetric) Order() int { return a.n }

// At returns element (i, j).
func (a *Symmetric) At(i, j int) float64 {
	i, j = max(i, j), min(i, j)
	return a.block(i/Tile, j/Tile).Data[i%Tile*Tile+j%Tile]
}

// Trace returns the sum of the diagonal.
func (a *Symmetric) Trace() (sum float64) {
	for i := range a.n {
		sum += a.At(i, i)
	}
	return sum
}

// maxPanel is the most vectors that one pass multiplies.
const maxPanel = 32

// multiplier holds the scratch space for products with a matrix. It is of no more use after an error.
type multiplier struct {
	a           *Symmetric
	in, partial []float64
}

func newMultiplier(a *Symmetric, vectors int) *multiplier {
	size := a.n * min(vectors, maxPanel)
	return &multiplier{a: a, in: make([]float64, size), partial: vec.Large(partitions * size)}
}

// apply sets each vector of dst to the matrix times that of src. They lie end to end.
func (m *multiplier) apply(ctx context.Context, dst, src []float64) error {
	n := m.a.n
	for from := 0; from < len(src); from += maxPanel * n {
		width := min(maxPanel, (len(src)-from)/n)
		in, partial := m.in[:width*n], m.partial[:partitions*width*n]
		vec.Transpose(in, src[from:], width, n)
		rowsFrom := func(x []float64, i int) vec.Rows { return vec.Rows{Data: x[i*width:], Stride: width} }
		err := m.a.visit(ctx, func() func(int, Block) {
			return func(part int, b Block) {
				out := partial[part*len(in):]
				if b.Row != b.Col {
					vec.MulAddMirrored(out[b.Row*width:], out[b.Col*width:], vec.Rows{Data: b.Data, Stride: Tile}, in[b.Col*width:], in[b.Row*width:], b.Rows, b.Cols, width)
					return
				}
				vec.Max(b.Data) // fetches the tile faster than the product would
				vec.MulAdd(rowsFrom(out, b.Row), vec.Scalars{Data: b.Data, RowStride: Tile, ColStride: 1}, rowsFrom(in, b.Col), b.Rows, width, b.Cols)
			}
		})
		if err != nil {
			return err
		}
		m.a.addPartitions(in, partial)
		vec.Transpose(dst[from:], in, n, width)
	}
	return nil
}
