package fit

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/internal/series"
)

const (
	// Each lag up to everyLag is tried, and longer ones in growing steps up to longestLag, while their columns are at most mostColumns.
	everyLag, longestLag, mostColumns = 60, 360, 3000
	mostLags, mostRecent              = 6, 4
	// Each lag, and each doubling of the longest, counts as this share more squared error.
	lagCost, lengthCost = 0.01, 0.02
	// A further lag is the best of a hundred, so more of its gain is luck.
	extraErrors = 2 * clearErrors
)

// roundSteps are those between evenly spaced lags.
var roundSteps = []int{1, 2, 3, 4, 5, 6, 8, 10, 12, 15, 20, 24, 30, 40, 60}

// chooseLags lets planes propose lags and recent labels, as planes are cheap enough to try many. A replay of the real model then decides whether they stay.
func chooseLags(ctx context.Context, c Config, none trial, h Data, groups []column.Group) (trial, error) {
	all := c
	all.Join.Lags = candidateLags(all.Join, groups[0])
	if all.Join.Recent == 0 {
		all.Join.Recent = mostRecent
	}
	if all.Join.CheckNames() != nil {
		return none, nil //nolint:nilerr // the table has lags of its own
	}
	wide, err := rejoin(ctx, all, h, groups, planeSamples)
	if err != nil {
		return none, err
	}
	var judges panel
	for _, g := range wide {
		if p := newPlanes(all.Join, g); p.rows >= leastSamples && p.losses(c.Join) != nil {
			judges = append(judges, p)
		}
	}
	// By chance some lag explains an upset, so planes without upsets propose first. But the rows after a rare step look like one, and do need lags.
	withUpsets := judges.propose(ctx, c.Join, all.Join)
	for _, p := range judges {
		p.tameUpsets(c.Join)
	}
	proposals := append(judges.propose(ctx, c.Join, all.Join), withUpsets...)
	best := none
	for i, join := range proposals {
		if slices.ContainsFunc(proposals[:i], func(tried series.Config) bool { return slices.Equal(tried.Derived(), join.Derived()) }) {
			continue
		}
		c.Join = join
		joined, err := rejoin(ctx, c, h, groups, trialSamples)
		if err != nil {
			return none, err
		} else if t := runTrial(ctx, c, joined); t.clearlyBeats(best) {
			best = t
		}
	}
	return best, nil
}

func candidateLags(join series.Config, g column.Group) (lags []int) {
	numbers := column.Floats(g.Rows, series.RowColumn)
	rows := int(slices.Max(numbers) - slices.Min(numbers))
	if join.By+join.ByTag != "" {
		rows = min(rows, max(g.Rows.Rows(), 8*everyLag)) // other groups' rows have numbers in between
	}
	for lag := 1; lag <= min(longestLag, rows/8) && (len(lags)+1)*len(join.Features) <= mostColumns; lag++ {
		isRound := slices.ContainsFunc(roundSteps, func(step int) bool { return lag%step == 0 && lag/step <= mostLags })
		if lag <= everyLag || isRound || lag >= lags[len(lags)-1]*16/15 {
			lags = append(lags, lag)
		}
	}
	return lags
}

// patterns lists the evenly spaced and the doubling choices among some lags.
// They are few beside all the sets of lags, so few labels can tell them apart.
func patterns(lags []int) (all [][]int) {
	extend := func(first int, next func(last int) int) {
		var pattern []int
		for lag := first; len(pattern) < mostLags && slices.Contains(lags, lag); lag = next(lag) {
			if pattern = append(slices.Clip(pattern), lag); len(pattern) > 1 {
				all = append(all, pattern)
			}
		}
	}
	for _, step := range roundSteps {
		extend(step, func(last int) int { return last + step })
		extend(step, func(last int) int { return 2 * last })
	}
	return all
}

// rejoin returns the newest samples of some groups, with the features of another config.
func rejoin(ctx context.Context, c Config, h Data, groups []column.Group, most int) ([]column.Group, error) {
	first := map[string]int64{}
	for _, g := range groups {
		numbers := column.Floats(g.Rows, series.RowColumn)
		first[g.Name] = int64(slices.Min(numbers[max(len(numbers)-most, 0):]))
	}
	samples, _, err := h.Join(ctx, c.Join, func(group string, row int64) bool {
		from, wanted := first[group]
		return wanted && row >= from
	})
	if err != nil {
		return nil, err
	}
	return c.trialGroups(samples)
}

// panel has the planes of several groups.
type panel []*planes

// losses is nil if any group cannot bear the config.
func (p panel) losses(c series.Config) (all losses) {
	for _, group := range p {
		own := group.losses(c)
		if own == nil {
			return nil
		}
		all = append(all, own...)
	}
	return all
}

// improve returns the best of the options if it is clearly better than the base, and otherwise the base.
func (p panel) improve(ctx context.Context, base series.Config, options []series.Config, standardErrors float64) series.Config {
	best, least := base, math.Inf(1)
	for _, option := range options {
		if l := p.losses(option); l != nil && ctx.Err() == nil {
			cost := stat.Mean(l, nil) + lagCost*float64(len(option.Derived()))/float64(len(option.Features))
			if len(option.Lags) > 0 {
				cost += lengthCost * math.Log2(float64(slices.Max(option.Lags)))
			}
			if cost < least {
				best, least = option, cost
			}
		}
	}
	if p.losses(best).clearlyBelow(p.losses(base), standardErrors) {
		return best
	}
	return base
}

// propose adds to the given config some of the lags and recent labels of all. It returns the configs worth a replay, the simpler first.
func (p panel) propose(ctx context.Context, given, all series.Config) (proposals []series.Config) {
	withRecent := func(base series.Config) series.Config {
		base.Recent = given.Recent
		var options []series.Config
		for option := base; option.Recent < all.Recent; {
			option.Recent++
			options = append(options, option)
		}
		return p.improve(ctx, base, options, clearErrors)
	}
	withLags := func(base series.Config, sets [][]int, standardErrors float64) series.Config {
		options := slices.Repeat([]series.Config{base}, len(sets))
		for i, lags := range sets {
			options[i].Lags = lags
		}
		return p.improve(ctx, base, options, standardErrors)
	}
	recent := withRecent(given)
	if recent.Recent > given.Recent {
		proposals = append(proposals, recent)
	}
	withOneMore := func(base series.Config, standardErrors float64) series.Config {
		var sets [][]int
		for _, lag := range all.Lags {
			if len(base.Lags) < mostLags && !slices.Contains(base.Lags, lag) {
				sets = append(sets, slices.Sorted(slices.Values(append(slices.Clip(base.Lags), lag))))
			}
		}
		return withLags(base, sets, standardErrors)
	}
	// One lag suits a dead time, and a pattern a slow response. Either may need further dead times.
	var sets [][]int
	for _, start := range []series.Config{withOneMore(recent, clearErrors), withLags(recent, patterns(all.Lags), clearErrors)} {
		for count := 0; count < len(start.Lags); {
			count = len(start.Lags)
			start = withOneMore(start, extraErrors)
		}
		sets = append(sets, start.Lags)
	}
	lagged := withLags(recent, sets, clearErrors)
	if len(lagged.Lags) > 0 {
		proposals = append(proposals, withRecent(lagged))
	}
	return proposals
}
