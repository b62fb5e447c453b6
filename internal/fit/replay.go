package fit

import (
	"context"
	"math"
	"slices"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/base/feedback"
	"github.com/kernflow/kernflow/internal/compute/parallel"
	"github.com/kernflow/kernflow/internal/model"
	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/internal/model/drift"
	"github.com/kernflow/kernflow/numerics"
)

const (
	// A trial takes the newest trialSamples of the largest trialGroups. It replays up to three quarters of them, and at most mostReplayed in all.
	trialGroups, trialSamples, mostReplayed = 8, 10_000, 6000
	// The search for LWLR's settings answers at most mostAnswered of those rows, and needs leastAnswered.
	mostAnswered, leastAnswered = 1200, 50
	// leastSamples is the smallest group that is worth a trial.
	leastSamples = 40
	// More lags or a shorter window must lower the squared error to the share worthwhile, and any other setting to noticeable.
	worthwhile, noticeable = 0.96, 0.995
)

// trial is a config with its errors on the end of a history, answered as the model itself would have.
type trial struct {
	Config
	correction   drift.Correction
	labels       int
	squaredError float64
	rehearsals   rehearsals
	replays      []drift.Replay
}

// frozenRMSE is the trial's error had no label reached the model, not even for its bias.
func (t trial) frozenRMSE(ctx context.Context) float64 {
	if !t.Frozen || t.correction.Share > 0 {
		t.Frozen = true
		t.squaredError, t.labels = drift.SquaredError(t.rehearsals.replay(ctx, t.Config, 1), drift.Correction{})
	}
	if t.labels == 0 {
		return 0
	}
	return math.Sqrt(t.squaredError)
}

// choose settles what a config leaves to a replay: the lags, LWLR's settings and window, the bias, and the first width of the intervals.
func choose(ctx context.Context, c Config, h Data, samples *codec.Batch, to feedback.Reporter) (best trial, err error) {
	best = trial{Config: c, correction: drift.Correction{Delay: c.Join.Delay}}
	if c.Target == "" || c.LWLR.Robust > 0 || !c.followsErrors() || !c.AutoLags && !c.Bias && c.Interval == 0 && !c.tunesByReplay() {
		return best, nil
	}
	groups, err := c.trialGroups(samples)
	if err != nil {
		return best, err
	}
	first := runTrial(ctx, c, groups)
	if first.labels == 0 {
		if c.AutoLags || c.Bias {
			to.Noticef("the history is too short to choose lags or a bias, so there are none; that takes at least %d complete, labelled rows", leastSamples)
		}
		return best, ctx.Err()
	} else if c.AutoLags {
		first, err = chooseLags(ctx, c, first, h, groups)
	}
	if err != nil {
		return best, err
	}
	return first, ctx.Err()
}

// tunesByReplay is false for a family, as a replay's absolute errors would favour probabilities of 0 and 1.
func (c Config) tunesByReplay() bool {
	return c.Method == model.LWLR && c.Family == "" && !c.hasWidth() && c.Tune.Validation == numerics.Forward
}

func (c Config) trialGroups(samples *codec.Batch) ([]column.Group, error) {
	groups, err := c.split(samples)
	groups = slices.DeleteFunc(groups, func(g column.Group) bool { return g.Rows.Rows() < leastSamples })
	slices.SortStableFunc(groups, func(a, b column.Group) int { return b.Rows.Rows() - a.Rows.Rows() })
	groups = groups[:min(len(groups), trialGroups)]
	for i, g := range groups {
		groups[i].Rows = g.Rows.Slice(max(g.Rows.Rows()-trialSamples, 0), g.Rows.Rows())
	}
	return groups, err
}

// rehearsal is one group's samples, cut into those to fit and those to replay.
type rehearsal struct {
	before, after *codec.Batch
	// first is the config's fit on the samples before.
	first *Result
}

type rehearsals []rehearsal

// rehearse leaves out a group that cannot be fitted.
func rehearse(ctx context.Context, c Config, groups []column.Group) (all rehearsals, replayed int) {
	all = make(rehearsals, len(groups))
	_ = parallel.For(ctx, len(groups), 1, func(i, _ int) { // choose checks ctx
		rows := groups[i].Rows
		n := rows.Rows()
		cut := max(n/4, min(n/2, 1000), n-mostReplayed/len(groups))
		all[i] = rehearsal{before: rows.Slice(0, cut), after: rows.Slice(cut, n)}
		all[i].first, _ = fitRows(ctx, c.forRows(), Data{Rows: InMemory(all[i].before)}, feedback.Discard)
	})
	all = slices.DeleteFunc(all, func(r rehearsal) bool { return r.first == nil })
	for _, r := range all {
		replayed += r.after.Rows()
	}
	return all, replayed
}

// replay answers every step-th row. A searched config takes the first fit's metric.
func (all rehearsals) replay(ctx context.Context, c Config, step int) []drift.Replay {
	replays := make([]drift.Replay, len(all))
	_ = parallel.For(ctx, len(all), 1, func(i, _ int) { // choose checks ctx
		fitted, own := all[i].first, c.forRows()
		if c.searched {
			if c.Metric == LearnMetric {
				own.LWLR.Metric, own.Metric = fitted.Tuning.Config.Metric, NoMetric
			}
			fitted, _ = fitRows(ctx, own, Data{Rows: InMemory(all[i].before)}, feedback.Discard)
		}
		if fitted != nil {
			replays[i], _ = fitted.Replay(ctx, all[i].after, step, c.Frozen) // what it could replay counts
		}
	})
	return replays
}

func runTrial(ctx context.Context, c Config, groups []column.Group) trial {
	all, replayed := rehearse(ctx, c, groups)
	if c.tunesByReplay() && replayed >= leastAnswered && !c.Frozen {
		c = all.search(ctx, c, (replayed+mostAnswered-1)/mostAnswered)
	}
	replays := all.replay(ctx, c, 1)
	t := trial{Config: c, rehearsals: all, replays: replays}
	if c.Bias {
		t.correction = drift.ChooseBias(replays)
	}
	t.correction.Delay = c.Join.Delay
	t.squaredError, t.labels = drift.SquaredError(replays, t.correction)
	if c.Interval > 0 {
		t.correction.Stretch = drift.FirstStretch(replays, t.correction, c.Interval)
	}
	return t
}
