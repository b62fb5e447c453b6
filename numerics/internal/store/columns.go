// Package store keeps the scaled samples of an LWLR model, in immutable segments that its later versions share.
package store

import (
	"github.com/kernflow/kernflow/internal/compute/vec"
	"github.com/kernflow/kernflow/numerics/internal/data"
)

// Columns is a view of scaled samples, stored column by column with the target after the features.
type Columns struct {
	Data                    []float64
	Stride, Count, Features int
	// Weighted adds a column, with the square roots of the samples' own weights.
	Weighted bool
	// Offset adds one after that, with a prediction that a fit by likelihood has only to correct.
	Offset bool
}

// NewColumns makes room for count samples.
func NewColumns(count, features int, weighted bool) Columns {
	return Columns{Features: features, Weighted: weighted}.NewLike(count)
}

// ScaledColumns scales and transposes samples.
func ScaledColumns(s data.Samples, scaling data.Scaling) Columns {
	c := NewColumns(s.X.Rows, s.X.Cols, s.Weights != nil)
	if c.Weighted {
		copy(c.SqrtWeights(), s.Weights)
		vec.Sqrt(c.SqrtWeights())
	}
	const block = 256 // rows, which stay in cache
	for from := 0; from < s.X.Rows; from += block {
		for j := range s.X.Cols {
			scaling.ApplyColumn(c.Column(j)[from:], s.X.Slice(from, min(from+block, s.X.Rows)), j)
		}
	}
	copy(c.Targets(), s.Y)
	return c
}

// NewLike makes room for count samples with the same columns.
func (c Columns) NewLike(count int) Columns {
	// An odd number of cache lines keeps the columns from evicting each other.
	c.Stride, c.Count = vec.Pad(count)|vec.Lanes, count
	c.Data = vec.Large(c.Stride*c.Width() + vec.NearBlock) // vector kernels read whole blocks
	return c
}

// concat copies runs of samples into new columns, with room for at least capacity.
func concat(runs []Columns, capacity int) Columns {
	all := runs[0].NewLike(capacity).Slice(0, 0)
	for _, run := range runs {
		all = all.Append(run)
	}
	return all
}

// Append copies more samples into the spare room after these. It never reallocates.
func (c Columns) Append(more Columns) Columns {
	for j := range c.Width() {
		copy(c.Data[j*c.Stride+c.Count:(j+1)*c.Stride], more.Column(j))
	}
	c.Count += more.Count
	return c
}

// Width returns the number of columns.
func (c Columns) Width() int {
	width := c.Features + 1
	if c.Weighted {
		width++
	}
	if c.Offset {
		width++
	}
	return width
}

// Offsets returns the last column of samples that have an Offset.
func (c Columns) Offsets() []float64 { return c.Column(c.Width() - 1) }

// SqrtWeights returns the column after the targets of Weighted samples.
func (c Columns) SqrtWeights() []float64 { return c.Column(c.Features + 1) }

// Rows views the samples with a row for each column.
func (c Columns) Rows() vec.Rows { return vec.Rows{Data: c.Data, Stride: c.Stride} }

// Scalars views the samples with a row for each sample.
func (c Columns) Scalars() vec.Scalars {
	return vec.Scalars{Data: c.Data, RowStride: 1, ColStride: c.Stride}
}

// Column returns column j.
func (c Columns) Column(j int) []float64 { return c.Data[j*c.Stride:][:c.Count] }

// Targets returns the column after the features.
func (c Columns) Targets() []float64 { return c.Column(c.Features) }

// Slice returns samples [from, to), cut off at the end.
func (c Columns) Slice(from, to int) Columns {
	c.Data, c.Count = c.Data[from:], min(to, c.Count)-from
	return c
}

// Point copies the first len(dst) columns of sample i.
func (c Columns) Point(dst []float64, i int) {
	for j := range dst {
		dst[j] = c.Data[j*c.Stride+i]
	}
}

// Distances returns the squared distances from a point, using dst, which has room for padding.
func (c Columns) Distances(dst, point []float64) []float64 {
	n := c.Count
	// Assembly is faster on whole vectors. Go code must not read the padding: a later model may be writing there, which is a race.
	if vec.Active() != vec.Portable {
		n = vec.Pad(n)
	}
	vec.Distances(vec.Rows{Data: dst}, vec.Scalars{Data: point, ColStride: 1}, c.Rows(), 1, n, len(point))
	return dst[:c.Count]
}
