package kpca

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/kernflow/kernflow/internal/compute/parallel"
	"github.com/kernflow/kernflow/internal/compute/record"
	"github.com/kernflow/kernflow/internal/compute/vec"
	"github.com/kernflow/kernflow/numerics/internal/data"
	"github.com/kernflow/kernflow/numerics/internal/eigen"
)

// inverse maps scores back to scaled rows, by kernel ridge regression with a Gaussian kernel on the scores.
//
// The best ridge grows with a row's noise, which no fit can know. So there is a map for each of several ridges, and a row gets
// mostly those with the least generalised cross-validation error: its squared distance from the map's answer, over freedom².
type inverse struct {
	// basis holds the scores of some samples. weights has a row for each, with a block of features for each map.
	basis   *kernelBasis
	weights data.Matrix
	centre  []float64
	// freedom is, for each map, the share of a row's noise that it does not follow.
	freedom []float64
}

var inverseRidges = []float64{0.03, 0.3, 1, 3, 10}

const mostInverseSamples = 2000

// fitInverse returns nil for the linear kernel, whose axes are their own inverse.
func (m *Model) fitInverse(ctx context.Context) (*inverse, error) {
	if m.basis.config.Kernel == Linear {
		return nil, nil
	}
	// Scaled rows are their own queries to this copy.
	config := m.basis.config
	config.Monitor = false
	plain, x := newModel(config, unscaled(m.samples.Cols), m.components), randomSubset(m.samples, mostInverseSamples)
	p, err := plain.project(ctx, x)
	if err != nil {
		return nil, err
	}
	gamma, err := defaultGamma(ctx, p.Scores, Config{Kernel: Gaussian})
	if err != nil {
		return nil, err
	}
	gamma *= 3 // narrower than for finding components, as it must follow them
	ridges, freedom, err := plain.tryRidges(ctx, x, p.Scores, gamma)
	if err != nil {
		return nil, err
	}
	v, err := newInverse(ctx, x, p.Scores, gamma, ridges)
	if err == nil {
		v.freedom = freedom
	}
	return v, err
}

// tryRidges measures each map's freedom on held-out samples. It drops the ridges that are too small even for the samples' own noise.
func (m *Model) tryRidges(ctx context.Context, x, scores data.Matrix, gamma float64) (ridges, freedom []float64, err error) {
	const nudge, leastFreedom = 1e-3, 0.02
	var known, held []int
	for i := range x.Rows {
		if i%5 == 1 {
			held = append(held, i)
		} else {
			known = append(known, i)
		}
	}
	v, err := newInverse(ctx, x.Pick(known), scores.Pick(known), gamma, inverseRidges)
	if err != nil {
		return nil, nil, err
	}
	// The answers' response to a small random step estimates the trace of the map's Jacobian.
	rows, moved, rng := x.Pick(held), x.Pick(held), rand.New(rand.NewPCG(1, 1))
	spread := math.Sqrt(vec.Max(data.StatsOf(x).Squares) / float64(x.Rows))
	for at := range moved.Data {
		moved.Data[at] += nudge * spread * float64(2*rng.IntN(2)-1)
	}
	p, err := m.project(ctx, moved)
	if err != nil {
		return nil, nil, err
	}
	before, after := v.answers(scores.Pick(held)), v.answers(p.Scores)
	losses := make([]float64, len(inverseRidges))
	for k := range losses {
		followed, steps := 0.0, 0.0
		for i := range rows.Rows {
			for j, value := range rows.Row(i) {
				answer, step := before.Row(i)[k*x.Cols+j], moved.Row(i)[j]-value
				followed, steps = followed+step*(after.Row(i)[k*x.Cols+j]-answer), steps+step*step
				losses[k] += (answer - value) * (answer - value)
			}
		}
		freedom = append(freedom, max(1-followed/steps, leastFreedom))
		losses[k] /= freedom[k] * freedom[k]
	}
	best := max(slices.Index(losses, slices.Min(losses)), 0)
	return inverseRidges[best:], freedom[best:], nil
}

func newInverse(ctx context.Context, x, scores data.Matrix, gamma float64, ridges []float64) (*inverse, error) {
	v := &inverse{basis: newKernelBasis(Config{Kernel: Gaussian, Gamma: gamma}, scores), centre: data.StatsOf(x).Means(), weights: data.NewMatrix(x.Rows, len(ridges)*x.Cols)}
	matrix, err := v.basis.matrix(ctx, scores)
	if err != nil {
		return nil, err
	}
	pairs, err := eigen.Leading(ctx, matrix, eigen.Want{Count: x.Rows, Noise: eigenvalueNoise * float64(x.Rows)})
	if err != nil {
		return nil, err
	}
	vectors, centred := data.Matrix{Rows: len(pairs.Vectors), Cols: x.Rows, Data: slices.Concat(pairs.Vectors...)}, data.NewMatrix(x.Rows, x.Cols)
	for i := range x.Rows {
		copy(centred.Row(i), x.Row(i))
		vec.AddScaled(centred.Row(i), -1, v.centre)
	}
	along, err := data.Multiply(ctx, vectors, centred)
	if err != nil {
		return nil, err
	}
	shrunk := data.NewMatrix(along.Rows, v.weights.Cols)
	for i := range along.Rows {
		for k, ridge := range ridges {
			vec.AddScaled(shrunk.Row(i)[k*x.Cols:][:x.Cols], 1/(pairs.Values[i]+ridge), along.Row(i))
		}
	}
	v.weights, err = data.Multiply(ctx, vectors.Transposed(), shrunk)
	return v, err
}

