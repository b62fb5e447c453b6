package lwlr

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/kernflow/kernflow/numerics/internal/data"
)

// referenceFit follows the definition of LWLR with plain loops and gonum's SVD,
// and shares no code with the product.
type referenceFit struct {
	value  float64
	slopes []float64
	status data.Status
	// minSingular is the least singular value that counts in the rank, in units of the rank
	// tolerance, and nearRankLimit says that some singular value is near that tolerance.
	minSingular   float64
	nearRankLimit bool
}

type reference struct {
	data.Samples
	config             Config
	divisor, low, high []float64
}

// newReference scales by the rows of history, and answers from samples.
func newReference(history data.Matrix, samples data.Samples, config Config) *reference {
	r := &reference{Samples: samples, config: config}
	column := func(x data.Matrix, j int) []float64 { return mat.Col(nil, j, mat.NewDense(x.Rows, x.Cols, x.Data)) }
	for j := range samples.X.Cols {
		divisor, old, now := 1.0, column(history, j), column(samples.X, j)
		if config.Scale != data.ScaleNone && slices.Min(old) < slices.Max(old) {
			divisor = stat.StdDev(old, nil)
		}
		r.divisor, r.low, r.high = append(r.divisor, divisor), append(r.low, slices.Min(now)), append(r.high, slices.Max(now))
	}
	return r
}

func referenceWeight(kernel Shape, u float64) float64 {
	switch kernel {
	case Exponential:
		return math.Exp(-u)
	case Sharp:
		return math.Exp(-4 * u)
	case Tricube:
		return math.Pow(max(1-u*u*u, 0), 3)
	case Epanechnikov:
		return max(1-u*u, 0)
	}
	return math.Exp(-u * u / 2)
}

// weights returns the normalised weights and the bandwidth, or nil without support.
func (r *reference) weights(query []float64) ([]float64, float64) {
	distances := make([]float64, r.X.Rows)
	for i := range distances {
		for j, v := range r.X.Row(i) {
			diff := (v - query[j]) / r.divisor[j]
			distances[i] += diff * diff
		}
		distances[i] = math.Sqrt(distances[i])
	}
	h := r.config.Bandwidth
	tied := false
	if k := max(r.config.Neighbors, int(math.Floor(r.config.Span*float64(r.X.Rows)+1e-5))); k > 0 {
		h = slices.Sorted(slices.Values(distances))[k-1]
		tied = h == 0 || referenceWeight(r.config.Kernel, 1) == 0 && slices.Min(distances) > h*(1-1e-11)
	}
	w, sum, supported := make([]float64, len(distances)), 0.0, false
	for i, d := range distances {
		if !tied {
			w[i] = referenceWeight(r.config.Kernel, d/h)
		} else if d <= h*(1+1e-11) {
			w[i] = 1
		}
		// Only the ratios of the samples' own weights matter, so support rests on the kernel's.
		supported = supported || w[i] >= 1e-300 && r.Weight(i) > 0
		w[i] *= r.Weight(i)
		sum += w[i]
	}
	if !supported {
		return nil, h
	}
	for i := range w {
		w[i] /= sum
	}
	if r.config.Kernel == Sharp && !tied { // the unit of the rank test
		h /= 4
	}
	return w, h
}

// expand applies the polynomial's terms to one value for each varying feature.
func (r *reference) expand(of func(j int) float64) []float64 {
	terms := make([]float64, 0, len(r.divisor)+1)
	for j := range r.divisor {
		if r.low[j] < r.high[j] && r.config.Degree != Constant {
			terms = append(terms, of(j))
		}
	}
	for i, linear := 0, len(terms); r.config.Degree == Quadratic && i < linear; i++ {
		for j := i; j < linear; j++ {
			terms = append(terms, terms[i]*terms[j])
		}
	}
	return terms
}

func (r *reference) predict(query []float64) referenceFit {
	w, h := r.weights(query)
	if w == nil {
		return referenceFit{value: math.NaN(), status: data.NoSupport}
	}
	fit := referenceFit{slopes: make([]float64, len(query)), minSingular: math.Inf(1)}
	for j, v := range query {
		if v < r.low[j] || v > r.high[j] {
			fit.status = data.Extrapolated
		}
	}
	units := r.expand(func(j int) float64 { return min(cmp.Or(h, math.Inf(1)), (r.high[j]-r.low[j])/r.divisor[j]) })
	p := len(units)
	rows, sqrtWeights := make([][]float64, 0, len(w)), make([]float64, 0, len(w))
	mean := make([]float64, p+1)
	for i := range w {
		if w[i] > 1e-60 {
			row := append(r.expand(func(j int) float64 { return (r.X.Row(i)[j] - query[j]) / r.divisor[j] }), r.Y[i])
			for j, v := range row {
				mean[j] += w[i] * v
			}
			rows, sqrtWeights = append(rows, row), append(sqrtWeights, math.Sqrt(w[i]))
		}
	}
	fit.value = mean[p]
	if p == 0 {
		return fit
	}
	a, y := mat.NewDense(len(rows)+p, p, nil), mat.NewVecDense(len(rows)+p, nil)
	for i, row := range rows {
		for j := range p {
			a.Set(i, j, sqrtWeights[i]*(row[j]-mean[j]))
		}
		y.SetVec(i, sqrtWeights[i]*(row[p]-mean[p]))
	}
	var svd mat.SVD
	var inUnits mat.Dense
	inUnits.Apply(func(_, j int, v float64) float64 { return v / units[j] }, a)
	svd.Factorize(&inUnits, mat.SVDNone)
	rank := 0
	for _, s := range svd.Values(nil) {
		fit.nearRankLimit = fit.nearRankLimit || s > 1e-12 && s < 1e-6
		if s > 1e-7 {
			rank++
			fit.minSingular = s / 1e-7
		}
	}
	if rank < p {
		fit.status = data.RankDeficient
	}
	if r.config.Ridge > 0 {
		for j := range p {
			a.Set(len(rows)+j, j, math.Sqrt(r.config.Ridge))
		}
		rank = p
	}
	b := mat.NewVecDense(p, nil)
	if rank > 0 {
		svd.Factorize(a, mat.SVDThin)
		svd.SolveVecTo(b, y, rank)
	}
	fit.value -= mat.Dot(b, mat.NewVecDense(p, mean[:p]))
	term := 0
	for j := range query {
		if r.low[j] < r.high[j] {
			fit.slopes[j] = b.AtVec(term) / r.divisor[j]
			term++
		}
	}
	return fit
}
