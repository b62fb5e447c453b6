package monitor

import (
	"context"
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/kernflow/kernflow/internal/compute/alike"
	"github.com/kernflow/kernflow/internal/compute/vec"
	"github.com/kernflow/kernflow/numerics/internal/data"
)

// linear is a Gaussian model of the columns.
type linear struct {
	// A deviation of 0 leaves its column out: that column always scales to 0.
	mean, deviation []float64
	// precision is the inverse of the scaled columns' covariance, after ridge was added to its diagonal.
	precision data.Matrix
	ridge     float64
	drivers   []driver
	// covariance has neither the ridge nor the drivers' variances. It is not stored.
	covariance data.Matrix
}

const (
	// leastRidge keeps rounding in columns that repeat each other from counting as a fault.
	leastRidge = 1e-8
	// farthest bounds a scaled value, so that no sum overflows.
	farthest = 1e9
	// mostLinearRows are enough for a covariance.
	mostLinearRows = 20_000
)

var errNoVariation = errors.New("no sensor varies in the samples, so there is nothing normal to learn")

// fitLinear takes rows with gaps. It chooses the ridge if that is 0.
func fitLinear(ctx context.Context, x data.Matrix, ridge float64) (*linear, error) {
	l := &linear{mean: make([]float64, x.Cols), deviation: make([]float64, x.Cols), ridge: ridge}
	var values []float64
	for j := range x.Cols {
		if values = appendPresent(values[:0], x, j); !alike.Constant(values) {
			l.mean[j], l.deviation[j] = stat.MeanStdDev(values, nil)
		}
	}
	if data.FirstNonFinite(l.deviation) >= 0 {
		return nil, errors.New("a sensor varies too widely to square; express it in larger units")
	} else if slices.Max(l.deviation) == 0 {
		return nil, errNoVariation
	}
	x = spread(x, mostLinearRows)
	if ridge == 0 {
		if l.ridge = leastRidge; x.Rows < 3*x.Cols {
			l.ridge = 0.01
		}
	}
	// With gaps this is the EM algorithm: each round fills them with what the last round expects.
	rounds := 1
	if data.FirstNonFinite(l.scaled(x).Data) >= 0 {
		rounds = 12
	}
	var filled, covariance data.Matrix
	var err error
	for range rounds {
		if filled, covariance, err = l.expectedCovariance(ctx, x); err != nil {
			return nil, err
		} else if l.precision, err = inverse(covariance, l.ridge); err != nil {
			return nil, err
		}
	}
	if l.covariance = covariance; ridge > 0 {
		return l, nil
	} else if l.ridge, err = chooseRidge(ctx, filled); err != nil {
		return nil, err
	}
	l.precision, err = inverse(covariance, l.ridge)
	return l, err
}

// present returns a column without its gaps.
func present(x data.Matrix, j int) []float64 { return appendPresent(nil, x, j) }

func appendPresent(values []float64, x data.Matrix, j int) []float64 {
	values = slices.Grow(values, x.Rows)
	for i := range x.Rows {
		if v := x.Data[i*x.Cols+j]; !math.IsNaN(v) {
			values = append(values, v)
		}
	}
	return values
}

// scaled returns a scaled copy of x, in which NaN is a gap.
func (l *linear) scaled(x data.Matrix) data.Matrix {
	z := data.NewMatrix(x.Rows, x.Cols)
	for i := range x.Rows {
		row := z.Row(i)
		for j, v := range x.Row(i) {
			if l.deviation[j] > 0 && math.IsInf(v, 0) {
				row[j] = math.NaN()
			} else if l.deviation[j] > 0 {
				row[j] = min(max((v-l.mean[j])/l.deviation[j], -farthest), farthest)
			}
		}
	}
	return z
}

// filled returns a scaled copy of x without gaps.
func (l *linear) filled(x data.Matrix) data.Matrix {
	z := l.scaled(x)
	var g gaps
	for i := range z.Rows {
		l.fill(z.Row(i), &g)
	}
	return z
}

// residuals returns how far each value is from what the others of its row expect, in deviations of that.
func (l *linear) residuals(x data.Matrix) data.Matrix {
	z, pulls, scales := l.filled(x), make([]float64, x.Cols), make([]float64, x.Cols)
	for j := range scales {
		scales[j] = 1 / math.Sqrt(l.precision.Row(j)[j])
	}
	for i := range z.Rows {
		l.pull(pulls, z.Row(i), &gaps{})
		vec.Product(z.Row(i), pulls, scales)
	}
	return z
}

// expectedCovariance counts the uncertainty of each filled gap too. It moves the mean to that of the filled rows.
func (l *linear) expectedCovariance(ctx context.Context, x data.Matrix) (filled, covariance data.Matrix, err error) {
	filled, uncertainty := l.scaled(x), data.NewMatrix(x.Cols, x.Cols)
	var g gaps
	for i := range filled.Rows {
		l.fill(filled.Row(i), &g)
		for a, j := range g.columns {
			for b, k := range g.columns {
				uncertainty.Row(j)[k] += g.covariance.At(a, b)
			}
		}
	}
	shift := data.StatsOf(filled).Means()
	for i := range filled.Rows {
		vec.AddScaled(filled.Row(i), -1, shift)
	}
	for j, v := range shift {
		l.mean[j] += v * l.deviation[j]
	}
	if covariance, err = data.Multiply(ctx, filled.Transposed(), filled); err != nil {
		return filled, covariance, err
	}
	vec.AddScaled(covariance.Data, 1, uncertainty.Data)
	vec.Affine(covariance.Data, 1/float64(x.Rows-1), 0)
	return filled, covariance, nil
}

