package lwlr

import (
	"math"

	"github.com/kernflow/kernflow/internal/parallel"
	"github.com/kernflow/kernflow/numerics/internal/sorted"
)

const (
	// A patch covers 1 / patchesPerWindow of the samples that a query weighs. With fewer than minPatch, it would not repay its fits.
	patchesPerWindow, minPatch = 1024, 48
	// A patch's fits and its checks may err by these shares of the target's deviation. Together they stay below the promise.
	patchFitTolerance, patchTolerance = 5e-10, 4e-9
)

// patch is a tricube fit's value as a quadratic in the query and the bandwidth. Over a thousandth of the window the fit
// is that smooth, although the bandwidth itself is not. The bandwidth moves at most as far as the query does.
type patch struct {
	usable                   bool
	query, bandwidth, radius float64
	// terms are the coefficients of 1, q, h, q², h² and q·h, which are measured from the patch's middle, in radii.
	terms [6]float64
}

func (p *patch) at(q, h float64) float64 {
	return p.terms[0] + (q*(p.terms[1]+q*p.terms[3]+h*p.terms[5]) + h*(p.terms[2]+h*p.terms[4]))
}

// answerByPatch answers the first rows, as far as one patch covers them, and returns how many those are.
func (w *worker) answerByPatch(call *job, rows []int, length int) int {
	m, reader, queries := &w.model, w.line.reader, call.queries.Data
	reader.Seek(queries[rows[0]])
	number, low, high := reader.Run(length)
	if number < 0 {
		return 0
	}
	all := *m.patches.Get(func() *[]parallel.Lazy[patch] { return new(make([]parallel.Lazy[patch], m.Count/length+1)) })
	p := all[number].Get(func() *patch { return w.newPatch(low, high) })
	if !p.usable {
		return 0
	}
	k, scale, h := m.config.neighborsOf(m.Count), 1/p.radius, p.bandwidth
	var fetched [32]float64
	for done, i := range rows {
		if done%len(fetched) == 0 { // the rows are scattered, and loads that stand together wait for memory together
			for j, ahead := range rows[done:min(done+len(fetched), len(rows))] {
				fetched[j] = queries[ahead]
			}
		}
		query := fetched[done%len(fetched)]
		if query > high {
			return done
		} else if k > 0 {
			h = reader.KthDistance(query, k)
		}
		call.out.Value[i] = p.at((query-p.query)*scale, (h-p.bandwidth)*scale)
	}
	return len(rows)
}

func (w *worker) newPatch(low, high float64) *patch {
	m, reader := &w.model, w.line.reader
	p := &patch{query: low/2 + high/2, bandwidth: m.config.Bandwidth, radius: high/2 - low/2}
	if k := m.config.neighborsOf(m.Count); k > 0 {
		p.bandwidth = reader.KthDistance(p.query, k)
	}
	// The floor is for ties, and keeps the points apart despite rounding.
	p.radius = max(p.radius, 1e-5*p.bandwidth)
	p.usable = p.radius < 8*p.bandwidth/patchesPerWindow && p.bandwidth > 1e-5*math.Abs(p.query) && p.radius > 1e-100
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
	middle, left, right, narrow, wide := exact(0, 0), exact(-1, 0), exact(1, 0), exact(0, -1), exact(0, 1)
	p.terms = [6]float64{middle, (right - left) / 2, (wide - narrow) / 2, (right+left)/2 - middle, (wide+narrow)/2 - middle}
	p.terms[5] = exact(1, 1) - p.at(1, 1)
	// Each cubic term shows at one of these.
	for _, at := range [...][2]float64{{0.58, 0}, {0, -0.58}, {-1, -1}, {-1, 1}, {1, -1}} {
		if value := exact(at[0], at[1]); !(math.Abs(value-p.at(at[0], at[1])) <= patchTolerance*deviation) {
			p.usable = false
		}
	}
	return p
}
