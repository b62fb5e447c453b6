package monitor

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/kernflow/kernflow/internal/compute/vec"
	"github.com/kernflow/kernflow/numerics/internal/data"
)

// A driver is a column that will go further than its variance in the normal data says: one that wanders, or that seldom leaves its rest.
// T² allows it that much more variance, and the kernel PCA does not see it. The columns that follow it must still do so.
type driver struct {
	column int
	// loading is how far each scaled column moves with it. Its own is 1, and that of earlier drivers 0.
	loading  []float64
	variance float64
	// Beyond unseen, if that is not 0, the column is in a state of which the fit has had few rows. The kernel PCA does not judge it.
	unseen float64
}

const (
	// A column wanders if the means of its quarters hold over wanderShare of its variance, and it has crossed its range at most mostCrossings times.
	wanderShare, mostCrossings = 0.25, 4
	// wanderVariance times its slow variance lets it go about six times as far as it did. More would hide jumps.
	wanderVariance = 40
	// T² is divided by unseenDoubt in a state whose relations were learned from a few rows.
	unseenDoubt = 3
	// slowBlocks is the number of means that stand for a column's slow part.
	slowBlocks = 16
	// nothing is the variance of a scaled column that only repeats others.
	nothing = 1e-12
)

func blockMeans(values []float64, blocks int) []float64 {
	means := make([]float64, blocks)
	for b := range means {
		means[b] = data.Mean(values[b*len(values)/blocks : (b+1)*len(values)/blocks])
	}
	return means
}

// slowShare is the share of the variance that the means of the quarters hold.
func slowShare(values []float64) float64 {
	if whole := stat.PopVariance(values, nil); whole > 0 && len(values) >= 3*slowBlocks {
		return stat.PopVariance(blockMeans(values, 4), nil) / whole
	}
	return 0
}

// wanders reports whether values change too slowly to have shown their range. A cycle that has come round a few times has.
func wanders(values []float64) bool {
	if slowShare(values) <= wanderShare {
		return false
	}
	means := blockMeans(values, 2*slowBlocks)
	centre, deviation := stat.PopMeanStdDev(means, nil)
	side, crossings := 0.0, 0
	for _, v := range means {
		if now := math.Copysign(1, v-centre); math.Abs(v-centre) > 0.7*deviation && now != side {
			side, crossings = now, crossings+1
		}
	}
	return crossings-1 <= mostCrossings
}

// wanderer returns the driver of a column that wanders as values do. The fewer independent values they hold, the wider it is.
func wanderer(j, columns int, values []float64) driver {
	share := slowShare(values)
	d := driver{column: j, loading: make([]float64, columns), variance: wanderVariance * share * stat.PopVariance(values, nil)}
	d.loading[j] = 1
	return d
}

// steady takes the drivers' parts out of a filled row.
func (l *linear) steady(z []float64) {
	for _, d := range l.drivers {
		vec.AddScaled(z, -z[d.column], d.loading)
	}
}

func (l *linear) inUnseenState(z []float64) bool {
	return slices.ContainsFunc(l.drivers, func(d driver) bool { return d.unseen > 0 && math.Abs(z[d.column]) > d.unseen })
}

func (l *linear) drives(j int) bool {
	return slices.ContainsFunc(l.drivers, func(d driver) bool { return d.column == j })
}

