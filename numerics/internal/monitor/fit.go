// Package monitor judges rows of sensors by two statistics: Hotelling's T² on all columns (linear.go), and the SPE of a Gaussian
// kernel PCA. A fit cleans the normal data (normal.go, stops.go), learns each sensor's habits (sensors.go, states.go), allows for
// those that will go further than they have (drivers.go), and sets limits on rows that it has not seen (limits.go).
package monitor

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/kernflow/kernflow/numerics/internal/data"
	"github.com/kernflow/kernflow/numerics/internal/kpca"
)

// Config is a numerics.MonitorConfig that has been checked and has its defaults filled in.
type Config struct {
	Confidence, Smoothing float64
	ClearAfter            int
	Sensors               []int
}

// Model is immutable, and safe for concurrent use.
type Model struct {
	*linear
	kernel *kpca.Model
	// straight says that the drivers leave nothing for the kernel PCA to judge, so the SPE is 0.
	straight bool
	sensors  []sensor
	// columns lists the columns of each sensor: its reading, and then its lags.
	columns [][]int
	Count   int
	Limits  Limits
}

const (
	leastRows = 10
	// mostKernelRows bounds the kernel PCA's samples, whose cube sets the time of a fit.
	mostKernelRows = 1500
	mostColumns    = 2000
	// The held-out blocks are few and long, as a plant wanders: short blocks are too like their neighbours to stand for the future.
	heldOutBlocks = 3
	// Of a long held-out block, heldOutParts runs of partRows are judged.
	heldOutParts, partRows = 20, 1000
)

// Fit takes normal rows in their order, with NaN for a gap. If calibration is nil, held-out blocks of the samples set the limits.
func Fit(ctx context.Context, samples data.Matrix, calibration *data.Matrix, config Config) (*Model, Findings, error) {
	var found Findings
	held := data.Matrix{Cols: samples.Cols}
	if calibration != nil {
		held = *calibration
	}
	switch {
	case samples.Cols > mostColumns:
		return nil, found, fmt.Errorf("a monitor takes at most %d features, with their lags, and these are %d", mostColumns, samples.Cols)
	case samples.Rows < leastRows:
		return nil, found, fmt.Errorf("a monitor needs at least %d normal rows, and there are %d", leastRows, samples.Rows)
	case calibration != nil && held.Rows < leastRows:
		return nil, found, fmt.Errorf("the limits need at least %d calibration rows, and there are %d", leastRows, held.Rows)
	}
	normal, other := newPeriod(samples, false, config.Sensors, &found), newPeriod(held, true, config.Sensors, &found)
	m := &Model{columns: columnsOf(config.Sensors)}
	err := m.fitClean(ctx, normal, other, &found)
	if err == nil {
		err = m.fitKernel(ctx, normal.Matrix)
	}
	if err != nil {
		return nil, found, err
	}
	var unseen *Examination
	if m.Count = normal.Rows; calibration != nil {
		unseen, err = m.examine(ctx, other.Matrix, false)
	} else {
		unseen, err = m.examineHeldOut(ctx, normal)
		other = normal
	}
	if err != nil {
		return nil, found, err
	} else if m.Limits, err = newLimits(unseen, config, found.Wandering != nil); err != nil {
		return nil, found, err
	}
	found.Unusual = m.findUnusual(unseen, other)
	return m, found, nil
}

func columnsOf(sensors []int) [][]int {
	columns := make([][]int, slices.Max(sensors)+1)
	for j, s := range sensors {
		columns[s] = append(columns[s], j)
	}
	return columns
}

// fitClean fits all but the kernel PCA and the limits, after removing what is not normal.
func (m *Model) fitClean(ctx context.Context, samples, calibration *period, found *Findings) (err error) {
	if err := cmp.Or(samples.dropStops(), calibration.dropStops()); err != nil {
		return err
	}
	m.sensors = survey(samples.Matrix, calibration.Matrix, m.columns, found)
	if m.linear, err = fitLinear(ctx, samples.Matrix, 0); err != nil {
		return err
	}
	if samples.dropMisfits(m.linear) {
		if m.linear, err = fitLinear(ctx, samples.Matrix, 0); err != nil {
			return err
		}
	}
	hasLevels := make([]bool, samples.Cols)
	var values []float64
	for j, s := range samples.sensors {
		values = appendPresent(values[:0], samples.Matrix, j)
		hasLevels[j] = m.sensors[s].clusters != nil || !hasMoreValuesThan(values, 2)
	}
	wandering, err := m.findDrivers(samples, hasLevels)
	for _, j := range wandering {
		found.Wandering = append(found.Wandering, samples.sensors[j])
	}
	found.Wandering = slices.Compact(slices.Sorted(slices.Values(found.Wandering)))
	calibration.dropMisfits(m.linear)
	for _, s := range found.Wandering {
		m.sensors[s].learnJump(s, samples.Matrix, calibration.Matrix)
	}
	return err
}

