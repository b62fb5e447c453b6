package monitor

import (
	"cmp"
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/kernflow/kernflow/internal/compute/alike"
	"github.com/kernflow/kernflow/internal/compute/parallel"
	"github.com/kernflow/kernflow/internal/compute/vec"
	"github.com/kernflow/kernflow/numerics/internal/data"
)

// Examination has the statistics of each row and, for each row and sensor, what explains them. See numerics.Examination.
type Examination struct {
	T2, SPE                             []float64
	Contribution, Expected, FrozenAfter data.Matrix
}

const (
	examineBlock = 48
	// movedLimits is what a constant sensor that moves adds to T², as a multiple of its limit. It has no deviation to measure the move by.
	movedLimits = 10
	// mostMended bounds the sensors that are tried as the cause of one row's SPE.
	mostMended = 8
)

// Examine judges each row by itself.
func (m *Model) Examine(ctx context.Context, rows data.Matrix) (*Examination, error) {
	if err := rows.CheckQueries(len(m.mean)); err != nil {
		return nil, err
	}
	return m.examine(ctx, rows, true)
}

// examine finds the contributions and expected values only if explain is set.
func (m *Model) examine(ctx context.Context, rows data.Matrix, explain bool) (*Examination, error) {
	n := rows.Rows
	e := &Examination{T2: make([]float64, n), SPE: make([]float64, n)}
	var none gaps
	if explain {
		none.sensors = m.sensorCovariances(&none)
		e.Contribution, e.Expected, e.FrozenAfter = data.NewMatrix(n, len(m.sensors)), data.NewMatrix(n, len(m.sensors)), data.NewMatrix(n, len(m.sensors))
	}
	failures := make([]error, n/examineBlock+1)
	err := parallel.For(ctx, n, examineBlock, func(from, to int) {
		failures[from/examineBlock] = m.examineBlock(ctx, rows, from, to, none, e)
	})
	return e, cmp.Or(err, cmp.Or(failures...))
}

// examineBlock starts from g, the algebra of rows without gaps.
func (m *Model) examineBlock(ctx context.Context, rows data.Matrix, from, to int, g gaps, e *Examination) error {
	z, pulls := m.scaled(rows.Slice(from, to)), make([]float64, rows.Cols)
	missing, unseen := make([][]int, z.Rows), make([]bool, z.Rows)
	for i := range z.Rows {
		m.fill(z.Row(i), &g)
		missing[i], e.T2[from+i] = g.columns, m.pull(pulls, z.Row(i), &g)
		if e.Contribution.Data != nil {
			m.explainT2(e, from+i, rows.Row(from+i), z.Row(i), pulls, &g)
		}
		if unseen[i] = m.inUnseenState(z.Row(i)); unseen[i] {
			e.T2[from+i] /= unseenDoubt
			if e.Contribution.Data != nil {
				vec.Affine(e.Contribution.Row(from+i), 1.0/unseenDoubt, 0)
			}
		}
		m.steady(z.Row(i))
	}
	spes := make([]float64, z.Rows)
	if !m.straight {
		p, err := m.kernel.Project(ctx, z)
		if err != nil {
			return err
		}
		spes = p.SPE
	}
	for i, spe := range spes {
		at, row := from+i, z.Row(i)
		if !m.hasReading(rows.Row(at)) {
			e.T2[at], e.SPE[at] = math.NaN(), math.NaN()
			continue
		} else if unseen[i] {
			spe = min(spe, m.Limits.Mean[1])
		}
		// A straight line's guess for a gap can lie off the curve that the sensors follow.
		if missing[i] != nil && spe > m.Limits.Mean[1] {
			mended, less, err := m.kernel.Mend(ctx, row, missing[i])
			if err != nil {
				return err
			} else if less < spe/2 {
				row, spe = mended, less
			}
		}
		if e.SPE[at] = spe; e.Contribution.Data != nil {
			if err := m.explainSPE(ctx, e, at, rows.Row(at), row, missing[i]); err != nil {
				return err
			}
		}
	}
	return nil
}

