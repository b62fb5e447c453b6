package fit

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/kernflow/kernflow/internal/compute/vec"
	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/internal/series"
)

const (
	// Each lag up to everyLag is tried, and longer ones in growing steps up to longestLag, while their columns are at most mostColumns.
	everyLag, longestLag, mostColumns = 60, 360, 3000
	mostLags, mostRecent              = 6, 4
	// Planes are compared on this many of a group's newest samples, in contiguous folds.
	planeSamples, folds = 4000, 5
)

// chooseLags adds, one at a time, the lag or the recent labels that help a plane most, as planes are cheap enough to try them all.
// A replay of the real model then decides whether they stay.
func chooseLags(ctx context.Context, c Config, none trial, h Data, groups []column.Group) (trial, error) {
	all := c
	all.Join.Lags = candidateLags(all.Join, groups[0])
	if all.Join.Recent == 0 {
		all.Join.Recent = mostRecent
	}
	if all.Join.CheckNames() != nil {
		return none, nil //nolint:nilerr // the table has lags of its own
	}
	wide, err := rejoin(ctx, all, h, groups, planeSamples)
	if err != nil {
		return none, err
	}
	var planes []*planes
	for _, g := range wide {
		if p := newPlanes(all.Join, g); p.rows >= leastSamples {
			planes = append(planes, p)
		}
	}
	if c.Join = selectLags(ctx, c.Join, all.Join, planes); slices.Equal(c.Join.Derived(), none.Join.Derived()) {
		return none, nil
	}
	if groups, err = rejoin(ctx, c, h, groups, trialSamples); err != nil {
		return none, err
	} else if t := runTrial(ctx, c, groups); t.squaredError < worthwhile*none.squaredError {
		return t, nil
	}
	return none, nil
}

func candidateLags(join series.Config, g column.Group) (lags []int) {
	numbers := column.Floats(g.Rows, series.RowColumn)
	rows := int(slices.Max(numbers) - slices.Min(numbers))
	if join.By+join.ByTag != "" {
		rows = min(rows, max(g.Rows.Rows(), 8*everyLag)) // other groups' rows have numbers in between
	}
	for lag := 1; lag <= min(longestLag, rows/8) && (len(lags)+1)*len(join.Features) <= mostColumns; lag++ {
		if lag <= everyLag || lag >= lags[len(lags)-1]*16/15 {
			lags = append(lags, lag)
		}
	}
	return lags
}

// rejoin returns the newest samples of some groups, with the features of another config.
func rejoin(ctx context.Context, c Config, h Data, groups []column.Group, most int) ([]column.Group, error) {
	first := map[string]int64{}
	for _, g := range groups {
		numbers := column.Floats(g.Rows, series.RowColumn)
		first[g.Name] = int64(slices.Min(numbers[max(len(numbers)-most, 0):]))
	}
	samples, _, err := h.Join(ctx, c.Join, func(group string, row int64) bool {
		from, wanted := first[group]
		return wanted && row >= from
	})
	if err != nil {
		return nil, err
	}
	return c.trialGroups(samples)
}

// selectLags adds to the given config some of the lags and recent labels of all.
func selectLags(ctx context.Context, given, all series.Config, groups []*planes) series.Config {
	loss := func(c series.Config) (sum float64) {
		for _, p := range groups {
			sum += math.Log(p.squaredError(c)) / float64(len(groups))
		}
		return sum
	}
	chosen, least := given, loss(given)
	for ctx.Err() == nil {
		var options []series.Config
		for recent := chosen.Recent + 1; recent <= all.Recent; recent++ {
			options = append(options, chosen)
			options[len(options)-1].Recent = recent
		}
		for _, lag := range all.Lags {
			if len(chosen.Lags) < mostLags && !slices.Contains(chosen.Lags, lag) {
				options = append(options, chosen)
				options[len(options)-1].Lags = slices.Sorted(slices.Values(append(slices.Clip(chosen.Lags), lag)))
			}
		}
		bar := least + math.Log(worthwhile)
		for _, option := range options {
			if l := loss(option); l < min(bar, least) {
				chosen, least = option, l
			}
		}
		if least >= bar {
			break
		}
	}
	return chosen
}

// planes cross-validates least squares on any choice of one group's columns.
type planes struct {
	rows int
	// columns has the target, a column of ones, and then the standardised numeric features, which places finds by name.
	columns [][]float64
	places  map[string]int
	// products caches the dot products of two columns, in each fold.
	products map[[2]int][folds]float64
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

// squaredError is that of each fold, predicted from the others. It is +Inf for more features than the samples can bear.
func (p *planes) squaredError(c series.Config) float64 {
	const ridge, samplesPerTerm, mostTerms, rounding = 1e-6, 4, 300, 1e-9
	terms := []int{1}
	for _, name := range slices.Concat(c.Features, c.Derived()) {
		if place, ok := p.places[name]; ok {
			terms = append(terms, place)
		}
	}
	n := len(terms)
	if n > min(p.rows/samplesPerTerm, mostTerms) {
		return math.Inf(1)
	}
	// The target is the last column of these.
	terms = append(terms, 0)
	inFold, total := make([]*mat.SymDense, folds), mat.NewSymDense(n+1, nil)
	for fold := range inFold {
		inFold[fold] = mat.NewSymDense(n+1, nil)
	}
	for i, a := range terms {
		for j, b := range terms[:i+1] {
			for fold, sum := range p.product(a, b) {
				inFold[fold].SetSym(i, j, sum)
				total.SetSym(i, j, total.At(i, j)+sum)
			}
		}
	}
	var squares float64
	for _, held := range inFold {
		gram, moments, residual := mat.NewSymDense(n, nil), mat.NewVecDense(n, nil), mat.NewVecDense(n+1, nil)
		for i := range n {
			for j := range i + 1 {
				gram.SetSym(i, j, total.At(i, j)-held.At(i, j))
			}
			gram.SetSym(i, i, gram.At(i, i)+ridge*float64(p.rows))
			moments.SetVec(i, total.At(i, n)-held.At(i, n))
		}
		var factor mat.Cholesky
		if !factor.Factorize(gram) || factor.SolveVecTo(residual.SliceVec(0, n).(*mat.VecDense), moments) != nil {
			return math.Inf(1)
		}
		residual.SetVec(n, -1)
		squares += mat.Inner(residual, held, residual)
	}
	return squares/float64(p.rows) + rounding
}
