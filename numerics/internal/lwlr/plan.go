package lwlr

import (
	"math"
	"time"

	"github.com/kernflow/kernflow/internal/compute/vec"
	"github.com/kernflow/kernflow/numerics/internal/grid"
	"github.com/kernflow/kernflow/numerics/internal/lsq"
	"github.com/kernflow/kernflow/numerics/internal/store"
)

// plan is the choice of path, from a rough count of the samples that matter to a query. It never affects accuracy.
type plan struct {
	indexed, sorted bool
	// sampleCost is what each sample adds to a query that uses no grid, or 0 if the model can have none.
	sampleCost float64
	// cost is that of one query on one core, in nanoseconds.
	cost float64
	// validFor is how many more samples may arrive before the plan is made again.
	validFor int
}

// denseCost and scanCost are the nanoseconds to sum, and to measure, one sample for one query, at about 25 multiplications a nanosecond.
func (m *Model) denseCost() float64 {
	const newtonPasses = 4
	cost := float64(m.scaling.Features()+lsq.MomentCount(m.design.terms())+16) / 25
	if m.config.Family != "" {
		return newtonPasses * cost
	}
	return cost
}

func (m *Model) scanCost() float64 { return float64(m.scaling.Features()+2) / 12 }

// queryOverhead is the cost of solving for one query.
const queryOverhead = 300

// seriesCost is that of a query on the sorted path, for a kernel that is no polynomial.
const seriesCost = 10_000

func (m *Model) newPlan() plan {
	p := plan{cost: float64(m.Count)*m.denseCost() + queryOverhead, validFor: m.Count / 2}
	switch {
	case m.onLine() && m.Count > store.TailSize && m.config.Kernel.compact():
		return plan{indexed: true, sorted: true, cost: queryOverhead, validFor: p.validFor}
	case m.config.Bandwidth == 0:
		p = m.planNeighbors(p)
	case !m.config.Exact && m.Count > store.TailSize:
		p = m.planBandwidth(p)
	}
	if m.onLine() && p.cost > seriesCost {
		p.sorted, p.cost = true, seriesCost
	}
	return p
}

func (m *Model) planBandwidth(p plan) plan {
	n := float64(m.Count)
	// A sample costs more on the tree path, which also scans some that it then leaves out.
	share := m.shareWithinCutoff()
	if tree := n*(1.7*share*m.denseCost()+min(3*share, 1)*m.scanCost()) + 4*queryOverhead; tree < p.cost {
		p.indexed, p.cost = true, tree
	}
	if m.onGrid() {
		p.sampleCost = p.cost / n
	}
	return p
}

// onLine and onGrid report whether the settings allow the sorted path and the grid.
func (m *Model) onLine() bool {
	return m.scaling.Features() == 1 && !m.onGrid() && m.byMoments()
}

func (m *Model) onGrid() bool {
	return m.scaling.Features() <= grid.MaxAxes && m.config.Kernel == Gaussian && m.config.Bandwidth > 0 && m.byMoments()
}

// byMoments reports whether sums that were made beforehand may stand for the samples.
func (m *Model) byMoments() bool { return !m.config.Exact && m.config.Family == "" }

// planNeighbors tries the tree on a few samples: how much it skips depends on the data more than on the number of features.
func (m *Model) planNeighbors(p plan) plan {
	const probes = 8
	n, k := float64(m.Count), float64(m.config.neighborsOf(m.Count))
	weighed, visited := k, n
	if !m.config.Kernel.compact() {
		weighed = min(k*math.Pow(m.config.Kernel.at(1).cutoff(0, m.cutoffDecay()), float64(m.scaling.Features())/2), n)
	}
	if !m.config.Exact && m.Count > store.TailSize && k < n/2 {
		trial := *m
		trial.plan.indexed = true
		scan, point, newest := newScanner(&trial), make([]float64, m.scaling.Features()), m.Segments[len(m.Segments)-1].Samples
		for probe := range probes {
			newest.Point(point, probe*newest.Count/probes)
			scan.kernelAt(point)
		}
		// Leaves are shorter than the pieces of a plain scan, so they cost more for each sample.
		if byTree := 1.5 * float64(scan.kNearest.visited) / probes; byTree < n {
			p.indexed, visited = true, byTree
		}
	}
	p.cost = 2*visited*m.scanCost() + min(20*k, 80_000+4*k) + 2*weighed*m.denseCost() + 2*queryOverhead
	return p
}

