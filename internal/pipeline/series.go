package pipeline

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/flow"
	"github.com/kernflow/kernflow/internal/column"
	"github.com/kernflow/kernflow/internal/feedback"
	"github.com/kernflow/kernflow/internal/input"
	"github.com/kernflow/kernflow/internal/model"
	"github.com/kernflow/kernflow/internal/series"
	"github.com/kernflow/kernflow/internal/setting"
	"github.com/kernflow/kernflow/internal/table"
)

// queries is a table as a model's rows. Where those depend on earlier ones, a Joiner makes them, starting afresh.
type queries struct {
	*input.Queries
	// readings is nil if the table's lines are the rows as they are.
	readings *input.Readings
	labels   *codec.Batch
	// scoredAs, if set, is the column that each row's label goes into.
	scoredAs string
	to       feedback.Reporter
}

// openQueries selects a table's columns. labels may have no Path.
func openQueries(ctx context.Context, r *table.Reader, spec model.Spec, results []string, labels input.Source, to feedback.Reporter) (q *queries, err error) {
	q = &queries{to: to}
	config := spec.JoinConfig()
	config.Weight = ""
	if q.labels, err = labels.ReadLabels(ctx, config, to); err != nil {
		return nil, err
	}
	if spec.Series == nil && !spec.NeedsLabels() {
		q.Queries, err = input.SelectQueries(r, spec, results, to)
		return q, err
	}
	q.readings = &input.Readings{Config: config, Keep: spec.Keep, Results: results}
	switch own := q.labels == nil && config.Target != "" && input.HasLabels(r, config); {
	case config.Recent > 0 && q.labels == nil:
		if !own {
			return nil, errNoLabels(r.Name(), config.Target)
		}
		q.readings.Labels = input.Required
	case own && (spec.NeedsLabels() || !config.ByLine()):
		q.readings.Labels = input.Optional
	case spec.NeedsLabels() && q.labels == nil:
		to.Noticef("%s has no labels, so no bias is added", r.Name())
	}
	q.Queries, err = q.readings.Select(r, to)
	return q, err
}

func errNoLabels(file, target string) error {
	return setting.WithAdvice(fmt.Errorf("the model has recent labels among its features, and %s has no column %q", file, target), "add the labels there, or give their file to --labels")
}

func (q *queries) hasLabels() bool {
	return q.readings != nil && (q.labels != nil || q.readings.Labels != input.None)
}

// addTarget makes each row carry its label, to be scored.
func (q *queries) addTarget(target string) {
	if q.labels == nil && q.Add(target, column.Target) || !q.hasLabels() {
		return
	}
	q.scoredAs = "query_" + series.LabelColumn
	q.Roles, q.Added = append(q.Roles, column.Field{Name: q.scoredAs, Role: column.Target}), append(q.Added, q.scoredAs)
}

// each gives all rows to take, at most maxRows at a time. Without any, it gives one empty batch.
func (q *queries) each(ctx context.Context, maxRows int, take func(*codec.Batch) error) error {
	if q.readings == nil {
		return input.EachBatch(ctx, q.Reader, maxRows, take)
	}
	return q.eachJoined(ctx, func(out series.Output) error { return inChunks(out.Rows, maxRows, take) })
}

func inChunks(rows *codec.Batch, maxRows int, take func(*codec.Batch) error) error {
	for from := 0; from < max(rows.Rows(), 1); from += maxRows {
		if err := take(rows.Slice(from, min(from+maxRows, rows.Rows()))); err != nil {
			return err
		}
	}
	return nil
}