// findDrivers gives l the drivers of its samples, and returns the columns that wander. Those that have levels cannot.
func (l *linear) findDrivers(samples *period, hasLevels []bool) (wandering []int, err error) {
	// Evenly spaced rows show what is slow, and those of rare states are all needed.
	const mostRows = 4000
	var picked []int
	for i, every := 0, samples.Rows/mostRows+1; i < samples.Rows; i++ {
		if i%every == 0 || samples.states.active[i] && len(picked) < 2*mostRows*(i+1)/samples.Rows+mostRows {
			picked = append(picked, i)
		}
	}
	x := samples.Pick(picked)
	whole := l.filled(x).Transposed()
	columns := data.Matrix{Rows: whole.Rows, Cols: whole.Cols, Data: slices.Clone(whole.Data)}
	for k, j := range samples.states.columns {
		var rows []int
		for _, i := range samples.states.rows[k] {
			if at, ok := slices.BinarySearch(picked, i); ok {
				rows = append(rows, at)
			}
		}
		const fewRows = 50
		l.addRareState(columns, j, rows, meanSquare(whole.Row(j), rows), len(samples.states.rows[k])*min(samples.Rows, mostKernelRows) < fewRows*samples.Rows)
	}
	wandering = l.addWanderers(columns, hasLevels)
	if err := l.widen(); err != nil {
		return nil, err
	}
	// A sensor can also wander away from what the others expect, under a load that hides it. Then the residuals of those others
	// wander too, so the rule is stricter, and takes one at a time.
	const hiddenShare, mostHidden = 0.5, 8
	for range mostHidden {
		residuals, worst, share := l.residuals(x).Transposed(), -1, hiddenShare
		for j := range residuals.Rows {
			if own := slowShare(residuals.Row(j)); own > share && l.deviation[j] > 0 && !l.drives(j) && !hasLevels[j] && wanders(residuals.Row(j)) {
				worst, share = j, own
			}
		}
		if worst < 0 {
			break
		}
		d := wanderer(worst, x.Cols, residuals.Row(worst))
		d.variance /= l.precision.Row(worst)[worst]
		l.drivers, wandering = append(l.drivers, d), append(wandering, worst)
		if err := l.widen(); err != nil {
			return nil, err
		}
	}
	return wandering, nil
}

// addRareState makes the rows in which column j leaves its rest as likely as any, and takes its part out of all columns.
// Of a pump's second sensor the first leaves only noise, so height is the mean square that the whole column has in those rows.
func (l *linear) addRareState(columns data.Matrix, j int, rows []int, height float64, few bool) {
	own := slices.Clone(columns.Row(j))
	vec.Affine(own, 1, -data.Mean(own))
	squares := vec.Dot(own, own)
	if squares < nothing*float64(len(own)) || rows == nil {
		return
	}
	d := driver{column: j, loading: make([]float64, columns.Rows), variance: meanSquare(own, rows)}
	if few {
		d.unseen = math.Sqrt(height) / 2
	}
	for k := range d.loading {
		d.loading[k] = vec.Dot(columns.Row(k), own) / squares
		vec.AddScaled(columns.Row(k), -d.loading[k], own)
	}
	d.loading[j], l.drivers = 1, append(l.drivers, d)
	if few { // a few runs have not shown how its reading varies by itself
		const slack = 0.05
		alone := driver{column: j, loading: make([]float64, columns.Rows), variance: slack * slack * height}
		alone.loading[j], l.drivers = 1, append(l.drivers, alone)
	}
}

func meanSquare(values []float64, rows []int) (mean float64) {
	for _, i := range rows {
		mean += values[i] * values[i] / float64(len(rows))
	}
	return mean
}

// addWanderers takes the slowest columns first. Each may follow those before it, and is a driver if what is left of it wanders.
func (l *linear) addWanderers(columns data.Matrix, hasLevels []bool) (wandering []int) {
	shares := make([]float64, columns.Rows)
	for j := range shares {
		if stat.PopVariance(columns.Row(j), nil) > nothing {
			shares[j] = slowShare(columns.Row(j))
		}
	}
	first := len(l.drivers)
	var slowParts [][]float64
	for _, j := range vec.Largest(len(shares), len(shares), func(j int) float64 { return shares[j] }) {
		if shares[j] == 0 {
			continue
		}
		values := columns.Row(j)
		wandered := wanders(values)
		for k, slope := range follow(blockMeans(values, slowBlocks), slowParts) {
			if d := l.drivers[first+k]; slope != 0 {
				d.loading[j] = slope
				vec.AddScaled(values, -slope, columns.Row(d.column))
			}
		}
		if hasLevels[j] {
			continue
		}
		still := stat.PopVariance(values, nil) > nothing && (wanders(values) || wandered && slowShare(values) > wanderShare)
		if still {
			l.drivers, slowParts = append(l.drivers, wanderer(j, len(shares), values)), append(slowParts, blockMeans(values, slowBlocks))
		}
		if still || wandered {
			wandering = append(wandering, j)
		}
	}
	return wandering
}