// spread returns up to count rows of x, the same ones every time.
func spread(x data.Matrix, count int) data.Matrix {
	if x.Rows <= count {
		return x
	}
	return x.Pick(data.RandomRows(rand.New(rand.NewPCG(1, 1)), x.Rows, count))
}

// fitKernel prefers complete rows, as a straight line's guess for a gap lies off a curve.
func (m *Model) fitKernel(ctx context.Context, x data.Matrix) (err error) {
	z := m.scaled(spread(x, mostLinearRows))
	var complete []int
	var g gaps
	for i := range z.Rows {
		if m.fill(z.Row(i), &g); g.columns == nil {
			complete = append(complete, i)
		}
	}
	if 2*len(complete) >= min(z.Rows, 2*mostKernelRows) {
		z = z.Pick(complete)
	}
	z = spread(z, mostKernelRows)
	steady := data.Matrix{Rows: z.Rows, Cols: z.Cols, Data: slices.Clone(z.Data)}
	for i := range steady.Rows {
		m.steady(steady.Row(i))
	}
	m.straight = m.drivers != nil
	for j := 0; j < z.Cols && m.straight; j++ {
		m.straight = stat.PopVariance(present(steady, j), nil) < nothing
	}
	if m.straight { // a model file still needs one
		steady = z
	}
	m.kernel, err = kpca.FitResidual(ctx, steady)
	return err
}

// examineHeldOut judges each block of the samples by a fit on the others. The statistics of a row that is not judged are NaN.
func (m *Model) examineHeldOut(ctx context.Context, x *period) (*Examination, error) {
	all := &Examination{T2: slices.Repeat([]float64{math.NaN()}, x.Rows), SPE: slices.Repeat([]float64{math.NaN()}, x.Rows)}
	for block := range heldOutBlocks {
		from, to := block*x.Rows/heldOutBlocks, (block+1)*x.Rows/heldOutBlocks
		if err := m.holdOut(ctx, x, from, to, all); err != nil {
			return nil, fmt.Errorf("holding out samples %d to %d to set the limits: %w", x.numbers[from]+1, x.numbers[to-1]+1, err)
		}
	}
	return all, nil
}

func (m *Model) holdOut(ctx context.Context, x *period, from, to int, all *Examination) (err error) {
	others := data.Matrix{Rows: x.Rows - (to - from), Cols: x.Cols, Data: slices.Concat(x.Slice(0, from).Data, x.Slice(to, x.Rows).Data)}
	part := &Model{sensors: m.sensors, columns: m.columns}
	if part.linear, err = fitLinear(ctx, others, m.ridge); err != nil {
		return err
	} else if err := cmp.Or(part.adopt(m.linear), part.fitKernel(ctx, others)); err != nil {
		return err
	}
	var rows []int
	for i, every := from, max((to-from)/heldOutParts, partRows); i < to; i++ {
		// The others cannot stand for a rare state, which they have seen little or not at all.
		if (i-from)%every < partRows && !x.states.active[i] {
			rows = append(rows, i)
		}
	}
	e, err := part.examine(ctx, x.Pick(rows), false)
	for at, i := range rows {
		all.T2[i], all.SPE[i] = e.T2[at], e.SPE[at]
	}
	return err
}

// findUnusual returns the longest stretch of rows with a T² far above what steady rows would give, if the limit is that high too.
func (m *Model) findUnusual(unseen *Examination, rows *period) *Reading {
	const mostGap = 10
	steady := 5 * float64(rows.Cols+10)
	var stretch, longest Reading
	for i, t2 := range unseen.T2 {
		if !(t2 > steady) {
			continue
		} else if stretch.Rows == 0 || i >= stretch.Row+stretch.Rows+mostGap {
			stretch.Row = i
		}
		if stretch.Rows = i + 1 - stretch.Row; stretch.Rows > longest.Rows {
			longest = stretch
		}
	}
	if m.Limits.Smoothed[0] < steady || longest.Rows == 0 {
		return nil
	}
	residuals := m.residuals(rows.Slice(longest.Row, longest.Row+1))
	return new(rows.place(rows.sensors[largest(residuals.Data)], longest.Row, longest.Row+longest.Rows))
}
