package lwlr

import (
	"math"

	"github.com/kernflow/kernflow/numerics/internal/grid"
	"github.com/kernflow/kernflow/numerics/internal/lsq"
)

// gridSums reads the moments about one query from a model's grids.
type gridSums struct {
	perQuery *querySums
	readers  [grid.Contents]*grid.Reader
	// targets has those of the grid of squared targets, and squared those of the grid of squared weights.
	targets, squared lsq.Moments
}

func newGridSums(perQuery *querySums) *gridSums {
	m := perQuery.model
	axes, h := m.scaling.Features(), m.config.Bandwidth
	return &gridSums{
		perQuery: perQuery,
		readers: [...]*grid.Reader{
			grid.Targets:        grid.NewReader(axes, h, m.design.features, m.design.products),
			grid.SquaredTargets: grid.NewReader(axes, h, nil, nil),
			grid.SquaredWeights: grid.NewReader(axes, h/math.Sqrt2, m.design.features, m.design.products),
		},
		targets: lsq.Moments{Data: make([]float64, lsq.MomentCount(0)), Stride: 1},
		squared: lsq.Moments{Data: make([]float64, len(perQuery.sums.Data)), Stride: 1},
	}
}

// read returns nil for the moments whose grid is missing, or has no tile at the query.
func (s *gridSums) read(query []float64, grids *[grid.Contents]*grid.Grid) (sums, squared *lsq.Moments) {
	m := s.perQuery.model
	if sums = s.readPlain(query, grids[grid.Targets]); sums == nil || grids[grid.SquaredWeights] == nil {
		return sums, nil
	}
	s.targets.Reset(query, m.config.Bandwidth)
	s.squared.Reset(query, m.config.Bandwidth/math.Sqrt2)
	for content, dst := range [...]*lsq.Moments{grid.SquaredTargets: &s.targets, grid.SquaredWeights: &s.squared} {
		if dst != nil && !s.readers[content].Add(dst, grids[content], grids[content].TargetCentre) {
			return sums, nil
		}
	}
	// That grid measures the targets from a centre of its own.
	shift, bound := grids[grid.SquaredTargets].TargetCentre-m.TargetMean, s.targets.ErrorBound
	sums.Data[len(sums.Data)-1] = s.targets.Data[1] + shift*(2*sums.Data[m.design.terms()+1]-shift*sums.Data[0])
	sums.ErrorBound.Target += math.Sqrt(bound.Constant*bound.Target) + shift*shift*sums.ErrorBound.Constant
	return sums, &s.squared
}

func (s *gridSums) readPlain(query []float64, g *grid.Grid) *lsq.Moments {
	direct := s.perQuery
	m, sums := direct.model, &direct.sums
	sums.Reset(query, m.config.Bandwidth)
	direct.centre, direct.summed = query, 0
	if !s.readers[grid.Targets].Add(sums, g, m.TargetMean) {
		return nil
	} else if g.Held == m.Window() {
		return sums
	}
	// The grid lags behind the window, so sum the samples that it lacks directly.
	direct.setKernel(m.config.fixedKernel(), 0, m.cutoffDecay())
	for _, lacking := range m.Window().Without(g.Held) {
		for samples := range m.RunsIn(lacking) {
			direct.boundSkipped(sums, direct.addRuns(sums.Data, &view{samples: samples}, []run{{0, uint32(samples.Count)}}), 0)
		}
	}
	sums.Rounding += lsq.SumRounding(direct.summed)
	return sums
}
