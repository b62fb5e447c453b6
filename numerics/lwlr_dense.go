package numerics

import "github.com/kernflow/kernflow/internal/vec"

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
	model *LWLR
	// centre is the middle of the block. Moments are taken about it, to limit cancellation.
	centre  []float64
	queries []float64 // features by denseBlock
	rows    []float64 // moments by denseTile
	plain   []float64
	weights []float64 // denseTile by densePanel
	sums    []float64 // for each panel, moments by densePanel
	count   int       // of moments
	lane    momentSums
}

func newDenseSums(m *LWLR) *denseSums {
	features, count := m.scaling.features(), momentCount(m.design.terms())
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

func (d *denseSums) sum(job *lwlrJob, rows []int) {
	m := d.model
	d.placeQueries(job.queries, rows)
	lanes := vec.Pad(len(rows))
	clear(d.sums[:(lanes+densePanel-1)/densePanel*densePanel*d.count])
	for samples := range m.live() {
		for from := 0; from < samples.count && job.ctx.Err() == nil; from += denseTile {
			d.addTile(samples.slice(from, from+denseTile), lanes)
		}
	}
}

func (d *denseSums) addTile(tile sampleColumns, lanes int) {
	window := d.model.config.fixedWindow()
	d.formRows(tile)
	for lane := 0; lane < lanes; lane += densePanel {
		width := min(densePanel, lanes-lane)
		weights := vec.Rows{Data: d.weights[:tile.count*width], Step: width}
		vec.Distances(weights, tile.scalars(), vec.Rows{Data: d.queries[lane:], Step: denseBlock}, tile.count, width, tile.features)
		window.weigh(weights.Data, weights.Data, 0)
		vec.MulAdd(vec.Rows{Data: d.sums[lane*d.count:], Step: densePanel},
			vec.Scalars{Data: d.rows, RowStep: denseTile, ColStep: 1}, weights, d.count, width, tile.count)
	}
}

func (d *denseSums) placeQueries(queries Matrix, rows []int) {
	samples := d.model.extent
	for j := range d.centre {
		sum := 0.0
		for lane, i := range rows {
			v := queries.Row(i)[j]
			d.queries[j*denseBlock+lane] = v
			sum += min(max(v, samples.low[j]), samples.high[j]) // one wild query must not drag the centre
		}
		d.centre[j] = sum / float64(len(rows))
	}
}

// formRows writes the products of 1, the terms and the target, in the order of momentSums.
func (d *denseSums) formRows(tile sampleColumns) {
	m := d.model
	row := func(i int) []float64 { return d.rows[i*denseTile:][:tile.count] }
	target := m.design.terms() + 1
	m.design.fill(vec.Rows{Data: d.rows[denseTile:], Step: denseTile}, tile, d.centre)
	vec.Gaps(row(target), tile.targets(), m.targetMean)
	terms := row
	if tile.weighted {
		// The first rows take the samples' weights, so the products need the plain terms kept aside.
		d.plain = append(d.plain[:0], d.rows[:(target+1)*denseTile]...)
		terms = func(i int) []float64 { return d.plain[i*denseTile:] }
		vec.Product(row(0), tile.roots(), tile.roots())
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

// moments returns the sums for the query in the given lane.
func (d *denseSums) moments(lane int) *momentSums {
	within := lane % densePanel
	d.lane = momentSums{
		data: d.sums[(lane-within)*d.count+within:], step: densePanel,
		centre: d.centre, bandwidth: d.model.config.Bandwidth, rounding: roundingOfSum(d.model.count),
	}
	return &d.lane
}
