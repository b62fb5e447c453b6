package lwlr

import (
	"slices"

	"github.com/kernflow/kernflow/internal/compute/vec"
	"github.com/kernflow/kernflow/numerics/internal/data"
	"github.com/kernflow/kernflow/numerics/internal/lsq"
	"github.com/kernflow/kernflow/numerics/internal/store"
)

const (
	// denseBlock queries share the work of forming a tile's moment rows.
	denseBlock = 256
	// The weights of denseTile samples for densePanel queries stay in the first-level cache.
	denseTile  = 64
	densePanel = 32
	// Above maxDenseTerms a block's moments outgrow the caches.
	maxDenseTerms = 128
)

// denseSums sums the moments of all samples for a block of queries. With
// queries across the vector lanes, the sums are a matrix product: the samples'
// moment rows times their weights.
type denseSums struct {
	model *Model
	// centre is the middle of the block. Moments are taken about it, to limit cancellation.
	centre     []float64
	queries    []float64 // features by denseBlock
	rows       []float64 // moments by denseTile
	unweighted []float64
	weights    []float64 // denseTile by densePanel
	sums       []float64 // for each panel, moments by densePanel
	count      int       // of moments
	lane       lsq.Moments
	// For intervals, squaredSums has the sums under the squared weights. It is otherwise empty.
	squaredSums, squaredRows []float64
	squaredLane              lsq.Moments
}

func newDenseSums(m *Model) *denseSums {
	features, count := m.scaling.Features(), lsq.MomentCount(m.design.terms())
	d := &denseSums{
		model: m, count: count, centre: make([]float64, features),
		queries: make([]float64, features*denseBlock), rows: make([]float64, count*denseTile),
		weights: make([]float64, denseTile*densePanel), sums: make([]float64, count*denseBlock),
	}
	for i := range denseTile {
		d.rows[i] = 1
	}
	return d
}

func (d *denseSums) sum(call *job, rows []int) {
	m := d.model
	d.placeQueries(call.queries, rows)
	lanes := vec.Pad(len(rows))
	length := (lanes + densePanel - 1) / densePanel * densePanel * d.count
	clear(d.sums[:length])
	if d.squaredSums = d.squaredSums[:0]; call.wantsSpread() {
		d.squaredSums = append(d.squaredSums, d.sums[:length]...)
	}
	for samples := range m.Runs() {
		for from := 0; from < samples.Count && call.ctx.Err() == nil; from += denseTile {
			d.addTile(samples.Slice(from, from+denseTile), lanes)
		}
	}
}

func (d *denseSums) addTile(tile store.Columns, lanes int) {
	kern := d.model.config.fixedKernel()
	d.formRows(tile)
	squaredRows := d.rows
	if tile.Weighted && len(d.squaredSums) > 0 {
		d.squaredRows = append(d.squaredRows[:0], d.rows...)
		squaredRows = d.squaredRows
		for row := range slices.Chunk(squaredRows, denseTile) {
			vec.Product(row[:tile.Count], row, d.rows)
		}
	}
	for lane := 0; lane < lanes; lane += densePanel {
		width := min(densePanel, lanes-lane)
		weights := vec.Rows{Data: d.weights[:tile.Count*width], Stride: width}
		vec.Distances(weights, tile.Scalars(), vec.Rows{Data: d.queries[lane:], Stride: denseBlock}, tile.Count, width, len(d.model.config.position(d.centre)))
		kern.weights(weights.Data, weights.Data, 0)
		vec.MulAdd(vec.Rows{Data: d.sums[lane*d.count:], Stride: densePanel},
			vec.Scalars{Data: d.rows, RowStride: denseTile, ColStride: 1}, weights, d.count, width, tile.Count)
		if len(d.squaredSums) > 0 {
			vec.Product(weights.Data, weights.Data, weights.Data)
			vec.MulAdd(vec.Rows{Data: d.squaredSums[lane*d.count:], Stride: densePanel},
				vec.Scalars{Data: squaredRows, RowStride: denseTile, ColStride: 1}, weights, d.count, width, tile.Count)
		}
	}
}

func (d *denseSums) placeQueries(queries data.Matrix, rows []int) {
	samples := d.model.Extent
	for j := range d.centre {
		sum := 0.0
		for lane, i := range rows {
			v := queries.Row(i)[j]
			d.queries[j*denseBlock+lane] = v
			sum += min(max(v, samples.Low[j]), samples.High[j]) // an outlying query must not pull the centre away
		}
		d.centre[j] = sum / float64(len(rows))
	}
}

// formRows writes the products of 1, the terms and the target, in the order of Moments.
func (d *denseSums) formRows(tile store.Columns) {
	m := d.model
	row := func(i int) []float64 { return d.rows[i*denseTile:][:tile.Count] }
	target := m.design.terms() + 1
	m.design.fill(vec.Rows{Data: d.rows[denseTile:], Stride: denseTile}, tile, d.centre)
	vec.SubScalar(row(target), tile.Targets(), m.TargetMean)
	terms := row
	if tile.Weighted {
		// The first rows are about to be weighted, and each product must have only one weighted factor.
		d.unweighted = append(d.unweighted[:0], d.rows[:(target+1)*denseTile]...)
		terms = func(i int) []float64 { return d.unweighted[i*denseTile:] }
		vec.Product(row(0), tile.SqrtWeights(), tile.SqrtWeights())
		for i := 1; i <= target; i++ {
			vec.Product(row(i), row(i), row(0))
		}
	}
	next := target + 1
	for i := 1; i <= target; i++ {
		for j := i; j <= target; j++ {
			vec.Product(row(next), row(i), terms(j))
			next++
		}
	}
}

func (d *denseSums) moments(lane int) *lsq.Moments { return d.view(&d.lane, d.sums, lane) }

func (d *denseSums) squared(lane int) *lsq.Moments {
	if len(d.squaredSums) == 0 {
		return nil
	}
	return d.view(&d.squaredLane, d.squaredSums, lane)
}

// view points dst at the sums for the query in the given lane.
func (d *denseSums) view(dst *lsq.Moments, sums []float64, lane int) *lsq.Moments {
	within := lane % densePanel
	*dst = lsq.Moments{
		Data: sums[(lane-within)*d.count+within:], Stride: densePanel,
		Centre: d.centre, Bandwidth: d.model.config.Bandwidth, Rounding: lsq.SumRounding(d.model.Count),
	}
	return dst
}
