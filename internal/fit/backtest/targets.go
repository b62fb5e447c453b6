package backtest

import (
	"context"
	"slices"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/base/feedback"
	"github.com/kernflow/kernflow/internal/fit"
	"github.com/kernflow/kernflow/internal/model/column"
)

// compareEach has a replay for each target. write, which may be nil, gets their results side by side, named as one model's would be.
func compareEach(ctx context.Context, configs []fit.Config, files Files, executor Executor, write func(*codec.Batch) error, to feedback.Reporter) (replays []*Replay, err error) {
	if len(configs) == 1 {
		replay, err := compareMethods(ctx, configs[0], files, executor, write, to)
		return []*Replay{replay}, err
	}
	var passed, own []codec.Column
	to = to.EachOnce()
	for _, c := range configs {
		var batches []*codec.Batch
		replay, err := compareMethods(ctx, c, files, executor, func(b *codec.Batch) error {
			batches = append(batches, b)
			return nil
		}, to)
		if err != nil {
			return nil, err
		}
		rows, err := codec.Concat(batches...)
		if err != nil {
			return nil, err
		}
		// The label comes just before the results.
		columns := rows.Columns()
		label := len(columns) - len(replay.Fit.Results()) - 1
		if own = append(own, columns[label]); replays == nil {
			passed = slices.DeleteFunc(slices.Clone(columns[:label]), func(other codec.Column) bool { return slices.Contains(c.OtherTargets, other.Name()) })
		}
		for _, result := range columns[label+1:] {
			own = append(own, result.Renamed(c.Target+"_"+result.Name()))
		}
		replays = append(replays, replay)
	}
	if write == nil {
		return replays, nil
	}
	all, err := column.Join(passed, own)
	if err != nil {
		return nil, err
	}
	return replays, write(all)
}
