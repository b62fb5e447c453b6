package lwlr

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/kernflow/kernflow/internal/compute/parallel"
	"github.com/kernflow/kernflow/numerics/internal/data"
	"github.com/kernflow/kernflow/numerics/internal/store"
)

const (
	// An answer may leave the range of the nearby targets by targetMargin of it, as at a peak or just beyond a slope.
	targetMargin = 0.25
	// The nearby targets are those within the kernel's usual radius, and at least the leastNearby nearest.
	leastNearby = 10
	// checkBlock rows repay a search's scratch space.
	checkBlock = 512
)

// supported reports whether answers are held to the nearby targets, and judged by the held-out rows, as a tuned model's are.
func (c *Config) supported() bool { return c.Clamp && c.heldOut != nil }

// Answer is Predict with what the fit learned from held-out rows. It adds a column of Quantiles for each share.
func (m *Model) Answer(ctx context.Context, queries data.Matrix, want data.Outputs, shares []float64) (*data.Predictions, error) {
	h := m.config.heldOut
	switch {
	case m.rescaled != nil:
		return m.rescaled.Answer(ctx, queries, want, shares)
	case m.config.Family != "":
		if err := want.Check(); err != nil {
			return nil, err
		}
		return m.answerOutcomes(ctx, queries, want, shares)
	case len(shares) > 0 && (h == nil || h.errors == nil):
		return nil, errors.New("quantiles come from the errors on held-out samples, and this fit could hold out none; give more samples")
	}
	if err := want.Check(); err != nil {
		return nil, err
	}
	ownInterval := m.config.supported() && h.errors != nil && want.Interval > 0 && !want.OfMean
	asked := want
	if ownInterval || len(shares) > 0 && want.Interval == 0 {
		asked.Interval, asked.Spread, asked.OfMean = 0.5, true, false
	}
	out, err := m.Predict(ctx, queries, asked)
	if err == nil && m.config.supported() {
		err = m.judge(ctx, queries, out)
	}
	if err != nil || !ownInterval && len(shares) == 0 {
		return out, err
	}
	spread := out
	if !asked.Spread {
		if spread, err = m.Predict(ctx, queries, data.Outputs{Interval: 0.5, Spread: true}); err != nil {
			return nil, err
		}
	}
	spreads := make([]float64, queries.Rows)
	for i := range spreads {
		spreads[i] = m.spreadOf(spread, i)
	}
	for _, share := range shares {
		out.Quantiles = append(out.Quantiles, h.quantiles(out.Value, spreads, share))
	}
	if ownInterval {
		out.Lower, out.Upper = h.quantiles(out.Value, spreads, (1-want.Interval)/2), h.quantiles(out.Value, spreads, (1+want.Interval)/2)
		for i, value := range out.Value {
			out.Lower[i], out.Upper[i] = min(out.Lower[i], value), max(out.Upper[i], value)
		}
	} else if want.Interval == 0 {
		out.StdError, out.Lower, out.Upper = nil, nil, nil
	}
	return out, nil
}

// spreadOf reads an answer that was asked for its Spread. Far from the samples, a fit's own has no bound.
func (m *Model) spreadOf(p *data.Predictions, i int) float64 {
	low, high := m.TargetRange()
	return min((p.Upper[i]-p.Lower[i])/2, high-low)
}

// quantiles stay at or above 0 if all targets did, unless the answer itself has left them.
func (h *heldOut) quantiles(values, spreads []float64, share float64) []float64 {
	quantiles := h.errors.Quantiles(values, spreads, share)
	for i, value := range values {
		if value >= h.least {
			quantiles[i] = max(quantiles[i], h.least)
		}
	}
	return quantiles
}

// judge calls extrapolated the queries that are unlike the held-out rows, and no others.
// It looks at the features as given, as a metric may flatten or ignore a wild one.
func (m *Model) judge(ctx context.Context, queries data.Matrix, out *data.Predictions) error {
	h := m.config.heldOut
	low, high := m.TargetRange()
	return parallel.For(ctx, queries.Rows, checkBlock, func(from, to int) {
		var search nearby
		if m.members != nil {
			search = newNearby(m)
		}
		point := make([]float64, queries.Cols)
		for i := from; i < to; i++ {
			if out.Status[i] >= data.NoSupport {
				continue
			}
			m.scaling.Apply(point, queries.Row(i))
			if m.limit(out, i, low, high); out.Unlike[i] || beyond(point, m.Extent, m.Extent) > h.margin || m.members != nil && !search.any(point, h.featureGap) {
				out.Status[i] = data.Extrapolated
			} else if out.Status[i] == data.Extrapolated || out.Slopes.Cols == 0 { // features that repeat each other leave only the slopes in doubt
				out.Status[i] = data.OK
			}
		}
	})
}