// follow returns the slopes of y on up to three of some series, or nil. Any two slow series look related,
// so each half of y must be foretold by the slopes of its other half.
func follow(y []float64, series [][]float64) []float64 {
	const most, mostLeft, gain = 3, 0.25, 0.5
	var chosen []int
	var xs [][]float64
	half, whole := len(y)/2, stat.PopVariance(y, nil)*float64(len(y))
	least := math.Inf(1)
	for range most {
		best, bar := -1, gain*least
		for k, x := range series {
			if slices.Contains(chosen, k) {
				continue
			}
			tried, left := append(slices.Clip(xs), x), 0.0
			for _, from := range []int{0, half} {
				_, errors := regress(y, tried, from, from+half)
				left += vec.Dot(errors[half-from:][:half], errors[half-from:][:half])
			}
			if left < bar {
				best, bar = k, left
			}
		}
		if best < 0 {
			break
		}
		chosen, xs, least = append(chosen, best), append(xs, series[best]), bar
	}
	if !(least < mostLeft*whole) {
		return nil
	}
	fitted, _ := regress(y, xs, 0, len(y))
	slopes := make([]float64, len(series))
	for at, k := range chosen {
		slopes[k] = fitted[at]
	}
	return slopes
}

// regress fits y to xs by least squares on some rows, and returns the slopes and the errors of all rows.
func regress(y []float64, xs [][]float64, from, to int) (slopes, errors []float64) {
	centred := func(values []float64) []float64 {
		values = slices.Clone(values)
		vec.Affine(values, 1, -data.Mean(values[from:to]))
		return values
	}
	errors, xs = centred(y), slices.Clone(xs)
	scatter, products := data.NewMatrix(len(xs), len(xs)), make([]float64, len(xs))
	for a := range xs {
		xs[a] = centred(xs[a])
		products[a] = vec.Dot(xs[a][from:to], errors[from:to])
		for b := range xs[:a+1] {
			scatter.Row(b)[a] = vec.Dot(xs[a][from:to], xs[b][from:to])
		}
	}
	slopes = make([]float64, len(xs))
	if inverted, err := inverse(scatter, nothing); err == nil {
		for a, x := range xs {
			slopes[a] = vec.Dot(inverted.Row(a), products)
			vec.AddScaled(errors, -slopes[a], x)
		}
	}
	return slopes, errors
}

// widen adds the drivers' variances to the covariance that the precision inverts.
func (l *linear) widen() (err error) {
	if l.drivers == nil {
		return nil
	}
	wide := l.covariance
	wide.Data = slices.Clone(wide.Data)
	for _, d := range l.drivers {
		for j, v := range d.loading {
			if v != 0 {
				vec.AddScaled(wide.Row(j), d.variance*v, d.loading)
			}
		}
	}
	l.precision, err = inverse(wide, l.ridge)
	return err
}

// adopt takes the drivers of a model with another scaling.
func (l *linear) adopt(other *linear) error {
	for _, d := range other.drivers {
		if l.deviation[d.column] == 0 {
			continue
		}
		unit := other.deviation[d.column] / l.deviation[d.column]
		own := driver{column: d.column, loading: make([]float64, len(d.loading)), variance: d.variance * unit * unit}
		for j, v := range d.loading {
			if l.deviation[j] > 0 {
				own.loading[j] = v * other.deviation[j] / l.deviation[j] / unit
			}
		}
		l.drivers = append(l.drivers, own)
	}
	return l.widen()
}
