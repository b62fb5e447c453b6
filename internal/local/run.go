// Package local does a whole job in one process: run, apply, backtest and the Python package all answer through its Executor.
package local

import (
	"context"
	"slices"
	"time"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/flow"
	"github.com/kernflow/kernflow/internal/base/feedback"
	"github.com/kernflow/kernflow/internal/base/setting"
	"github.com/kernflow/kernflow/internal/fit"
	"github.com/kernflow/kernflow/internal/fit/training"
	"github.com/kernflow/kernflow/internal/model"
	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/internal/report"
	"github.com/kernflow/kernflow/internal/report/alarm"
	"github.com/kernflow/kernflow/internal/report/plot"
	"github.com/kernflow/kernflow/internal/report/score"
	"github.com/kernflow/kernflow/internal/table"
	"github.com/kernflow/kernflow/internal/table/input"
	"github.com/kernflow/kernflow/internal/table/output"
)

// Job holds the settings of run and apply, which do the work of ingest, workers and a sink themselves.
type Job struct {
	Out output.Target
	// Plot, if set, is the path of a picture.
	Plot string
	// Axes, if set, numbers the components that the picture shows, from 1.
	Axes   []int
	Alarms report.Alarms
	Executor
	// Grid, if not 0, replaces the queries by that many points across the range of each feature.
	Grid int
	// Residuals adds each row's target less its prediction.
	Residuals bool
	// HideProgress is for results that go to the terminal.
	HideProgress bool
	// Labels, if it has a Path, holds the labels of the queries.
	Labels input.Source
}

// Outcome is what a job did.
type Outcome struct {
	Fit *fit.Result
	report.Progress
	// Took leaves out the fit.
	Took time.Duration
	// InSample says that the queries were the samples, so the accuracy flatters.
	InSample bool
	// byTarget has the tally of each of several targets.
	byTarget []score.Tally
}

// Parts returns the outcome for each target. For one or none, that is the outcome itself.
func (o *Outcome) Parts() (parts []*Outcome) {
	for i, fitted := range o.Fit.Parts() {
		own := *o
		if own.Fit = fitted; i < len(o.byTarget) {
			own.Tally = o.byTarget[i]
		}
		parts = append(parts, &own)
	}
	return parts
}

// Run fits a model and answers the queries, or if those have no Path, the samples.
func (j Job) Run(ctx context.Context, t training.Training, queries input.Source, to feedback.Reporter) (*Outcome, error) {
	if queries.Path == "-" && t.Samples.Path == "-" {
		return nil, setting.Invalidf("{samples} and {queries} cannot both be standard input; without {queries} the samples are the queries")
	}
	labels, remove, err := t.Labels.Rereadable(ctx)
	if err != nil {
		return nil, err
	}
	defer remove()
	t.Labels, j.Labels, t.Frozen = labels, labels, true
	files, err := j.createFiles(append(t.Inputs(), queries.Path))
	if err != nil {
		return nil, err
	}
	defer files.discard()
	if queries.Path == "" || j.Plot != "" {
		var remove func()
		if t.Samples, remove, err = t.Samples.Rereadable(ctx); err != nil {
			return nil, err
		}
		defer remove()
	}
	// The queries are opened first, so that a wrong name shows before a long fit.
	opening, samples := to, &t.Samples
	queries.Options.Queries = true
	if queries.Path == "" {
		opening, queries, samples = feedback.Discard, t.Samples, nil // the fit gives that file's notices
	}
	r, err := queries.Open(ctx, opening)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	inSample := samples == nil || output.SameFile(queries.Path, t.Samples.Path)
	t.Use = fit.Use{Smooths: inSample || j.Grid != 0, Queries: func(names []string) [][]float64 { return queries.Under(t.Rules).FirstNumbers(ctx, names) }}
	fitted, err := t.Fit(ctx, to)
	if err != nil {
		return nil, err
	}
	if j.Grid != 0 {
		samples = &t.Samples // the plot no longer has them as queries
	} else if whole := fitted.Whole; samples == nil && whole != nil {
		names := slices.DeleteFunc(append(slices.Clone(fitted.Inputs()), fitted.Target), func(name string) bool { return name == "" })
		r.Reuse(table.Known{Names: names, Rows: whole.X.Rows, Matrix: whole.X.Data, Target: whole.Y, Width: whole.X.Cols})
	}
	fitted.Whole = nil
	outcome, err := j.answer(ctx, fitted, r, samples, files, to)
	if err == nil {
		outcome.InSample = inSample
	}
	return outcome, err
}

// Apply answers the queries with a model file. keep, if not nil, overrides the model's.
func (j Job) Apply(ctx context.Context, path string, keep *string, queries input.Source, to feedback.Reporter) (*Outcome, error) {
	files, err := j.createFiles([]string{path, queries.Path, j.Labels.Path})
	if err != nil {
		return nil, err
	}
	defer files.discard()
	m, _, err := model.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if keep != nil {
		m = m.WithKeep(*keep)
	}
	return j.answerSource(ctx, m, queries, files, to)
}

func (j Job) answerSource(ctx context.Context, m *model.Model, queries input.Source, files jobFiles, to feedback.Reporter) (*Outcome, error) {
	queries.Options.Queries = true
	r, err := queries.Open(ctx, to)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return j.answer(ctx, &fit.Result{Model: m.Frozen()}, r, nil, files, to)
}

// Answer is Apply for a model in memory.
func (j Job) Answer(ctx context.Context, m *model.Model, queries input.Source, to feedback.Reporter) (*Outcome, error) {
	files, err := j.createFiles([]string{queries.Path})
	if err != nil {
		return nil, err
	}
	defer files.discard()
	return j.answerSource(ctx, m, queries, files, to)
}

