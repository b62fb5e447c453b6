package lwlr

import (
	"math"
	"slices"
	"sync"

	"github.com/kernflow/kernflow/internal/compute/vec"
	"github.com/kernflow/kernflow/numerics/internal/data"
	"github.com/kernflow/kernflow/numerics/internal/store"
)

const (
	// MaxInterpolated is the most features of a model with a tolerance.
	MaxInterpolated = 3
	// A cell has cellNodes evenly spaced exact fits along each axis, so that its halves share them.
	cellNodes = 5
	// fitsSaved is roughly how many queries an exact fit serves.
	fitsSaved = 100
)

// interpolates is false where an exact answer costs hardly more.
func (m *Model) interpolates() bool { return m.config.Tolerance > 0 && !m.onLine() && !m.onGrid() }

type point [MaxInterpolated]float64

// surface interpolates between exact fits, on cells that are halved until their checks pass. Cells are made when a
// query first reaches them, but each depends on the model alone.
type surface struct {
	mu      sync.Mutex
	model   *Model
	samples store.Columns
	scan    *scanner
	root    cell
	// fits has the exact answers so far.
	fits    map[point]answer
	factors [cellNodes * cellNodes * cellNodes]float64
}

// answer has a status, and numbers in the order of columnsOf, followed by the slopes.
type answer struct {
	status  data.Status
	numbers []float64
}

// cell is a box that has been halved, or has nodes, or else gives its queries exact fits.
type cell struct {
	low, high point
	// samples are those inside, and share is its part of the first cell's volume.
	samples []uint32
	share   float64
	decided bool
	axis    int
	halves  *[2]cell
	// nodes has each of an answer's numbers at every node, less that at the first, so that an offset costs no digits. The last axis varies fastest.
	nodes data.Matrix
	first answer
}

func newSurface(m *Model) *surface {
	s := &surface{model: m, samples: m.All(), scan: newScanner(m), fits: map[point]answer{}, root: cell{samples: make([]uint32, m.Count), share: 1}}
	copy(s.root.low[:], m.Low)
	copy(s.root.high[:], m.High)
	for i := range s.root.samples {
		s.root.samples[i] = uint32(i)
	}
	return s
}

// interpolate answers the given rows. Those outside the samples' range, or in a cell that failed, get exact fits.
func (m *Model) interpolate(call *job, rows []int) error {
	found, ok := m.surfaces.Load(call.want)
	if !ok {
		found, _ = m.surfaces.LoadOrStore(call.want, newSurface(m))
	}
	s, _ := found.(*surface)
	rows, err := s.answer(call, rows)
	if err != nil {
		return err
	}
	return m.answer(call, rows)
}

// answer returns the rows that it could not interpolate.
func (s *surface) answer(call *job, rows []int) (left []int, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	columns := columnsOf(call.out)
	numbers := make([]float64, len(columns)+call.out.Slopes.Cols)
	for _, i := range rows {
		c, query := &s.root, call.queries.Row(i)
		for inside := s.model.Contains(query); inside && (!c.decided || c.halves != nil); {
			if !c.decided {
				if err := s.decide(call, c); err != nil {
					return nil, err
				}
			} else if query[c.axis] < c.halves[1].low[c.axis] {
				c = &c.halves[0]
			} else {
				c = &c.halves[1]
			}
		}
		if c.nodes.Data == nil || !s.model.Contains(query) {
			left = append(left, i)
			continue
		}
		c.interpolate(numbers, query, s.factors[:])
		for k, column := range columns {
			column[i] = numbers[k]
		}
		copy(call.out.Slopes.Row(i), numbers[len(columns):])
		if call.out.Status[i] = c.first.status; call.want.Diagnostics {
			call.out.Distance[i] = s.scan.distanceFrom(query)
		}
	}
	return left, nil
}

// columnsOf lists those that are interpolated, apart from the slopes. Those in the target's units come first.
func columnsOf(p *data.Predictions) [][]float64 {
	lower, upper := p.Lower, p.Upper
	if p.Dispersion != nil { // the bounds are made of it later
		lower, upper = nil, nil
	}
	return slices.DeleteFunc([][]float64{p.Value, p.StdError, lower, upper, p.EffectiveN, p.Dispersion}, func(column []float64) bool { return column == nil })
}

// position returns where node k lies along an axis.
func (c *cell) position(axis, k int) float64 {
	low, high := c.low[axis], c.high[axis]
	middle := low/2 + high/2
	return [cellNodes]float64{low, low/2 + middle/2, middle, middle/2 + high/2, high}[k]
}

// interpolate evaluates the polynomial of degree 4 in each feature through the nodes.
func (c *cell) interpolate(dst, query, factors []float64) {
	factors[0] = 1
	for axis, count := 0, 1; axis < len(query); axis, count = axis+1, count*cellNodes {
		t := 4 * (query[axis] - c.low[axis]) / max(c.high[axis]-c.low[axis], math.SmallestNonzeroFloat64)
		lagrange := [cellNodes]float64{
			(t - 1) * (t - 2) * (t - 3) * (t - 4) * (1.0 / 24), t * (t - 2) * (t - 3) * (t - 4) * (-1.0 / 6), t * (t - 1) * (t - 3) * (t - 4) / 4,
			t * (t - 1) * (t - 2) * (t - 4) * (-1.0 / 6), t * (t - 1) * (t - 2) * (t - 3) * (1.0 / 24),
		}
		for i := count - 1; i >= 0; i-- {
			f := factors[i]
			*(*[cellNodes]float64)(factors[i*cellNodes:]) = [...]float64{f * lagrange[0], f * lagrange[1], f * lagrange[2], f * lagrange[3], f * lagrange[4]}
		}
	}
	for k := range dst {
		dst[k] = c.first.numbers[k] + vec.Dot(c.nodes.Row(k), factors)
	}
}

func (c *cell) setNodes(nodes []answer) {
	c.first, c.nodes = nodes[0], data.NewMatrix(len(nodes[0].numbers), len(nodes))
	for i, node := range nodes {
		for k, v := range node.numbers {
			c.nodes.Row(k)[i] = v - c.first.numbers[k]
		}
	}
}
