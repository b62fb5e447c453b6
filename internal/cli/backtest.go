package cli

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/model"
	"github.com/kernflow/kernflow/internal/study"
	"github.com/kernflow/kernflow/internal/table"
	"github.com/kernflow/kernflow/numerics"
)

type backtestCmd struct {
	LWLR backtestLWLR `cmd:"" name:"lwlr" help:"LWLR, beside OLS and the last label."`
	OLS  backtestOLS  `cmd:"" name:"ols" help:"OLS, beside the last label."`
}

func (backtestCmd) Help() string {
	return `Examples:

	kernflow backtest lwlr --samples 2014.csv --queries 2015.csv --target NOX --delay 24 --window 2000`
}

type backtestFlags struct {
	targetFlags
	Queries string `required:"" placeholder:"FILE" help:"The rows that follow the samples, in order and with their targets."`
	Delay   int    `default:"1" placeholder:"N" help:"The label of row i is usable from row i + N on (default 1)."`
	jsonFlag
	plotFlag
}

type backtestOLS struct{ backtestFlags }

func (c *backtestOLS) Run(e *env) error { return c.replay(e, nil) }

type backtestLWLR struct {
	backtestFlags
	localFlags
}

func (c *backtestLWLR) Run(e *env) error {
	local := &c.localFlags
	if err := local.check(c.Window); err != nil {
		return err
	}
	return c.replay(e, local)
}

type backtestReport struct {
	Features []string             `json:"features"`
	Delay    int                  `json:"delay"`
	Window   int                  `json:"window,omitempty"`
	Interval float64              `json:"interval"`
	Settings model.Settings       `json:"settings,omitempty"`
	Tuning   string               `json:"tuning,omitempty"`
	Results  []study.MethodResult `json:"results"`
}

func (f *backtestFlags) replay(e *env, local *localFlags) error {
	if err := f.check(); err != nil {
		return err
	} else if f.Delay < 1 {
		return usagef("--delay is %d; it must be at least 1, or each row would know its own label", f.Delay)
	}
	plot, err := f.createPlot(f.Samples, f.Queries)
	if err != nil {
		return err
	}
	defer plot.discard()
	timeline, spec, err := f.readTimeline(e)
	if err != nil {
		return err
	}
	report := backtestReport{Features: spec.Features, Delay: f.Delay, Window: valueOf(f.Window), Interval: cmp.Or(spec.Interval, 0.95)}
	bar := newBar(e, int64(timeline.X.Rows-timeline.History), "rows", true)
	config := study.BacktestConfig{
		Scale: numerics.Scale(f.Scale), Delay: f.Delay, Window: report.Window, Interval: report.Interval, Progress: func() { _ = bar.Add(1) },
	}
	if local != nil {
		config.Local = func(usable numerics.Samples) (settled numerics.LWLRConfig, err error) {
			settled, report.Tuning, err = local.settle(e, usable, string(numerics.ScaleNone), f.Window)
			return settled, err
		}
	}
	replay, err := study.Backtest(e.ctx, timeline, config)
	if _ = bar.Finish(); err != nil {
		return fmt.Errorf("%s, then %s: %w", fileName(f.Samples), fileName(f.Queries), err)
	}
	if report.Results = replay.Methods; local != nil {
		report.Settings = model.LocalSettings(replay.Local)
	}
	if f.JSON {
		err = printJSON(e.stdout, report)
	} else {
		err = report.print(e.stdout)
	}
	if err != nil || plot == nil {
		return err
	}
	return plot.write(backtestFigure(replay, f.Target, f.Delay))
}

// readTimeline keeps incomplete rows too, as they count towards the delay.
func (f *backtestFlags) readTimeline(e *env) (timeline study.Timeline, spec model.Spec, err error) {
	spec = f.spec()
	for i, path := range []string{f.Samples, f.Queries} {
		r, err := f.open(e, path)
		if err != nil {
			return timeline, spec, err
		}
		defer r.Close()
		if i == 0 {
			err = f.chooseFeatures(e, r, &spec)
		}
		if timeline.History = timeline.X.Rows; err == nil {
			err = appendRows(e, r, spec, &timeline.Samples)
		}
		if err != nil {
			return timeline, spec, err
		}
	}
	return timeline, spec, nil
}

func appendRows(e *env, r *table.Reader, spec model.Spec, all *numerics.Samples) error {
	all.X.Cols = len(spec.Features)
	return eachBatch(e, r, spec, func(batch *codec.Batch) error {
		rows, err := model.Gather(batch, spec.SampleColumns())
		for row := range slices.Chunk(rows.Data, max(rows.Cols, 1)) {
			all.X.Rows, all.X.Data, all.Y = all.X.Rows+1, append(all.X.Data, row[:all.X.Cols]...), append(all.Y, row[all.X.Cols])
			if spec.Weight != "" {
				all.Weights = append(all.Weights, row[all.X.Cols+1])
			}
		}
		return err
	})
}

func (r *backtestReport) print(w io.Writer) error {
	g := newGrid(w)
	g.row("features", someOf(r.Features))
	g.row("settings", settingsText(model.Report{Settings: append(slices.Clip(r.Settings), model.Setting{Name: "delay", Value: r.Delay}), Window: r.Window}))
	if r.Tuning != "" {
		g.row("tuning", r.Tuning)
	}
	g.row()
	g.row("METHOD", "RMSE", "MAE", "ROWS", fmt.Sprintf("IN THE %v%% INTERVAL", math.Round(1e6*r.Interval)/1e4))
	for _, m := range r.Results {
		cells := []any{m.Method, "-", "-", count(m.Rows), "-"}
		if m.Rows > 0 {
			cells[1], cells[2] = fmt.Sprintf("%.4g", *m.RMSE), fmt.Sprintf("%.4g", *m.MAE)
		}
		if m.Coverage != nil {
			cells[4] = fmt.Sprintf("%.1f%%", 100**m.Coverage)
		}
		g.row(cells...)
	}
	return g.Flush()
}