func inverse(covariance data.Matrix, ridge float64) (data.Matrix, error) {
	n := covariance.Rows
	ridged := mat.NewSymDense(n, slices.Clone(covariance.Data))
	for j := range n {
		ridged.SetSym(j, j, ridged.At(j, j)+ridge)
	}
	precision, ok := invert(ridged)
	if !ok {
		return data.Matrix{}, errors.New("the sensors' covariance cannot be inverted")
	}
	return data.Matrix{Rows: n, Cols: n, Data: mat.DenseCopyOf(precision).RawMatrix().Data}, nil
}

// invert returns zeros if a is not positive definite.
func invert(a *mat.SymDense) (_ *mat.SymDense, ok bool) {
	var factors mat.Cholesky
	inverse := mat.NewSymDense(a.SymmetricDim(), nil)
	if ok = factors.Factorize(a); ok {
		_ = factors.InverseTo(inverse) // only a warning of a condition number that the ridge bounds
	}
	return inverse, ok
}

// chooseRidge returns the ridge under which the last third of some centred rows is likeliest, given the others.
func chooseRidge(ctx context.Context, z data.Matrix) (float64, error) {
	known, held := z.Slice(0, z.Rows-z.Rows/3), z.Slice(z.Rows-z.Rows/3, z.Rows)
	scatter, err := data.Multiply(ctx, known.Transposed(), known)
	if err != nil {
		return 0, err
	}
	var eigen mat.EigenSym
	var axes mat.Dense
	if !eigen.Factorize(mat.NewSymDense(z.Cols, scatter.Data), true) {
		return 0, errors.New("the sensors' covariance has no eigenvalues")
	}
	eigen.VectorsTo(&axes)
	scores, err := data.Multiply(ctx, held, data.Matrix{Rows: z.Cols, Cols: z.Cols, Data: axes.RawMatrix().Data})
	if err != nil {
		return 0, err
	}
	vec.Product(scores.Data, scores.Data, scores.Data)
	best, least, weights := leastRidge, math.Inf(1), make([]float64, z.Cols)
	for ridge := leastRidge; ridge < 2; ridge *= 10 {
		loss := 0.0
		for k, value := range eigen.Values(nil) {
			weights[k] = 1 / (max(value, 0)/float64(known.Rows) + ridge)
			loss -= math.Log(weights[k])
		}
		// Student's tails keep one odd stretch of rows from choosing a ridge that hides small faults.
		const freedom = 8
		for i := range held.Rows {
			loss += float64(freedom+z.Cols) * math.Log1p(vec.Dot(scores.Row(i), weights)/freedom) / float64(held.Rows)
		}
		if loss < least {
			best, least = ridge, loss
		}
	}
	return best, nil
}

// gaps caches the algebra for one set of missing columns, as neighbouring rows tend to lack the same ones.
type gaps struct {
	columns []int
	// covariance is the conditional covariance of the missing columns, given the others.
	covariance *mat.SymDense
	// sensors has the conditional covariance of each sensor's own columns. It is nil until it is needed.
	sensors []*mat.SymDense
}

// fill gives the gaps of a scaled row their expected values, and updates g if the row lacks other columns than the last one.
func (l *linear) fill(z []float64, g *gaps) {
	var columns []int
	for j, v := range z {
		if math.IsNaN(v) {
			columns, z[j] = append(columns, j), 0
		}
	}
	if !slices.Equal(columns, g.columns) {
		*g = gaps{columns: columns}
		if l.precision.Data == nil && columns != nil {
			g.covariance = mat.NewSymDense(len(columns), nil)
		} else if columns != nil {
			g.covariance, _ = invert(l.block(columns))
		}
	}
	if l.precision.Data == nil || columns == nil {
		return
	}
	pulls := make([]float64, len(columns))
	for a, j := range columns {
		pulls[a] = vec.Dot(l.precision.Row(j), z)
	}
	for a, j := range columns {
		for b, pull := range pulls {
			z[j] -= g.covariance.At(a, b) * pull
		}
	}
}

func (l *linear) block(columns []int) *mat.SymDense {
	block := mat.NewSymDense(len(columns), nil)
	for a, j := range columns {
		for b, k := range columns[:a+1] {
			block.SetSym(a, b, l.precision.Row(j)[k])
		}
	}
	return block
}

// pull sets dst to the precision times a filled row, which is half the gradient of T², and returns T².
// Each gap adds 1 to T², as a reading would on average.
func (l *linear) pull(dst, z []float64, g *gaps) float64 {
	for j := range dst {
		dst[j] = vec.Dot(l.precision.Row(j), z)
	}
	return max(vec.Dot(dst, z), 0) + float64(len(g.columns))
}

// covarianceOf returns the conditional covariance of some columns, given all others that have a value.
func (l *linear) covarianceOf(columns []int, g *gaps) *mat.SymDense {
	block := l.block(columns)
	if g.columns != nil {
		links := mat.NewDense(len(columns), len(g.columns), nil)
		links.Apply(func(a, b int, _ float64) float64 { return l.precision.Row(columns[a])[g.columns[b]] }, links)
		var half, lost mat.Dense
		half.Mul(links, g.covariance)
		lost.Mul(&half, links.T())
		for a, j := range columns {
			for b, k := range columns[:a+1] {
				block.SetSym(a, b, block.At(a, b)-lost.At(a, b))
				if slices.Contains(g.columns, j) || slices.Contains(g.columns, k) {
					block.SetSym(a, b, 0)
				}
			}
			if slices.Contains(g.columns, j) {
				block.SetSym(a, a, 1) // its pull is 0, so any variance does
			}
		}
	}
	covariance, _ := invert(block)
	return covariance
}
