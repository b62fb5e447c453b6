package fit

import (
	"maps"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/kernflow/kernflow/internal/compute/vec"
	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/internal/series"
)

// Planes are compared on this many of a group's newest samples, in contiguous folds.
const planeSamples, folds = 4000, 10

const (
	samplesPerTerm = 4
	// Neighbouring lags nearly repeat each other, so few samples need a ridge. This one is worth half a sample.
	planeRidge = 0.5
)

// planes cross-validates least squares on any choice of one group's columns.
type planes struct {
	rows int
	// columns has the target, a column of ones, and then the standardised numeric features, which places finds by name.
	columns [][]float64
	places  map[string]int
	// products caches the dot products of two columns, in each fold.
	products map[[2]int][folds]float64
	// sparse says that the samples are too few for whole planes with lags, so each plane takes only the columns that it needs.
	sparse bool
}

// newPlanes takes the samples that have all features but the lags, from the first that has the longest. A missing lag gets the mean.
func newPlanes(all series.Config, g column.Group) *planes {
	numeric := func(names ...[]string) []string {
		categories := column.NameSet(all.AllCategories())
		return slices.DeleteFunc(slices.Concat(names...), func(name string) bool { return categories[name] })
	}
	required := numeric([]string{all.Target}, all.Features, all.RecentLabels())
	names := numeric(required, all.Lagged(all.Features, all.Lags...))
	values, _ := column.Numbers(g.Rows, names) // a Joiner made them
	var rows []int
	for i := range g.Rows.Rows() {
		has := func(columns [][]float64) bool {
			return !slices.ContainsFunc(columns, func(c []float64) bool { return math.IsNaN(c[i] - c[i]) })
		}
		if has(values[:len(required)]) && (rows != nil || has(values[len(values)-1:])) {
			rows = append(rows, i)
		}
	}
	p := &planes{rows: len(rows), places: map[string]int{}, products: map[[2]int][folds]float64{}}
	const fewLags = 2
	p.sparse = p.rows/samplesPerTerm < len(required)+fewLags*len(numeric(all.Features))
	for j, name := range names {
		p.places[name], p.columns = len(p.columns), append(p.columns, standardised(values[j], rows))
		if j == 0 {
			p.columns = append(p.columns, slices.Repeat([]float64{1}, len(rows)))
		}
	}
	return p
}

func standardised(values []float64, rows []int) []float64 {
	var count, mean, squares float64
	for _, i := range rows {
		if x := values[i]; !math.IsNaN(x - x) {
			count++
			step := x - mean
			mean += step / count
			squares += step * (x - mean)
		}
	}
	scaled := make([]float64, len(rows))
	for at, i := range rows {
		if z := (values[i] - mean) / math.Sqrt(squares/count); !math.IsNaN(z - z) {
			scaled[at] = z
		}
	}
	return scaled
}

func (p *planes) product(a, b int) [folds]float64 {
	key := [2]int{min(a, b), max(a, b)}
	sums, known := p.products[key]
	for fold := 0; fold < folds && !known; fold++ {
		from, to := fold*p.rows/folds, (fold+1)*p.rows/folds
		sums[fold] = vec.Dot(p.columns[a][from:to], p.columns[b][from:to])
	}
	p.products[key] = sums
	return sums
}

// terms lists the columns of a config's plane, and then the target. It is nil for more features than the samples can bear.
func (p *planes) terms(c series.Config) []int {
	const mostTerms = 300
	terms := []int{1}
	for _, name := range slices.Concat(c.Features, c.Derived()) {
		if place, ok := p.places[name]; ok {
			terms = append(terms, place)
		}
	}
	if !p.sparse && len(terms) > min(p.rows/samplesPerTerm, mostTerms) {
		return nil
	}
	return append(terms, 0)
}

// grams returns the products of some columns in each fold, and in all.
func (p *planes) grams(terms []int) (inFold [folds]*mat.SymDense, total *mat.SymDense) {
	total = mat.NewSymDense(len(terms), nil)
	for fold := range inFold {
		inFold[fold] = mat.NewSymDense(len(terms), nil)
	}
	for i, a := range terms {
		for j, b := range terms[:i+1] {
			for fold, sum := range p.product(a, b) {
				inFold[fold].SetSym(i, j, sum)
				total.SetSym(i, j, total.At(i, j)+sum)
			}
		}
	}
	return inFold, total
}

