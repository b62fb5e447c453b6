package numerics

import (
	"math"
	"time"

	"github.com/kernflow/kernflow/internal/vec"
)

// plan is the choice of path. It rests on a rough count of the samples in a query's reach, and never affects accuracy.
type plan struct {
	indexed bool
	// perSample is what each sample adds to a query that uses no grid, or 0 if the model can have none.
	perSample float64
	// cost is that of one query on one core, in nanoseconds.
	cost float64
	// good is how many more samples may arrive before the plan is made again.
	good int
}

// Costs of one sample in one query, in nanoseconds, for a kernel that does about 25 multiplications in that time.
func (m *LWLR) denseCost() float64 {
	return float64(m.scaling.features()+momentCount(m.design.terms())+16) / 25
}

func (m *LWLR) scanCost() float64 { return float64(m.scaling.features()+2) / 12 }

// queryOverhead is the cost of solving for one query.
const queryOverhead = 300

func (m *LWLR) newPlan() plan {
	n := float64(m.count)
	p := plan{cost: n*m.denseCost() + queryOverhead, good: m.count / 2}
	if m.config.Bandwidth == 0 {
		return m.planNeighbors(p)
	}
	if m.config.Exact || m.count <= tailSize {
		return p
	}
	// A sample costs more on the tree path, which also scans some that it then leaves out.
	share := m.shareInReach()
	if tree := n*(1.7*share*m.denseCost()+min(3*share, 1)*m.scanCost()) + 4*queryOverhead; tree < p.cost {
		p.indexed, p.cost = true, tree
	}
	if m.config.Kernel == WeightGaussian && m.scaling.features() <= maxGridAxes {
		p.perSample = p.cost / n
	}
	return p
}

// planNeighbors tries the tree on a few samples: how much it skips depends on the data more than on the number of features.
func (m *LWLR) planNeighbors(p plan) plan {
	const probes = 8
	n, k := float64(m.count), float64(m.config.neighborsOf(m.count))
	weighed, looked := k, n
	if !m.config.Kernel.compact() {
		weighed = min(k*math.Pow(window{kernel: m.config.Kernel, h2: 1}.reach(0, m.firstDrop()), float64(m.scaling.features())/2), n)
	}
	if !m.config.Exact && m.count > tailSize && k < n/2 {
		trial := *m
		trial.plan.indexed = true
		scan, point, newest := newScanner(&trial), make([]float64, m.scaling.features()), m.segments[len(m.segments)-1].samples
		for probe := range probes {
			newest.point(point, probe*newest.count/probes)
			scan.windowAt(point)
		}
		// Leaves are shorter than the pieces of a plain scan, so they cost more for each sample.
		if byTree := 1.5 * float64(scan.near.looked) / probes; byTree < n {
			p.indexed, looked = true, byTree
		}
	}
	p.cost = 2*looked*m.scanCost() + 20*k + 2*weighed*m.denseCost() + 2*queryOverhead
	return p
}

// gridSaves returns the time that a grid would save each query.
func (m *LWLR) gridSaves() float64 {
	if m.plan.perSample == 0 {
		return 0
	}
	return max(m.plan.perSample*float64(m.count)-gridReadCost[m.scaling.features()]-2*queryOverhead, 0)
}

// shareInReach estimates the share of samples that weigh in a query, from evenly spaced ones.
func (m *LWLR) shareInReach() float64 {
	const probes, others = 32, 1024
	stride := m.count/others + 1
	spaced, at, taken := m.segments[0].samples.like(others), 0, 0
	for samples := range m.live() {
		for ; at < samples.count; at, taken = at+stride, taken+1 {
			for j := range samples.features {
				spaced.column(j)[taken] = samples.column(j)[at]
			}
		}
		at -= samples.count
	}
	spaced = spaced.slice(0, taken)
	limit := m.config.fixedWindow().reach(0, m.firstDrop())
	point, r2, inReach := make([]float64, spaced.features), make([]float64, vec.Pad(taken)), -probes
	for probe := range probes {
		spaced.point(point, probe*taken/probes)
		for _, d := range spaced.distances(r2, point) {
			if d <= limit {
				inReach++
			}
		}
	}
	return float64(max(inReach, 1)) / float64(probes*taken)
}

// firstDrop says how far, as a power of e, the weights fall before samples are first skipped.
// With it most queries meet the error bound; the others try again with more.
func (m *LWLR) firstDrop() float64 {
	drop := 31.5
	switch {
	case m.config.Exact:
		return anyDistance
	case m.config.Kernel == WeightExponential:
		drop += 5
	}
	if m.config.Degree == Quadratic {
		drop += 5
	}
	return drop
}

// Cost estimates the time for one query on one core, for sizing batches.
func (m *LWLR) Cost() time.Duration {
	return time.Duration(max(m.plan.cost-m.gridSaves(), queryOverhead))
}

// Path names the way in which the model reaches its samples: "dense", "scan", "tree" or "grid".
// A grid is made only once the queries repay it, so a model that has had few names its other path.
func (m *LWLR) Path() string {
	switch {
	case m.usesGrid():
		return "grid"
	case m.plan.indexed:
		return "tree"
	case m.config.Bandwidth == 0:
		return "scan"
	}
	return "dense"
}
