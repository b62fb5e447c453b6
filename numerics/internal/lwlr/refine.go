package lwlr

import (
	"math"

	"github.com/kernflow/kernflow/numerics/internal/data"
)

// A cell passes if these are within so many tolerances, which leaves room for the points in between.
const (
	// smoothLimit is for the nodes' fourth differences. Most of those the polynomial follows.
	smoothLimit = 8
	// roughLimit is for their changes from line to line, which show the noise in a bandwidth that is set by neighbours.
	roughLimit = 4
	// checkLimit is for the errors at further exact fits.
	checkLimit = 0.5
)

// decide gives a cell its nodes or its halves, or leaves it to exact fits.
func (s *surface) decide(call *job, c *cell) error {
	axes := s.samples.Features
	count := int(math.Pow(cellNodes, float64(axes)))
	// Nodes must repay their cost, if queries are as many as the samples, and lie like them or evenly.
	if max(float64(len(c.samples)), c.share*float64(s.samples.Count)) < 3*float64(count) {
		c.decided = true
		return nil
	}
	axis, tooWide := s.widest(c)
	if !tooWide {
		points := make([]point, count)
		for i := range points {
			for j, rest := axes-1, i; j >= 0; j, rest = j-1, rest/cellNodes {
				points[i][j] = c.position(j, rest%cellNodes)
			}
		}
		nodes, err := s.fitAt(call, points)
		if err != nil {
			return err
		}
		var rough float64
		if axis, rough = s.roughest(call, nodes, axis); rough <= 1 {
			trial := *c
			trial.setNodes(nodes)
			if passed, err := s.check(call, &trial); err != nil {
				return err
			} else if passed {
				c.nodes, c.first, c.decided = trial.nodes, trial.first, true
				return nil
			}
		}
	}
	s.halve(c, axis)
	return nil
}

// widest returns the longest axis that counts in the distance. In a cell wider than the kernel, the nodes could miss a whole bump.
func (s *surface) widest(c *cell) (axis int, tooWide bool) {
	var middle point
	for j := range s.samples.Features {
		middle[j] = c.position(j, cellNodes/2)
	}
	for j := range s.model.config.position(middle[:s.samples.Features]) {
		if c.high[j]-c.low[j] > c.high[axis]-c.low[axis] {
			axis = j
		}
	}
	kern, _ := s.scan.kernelAt(middle[:s.samples.Features])
	return axis, c.high[axis]-c.low[axis] > math.Sqrt(kern.h2)
}

// excess returns by how many tolerances a combination of answers differs from 0, in the prediction or its interval.
// It is infinite if they differ in status, or if only some have a number.
func (s *surface) excess(call *job, answers []answer, factors []float64) (worst float64) {
	checked := 1
	if call.want.Dispersion {
		checked = 2
	} else if call.want.Interval > 0 {
		checked = 4
	}
	for k := range checked {
		sum := 0.0
		for i, a := range answers {
			if sum += factors[i] * (a.numbers[k] - answers[0].numbers[k]); a.status != answers[0].status || math.IsNaN(sum) {
				return math.Inf(1)
			}
		}
		worst = max(worst, math.Abs(sum))
	}
	if kernel := s.model.config.Kernel; kernel == Exponential || kernel == Sharp {
		worst *= 2 // such a fit has a cusp at every sample, which the checks mostly miss
	}
	if answers[0].status == data.RankDeficient {
		worst *= 4 // the samples lie on a line, such as at one value of a flag, and few nodes are on it
	}
	unit := s.model.TargetStdDev()
	if family := s.model.config.Family; family != "" { // what moves the usual mean by so much
		unit = min(unit/family.Variance(s.model.usualLink()), 2)
	}
	return worst / max(s.model.config.Tolerance*unit, math.SmallestNonzeroFloat64)
}