// errorWeights fits the last column on the others, without the held rows. It returns the weights that sum the columns to the error, or nil.
func errorWeights(total, held *mat.SymDense) *mat.VecDense {
	n := total.SymmetricDim() - 1
	gram, moments, weights := mat.NewSymDense(n, nil), mat.NewVecDense(n, nil), mat.NewVecDense(n+1, nil)
	for i := range n {
		for j := range i + 1 {
			gram.SetSym(i, j, total.At(i, j)-held.At(i, j))
		}
		gram.SetSym(i, i, gram.At(i, i)+planeRidge)
		moments.SetVec(i, total.At(i, n)-held.At(i, n))
	}
	var factor mat.Cholesky
	if !factor.Factorize(gram) || factor.SolveVecTo(weights.SliceVec(0, n).(*mat.VecDense), moments) != nil {
		return nil
	}
	weights.SetVec(n, -1)
	return weights
}

// errors returns a plane's values less the targets, or nil if there is no such plane.
func (p *planes) errors(terms []int) []float64 {
	if terms == nil {
		return nil
	} else if p.sparse {
		return p.sparseErrors(terms, 0, 0)
	}
	_, total := p.grams(terms)
	weights := errorWeights(total, mat.NewSymDense(len(terms), nil))
	if weights == nil {
		return nil
	}
	errors := make([]float64, p.rows)
	for i, term := range terms {
		floats.AddScaled(errors, weights.AtVec(i), p.columns[term])
	}
	return errors
}

// sparseErrors is errors for a fit without some held rows. It adds the best column for as long as that gains more than the best of so many would by chance.
func (p *planes) sparseErrors(terms []int, from, to int) []float64 {
	const mostChosen = 20
	dot := func(a, b []float64) float64 { return vec.Dot(a[:from], b[:from]) + vec.Dot(a[to:], b[to:]) }
	terms, rows := terms[:len(terms)-1], p.rows-(to-from)
	errors := floats.ScaleTo(make([]float64, p.rows), -1, p.columns[0])
	// The axes are the chosen columns, made orthonormal. squares and products are of what they leave of each column.
	var axes [][]float64
	squares, products := make([]float64, len(terms)), make([]float64, len(terms))
	for j, term := range terms {
		squares[j], products[j] = dot(p.columns[term], p.columns[term]), dot(p.columns[term], errors)
	}
	chance := 2 * math.Log(float64(len(terms))) / float64(rows)
	for best := 0; best >= 0 && len(axes) < min(rows/samplesPerTerm, mostChosen); {
		axis := slices.Clone(p.columns[terms[best]])
		for _, earlier := range axes {
			vec.AddScaled(axis, -dot(axis, earlier), earlier)
		}
		vec.Affine(axis, 1/math.Sqrt(dot(axis, axis)), 0)
		step := dot(axis, errors)
		vec.AddScaled(errors, -step, axis)
		axes, best = append(axes, axis), -1
		most := chance * dot(errors, errors)
		for j, term := range terms {
			along := dot(axis, p.columns[term])
			squares[j], products[j] = squares[j]-along*along, products[j]-along*step
			if gain := products[j] * products[j] / (squares[j] + planeRidge); gain > most && squares[j] > planeRidge/100 {
				best, most = j, gain
			}
		}
	}
	return errors
}

// tameUpsets moves the targets that lie far from a config's plane towards it.
func (p *planes) tameUpsets(c series.Config) {
	errors := p.errors(p.terms(c))
	if errors == nil {
		return
	}
	// These bounds keep 99% of normal errors.
	sorted := slices.Sorted(slices.Values(errors))
	low, high := sorted[p.rows/10], sorted[p.rows-1-p.rows/10]
	low, high = low-(high-low)/2, high+(high-low)/2
	for i, e := range errors {
		p.columns[0][i] += e - min(max(e, low), high)
	}
	maps.DeleteFunc(p.products, func(pair [2]int, _ [folds]float64) bool { return pair[0] == 0 })
}

// losses has that of each fold, predicted from the others. It is nil if there is no such plane.
func (p *planes) losses(c series.Config) (all losses) {
	const rounding = 1e-9
	terms := p.terms(c)
	if terms == nil {
		return nil
	}
	if p.sparse {
		// The real model gets every column. This is about how far they swell a whole plane's error, and stays finite where that does not.
		share := float64(len(terms)) / float64(p.rows)
		swelling := share + share*share
		for fold := range folds {
			from, to := fold*p.rows/folds, (fold+1)*p.rows/folds
			held := p.sparseErrors(terms, from, to)[from:to]
			all = append(all, math.Log(vec.Dot(held, held)/float64(to-from)+rounding)+swelling)
		}
		return all
	}
	inFold, total := p.grams(terms)
	for _, held := range inFold {
		weights := errorWeights(total, held)
		if weights == nil {
			return nil
		}
		all = append(all, math.Log(mat.Inner(weights, held, weights)/held.At(0, 0)+rounding))
	}
	return all
}
