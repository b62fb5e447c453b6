package file

import (
	"context"
	"slices"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/base/feedback"
	"github.com/kernflow/kernflow/internal/connector"
	"github.com/kernflow/kernflow/internal/table"
	"github.com/kernflow/kernflow/internal/table/input"
)

// feedRows reads a table for a model's feed. A file of readings is sorted first. whole says that none of its rows were skipped.
func feedRows(r *table.Reader, m connector.Model, whole bool, to feedback.Reporter) (batches, error) {
	config, learn := *m.Spec.Series, m.Learn
	readings, tags := input.Readings{Config: config, MayLack: true, Keep: m.Spec.Keep, Results: m.Results}, config.Readings()
	var err error
	if learn {
		tags, err = config.AllTargets(), input.SelectLabels(r, config, true, to)
	} else {
		_, err = readings.Select(r, to)
	}
	if !whole {
		tags = nil
	}
	if err != nil || !r.IsFile() {
		return inFileOrder(r), err
	}
	return func(ctx context.Context, maxRows int, take func(*codec.Batch) error) error {
		all, err := input.ReadAll(ctx, r)
		if err != nil {
			return err
		}
		// One file may hold some of the tags, but one with none is a mistake.
		var absent []error
		for _, tag := range tags {
			absent = append(absent, input.CheckTags(all, config, []string{tag}, r.Name()))
		}
		if !slices.Contains(absent, nil) && len(absent) > 0 {
			return absent[0]
		} else if i := slices.IndexFunc(absent, func(err error) bool { return err != nil }); i >= 0 {
			to.Notice(absent[i].Error())
		}
		order, notes, err := config.Order(all)
		if err != nil {
			return err
		} else if order == nil || learn {
			return input.InChunks(all, maxRows, take)
		}
		for _, note := range notes {
			to.Noticef("%s: %s", r.Name(), note)
		}
		for rows := range slices.Chunk(order, maxRows) {
			sorted, err := all.Take(rows)
			if err == nil {
				err = take(sorted)
			}
			if err != nil {
				return err
			}
		}
		return nil
	}, nil
}