// roughest returns the axis whose fourth differences take the largest share of their limits, or the given one in a tie.
func (s *surface) roughest(call *job, nodes []answer, preferred int) (axis int, most float64) {
	axis = preferred
	factors := []float64{1, -4, 6, -4, 1, -1, 4, -6, 4, -1}
	for j, stride := s.samples.Features-1, 1; j >= 0; j, stride = j-1, stride*cellNodes {
		var lines []answer
		for i := range nodes {
			if i/stride%cellNodes > 0 {
				continue
			}
			lines = append(lines, nodes[i], nodes[i+stride], nodes[i+2*stride], nodes[i+3*stride], nodes[i+4*stride])
			rough := s.excess(call, lines[len(lines)-cellNodes:], factors) / smoothLimit
			if len(lines)/cellNodes%cellNodes != 1 { // it has a neighbour before it
				rough = max(rough, s.excess(call, lines[len(lines)-2*cellNodes:], factors)/roughLimit)
			}
			if rough > most || rough == most && j == preferred {
				axis, most = j, rough
			}
		}
	}
	return axis, most
}

// check compares with exact fits near each corner, where the polynomial errs most, and at some samples, where queries are likely.
func (s *surface) check(call *job, c *cell) (passed bool, err error) {
	axes := s.samples.Features
	points := make([]point, 1<<axes)
	for corner := range points {
		for j := range axes {
			points[corner][j] = c.low[j] + (c.high[j]-c.low[j])*[2]float64{0.1, 0.9}[corner>>j&1]
		}
	}
	for i, count := 0, min(1<<axes, len(c.samples)); i < count; i++ {
		var at point
		s.samples.Point(at[:axes], int(c.samples[(2*i+1)*len(c.samples)/(2*count)]))
		points = append(points, at)
	}
	exact, err := s.fitAt(call, points)
	guess := answer{status: c.first.status, numbers: make([]float64, c.nodes.Rows)}
	for i := range exact {
		if c.interpolate(guess.numbers, points[i][:axes], s.factors[:]); s.excess(call, []answer{guess, exact[i]}, []float64{-1, 1}) > checkLimit {
			return false, nil
		}
	}
	return err == nil, err
}

func (s *surface) halve(c *cell, axis int) {
	middle, x, below := c.position(axis, cellNodes/2), s.samples.Column(axis), 0
	if c.decided = true; middle <= c.low[axis] || middle >= c.high[axis] || c.share < 0x1p-200 {
		return
	}
	for i, sample := range c.samples {
		if x[sample] < middle {
			c.samples[i], c.samples[below] = c.samples[below], sample
			below++
		}
	}
	c.axis, c.halves = axis, &[2]cell{
		{low: c.low, high: c.high, samples: c.samples[:below], share: c.share / 2},
		{low: c.low, high: c.high, samples: c.samples[below:], share: c.share / 2},
	}
	c.halves[0].high[axis], c.halves[1].low[axis], c.samples = middle, middle, nil
}

// fitAt returns the exact answers at some points, and fits those that are new.
func (s *surface) fitAt(call *job, points []point) ([]answer, error) {
	var fresh []point
	queries, rows := data.Matrix{Cols: s.samples.Features}, []int(nil)
	for _, at := range points {
		if _, known := s.fits[at]; !known {
			fresh, rows, queries.Data = append(fresh, at), append(rows, len(rows)), append(queries.Data, at[:queries.Cols]...)
		}
	}
	queries.Rows = len(rows)
	out, err := data.NewPredictions(queries.Cols, queries, call.want)
	if err == nil {
		err = s.model.answer(&job{ctx: call.ctx, queries: queries, want: call.want, out: out}, rows)
	}
	if err != nil {
		return nil, err
	}
	for i, at := range fresh {
		a := answer{status: out.Status[i]}
		for _, column := range columnsOf(out) {
			a.numbers = append(a.numbers, column[i])
		}
		a.numbers = append(a.numbers, out.Slopes.Row(i)...)
		s.fits[at] = a
	}
	answers := make([]answer, len(points))
	for i, at := range points {
		answers[i] = s.fits[at]
	}
	return answers, nil
}