// eachJoined reads a file whole, so that it can be sorted, and a pipe as it comes.
func (q *queries) eachJoined(ctx context.Context, take func(series.Output) error) error {
	j, given := series.New(q.readings.Config, series.Options{Inline: q.readings.Labels != input.None}), false
	if q.labels != nil {
		if err := j.Labels(q.labels); err != nil {
			return err
		}
	}
	give := func(last bool) error {
		out, err := j.Take()
		if err == nil && q.scoredAs != "" {
			out.Rows, err = codec.NewBatch(append(out.Rows.Columns(), codec.Floats(q.scoredAs, out.Labels(q.readings.Target)))...)
		}
		// After the last line that is a row, there are only samples, and nothing to use them for.
		if err != nil || out.Rows.Rows() == 0 && (given && (last || out.Samples.Rows() == 0) || !given && !last && !q.readings.ByLine()) {
			return err
		}
		given = true
		return take(out)
	}
	join := func(readings *codec.Batch, now time.Time) error {
		if err := j.Readings(readings, now); err != nil {
			return fmt.Errorf("%s: %w", q.Name(), err)
		} else if now.IsZero() {
			return nil
		}
		j.Pause()
		return give(false)
	}
	var err error
	if q.IsFile() {
		var all *codec.Batch
		if all, err = q.readings.Read(ctx, q.Reader); err == nil {
			err = join(all, time.Time{})
		}
	} else {
		err = input.EachBatch(ctx, q.Reader, 1<<16, func(b *codec.Batch) error { return join(b, time.Now()) })
	}
	if err != nil {
		return err
	}
	j.End()
	for _, note := range j.Notes() {
		q.to.Noticef("%s: %s", q.Name(), note)
	}
	return give(true)
}

// feedRows reads a table for a model's feed. A file of readings is sorted first.
func feedRows(r *table.Reader, config series.Config, d flow.Description, learn bool, to feedback.Reporter) (rowSource, error) {
	readings, tags := input.Readings{Config: config, MayLack: true, Keep: d.Keep, Results: d.Results}, config.Readings()
	var err error
	if learn {
		tags, err = []string{config.Target}, input.SelectLabels(r, config, true, to)
	} else {
		_, err = readings.Select(r, to)
	}
	if err != nil || !r.IsFile() {
		return tableSource(r), err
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
			return inChunks(all, maxRows, take)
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

func readJoin(settings json.RawMessage) (config series.Config, err error) {
	decoder := json.NewDecoder(bytes.NewReader(settings))
	decoder.DisallowUnknownFields()
	if err = decoder.Decode(&config); err == nil {
		err = config.Check()
	}
	if err != nil {
		return config, fmt.Errorf("the model's series cannot be read, and may need a newer kernflow: %v", err) //nolint:errorlint // a stored setting is not the caller's mistake
	}
	return config, nil
}

// liveJoiner fits a Joiner to flow's interface.
type liveJoiner struct{ *series.Joiner }

func startJoin(settings json.RawMessage, pushed time.Time, state []byte) (flow.Joiner, error) {
	config, err := readJoin(settings)
	if err != nil {
		return nil, err
	}
	j := liveJoiner{series.New(config, series.Options{})}
	if state == nil {
		j.NumberFrom(pushed.UnixMicro())
		return j, nil
	}
	return j, j.UnmarshalBinary(state)
}

func (j liveJoiner) Readings(rows *codec.Batch, stored time.Time) ([]flow.Step, error) {
	return j.steps(j.Joiner.Readings(rows, stored))
}

func (j liveJoiner) Labels(rows *codec.Batch) ([]flow.Step, error) {
	return j.steps(j.Joiner.Labels(rows))
}

func (j liveJoiner) Flush() ([]flow.Step, error) {
	j.Silence()
	return j.steps(nil)
}

func (j liveJoiner) Notes() []string { return j.LiveNotes() }

func (j liveJoiner) steps(err error) (steps []flow.Step, _ error) {
	if err != nil {
		return nil, err
	}
	j.Pause()
	if j.IsEmpty() {
		return nil, nil
	}
	out, err := j.Take()
	if err != nil {
		return nil, err
	}
	for step := range out.Steps(math.MaxInt32) {
		steps = append(steps, flow.Step(step))
	}
	return steps, nil
}
