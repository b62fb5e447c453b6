// Package monitor judges rows of sensors by two statistics: Hotelling's T² on all columns (linear.go), and the SPE of a Gaussian
// kernel PCA. A fit cleans the normal data (sensors.go), and sets limits on rows that it has not seen (limits.go).
package monitor

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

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
	kernel  *kpca.Model
	sensors []sensor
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
	samples, held = withGaps(samples), withGaps(held)
	m := &Model{columns: columnsOf(config.Sensors), Count: samples.Rows}
	if err := m.fitClean(ctx, samples, held, &found); err != nil {
		return nil, found, err
	}
	var err error
	if m.kernel, err = m.fitKernel(ctx, samples); err != nil {
		return nil, found, err
	}
	var unseen *Examination
	if calibration != nil {
		unseen, err = m.examine(ctx, held, false)
	} else {
		unseen, err = m.examineHeldOut(ctx, samples)
		held = samples
	}
	if err != nil {
		return nil, found, err
	} else if m.Limits, err = newLimits(unseen, config); err != nil {
		return nil, found, err
	}
	if found.Unusual = m.findUnusual(unseen, held); found.Unusual != nil {
		found.Unusual.Calibration = calibration != nil
	}
	return m, found, nil
}

// withGaps returns a copy in which infinite values are gaps too.
func withGaps(x data.Matrix) data.Matrix {
	x.Data = slices.Clone(x.Data)
	for at, v := range x.Data {
		if math.IsInf(v, 0) {
			x.Data[at] = math.NaN()
		}
	}
	return x
}

func columnsOf(sensors []int) [][]int {
	columns := make([][]int, slices.Max(sensors)+1)
	for j, s := range sensors {
		columns[s] = append(columns[s], j)
	}
	return columns
}

// fitClean fits all but the kernel PCA and the limits, after making gaps of the glitches.
func (m *Model) fitClean(ctx context.Context, samples, calibration data.Matrix, found *Findings) (err error) {
	note := func(places []int, inCalibration bool) bool {
		for _, at := range places {
			if j := at % samples.Cols; j < len(m.columns) {
				found.Glitches = append(found.Glitches, Reading{Row: at / samples.Cols, Sensor: j, Rows: 1, Calibration: inCalibration})
			}
		}
		return places != nil
	}
	note(dropWildValues(samples), false)
	note(dropWildValues(calibration), true)
	m.sensors = survey(samples, calibration, m.columns, found)
	if m.linear, err = fitLinear(ctx, samples, 0); err != nil {
		return err
	}
	if note(m.dropWildResiduals(samples), false) {
		if m.linear, err = fitLinear(ctx, samples, 0); err != nil {
			return err
		}
	}
	note(m.dropWildResiduals(calibration), true)
	return nil
}

// spread returns up to count rows of x, the same ones every time.
func spread(x data.Matrix, count int) data.Matrix {
	if x.Rows <= count {
		return x
	}
	return x.Pick(data.RandomRows(rand.New(rand.NewPCG(1, 1)), x.Rows, count))
}

// fitKernel prefers complete rows, as a straight line's guess for a gap lies off a curve.
func (l *linear) fitKernel(ctx context.Context, x data.Matrix) (*kpca.Model, error) {
	z := l.scaled(spread(x, mostLinearRows))
	var complete []int
	var g gaps
	for i := range z.Rows {
		if l.fill(z.Row(i), &g); g.columns == nil {
			complete = append(complete, i)
		}
	}
	if 2*len(complete) >= min(z.Rows, 2*mostKernelRows) {
		z = z.Pick(complete)
	}
	return kpca.FitResidual(ctx, spread(z, mostKernelRows))
}

// examineHeldOut judges each block of the samples by a fit on the others.
func (m *Model) examineHeldOut(ctx context.Context, x data.Matrix) (*Examination, error) {
	all := &Examination{}
	for block := range heldOutBlocks {
		from, to := block*x.Rows/heldOutBlocks, (block+1)*x.Rows/heldOutBlocks
		others := data.Matrix{Rows: x.Rows - (to - from), Cols: x.Cols, Data: slices.Concat(x.Slice(0, from).Data, x.Slice(to, x.Rows).Data)}
		part := &Model{sensors: m.sensors, columns: m.columns}
		var e *Examination
		var err error
		if part.linear, err = fitLinear(ctx, others, m.ridge); err == nil {
			part.kernel, err = part.fitKernel(ctx, others)
		}
		if err == nil {
			e, err = part.examine(ctx, x.Slice(from, to), false)
		}
		if err != nil {
			return nil, fmt.Errorf("holding out samples %d to %d to set the limits: %w", from+1, to, err)
		}
		all.T2, all.SPE = append(all.T2, e.T2...), append(all.SPE, e.SPE...)
	}
	return all, nil
}

// findUnusual returns the longest stretch of rows with a T² far above what steady rows would give, if the limit is that high too.
func (m *Model) findUnusual(unseen *Examination, rows data.Matrix) *Reading {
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
	z, pulls, size := m.scaled(rows.Slice(longest.Row, longest.Row+1)).Data, make([]float64, rows.Cols), 0.0
	var g gaps
	m.fill(z, &g)
	m.pull(pulls, z, &g)
	for s := range m.sensors {
		if contribution := pulls[s] * pulls[s] / m.precision.Row(s)[s]; contribution > size {
			longest.Sensor, size = s, contribution
		}
	}
	return &longest
}
