package numerics

import "github.com/kernflow/kernflow/internal/vec"

// sampleColumns is a view of scaled samples, stored column by column with the target after the features.
type sampleColumns struct {
	data                  []float64
	step, count, features int
	// weighted adds a last column, with the square roots of the samples' own weights.
	weighted bool
}

func newSampleColumns(count, features int, weighted bool) sampleColumns {
	// An odd number of cache lines keeps the columns from evicting each other.
	c := sampleColumns{step: vec.Pad(count) | vec.Lanes, count: count, features: features, weighted: weighted}
	c.data = vec.Large(c.step*c.columns() + vec.NearBlock) // a last block may read on past the samples
	return c
}

// columnsOf scales and transposes samples.
func columnsOf(s Samples, by scaling) sampleColumns {
	c := newSampleColumns(s.X.Rows, s.X.Cols, s.Weights != nil)
	if c.weighted {
		copy(c.roots(), s.Weights)
		vec.Sqrt(c.roots())
	}
	for i := range s.X.Rows {
		for j, v := range s.X.Row(i) {
			c.data[j*c.step+i] = (v - by.centre[j]) / by.spread[j]
		}
	}
	copy(c.targets(), s.Y)
	return c
}

// like makes room for count samples with the same columns.
func (c sampleColumns) like(count int) sampleColumns {
	return newSampleColumns(count, c.features, c.weighted)
}

// joinColumns returns the samples of several runs as one, which is a copy unless there is only one.
func joinColumns(runs []sampleColumns) sampleColumns {
	if len(runs) == 1 {
		return runs[0]
	}
	count := 0
	for _, run := range runs {
		count += run.count
	}
	all := runs[0].like(count).slice(0, 0)
	for _, run := range runs {
		all = all.followedBy(run)
	}
	return all
}

// followedBy writes more samples into the room after these.
func (c sampleColumns) followedBy(more sampleColumns) sampleColumns {
	for j := range c.columns() {
		copy(c.data[j*c.step+c.count:(j+1)*c.step], more.column(j))
	}
	c.count += more.count
	return c
}

// compact lets go of the memory around a slice that is much shorter than its columns.
func (c sampleColumns) compact() sampleColumns {
	if c.count > c.step/2 {
		return c
	}
	return joinColumns([]sampleColumns{c, c.slice(0, 0)})
}

func (c sampleColumns) columns() int {
	if c.weighted {
		return c.features + 2
	}
	return c.features + 1
}

func (c sampleColumns) roots() []float64 { return c.column(c.features + 1) }

// weigh writes the square roots of the samples' full weights, and zeros after them. dst and r2 have room for padding.
func (c sampleColumns) weigh(dst []float64, w window, r2 []float64, beside float64) {
	n := vec.Pad(c.count)
	if w.roots(dst[:n], r2[:n], beside); c.weighted {
		vec.Product(dst[:c.count], dst, c.roots())
	}
	clear(dst[c.count:n])
}

func (c sampleColumns) rows() vec.Rows { return vec.Rows{Data: c.data, Step: c.step} }

// scalars has a row for each sample.
func (c sampleColumns) scalars() vec.Scalars {
	return vec.Scalars{Data: c.data, RowStep: 1, ColStep: c.step}
}

func (c sampleColumns) column(j int) []float64 { return c.data[j*c.step:][:c.count] }

func (c sampleColumns) targets() []float64 { return c.column(c.features) }

// slice returns the samples from from to to, or to the end if that comes first.
func (c sampleColumns) slice(from, to int) sampleColumns {
	c.data, c.count = c.data[from:], min(to, c.count)-from
	return c
}

// point writes the first columns of sample i.
func (c sampleColumns) point(dst []float64, i int) {
	for j := range dst {
		dst[j] = c.data[j*c.step+i]
	}
}

// distances returns the squared distances from a point, using dst, which has room for padding.
func (c sampleColumns) distances(dst, point []float64) []float64 {
	n := c.count
	// Assembly is quicker if it reads on past the samples. Go code must not, as a later model may be writing there.
	if vec.Active() != vec.Portable {
		n = vec.Pad(n)
	}
	vec.Distances(vec.Rows{Data: dst}, vec.Scalars{Data: point, ColStep: 1}, c.rows(), 1, n, c.features)
	return dst[:c.count]
}

func (c sampleColumns) extent() extent {
	e := newExtent(c.features)
	for j := range c.features {
		e.low[j], e.high[j] = vec.Min(c.column(j)), vec.Max(c.column(j))
	}
	return e
}