// answers returns every map's answer for each row of scores, side by side.
func (v *inverse) answers(scores data.Matrix) data.Matrix {
	rows, out := data.NewMatrix(scores.Rows, v.basis.depth), data.NewMatrix(scores.Rows, v.weights.Cols)
	for i := range scores.Rows {
		copy(rows.Row(i), scores.Row(i))
		v.basis.augment(rows.Row(i))
		copy(out.Row(i), slices.Repeat(v.centre, out.Cols/len(v.centre)))
	}
	tile, scratch := make([]float64, rows.Rows*panelWidth), make([]float64, rows.Rows*panelWidth)
	for first := 0; first < v.basis.count; first += panelWidth {
		v.basis.pair(tile, scratch, rows, first)
		v.basis.evaluate(tile, scratch)
		vec.MulAdd(vec.Rows{Data: out.Data, Stride: out.Cols}, vec.Scalars{Data: tile, RowStride: panelWidth, ColStride: 1},
			vec.Rows{Data: v.weights.Data[first*out.Cols:], Stride: out.Cols}, rows.Rows, out.Cols, min(panelWidth, v.basis.count-first))
	}
	return out
}

// blend sets dst to a weighted mean of the maps' answers for a scaled row.
func (v *inverse) blend(dst, answers, row []float64) {
	const sharpness = 8 // a loss that is a tenth greater halves the weight
	losses, d := make([]float64, len(v.freedom)), len(row)
	for k, freedom := range v.freedom {
		for j, value := range row {
			losses[k] += (answers[k*d+j] - value) * (answers[k*d+j] - value)
		}
		losses[k] = min(max(losses[k]/(freedom*freedom), 1e-300), 1e300)
	}
	least, total := slices.Min(losses), 0.0
	for k, loss := range losses {
		weight := math.Pow(least/loss, sharpness)
		vec.AddScaled(dst, weight, answers[k*d:][:d])
		total += weight
	}
	vec.Affine(dst, 1/total, 0)
}

type fittedInverse struct {
	*inverse
	err error
}

// Rows returns those that have the given scores.
func (m *Model) Rows(ctx context.Context, scores data.Matrix) (data.Matrix, error) {
	if err := scores.CheckQueries(len(m.Values)); err != nil {
		return data.Matrix{}, err
	}
	fitted := &fittedInverse{inverse: m.inverse}
	if m.inverse == nil {
		fitted = m.lateInverse.Get(func() *fittedInverse {
			v, err := m.fitInverse(context.WithoutCancel(ctx)) // later calls get the same outcome
			return &fittedInverse{v, err}
		})
	}
	if fitted.err != nil {
		return data.Matrix{}, fitted.err
	}
	return m.reconstruct(ctx, fitted.inverse, data.Matrix{}, scores)
}

// reconstruct maps scores back to their queries' units. A row without scores gets NaN. Without the queries, it takes the map that suits the samples.
func (m *Model) reconstruct(ctx context.Context, v *inverse, queries, scores data.Matrix) (out data.Matrix, err error) {
	if v == nil {
		out, err = data.Multiply(ctx, scores, m.samples)
	} else {
		out = data.NewMatrix(scores.Rows, m.samples.Cols)
		err = parallel.For(ctx, out.Rows, projectBlock, func(from, to int) {
			answers, row := v.answers(scores.Slice(from, to)), make([]float64, out.Cols)
			for i := from; i < to; i++ {
				if queries.Rows == 0 {
					copy(out.Row(i), answers.Row(i-from))
					continue
				}
				m.scaling.apply(row, queries.Row(i))
				v.blend(out.Row(i), answers.Row(i-from), row)
			}
		})
	}
	for i := 0; i < out.Rows && err == nil; i++ {
		answered := data.FirstNonFinite(scores.Row(i)) < 0
		for j, value := range out.Row(i) {
			if out.Row(i)[j] = m.scaling.Centre[j] + m.scaling.Divisor[j]*(value+m.scaling.residue[j]); !answered {
				out.Row(i)[j] = math.NaN()
			}
		}
	}
	return out, err
}

func (v *inverse) save(arrays record.Arrays) {
	if v != nil {
		arrays["inverse_scores"], arrays["inverse_weights"], arrays["inverse_centre"] = v.basis.samples.Data, v.weights.Data, v.centre
		arrays["inverse_freedom"], arrays["inverse_gamma"] = v.freedom, []float64{v.basis.config.Gamma}
	}
}

func (m *Model) loadInverse(arrays record.Arrays) error {
	v, gamma := &inverse{centre: arrays["inverse_centre"], freedom: arrays["inverse_freedom"]}, arrays["inverse_gamma"]
	scores := data.Matrix{Rows: len(arrays["inverse_scores"]) / len(m.Values), Cols: len(m.Values), Data: arrays["inverse_scores"]}
	v.weights = data.Matrix{Rows: scores.Rows, Cols: len(v.freedom) * m.samples.Cols, Data: arrays["inverse_weights"]}
	if scores.CheckSamples(1) != nil || v.weights.CheckSamples(1) != nil || len(v.centre) != m.samples.Cols || len(gamma) != 1 ||
		data.FirstNonFinite(slices.Concat(v.centre, v.freedom, gamma)) >= 0 {
		return errors.New("the stored map back from the scores is damaged")
	}
	v.basis, m.inverse = newKernelBasis(Config{Kernel: Gaussian, Gamma: gamma[0]}, scores), v
	return nil
}