// gridSaving returns the time that a grid would save each query.
func (m *Model) gridSaving() float64 {
	if m.plan.sampleCost == 0 {
		return 0
	}
	return max(m.plan.sampleCost*float64(m.Count)-grid.ReadCost[m.scaling.Features()]-2*queryOverhead, 0)
}

// acquireGrid returns nil if the queries are faster without a grid.
func (m *Model) acquireGrid(content grid.Content, queries int) *grid.Grid {
	if m.gridSaving() == 0 || queries == 0 {
		return nil
	}
	return m.grids[content].Acquire(&m.History, queries, grid.Kernel{Bandwidth: m.config.Bandwidth, Content: content}, grid.Costs{Saving: m.gridSaving(), Sample: m.denseCost()})
}

// shareWithinCutoff estimates, from evenly spaced samples, the share of all that a query has to sum.
func (m *Model) shareWithinCutoff() float64 {
	const probes = 32
	spaced := m.evenlySpaced(1024)
	count := spaced.Count
	limit := m.config.fixedKernel().cutoff(0, m.cutoffDecay())
	point, r2, within := make([]float64, spaced.Features), make([]float64, vec.Pad(count)), -probes
	for probe := range probes {
		spaced.Point(point, probe*count/probes)
		for _, d := range spaced.Distances(r2, point) {
			if d <= limit {
				within++
			}
		}
	}
	return float64(max(within, 1)) / float64(probes*count)
}

// evenlySpaced copies the features of up to limit samples.
func (m *Model) evenlySpaced(limit int) store.Columns {
	stride := m.Count/limit + 1
	spaced, at, count := m.Segments[0].Samples.NewLike(limit), 0, 0
	for samples := range m.Runs() {
		for ; at < samples.Count; at, count = at+stride, count+1 {
			for j := range samples.Features {
				spaced.Column(j)[count] = samples.Column(j)[at]
			}
		}
		at -= samples.Count
	}
	return spaced.Slice(0, count)
}

// cutoffDecay makes a first try skip the samples whose kernel weight is below exp(−cutoffDecay).
// Most queries then meet the error bound, and the others try again with more samples.
func (m *Model) cutoffDecay() float64 {
	decay := 31.5
	switch {
	case m.config.Exact:
		return noLimit
	case m.config.Kernel == Exponential || m.config.Kernel == Sharp:
		decay += 5
	}
	if m.config.Degree == Quadratic {
		decay += 5
	}
	return decay
}

// Cost estimates the time for one query on one core, for sizing batches.
func (m *Model) Cost() time.Duration {
	if m.members != nil {
		return time.Duration(len(m.members)) * m.members[0].Cost()
	} else if m.interpolates() {
		return time.Duration(m.plan.cost/fitsSaved) + queryOverhead
	}
	return time.Duration(max(m.plan.cost-m.gridSaving(), queryOverhead))
}

// Path returns "dense", "scan", "tree", "grid", "sorted" or "interpolated".
func (m *Model) Path() string {
	switch {
	case m.members != nil:
		return m.members[0].Path()
	case m.plan.sorted:
		return "sorted"
	case m.interpolates():
		return "interpolated"
	case m.gridSaving() > 0 && !m.grids[grid.Targets].Skipped(&m.History):
		return "grid"
	case m.plan.indexed:
		return "tree"
	case m.config.Bandwidth == 0:
		return "scan"
	}
	return "dense"
}
