package lwlr

import (
	"math"
	"sync"

	"gonum.org/v1/gonum/mat"

	"github.com/kernflow/kernflow/internal/compute/parallel"
	"github.com/kernflow/kernflow/internal/compute/vec"
	"github.com/kernflow/kernflow/numerics/internal/sorted"
)

const (
	// A patch with fewer than minPatch samples would not repay its fits.
	minPatch = 24
	// Nor would it for a call with fewer than minPatchedCall queries, few of which share one.
	minPatchedCall = 64
	// A patch's fits and its checks may err by these shares of the target's deviation. Magnified by the
	// interpolation, together they stay below the promise.
	patchFitTolerance, patchTolerance = 4e-10, 2e-9
)

// patchesPerWindow says how many patches cover the samples that a query weighs. Where a wide one fails, narrow ones are tried.
var patchesPerWindow = [...]int{256, 1024}

// patches has those of each width, in the order of their samples.
type patches [len(patchesPerWindow)]parallel.Lazy[[]parallel.Lazy[patch]]

// patch is a tricube fit's value as a cubic in the query and the bandwidth. Over a small part of the window the fit
// is that smooth, although the bandwidth itself is not. The bandwidth moves at most as far as the query does.
type patch struct {
	usable                   bool
	query, bandwidth, radius float64
	// terms are the coefficients of 1, q, q², q³, h, h·q, h·q², h², h²·q and h³, with q and h in radii from the patch's middle.
	terms [10]float64
}

func (p *patch) at(q, h float64) float64 {
	t := &p.terms
	return t[0] + (q*(t[1]+q*(t[2]+q*t[3])) + h*(t[4]+q*(t[5]+q*t[6])+h*(t[7]+q*t[8]+h*t[9])))
}

var (
	// patchNodes are the Padua points, at which a cubic magnifies errors only 3.8 times.
	patchNodes = [10][2]float64{
		{1, 1}, {1, 0}, {1, -1}, {0.5, math.Sqrt2 / 2}, {0.5, -math.Sqrt2 / 2},
		{-0.5, 1}, {-0.5, 0}, {-0.5, -1}, {-1, math.Sqrt2 / 2}, {-1, -math.Sqrt2 / 2},
	}
	// No quartic errs anywhere by more than 2.11 times its largest error at the patchChecks.
	patchChecks = [...][2]float64{{0, 0}, {-0.9, -1}, {-0.9, 1}, {0.5, 1}, {0.5, -1}}
)

// nodesToTerms turns the values at patchNodes into a patch's terms.
var nodesToTerms = sync.OnceValue(func() *mat.Dense {
	m := mat.NewDense(len(patchNodes), len(patchNodes), nil)
	m.Apply(func(node, term int, _ float64) float64 {
		var unit patch
		unit.terms[term] = 1
		return unit.at(patchNodes[node][0], patchNodes[node][1])
	}, m)
	_ = m.Inverse(m) // the nodes are fixed, and determine a cubic
	return m
})

// patchAt returns a usable patch that holds the query, and where that ends, or nil. A query weighs about so many samples.
func (w *worker) patchAt(query float64, weighed int) (_ *patch, end float64) {
	m, reader := &w.model, w.line.reader
	for width, count := range patchesPerWindow {
		length := weighed / count
		if length < minPatch {
			break
		}
		reader.Seek(query)
		number, low, high := reader.Run(length)
		if number < 0 {
			break
		}
		all := *m.patches[width].Get(func() *[]parallel.Lazy[patch] { return new(make([]parallel.Lazy[patch], m.Count/length+1)) })
		if p := all[number].Get(func() *patch { return w.newPatch(low, high, count) }); p.usable {
			return p, high
		}
	}
	return nil, 0
}

// answerByPatch answers the first rows, as far as one patch covers them, and returns how many those are.
func (w *worker) answerByPatch(call *job, rows []int, weighed int) int {
	m, reader, queries := &w.model, w.line.reader, call.queries.Data
	p, end := w.patchAt(queries[rows[0]], weighed)
	if p == nil {
		return 0
	}
	k, scale := m.config.neighborsOf(m.Count), 1/p.radius
	var room, bandwidths [sorted.Group]float64
	for done := 0; ; done += sorted.Group {
		group := room[:0]
		for _, i := range rows[done:min(done+sorted.Group, len(rows))] {
			if queries[i] > end {
				break
			}
			bandwidths[len(group)] = p.bandwidth
			group = append(group, queries[i])
		}
		if k > 0 && len(group) > 0 {
			reader.KthDistances(bandwidths[:], group, k)
		}
		for j, query := range group {
			call.out.Value[rows[done+j]] = p.at((query-p.query)*scale, (bandwidths[j]-p.bandwidth)*scale)
		}
		if len(group) < sorted.Group {
			return done + len(group)
		}
	}
}

func (w *worker) newPatch(low, high float64, perWindow int) *patch {
	m, reader := &w.model, w.line.reader
	p := &patch{query: low/2 + high/2, bandwidth: m.config.Bandwidth, radius: high/2 - low/2}
	if k := m.config.neighborsOf(m.Count); k > 0 {
		p.bandwidth = reader.KthDistance(p.query, k)
	}
	// The floor is for ties, and keeps the points apart despite rounding.
	p.radius = max(p.radius, 1e-5*p.bandwidth)
	p.usable = p.radius < 8*p.bandwidth/float64(perWindow) && p.bandwidth > 1e-5*math.Abs(p.query) && p.radius > 1e-100
	deviation := m.TargetStdDev()
	exact := func(q, h float64) float64 {
		query, bandwidth := w.anchor[:1], p.bandwidth+h*p.radius
		query[0] = p.query + q*p.radius
		for _, magnify := range [...]float64{sorted.Quick, sorted.Careful} {
			if !p.usable {
				break
			}
			nearest := reader.Seek(query[0])
			reader.Select(bandwidth)
			reader.Sum(bandwidth, nearest, m.design.terms(), magnify)
			reader.Plain.Bandwidth = bandwidth
			if fit, accurate := w.moments.solve(&reader.Plain, query, false); accurate && w.moments.valueError <= patchFitTolerance*deviation {
				return fit.value
			}
		}
		p.usable = false
		return 0
	}
	// Values are measured from the first, so that the target's offset costs no digits.
	var values [len(patchNodes)]float64
	first := exact(patchNodes[0][0], patchNodes[0][1])
	for i, at := range patchNodes[1:] {
		values[i+1] = exact(at[0], at[1]) - first
	}
	for i := range p.terms {
		p.terms[i] = vec.Dot(nodesToTerms().RawRowView(i), values[:])
	}
	p.terms[0] += first
	for _, at := range patchChecks {
		if value := exact(at[0], at[1]); !(math.Abs(value-p.at(at[0], at[1])) <= patchTolerance*deviation) {
			p.usable = false
		}
	}
	return p
}
