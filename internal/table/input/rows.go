package input

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/base/feedback"
	"github.com/kernflow/kernflow/internal/base/setting"
	"github.com/kernflow/kernflow/internal/model"
	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/internal/series"
	"github.com/kernflow/kernflow/internal/table"
)

// Rows is a table as a model's rows. Where a row depends on earlier readings, as with lags, a new Joiner builds it.
type Rows struct {
	*Queries
	// readings is nil if the table's lines are the rows as they are.
	readings *Readings
	labels   *codec.Batch
	// scored has the columns that each row's labels go into.
	scored column.Fields
	to     feedback.Reporter
}

// OpenRows selects a table's columns, and reads them by the model's rules for gaps. labels may have no Path.
func OpenRows(ctx context.Context, r *table.Reader, spec model.Spec, results []string, labels Source, to feedback.Reporter) (q *Rows, err error) {
	r.AddRules(spec.Rules)
	r.Unwrap(spec.Features)
	q = &Rows{to: to}
	config := spec.JoinConfig()
	config.Weight = ""
	if q.labels, err = labels.Under(spec.Rules).ReadLabels(ctx, config, to); err != nil {
		return nil, err
	}
	if spec.Series == nil && !spec.NeedsLabels() {
		q.Queries, err = SelectQueries(r, spec, results, to)
		return q, err
	}
	q.readings = &Readings{Config: config, Keep: spec.Keep, Results: results}
	switch own := q.labels == nil && config.Target != "" && HasLabels(r, config); {
	case config.Recent > 0 && q.labels == nil:
		if !own {
			return nil, errNoLabels(r.Name(), config.Target)
		}
		q.readings.Labels = Required
	case own && (spec.NeedsLabels() || !config.ByLine()):
		q.readings.Labels = Optional
	case spec.NeedsLabels() && q.labels == nil:
		to.Noticef("%s has no labels, so no bias is added", r.Name())
	}
	q.Queries, err = q.readings.Select(r, to)
	return q, err
}

func errNoLabels(file, target string) error {
	return setting.WithAdvice(fmt.Errorf("the model has recent labels among its features, and %s has no column %q", file, target), "add the labels there, or give their file to {labels}")
}

func (q *Rows) hasLabels() bool {
	return q.readings != nil && (q.labels != nil || q.readings.Labels != None)
}

// AddTargets makes each row carry its labels, to be scored.
func (q *Rows) AddTargets(targets []string) {
	for _, target := range targets {
		field := column.Field{Role: column.Target}
		if len(targets) > 1 {
			field.Of = target
		}
		if q.labels == nil && q.addOf(field.Of, target, column.Target) || !q.hasLabels() {
			continue
		}
		field.Name = "query_" + q.readings.LabelColumnOf(target)
		q.scored, q.Roles, q.Added = append(q.scored, field), append(q.Roles, field), append(q.Added, field.Name)
	}
}

// Each gives all rows to take, at most maxRows at a time. Without any, it gives one empty batch.
func (q *Rows) Each(ctx context.Context, maxRows int, take func(*codec.Batch) error) error {
	if q.readings == nil {
		return EachBatch(ctx, q.Reader, maxRows, take)
	}
	return q.EachJoined(ctx, func(out series.Output) error { return InChunks(out.Rows, maxRows, take) })
}

// InChunks gives rows to take, at most maxRows at a time.
func InChunks(rows *codec.Batch, maxRows int, take func(*codec.Batch) error) error {
	for from := 0; from < max(rows.Rows(), 1); from += maxRows {
		if err := take(rows.Slice(from, min(from+maxRows, rows.Rows()))); err != nil {
			return err
		}
	}
	return nil
}

// EachJoined reads a file whole, so that it can be sorted, and a pipe as it comes.
func (q *Rows) EachJoined(ctx context.Context, take func(series.Output) error) error {
	j, given := series.NewJoiners(q.readings.Config, series.Options{Inline: q.readings.Labels != None}), false
	if q.labels != nil {
		if err := j.Labels(q.labels); err != nil {
			return err
		}
	}
	give := func(last bool) error {
		out, err := j.Take()
		for i := 0; i < len(q.scored) && err == nil; i++ {
			out.Rows, err = codec.NewBatch(append(out.Rows.Columns(), codec.Floats(q.scored[i].Name, out.Labels(cmp.Or(q.scored[i].Of, q.readings.Target))))...)
		}
		// After the last line that is a row, there are only samples, and nothing to use them for.
		if err != nil || out.Rows.Rows() == 0 && (given && (last || out.Samples.Rows() == 0) || !given && !last && !q.readings.ByLine()) {
			return err
		}
		given = true
		return take(out)
	}
	if q.scored == nil { // a label is scored beside its row, and may come in a later piece
		j.SpillTo(func(out series.Output) error {
			given = true
			return take(out)
		})
	}
	join := func(readings *codec.Batch, now time.Time) error {
		if err := j.ReadingsFrom("", readings, now); err != nil {
			return fmt.Errorf("%s: %w", q.Name(), err)
		} else if now.IsZero() {
			return nil
		}
		j.Each((*series.Joiner).Pause)
		return give(false)
	}
	var err error
	if q.IsFile() {
		var all *codec.Batch
		if all, err = q.readings.Read(ctx, q.Reader); err == nil {
			err = join(all, time.Time{})
		}
	} else {
		err = EachBatch(ctx, q.Reader, 1<<16, func(b *codec.Batch) error { return join(b, time.Now()) })
	}
	if err != nil {
		return err
	}
	j.Each((*series.Joiner).End)
	for _, note := range j.Notes() {
		q.to.Noticef("%s: %s", q.Name(), note)
	}
	return give(true)
}

// Joined reports whether the rows are made of readings, and are not just the lines of the table.
func (q *Rows) Joined() bool { return q.readings != nil }
