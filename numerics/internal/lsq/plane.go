package lsq

import (
	"context"
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/kernflow/kernflow/internal/compute/parallel"
	"github.com/kernflow/kernflow/internal/compute/record"
	"github.com/kernflow/kernflow/internal/compute/vec"
	"github.com/kernflow/kernflow/numerics/internal/data"
)

// planeRankTolerance is like RankTolerance, for a plane's features at unit standard deviation.
const planeRankTolerance = 1e-12

// Plane is an ordinary least-squares fit. It keeps a triangular factor in place of the samples, and never changes.
type Plane struct {
	factor
	// Slopes are in the features' own units, and atCentre is the value at the scaling's centre.
	Slopes   []float64
	atCentre float64
	status   data.Status
	// varying lists the features that are not constant, and qr is their factor, for weights that sum to 1.
	varying []int
	qr      []float64
	// residual and total are the weighted mean squares about the plane and about the mean.
	residual, total float64
	// Freedom is the residuals' degrees of freedom.
	Freedom int
}

// factor is all that least squares needs to know of its samples.
type factor struct {
	Scaling      data.Scaling
	targetCentre float64
	// Count is the number of samples, and nonzero that of those with a weight above 0.
	Count, nonzero int
	Weighted       bool
	extent         data.Extent // of the raw samples
	// r is the triangular factor of the columns 1, scaled features and centred target.
	r []float64
}

// Fit checks the samples, and centres them on their own means whatever the scale.
func Fit(ctx context.Context, samples data.Samples, scale data.Scale) (*Plane, error) {
	if err := samples.Check(2); err != nil {
		return nil, err
	}
	stats := data.StatsOf(samples.X)
	scaling, err := stats.Scaling(scale)
	if err != nil {
		return nil, err
	}
	return about(samples, stats.Centring(scaling.Divisor)).Add(ctx, samples)
}

// about returns an empty factor that is ready for the samples.
func about(samples data.Samples, scaling data.Scaling) *factor {
	return &factor{
		Scaling: scaling, targetCentre: data.Mean(samples.Y),
		extent: data.Extent{Low: samples.X.Row(0), High: samples.X.Row(0)}, Weighted: samples.Weights != nil,
	}
}

// Add returns a new plane that also counts the given checked samples.
func (f factor) Add(ctx context.Context, samples data.Samples) (*Plane, error) {
	return f.add(ctx, NewQR(f.Scaling.Features()), samples)
}

func (f factor) add(ctx context.Context, t *QR, samples data.Samples) (*Plane, error) {
	if err := f.count(ctx, t, samples); err != nil {
		return nil, err
	}
	if f.nonzero == 0 {
		return nil, errors.New("every sample in the window has the weight 0")
	}
	if !(vec.Dot(f.r, f.r) <= math.MaxFloat64) {
		return nil, errors.New("the samples vary too widely to square; express the features and the target in larger units")
	}
	return f.solve(), nil
}

// count takes in the samples, and leaves alone the slices that f shares with other factors. t is scratch space.
func (f *factor) count(ctx context.Context, t *QR, samples data.Samples) error {
	features := f.Scaling.Features()
	t.Reset()
	copy(t.R, f.r)
	low, high := slices.Clone(f.extent.Low), slices.Clone(f.extent.High)
	for from := 0; from < len(samples.Y); from += ChunkRows {
		if err := ctx.Err(); err != nil {
			return err
		}
		rows := min(ChunkRows, len(samples.Y)-from)
		in := t.NextRows(rows)
		for i := range rows {
			in.Data[i], in.Data[(features+1)*in.Stride+i] = 1, samples.Y[from+i]-f.targetCentre
			for j, v := range samples.X.Row(from + i) {
				in.Data[(j+1)*in.Stride+i] = v
			}
		}
		for j := range features {
			column := in.Data[(j+1)*in.Stride:][:rows]
			low[j], high[j] = min(low[j], vec.Min(column)), max(high[j], vec.Max(column))
			if centre, slack := f.Scaling.Centre[j], f.Scaling.Slack; slack != nil && slack[j] > 0 {
				low[j], high[j] = min(low[j], centre-slack[j]), max(high[j], centre+slack[j])
				for i, v := range column {
					column[i] = f.Scaling.Centred(j, v)
				}
			} else {
				vec.SubScalar(column, column, centre)
			}
			vec.Affine(column, 1/f.Scaling.Divisor[j], 0)
		}
		f.nonzero += rows
		if f.Weighted {
			f.nonzero -= floats.Count(func(w float64) bool { return w == 0 }, samples.Weights[from:from+rows])
			copy(in.Data, samples.Weights[from:from+rows])
			vec.Sqrt(in.Data[:rows])
			for j := 1; j <= features+1; j++ {
				vec.Product(in.Data[j*in.Stride:][:rows], in.Data[j*in.Stride:], in.Data)
			}
		}
		t.Update(rows)
	}
	f.r, f.extent, f.Count = slices.Clone(t.R), data.Extent{Low: low, High: high}, f.Count+len(samples.Y)
	return nil
}

