package cli

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/kernflow/kernflow/internal/base/words"
	"github.com/kernflow/kernflow/internal/cli/program"
	"github.com/kernflow/kernflow/internal/fit/backtest"
	"github.com/kernflow/kernflow/internal/fit/training"
	"github.com/kernflow/kernflow/internal/local"
	"github.com/kernflow/kernflow/internal/model"
	"github.com/kernflow/kernflow/internal/model/drift"
	"github.com/kernflow/kernflow/internal/model/estimator"
	"github.com/kernflow/kernflow/internal/model/recipe"
	"github.com/kernflow/kernflow/internal/report/plot"
	"github.com/kernflow/kernflow/internal/report/plot/chart"
	"github.com/kernflow/kernflow/internal/series"
	"github.com/kernflow/kernflow/internal/service/client"
	"github.com/kernflow/kernflow/internal/service/push"
	"github.com/kernflow/kernflow/internal/table/input"
	"github.com/kernflow/kernflow/internal/table/output"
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
	recipe.Regression
	input.Format
	Queries string        `required:"" placeholder:"FILE" help:"The rows that follow the samples, in order and with their targets."`
	Out     string        `placeholder:"FILE" help:"Also write each replayed row's label and prediction to this table."`
	Save    string        `placeholder:"FILE" help:"Also write the model file that fit makes of the samples with these flags."`
	Broker  client.Config `embed:""`
	push.Copies
	jsonFlag
	plotFlag
}

type backtestOLS struct{ backtestFlags }

func (c *backtestOLS) Run(e *program.Env) error {
	return c.replay(e, recipe.OLS{Regression: c.Regression})
}

type backtestLWLR struct {
	backtestFlags
	recipe.Local
}

func (c *backtestLWLR) Run(e *program.Env) error {
	return c.replay(e, recipe.LWLR{OLS: recipe.OLS{Regression: c.Regression}, Local: c.Local})
}

type backtestReport struct {
	Target   string             `json:"target"`
	Features []string           `json:"features"`
	Delay    any                `json:"delay"` // a number of rows, or a text such as 2h
	Window   int                `json:"window,omitempty"`
	Interval float64            `json:"interval"`
	Series   *series.Settings   `json:"series,omitempty"`
	Bias     *drift.Correction  `json:"bias,omitempty"`
	Settings estimator.Settings `json:"settings,omitempty"`
	Tuning   string             `json:"tuning,omitempty"`
	Results  []backtest.Method  `json:"results"`
}

func (f *backtestFlags) replay(e *program.Env, settings recipe.Settings) error {
	t, err := training.Plan(settings, f.Format)
	if err = cmp.Or(backtest.Check(t.Config), err, f.CheckFor(f.Samples, f.Queries, f.Labels)); err != nil {
		return err
	}
	picture, err := plot.Create(f.Plot, f.Samples, f.Queries, f.Labels, f.Out, f.Save)
	if err != nil {
		return err
	}
	defer picture.Discard()
	files := backtest.Files{History: t.Samples, Later: t.Source(f.Queries), Labels: t.Labels, Out: output.Target{Path: f.Out}, Save: f.Save}
	replays, err := backtest.Run(e.Ctx, t.Config, files, local.Executor{Broker: f.Broker, Replicas: f.Replicas}.ForOrderedRows(e.Ctx, e.Reporter), e.Reporter)
	if err != nil {
		return err
	}
	var reports []backtestReport
	var figures []chart.Figure
	for _, replay := range replays {
		report, late := f.reportOf(replay)
		if reports = append(reports, report); picture != nil {
			figures = append(figures, plot.Backtest(replay, late))
		}
	}
	var printed any = reports
	if len(reports) == 1 {
		printed = reports[0]
	}
	if err := f.print(e, printed, func(g grid) {
		for i, report := range reports {
			if i > 0 {
				g.Row()
			}
			if len(reports) > 1 {
				g.Row("target", report.Target)
			}
			report.print(g)
		}
	}); err != nil || picture == nil {
		return err
	}
	return picture.Write(chart.Stack(figures))
}

// reportOf also says how late the labels were.
func (f *backtestFlags) reportOf(replay *backtest.Replay) (_ backtestReport, late string) {
	join := replay.Fit.JoinConfig()
	report := backtestReport{Target: join.Target, Features: join.Features, Delay: f.Delay.Rows, Window: replay.Fit.Report().Window, Interval: replay.Fit.Interval, Results: replay.Methods}
	late = words.Plural(f.Delay.Rows, "row")
	if f.Delay.Time != 0 {
		late = f.Delay.String()
		report.Delay = late
	}
	if join.Ordered() {
		report.Series = &join.Settings
	}
	if f.Bias {
		report.Bias = replay.Fit.Correction
	}
	// A plain replay does its own scaling, and the path changes as the model learns.
	report.Settings = slices.DeleteFunc(replay.Fit.Report().Settings, func(s estimator.Setting) bool { return s.Name == "scale" || s.Name == "path" })
	report.Tuning = tuningText(replay.Fit)
	return report, late
}

func (r *backtestReport) print(g grid) {
	g.Row("features", words.SomeOf(r.Features))
	settings := append(slices.Clip(r.Settings), estimator.Setting{Name: "delay", Value: r.Delay})
	g.Row("settings", settingsText(model.Report{Report: estimator.Report{Settings: settings, Window: r.Window}}))
	if r.Series != nil {
		g.Row("series", seriesText(*r.Series))
	}
	if r.Bias != nil {
		g.Row("bias", biasText(*r.Bias))
	}
	if r.Tuning != "" {
		g.Row("tuning", r.Tuning)
	}
	g.Row()
	last := fmt.Sprintf("IN THE %v%% INTERVAL", math.Round(1e6*r.Interval)/1e4)
	if r.Results[0].LogLoss != nil {
		last = "LOG LOSS"
	}
	g.Row("METHOD", "RMSE", "MAE", "ROWS", last)
	for _, m := range r.Results {
		cells := []any{m.Name, "-", "-", words.Count(m.Rows), "-"}
		if m.Rows > 0 {
			cells[1], cells[2] = fmt.Sprintf("%.4g", *m.RMSE), fmt.Sprintf("%.4g", *m.MAE)
		}
		if m.LogLoss != nil {
			cells[4] = fmt.Sprintf("%.4g", *m.LogLoss)
		} else if m.Coverage != nil {
			cells[4] = fmt.Sprintf("%.1f%%", 100**m.Coverage)
		}
		g.Row(cells...)
	}
}