// beyond returns the furthest that a point leaves an extent in some feature, as a share of that feature's range in unit.
func beyond(point []float64, extent, unit data.Extent) (most float64) {
	for j, v := range point {
		if v < extent.Low[j] || v > extent.High[j] {
			most = max(most, max(extent.Low[j]-v, v-extent.High[j])/(unit.High[j]-unit.Low[j]))
		}
	}
	return most
}

// overshoot returns a point's distance from the box around the samples.
func (m *Model) overshoot(point []float64) (distance float64) {
	for j, v := range m.config.position(point) {
		if v < m.Low[j] || v > m.High[j] {
			distance = math.Hypot(distance, max(m.Low[j]-v, v-m.High[j]))
		}
	}
	return distance
}

func supports(low, high, value float64) bool {
	margin := targetMargin * (high - low)
	return value >= low-margin && value <= high+margin
}

// limit holds an answer to what targets from low to high support.
func (m *Model) limit(out *data.Predictions, i int, low, high float64) {
	if m.config.Family != "" || supports(low, high, out.Value[i]) {
		return
	}
	margin := targetMargin * (high - low)
	value := min(max(out.Value[i], low-margin), high+margin)
	if out.Lower != nil {
		out.Lower[i], out.Upper[i] = value+(out.Lower[i]-out.Value[i]), value+(out.Upper[i]-out.Value[i])
	}
	// Among equal targets, far samples move an answer a little, which is no cause for doubt.
	out.Unlike[i] = out.Unlike[i] || math.Abs(value-out.Value[i]) > max(m.config.Noise, 0.1*m.TargetStdDev())
	out.Value[i] = value
}

// support follows a plain fit at the scaled queries. It answers those that no sample reaches, and holds all to the nearby targets.
func (m *Model) support(call *job, rows []int) error {
	if err := m.answerAtNearest(call, rows); err != nil {
		return err
	}
	return parallel.For(call.ctx, len(rows), checkBlock, func(from, to int) {
		search := newNearby(m)
		for _, i := range rows[from:to] {
			if call.out.Status[i] < data.NoSupport && call.ctx.Err() == nil {
				m.holdToNearby(search, call.queries.Row(i), call.out, i)
			}
		}
	})
}

// answerAtNearest moves each query without a finite answer onto its nearest sample.
func (m *Model) answerAtNearest(call *job, rows []int) error {
	var lost []int
	var scan *scanner
	for _, i := range rows {
		if math.Abs(call.out.Value[i]) <= math.MaxFloat64 || call.ctx.Err() != nil {
			continue
		} else if scan == nil {
			scan = newNearby(m).scan
		}
		if point := call.queries.Row(i); scan.nearest(slices.Clone(point), m.config.position(point), true) <= noLimit {
			lost, call.out.Unlike[i] = append(lost, i), true
		}
	}
	if lost == nil {
		return nil
	}
	for _, i := range lost {
		clear(call.out.Slopes.Row(i))
	}
	return m.answer(&job{ctx: call.ctx, queries: call.queries, want: call.want, out: call.out}, lost)
}

func (m *Model) holdToNearby(search nearby, point []float64, out *data.Predictions, i int) {
	h, value := m.config.heldOut, out.Value[i]
	if m.config.Family != "" { // its link holds it to the outcomes
		out.Unlike[i] = out.Unlike[i] || !search.any(point, h.gap)
		return
	}
	low, high, gap2, near := math.Inf(1), math.Inf(-1), squared(h.gap), false
	// More samples only widen the range, so the first few usually settle it.
	settles := func(limit float64) bool {
		settled := false
		search.each(point, limit, func(samples store.Columns, at int, r2 float64) float64 {
			y := samples.Targets()[at]
			low, high, near = min(low, y), max(high, y), near || r2 <= gap2
			if settled = near && supports(low, high, value); settled {
				return enough
			}
			return limit
		})
		return settled
	}
	// Past the edge, the targets reach back far enough for a straight line to stay within their margin.
	radius2 := squared(max(h.radius, (1+1/targetMargin)*m.overshoot(point)))
	if h.gap < noLimit {
		radius2 = max(radius2, gap2)
	}
	if settles(radius2) {
		return
	}
	k := min(max(m.config.neighborsOf(m.Count), leastNearby), m.Count)
	if kth := search.scan.kthDistance(point, k) * (1 + tieTolerance); kth > radius2 && settles(min(kth, noLimit)) || low > high && settles(noLimit) || low > high {
		return
	}
	m.limit(out, i, low, high)
	if out.Unlike[i] = out.Unlike[i] || !near; out.Unlike[i] && out.Lower != nil {
		// The residuals of far samples say little about this query.
		half := max((out.Upper[i]-out.Lower[i])/2, targetMargin*(high-low))
		out.Lower[i], out.Upper[i] = out.Value[i]-half, out.Value[i]+half
	}
}
