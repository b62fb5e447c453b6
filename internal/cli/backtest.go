package cli

import (
	"fmt"
	"math"
	"slices"

	"github.com/kernflow/kernflow/internal/backtest"
	"github.com/kernflow/kernflow/internal/estimator"
	"github.com/kernflow/kernflow/internal/fit"
	"github.com/kernflow/kernflow/internal/model"
	"github.com/kernflow/kernflow/internal/plot"
	"github.com/kernflow/kernflow/internal/words"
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

func (c *backtestOLS) Run(e *env) error { return c.replay(e, c.training(model.OLS).Config) }

type backtestLWLR struct {
	backtestFlags
	localFlags
}

func (c *backtestLWLR) Run(e *env) error {
	config := c.training(model.LWLR).Config
	c.apply(&config)
	return c.replay(e, config)
}

type backtestReport struct {
	Features []string           `json:"features"`
	Delay    int                `json:"delay"`
	Window   int                `json:"window,omitempty"`
	Interval float64            `json:"interval"`
	Settings estimator.Settings `json:"settings,omitempty"`
	Tuning   string             `json:"tuning,omitempty"`
	Results  []backtest.Method  `json:"results"`
}

func (f *backtestFlags) replay(e *env, fitting fit.Config) error {
	config := backtest.Config{Fit: fitting, Delay: f.Delay}
	if err := config.Check(); err != nil {
		return err
	}
	picture, err := plot.Create(f.Plot, f.Samples, f.Queries)
	if err != nil {
		return err
	}
	defer picture.Discard()
	replay, err := backtest.Run(e.ctx, config, f.source(f.Samples), f.source(f.Queries), e.Reporter)
	if err != nil {
		return err
	}
	report := backtestReport{Features: replay.Fit.Features, Delay: f.Delay, Window: f.Window, Interval: replay.Fit.Interval, Results: replay.Methods}
	// The replay does its own scaling, and the path changes as the model learns.
	report.Settings = slices.DeleteFunc(replay.Fit.Report().Settings, func(s estimator.Setting) bool { return s.Name == "scale" || s.Name == "path" })
	if replay.Fit.Tuning != nil {
		report.Tuning = tuningText(replay.Fit)
	}
	if err := f.print(e, report, report.print); err != nil || picture == nil {
		return err
	}
	return picture.Write(plot.Backtest(replay, f.Delay))
}

func (r *backtestReport) print(g grid) {
	g.row("features", words.SomeOf(r.Features))
	settings := append(slices.Clip(r.Settings), estimator.Setting{Name: "delay", Value: r.Delay})
	g.row("settings", settingsText(model.Report{Report: estimator.Report{Settings: settings, Window: r.Window}}))
	if r.Tuning != "" {
		g.row("tuning", r.Tuning)
	}
	g.row()
	g.row("METHOD", "RMSE", "MAE", "ROWS", fmt.Sprintf("IN THE %v%% INTERVAL", math.Round(1e6*r.Interval)/1e4))
	for _, m := range r.Results {
		cells := []any{m.Name, "-", "-", words.Count(m.Rows), "-"}
		if m.Rows > 0 {
			cells[1], cells[2] = fmt.Sprintf("%.4g", *m.RMSE), fmt.Sprintf("%.4g", *m.MAE)
		}
		if m.Coverage != nil {
			cells[4] = fmt.Sprintf("%.1f%%", 100**m.Coverage)
		}
		g.row(cells...)
	}
}
