package numerics

import (
	"context"
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/kernflow/kernflow/internal/vec"
)

// olsRankTolerance decides which directions the samples span: those in which
// they deviate by more than this, with every feature at unit deviation.
const olsRankTolerance = 1e-12

// olsFactor is all that least squares needs to know of its samples.
type olsFactor struct {
	scaling      scaling
	targetCentre float64
	// weighing counts those of the samples whose weight is above 0.
	count, weighing int
	weighted        bool
	extent          extent // of the raw samples
	// r is the triangular factor of the columns 1, scaled features and centred target.
	r []float64
}

// emptyFactor returns a factor that is centred on the samples but holds none yet.
func emptyFactor(samples Samples, spread []float64) olsFactor {
	return olsFactor{
		scaling: scaling{centre: columnMeans(samples.X), spread: spread}, targetCentre: meanOf(samples.Y), extent: extentOf(samples.X.slice(0, 1)),
		weighted: samples.Weights != nil,
	}
}

// with returns a factor that also holds the samples.
func (f olsFactor) with(ctx context.Context, samples Samples) (olsFactor, error) {
	features := f.scaling.features()
	t := newTriangle(features)
	copy(t.r, f.r)
	low, high := slices.Clone(f.extent.low), slices.Clone(f.extent.high)
	for from := 0; from < len(samples.Y); from += qrChunk {
		if err := ctx.Err(); err != nil {
			return f, err
		}
		rows := min(qrChunk, len(samples.Y)-from)
		in := t.incoming(rows)
		for i := range rows {
			in.Data[i], in.Data[(features+1)*in.Step+i] = 1, samples.Y[from+i]-f.targetCentre
			for j, v := range samples.X.Row(from + i) {
				in.Data[(j+1)*in.Step+i] = v
			}
		}
		for j := range features {
			column := in.Data[(j+1)*in.Step:][:rows]
			low[j], high[j] = min(low[j], vec.Min(column)), max(high[j], vec.Max(column))
			vec.Gaps(column, column, f.scaling.centre[j])
			vec.Affine(column, 1/f.scaling.spread[j], 0)
		}
		if f.weighing += rows; f.weighted {
			f.weighing -= floats.Count(func(w float64) bool { return w == 0 }, samples.Weights[from:from+rows])
			copy(in.Data, samples.Weights[from:from+rows])
			vec.Sqrt(in.Data[:rows])
			for j := 1; j <= features+1; j++ {
				vec.Product(in.Data[j*in.Step:][:rows], in.Data[j*in.Step:], in.Data)
			}
		}
		t.absorb(rows)
	}
	if f.weighing == 0 {
		return f, errors.New("every sample in the window has the weight 0")
	}
	if !(vec.Dot(t.r, t.r) <= math.MaxFloat64) {
		return f, errors.New("the samples vary too widely to square; express the features and the target in larger units")
	}
	f.r, f.extent, f.count = t.r, extent{low: low, high: high}, f.count+len(samples.Y)
	return f, nil
}

// mass is the sum of the weights.
func (f olsFactor) mass() float64 { return f.r[0] * f.r[0] }

// plane is a solved fit: its value at the centre, and its slopes in the features' own units.
type plane struct {
	level  float64
	slopes []float64
	status Status
	// r is the factor of the features that vary, for weights that sum to 1.
	features []int
	r        []float64
	// residual and total are the weighted mean squares about the plane and about the mean.
	residual, total float64
	freedom         int
}

func (f olsFactor) solve() plane {
	p := plane{slopes: make([]float64, f.scaling.features())}
	t, features, deviations := f.varyingPart()
	p.features, p.r, p.freedom = features, t.r, f.weighing-1-t.terms
	for i := 1; i < t.size; i++ {
		p.residual = t.at(i-1, t.terms) * t.at(i-1, t.terms)
		p.total += p.residual
	}
	// The triangle judges rank by rankTolerance times a unit, so smaller units make it stricter.
	units := slices.Clone(deviations)
	vec.Affine(units, olsRankTolerance/rankTolerance, 0)
	if !t.clearlyFullRank(units) {
		if rank := t.decompose(units); rank < t.terms {
			p.status = RankDeficient
			t.dropUnspanned(deviations, rank)
			p.residual, p.freedom = p.residual+t.at(t.terms, t.terms)*t.at(t.terms, t.terms), f.weighing-1-rank
		}
	}
	b := make([]float64, t.terms)
	for i := t.terms - 1; i >= 0; i-- {
		row := t.r[(i+1)*t.size+1:]
		b[i] = (row[t.terms] - vec.Dot(b[i+1:], row[i+1:])) / row[i]
		p.slopes[features[i]] = b[i] / f.scaling.spread[features[i]]
	}
	p.level = f.targetCentre + (t.r[t.size-1] - vec.Dot(b, t.r[1:]))
	return p
}

// varyingPart returns the factor, for weights that sum to 1, of the features
// that vary, and their deviations. A constant feature has only zeros in its row and column.
func (f olsFactor) varyingPart() (t *triangle, features []int, deviations []float64) {
	size, kept := f.scaling.features()+2, []int{0}
	for j := 1; j < size-1; j++ {
		squares := 0.0
		for i := 1; i <= j; i++ {
			squares += f.r[i*size+j] * f.r[i*size+j]
		}
		if squares > 0 {
			kept, features = append(kept, j), append(features, j-1)
			deviations = append(deviations, math.Sqrt(squares/f.mass()))
		}
	}
	kept = append(kept, size-1)
	t = newTriangle(len(features))
	for i, row := range kept {
		for j, column := range kept {
			t.r[i*t.size+j] = f.r[row*size+column] / f.r[0]
		}
	}
	return t, features, deviations
}