type jobFiles struct {
	table   *output.Table
	picture *plot.File
}

func (j Job) createFiles(inputs []string) (f jobFiles, err error) {
	if f.picture, err = plot.Create(j.Plot, append(inputs, j.Out.Path)...); err != nil {
		return f, err
	}
	if f.table, err = j.Out.Create(inputs...); err != nil {
		f.picture.Discard()
	}
	return f, err
}

func (f jobFiles) discard() {
	f.table.Discard()
	f.picture.Discard()
}

func (j Job) answer(ctx context.Context, fitted *fit.Result, r *table.Reader, samples *input.Source, files jobFiles, to feedback.Reporter) (*Outcome, error) {
	m, start := fitted.WithEvidence(), time.Now()
	if j.Alarms.Episodes && m.Method != model.Monitor {
		return nil, setting.Invalidf("%w", report.ErrNoEpisodes)
	} else if err := plot.CheckAxes(m, j.Axes, files.picture); err != nil {
		return nil, err
	} else if j.Alarms.After > 0 && len(m.Results().Names(column.Alarm)) == 0 {
		return nil, setting.Invalidf("%w", alarm.ErrNoAlarms)
	}
	if files.picture != nil && m.By != "" && m.Method == model.KPCA {
		return nil, setting.Invalidf("{plot} cannot show a KPCA with {by}, as its groups share no axes; plot one group's own model")
	}
	if j.Grid != 0 {
		r.AddRules(m.Rules)
		grid, err := input.Grid(ctx, r, m.Spec, j.Grid)
		if err == nil {
			r, err = grid.Open(ctx, to)
		}
		if err != nil {
			return nil, err
		}
		defer r.Close()
		m, j.Labels = m.WithKeep(model.KeepAll), input.Source{}
		m.Series, m.When = nil, "" // it has no past, so its rows are the grid's
	}
	queries, err := input.OpenRows(ctx, r, m.Spec, m.Results().Names(), j.Labels, to)
	if err != nil {
		return nil, err
	}
	c, picture := j.newCollector(m, queries, samples, files)
	if j.Residuals && len(c.Fields.Names(column.Target)) == 0 {
		return nil, setting.Invalidf("{residuals} needs a regression, and its target among the columns of %s", r.Name())
	} else if m.Keep == model.KeepNone {
		m = m.WithKeep("") // the added columns must come back, and the queries have no others beside the features
	}
	bar := feedback.Discard.Progress("")
	if !j.HideProgress {
		bar = to.Progress("rows")
	}
	defer bar.Finish()
	progress := &jobProgress{report: m.Report().Report, cost: m.Cost(), table: r, to: to}
	c.Stages = append(c.Stages, report.Observe(func(column.Rows) { bar.Set(c.Tally.Rows, progress.total.Load()) }))
	byTarget := make([]score.Tally, len(m.Targets))
	for i, target := range m.Targets {
		own := c.Fields.For(target)
		c.Stages = slices.Insert(c.Stages, 0, report.Observe(func(rows column.Rows) { byTarget[i].Add(column.Rows{Batch: rows.Batch, Fields: own}) }))
	}
	if queries.Joined() {
		j.Executor = j.ForOrderedRows(ctx, to)
	}
	m, rows := feedOf(m, queries, progress)
	err = j.execute(ctx, m, rows, func(results *codec.Batch) error { return c.Write(flow.Result{Rows: results}) }, to)
	if err == nil && j.Alarms.Episodes {
		err = c.ListOpen(flow.Result{}, report.WriteTo(files.table.Write))
	}
	if err != nil {
		return nil, err
	}
	if err := files.table.Commit(); err != nil {
		return nil, err
	}
	if p, ok := picture.(plot.Episodes); ok {
		p.AddEpisodes(c.Watch.Open())
	}
	if picture != nil {
		figure, err := picture.Figure(ctx)
		if err != nil {
			return nil, err
		}
		if err := files.picture.Write(figure); err != nil {
			return nil, err
		}
	}
	return &Outcome{Fit: fitted, Progress: c.Progress, Took: time.Since(start), byTarget: byTarget}, nil
}

// newCollector adds the columns that its stages need to the queries. They travel with their rows, and are dropped before the output.
func (j Job) newCollector(m *model.Model, queries *input.Rows, samples *input.Source, files jobFiles) (c *report.Collector, picture plot.Plot) {
	queries.AddTargets(m.AllTargets())
	if len(m.Classes) > 0 {
		queries.Add(m.Label, column.Label)
	}
	c = &report.Collector{}
	c.Stages = []report.Stage{c.Judge(j.Alarms), c.CountAlarms(), report.Observe(c.Tally.Add)}
	if files.picture != nil {
		picture = plot.For(m, queries.Queries, samples, j.Axes)
		c.Stages = append(c.Stages, report.Observe(picture.Add))
		if p, ok := picture.(plot.Episodes); ok {
			c.Stages = append(c.Stages, report.Observe(func(column.Rows) { p.AddEpisodes(c.Step.Cleared) }))
		}
	}
	if j.Residuals {
		c.Stages = append(c.Stages, report.AddResiduals)
	}
	if j.Alarms.Episodes {
		c.Stages = append(c.Stages, c.ListCleared)
	} else if len(queries.Added) > 0 {
		c.Stages = append(c.Stages, report.DropColumns(queries.Added))
	}
	c.Stages = append(c.Stages, report.WriteTo(files.table.Write))
	c.Fields = slices.Concat(m.Results(), queries.Roles, m.KeyFields(m.Results().Names()))
	return c, picture
}