func finite(v float64) bool { return math.Abs(v) <= math.MaxFloat64 }

// hasReading reports whether some sensor that is watched has a value.
func (m *Model) hasReading(row []float64) bool {
	for s, sensor := range m.sensors {
		if finite(row[s]) && (m.deviation[s] > 0 || finite(sensor.constant)) {
			return true
		}
	}
	return false
}

func (m *Model) sensorCovariances(g *gaps) (all []*mat.SymDense) {
	for _, columns := range m.columns {
		all = append(all, m.covarianceOf(columns, g))
	}
	return all
}

// explainT2 gives each sensor a contribution: how far T² would fall if it had the values that the others expect.
func (m *Model) explainT2(e *Examination, at int, row, z, pulls []float64, g *gaps) {
	if g.sensors == nil {
		g.sensors = m.sensorCovariances(g)
	}
	contribution, expected, frozenAfter := e.Contribution.Row(at), e.Expected.Row(at), e.FrozenAfter.Row(at)
	var moved []int
	for s := range m.sensors {
		sensor := &m.sensors[s]
		if m.deviation[s] == 0 {
			expected[s] = sensor.constant
			if finite(row[s]) && math.Abs(row[s]-sensor.constant) > alike.Slack(sensor.constant) {
				moved = append(moved, s)
			}
			continue
		}
		for a, j := range m.columns[s] {
			shift := 0.0
			for b, k := range m.columns[s] {
				shift += g.sensors[s].At(a, b) * pulls[k]
			}
			if contribution[s] += shift * pulls[j] / m.Limits.Smoothed[0]; a == 0 {
				expected[s] = m.mean[s] + m.deviation[s]*(z[s]-shift)
			}
		}
		if !slices.Contains(sensor.rests[:], row[s]) {
			frozenAfter[s] = sensor.frozenAfter
		}
	}
	// A fault in one sensor makes its neighbours look wrong too. Unless they rival it, they can explain only what it leaves.
	const rival = 0.8
	t2, most := e.T2[at]/m.Limits.Smoothed[0], slices.Max(contribution)
	for s, own := range contribution {
		if own < rival*most {
			contribution[s] = min(own, max(t2-most, 0))
		}
	}
	for s := range m.sensors {
		if limits, nearest := m.sensors[s].outside(row[s]); limits > 0 {
			if limits > contribution[s] {
				expected[s] = nearest
			}
			contribution[s] += limits
			e.T2[at] += limits * m.Limits.Smoothed[0]
		}
	}
	for _, s := range moved {
		contribution[s] = t2 + movedLimits
		e.T2[at] += movedLimits * m.Limits.Smoothed[0]
	}
}

// explainSPE adds each sensor's contribution to the SPE, where T² misses most of the fault.
// It tries the sensors that differ most from the nearest sample.
func (m *Model) explainSPE(ctx context.Context, e *Examination, at int, row, z []float64, missing []int) error {
	limits := m.Limits.Smoothed
	if t2, spe := e.T2[at]/limits[0], e.SPE[at]/limits[1]; spe <= 1 || t2 > 1 && spe < 3*t2 {
		return nil
	}
	nearest := m.kernel.Nearest(z, missing)
	var tried []int
	for s := range m.sensors {
		if m.deviation[s] > 0 && !slices.Contains(missing, s) && !m.drives(s) {
			tried = append(tried, s)
		}
	}
	slices.SortStableFunc(tried, func(a, b int) int { return cmp.Compare(math.Abs(z[b]-nearest[b]), math.Abs(z[a]-nearest[a])) })
	for _, s := range tried[:min(len(tried), mostMended)] {
		mended, spe, err := m.kernel.Mend(ctx, z, m.columns[s])
		if err != nil {
			return err
		}
		fall := max(e.SPE[at]-spe, 0) / limits[1]
		if fall > e.Contribution.Row(at)[s] {
			e.Expected.Row(at)[s] = row[s] + m.deviation[s]*(mended[s]-z[s])
		}
		e.Contribution.Row(at)[s] += fall
	}
	return nil
}
