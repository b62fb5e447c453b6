package numerics

import (
	"context"
	"slices"

	"github.com/kernflow/kernflow/internal/parallel"
	"github.com/kernflow/kernflow/internal/vec"
)

// momentRows samples are taken at a time, in strips that stay in cache.
const momentRows, momentStrip = 768, 96

// kernelMoments sums the samples' kernel rows against a basis, and their outer products.
type kernelMoments struct {
	basis   *kernelBasis
	scaling kpcaScaling
	count   int
	// selfSum is that of k(x, x).
	selfSum float64
	// Rows are measured from shift, the mean of the first ones, to limit cancellation.
	shift, sums []float64
	// products has only its tiles on and below the diagonal.
	products Matrix
	tiles    [][2]int

	rows Matrix
	// values holds momentRows by panelWidth kernel values for each panel.
	values, self, ones []float64
}

func newKernelMoments(basis *kernelBasis, by kpcaScaling) *kernelMoments {
	panels := (basis.count + panelWidth - 1) / panelWidth
	width := panels * panelWidth
	k := &kernelMoments{
		basis: basis, scaling: by, shift: make([]float64, width), sums: make([]float64, width), products: newMatrix(width, width),
		rows: newMatrix(momentRows, basis.depth), values: make([]float64, momentRows*width),
		self: make([]float64, 2*momentRows), ones: slices.Repeat([]float64{1}, momentRows),
	}
	for i := range panels {
		for j := range i + 1 {
			k.tiles = append(k.tiles, [2]int{i * panelWidth, j * panelWidth})
		}
	}
	return k
}

func (k *kernelMoments) add(ctx context.Context, block Matrix) error {
	if block.Cols != k.scaling.features() {
		return errSamplesChanged
	}
	for from := 0; from < block.Rows; from += momentRows {
		rows := k.rows.slice(0, min(momentRows, block.Rows-from))
		for i := range rows.Rows {
			k.scaling.apply(rows.Row(i), block.Row(from+i))
			k.basis.complete(rows.Row(i))
		}
		k.selfSum += vec.Dot(k.basis.selfValues(k.self, k.self[momentRows:], rows), k.ones)
		if err := k.evaluate(ctx, rows); err != nil {
			return err
		}
		if err := k.addProducts(ctx, rows.Rows); err != nil {
			return err
		}
		k.count += rows.Rows
	}
	return nil
}

func (k *kernelMoments) evaluate(ctx context.Context, rows Matrix) error {
	return parallel.Chunks(ctx, k.basis.count, panelWidth, func() func(int, int) {
		spare := make([]float64, momentRows*panelWidth)
		return func(first, _ int) {
			tile, shift := k.values[first*momentRows:][:rows.Rows*panelWidth], k.shift[first:][:panelWidth]
			sumInto := func(dst []float64) {
				vec.MulAdd(vec.Rows{Data: dst}, vec.Scalars{Data: k.ones}, vec.Rows{Data: tile, Step: panelWidth}, 1, panelWidth, rows.Rows)
			}
			k.basis.pair(tile, spare, rows, first)
			if k.basis.finish(tile, spare); k.count == 0 {
				sumInto(shift)
				vec.Affine(shift, 1/float64(rows.Rows), 0)
			}
			for at := 0; at < len(tile); at += panelWidth {
				vec.AddScaled(tile[at:][:panelWidth], -1, shift)
			}
			sumInto(k.sums[first:])
		}
	})
}

func (k *kernelMoments) addProducts(ctx context.Context, rows int) error {
	return parallel.Chunks(ctx, len(k.tiles), 1, func() func(int, int) {
		return func(tile, _ int) {
			i, j := k.tiles[tile][0], k.tiles[tile][1]
			for at := 0; at < rows; at += momentStrip {
				vec.MulAdd(vec.Rows{Data: k.products.Data[i*k.products.Cols+j:], Step: k.products.Cols},
					vec.Scalars{Data: k.values[i*momentRows+at*panelWidth:], RowStep: 1, ColStep: panelWidth},
					vec.Rows{Data: k.values[j*momentRows+at*panelWidth:], Step: panelWidth},
					min(panelWidth, k.basis.count-i), min(panelWidth, vec.Pad(k.basis.count-j)), min(momentStrip, rows-at))
			}
		}
	})
}

// centred returns the mean kernel row, and the sum of outer products about it.
func (k *kernelMoments) centred() (means []float64, scatter Matrix) {
	n, count := k.basis.count, float64(k.count)
	means, scatter = make([]float64, n), newMatrix(n, n)
	for i := range n {
		means[i] = k.shift[i] + k.sums[i]/count
		for j := range i + 1 {
			v := k.products.Row(i)[j] - k.sums[i]*k.sums[j]/count
			scatter.Data[i*n+j], scatter.Data[j*n+i] = v, v
		}
	}
	return means, scatter
}