// TotalWeight is the sum of the weights.
func (f factor) TotalWeight() float64 { return f.r[0] * f.r[0] }

func (f factor) solve() *Plane {
	p := &Plane{factor: f, Slopes: make([]float64, f.Scaling.Features())}
	t, features, deviations := f.varyingPart()
	p.varying, p.qr, p.Freedom = features, t.R, f.nonzero-1-t.Terms
	for i := 1; i < t.size; i++ {
		p.residual = t.At(i-1, t.Terms) * t.At(i-1, t.Terms)
		p.total += p.residual
	}
	// QR judges rank by RankTolerance times a unit, so shrink the units to get the plane's tolerance.
	units := slices.Clone(deviations)
	vec.Affine(units, planeRankTolerance/RankTolerance, 0)
	if !t.clearlyFullRank(units) {
		if rank := t.svdRank(units); rank < t.Terms {
			p.status = data.RankDeficient
			t.removeNullSpace(deviations, rank)
			p.residual, p.Freedom = p.residual+t.At(t.Terms, t.Terms)*t.At(t.Terms, t.Terms), f.nonzero-1-rank
		}
	}
	p.atCentre = f.targetCentre + t.backSubstitute()
	for i, j := range features {
		p.Slopes[j] = t.B[i] / f.Scaling.Divisor[j]
	}
	return p
}

// varyingPart returns the factor, for weights that sum to 1, of the features
// that vary, and their deviations. A constant feature has only zeros in its row and column.
func (f factor) varyingPart() (t *QR, features []int, deviations []float64) {
	size, kept := f.Scaling.Features()+2, []int{0}
	for j := 1; j < size-1; j++ {
		squares := 0.0
		for i := 1; i <= j; i++ {
			squares += f.r[i*size+j] * f.r[i*size+j]
		}
		if squares > 0 {
			kept, features = append(kept, j), append(features, j-1)
			deviations = append(deviations, math.Sqrt(squares/f.TotalWeight()))
		}
	}
	kept = append(kept, size-1)
	t = NewQR(len(features))
	for i, row := range kept {
		for j, column := range kept {
			t.R[i*t.size+j] = f.r[row*size+column] / f.r[0]
		}
	}
	return t, features, deviations
}

// Save adds the factor, without its scaling, to the arrays of a model file.
func (f factor) Save(arrays record.Arrays) {
	arrays["factor"], arrays["low"], arrays["high"] = f.r, f.extent.Low, f.extent.High
	arrays["count"], arrays["target_centre"] = []float64{float64(f.Count)}, []float64{f.targetCentre}
	if f.Weighted {
		arrays["weighing"] = []float64{float64(f.nonzero)}
	}
}

// Load is the inverse of Save.
func Load(arrays record.Arrays, scaling data.Scaling) (*Plane, error) {
	r, low, high, count, target := arrays["factor"], arrays["low"], arrays["high"], arrays["count"], arrays["target_centre"]
	nonzero, weighted := arrays["weighing"]
	if !weighted {
		nonzero = count
	}
	features := scaling.Features()
	if len(r) != (features+2)*(features+2) || len(low) != features || len(high) != features || len(count) != 1 || len(target) != 1 ||
		data.FirstNonFinite(slices.Concat(r, low, high, target)) >= 0 || !(count[0] >= 2 && count[0] < 1<<53) ||
		len(nonzero) != 1 || !(nonzero[0] >= 1 && nonzero[0] <= count[0]) || r[0] == 0 {
		return nil, errors.New("the stored least-squares factor is damaged")
	}
	return factor{
		Scaling: scaling, targetCentre: target[0], Count: int(count[0]), nonzero: int(nonzero[0]), Weighted: weighted,
		extent: data.Extent{Low: low, High: high}, r: r,
	}.solve(), nil
}

