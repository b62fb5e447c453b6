package numerics

import (
	"math"

	"github.com/kernflow/kernflow/internal/vec"
)

// singleSums sums the moments for one query, about the query itself, and skips
// the samples that are too far to matter. What they could have added is its doubt.
type singleSums struct {
	model  *LWLR
	scan   *scanner
	gram   *vec.Gram
	reader *gridReader
	// bell sums runs whole: with few features that costs less than picking out the samples in reach. It may be nil.
	bell *vec.Bell
	sums momentSums
	take func(sampleColumns, []float64)

	centre []float64
	window window
	// Weights are relative to that at the squared distance beside.
	beside, drop, limit, margin float64
	taken                       int
}

func newSingleSums(m *LWLR, scan *scanner) *singleSums {
	s := &singleSums{model: m, scan: scan, gram: vec.NewGram(m.design.terms()+2, scanChunk)}
	s.sums, s.take = momentSums{data: make([]float64, momentCount(m.design.terms())), step: 1}, s.add
	if n := m.scaling.features(); m.config.Kernel == WeightGaussian && m.config.Degree == Linear && m.design.terms() == n && n <= vec.MaxBellAxes {
		s.bell = vec.NewBell(n)
	}
	return s
}

// marginDrop is how much further the weights fall before skipped samples are no longer counted one by one.
const marginDrop = 8

// sum takes in the samples whose weight is above e^−drop of that at the squared distance beside.
func (s *singleSums) sum(query []float64, w window, beside, drop float64) *momentSums {
	if s.begin(query, w, beside, drop); w.surveyed {
		s.scan.withinSurveyed(s.limit, s.take)
		return s.end()
	}
	for i := range s.model.segments {
		s.doubtSkipped(&s.sums, s.scan.withinSegment(i, query, s.limit, s.margin, s.take), s.model.segments[i].samples.count)
	}
	return s.end()
}

// sumByGrid returns nil if the grid does not reach the query.
func (s *singleSums) sumByGrid(query []float64, g *grid) *momentSums {
	if s.reader == nil {
		s.reader = newGridReader(s.model)
	}
	m := s.model
	s.sums.restart(query, m.config.fixedWindow())
	if s.taken = 0; !s.reader.add(&s.sums, g) {
		return nil
	}
	if g.held == m.window() {
		return &s.sums
	}
	s.aim(m.config.fixedWindow(), 0, m.firstDrop())
	s.centre = query
	for _, lacking := range m.window().without(g.held) {
		for samples := range m.between(lacking) {
			s.doubtSkipped(&s.sums, s.addRuns(s.sums.data, &view{samples: samples}, []run{{0, uint32(samples.count)}}), 0)
		}
	}
	s.sums.rounding += roundingOfSum(s.taken)
	return &s.sums
}

// addRuns adds to dst the moments of at least the samples up to the limit, and returns how many it left out.
func (s *singleSums) addRuns(dst []float64, v *view, runs []run) (skipped int) {
	if s.bell == nil {
		for _, r := range runs {
			skipped += s.scan.gather(v, int(r.from), int(r.to), s.centre, s.limit, s.take)
		}
		s.drain(dst)
		return skipped
	}
	s.bell.Open(v.forBell())
	s.bell.Centre[copy(s.bell.Centre, s.centre)], s.bell.Rate = s.model.targetMean, 0.5/s.window.h2
	for _, r := range runs {
		s.bell.Add(int(r.from), int(r.to))
		s.taken += int(r.to - r.from)
	}
	s.bell.Drain(dst)
	return 0
}

func (s *singleSums) aim(w window, beside, drop float64) {
	s.window, s.beside, s.drop = w, beside, drop
	s.limit, s.margin = w.reach(beside, drop), w.reach(beside, drop+marginDrop)
}

func (s *singleSums) begin(query []float64, w window, beside, drop float64) {
	s.aim(w, beside, drop)
	s.sums.restart(query, w)
	s.centre, s.taken = query, 0
}

// doubtSkipped allows for near samples between the limit and the margin, and for all beyond it.
func (s *singleSums) doubtSkipped(sums *momentSums, near, all int) {
	if s.limit < s.margin {
		sums.doubt.add((float64(near)+float64(all)*math.Exp(-marginDrop))*math.Exp(-s.drop)*s.model.heaviest, s.margin, s.model.targetReach())
	}
}

func (s *singleSums) drain(dst []float64) {
	if s.scan.flush(s.take); s.taken > 0 {
		s.gram.Drain(dst)
	}
}

func (s *singleSums) end() *momentSums {
	s.drain(s.sums.data)
	s.sums.rounding += roundingOfSum(s.taken)
	return &s.sums
}

// add forms the rows √w·[1, terms, target], whose products are the moments.
func (s *singleSums) add(chunk sampleColumns, r2 []float64) {
	d, piece, centre, n := &s.model.design, s.gram.Piece, s.centre, vec.Pad(chunk.count)
	row := func(i int) []float64 { return piece.Data[i*piece.Step:][:n] }
	roots := row(0)
	chunk.weigh(roots, s.window, r2, s.beside)
	s.taken, chunk.count = s.taken+chunk.count, n
	for i, j := range d.features {
		vec.ScaledGaps(row(1+i), chunk.column(j), centre[j], roots)
	}
	for k, p := range d.products {
		j := d.features[p[0]]
		vec.ScaledGaps(row(1+len(d.features)+k), chunk.column(j), centre[j], row(1+p[1]))
	}
	vec.ScaledGaps(row(1+d.terms()), chunk.targets(), s.model.targetMean, roots)
	s.gram.Add(n)
}