// ValueAt evaluates the plane from its centre, so that a large offset in a feature costs no precision.
func (p *Plane) ValueAt(row []float64) float64 {
	sum, centre, row := 0.0, p.Scaling.Centre[:len(p.Slopes)], row[:len(p.Slopes)]
	for j, slope := range p.Slopes {
		sum += slope * (row[j] - centre[j])
	}
	return p.atCentre + sum
}

// Predict answers each row of queries.
func (p *Plane) Predict(ctx context.Context, queries data.Matrix, want data.Outputs) (*data.Predictions, error) {
	const numbersPerChunk = 1 << 16
	want.Diagnostics = false
	out, err := data.NewPredictions(len(p.Slopes), queries, want)
	if err != nil {
		return nil, err
	}
	t := 0.0
	if want.Interval > 0 {
		t = data.StudentT(want.Interval, float64(p.Freedom))
	}
	return out, parallel.Chunks(ctx, queries.Rows, numbersPerChunk/queries.Cols+1, func() func(from, to int) {
		scratch := make([]float64, queries.Cols+1)
		return func(from, to int) {
			inside := p.extent.ContainsAll(queries.Slice(from, to))
			for i := from; i < to; i++ {
				p.answer(out, i, queries.Row(i), inside)
				if want.Interval > 0 && out.Status[i] != data.InvalidInput {
					out.SetInterval(i, p.Variance(), p.Leverage(queries.Row(i), scratch)/float64(p.nonzero), t)
				}
			}
		}
	})
}

// answer may be told that the query is inside the samples' range.
func (p *Plane) answer(out *data.Predictions, i int, query []float64, inside bool) {
	// A feature that is not finite spoils the value even under a slope of 0.
	value, status := p.ValueAt(query), p.status
	if !(math.Abs(value) <= math.MaxFloat64) {
		out.SetMissing(i, data.InvalidInput)
		return
	}
	if status == data.OK && !inside && !p.extent.Contains(query) {
		status = data.Extrapolated
	}
	out.Value[i], out.Status[i] = value, status
	if out.Slopes.Cols > 0 {
		copy(out.Slopes.Row(i), p.Slopes)
	}
}

// RSquared is the share of the target's variance that the plane explains.
func (p *Plane) RSquared() float64 { return 1 - p.residual/p.total }

// StdErrors returns the intercept's and then each slope's, or NaN where the samples do not fix one.
func (p *Plane) StdErrors() []float64 {
	features := len(p.Slopes)
	stdErrors := slices.Repeat([]float64{math.NaN()}, features+1)
	if p.status == data.RankDeficient {
		return stdErrors
	}
	scale, x := p.Variance()/float64(p.nonzero), make([]float64, features+1)
	stdErrors[0] = math.Sqrt(scale * p.Leverage(make([]float64, features), x))
	for k, j := range p.varying {
		clear(x)
		x[k+1] = 1 / p.Scaling.Divisor[j]
		stdErrors[j+1] = math.Sqrt(scale * p.solvedNorm2(x))
	}
	return stdErrors
}

// Variance estimates that of the noise, for a sample of mean weight.
func (p *Plane) Variance() float64 {
	if p.Freedom < 1 {
		return math.NaN()
	}
	return p.residual * float64(p.nonzero) / float64(p.Freedom)
}

// Leverage returns n times a row's leverage: 1 at the samples' mean, and more away from it.
func (p *Plane) Leverage(row, scratch []float64) float64 {
	scratch[0] = 1
	for k, j := range p.varying {
		scratch[k+1] = (row[j] - p.Scaling.Centre[j]) / p.Scaling.Divisor[j]
	}
	return p.solvedNorm2(scratch)
}

// solvedNorm2 returns ‖R⁻ᵀx‖², and changes x.
func (p *Plane) solvedNorm2(x []float64) float64 {
	size := len(p.varying) + 2
	x = x[:size-1]
	for i := range x {
		x[i] /= p.qr[i*size+i]
		vec.AddScaled(x[i+1:], -x[i], p.qr[i*size+i+1:])
	}
	return vec.Dot(x, x)
}
