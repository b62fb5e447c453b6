package cli

import (
	"fmt"
	"strconv"

	"github.com/kernflow/kernflow/flow"
	"github.com/kernflow/kernflow/internal/base/words"
	"github.com/kernflow/kernflow/internal/fit"
	"github.com/kernflow/kernflow/internal/model"
)

type showCmd struct {
	Model string `arg:"" help:"A model file, or the name of a model on the broker."`
	jsonFlag
	connectFlags
}

func (c *showCmd) find(e *env) (m *model.Model, err error) {
	if isFile(c.Model) || flow.CheckName("model", c.Model) != nil {
		m, _, err = model.ReadFile(c.Model)
		return m, err
	}
	file, err := c.pull(e, c.Model)
	if err != nil {
		return nil, err
	}
	if m, err = model.Decode(file); err != nil {
		return nil, fmt.Errorf("model %q %w", c.Model, err)
	}
	return m, nil
}

func (c *showCmd) Run(e *env) error {
	m, err := c.find(e)
	if err != nil {
		return err
	}
	return c.print(e, m.Report(), func(g grid) {
		g.fit(&fit.Result{Model: m})
		printDetails(g, m.Report())
	})
}

func printDetails(g grid, r model.Report) {
	g.row("results", words.SomeOf(r.Results))
	if r.Keep != "" {
		g.row("keep", r.Keep)
	}
	if len(r.Groups) > 0 {
		g.row()
		g.row("GROUP", "SAMPLES", "SETTINGS")
		for _, group := range r.Groups {
			g.row(group.Name, words.Count(group.Samples), settingsText(model.Report{Report: group.Report}))
		}
	}
	if len(r.Importance) > 0 {
		g.row()
		g.row("FEATURE", "IMPORTANCE")
		for _, feature := range r.Importance {
			g.row(feature.Name, fmt.Sprintf("%.1f%%", 100*feature.Share))
		}
	}
	if len(r.Coefficients) > 0 {
		g.row("fit", fmt.Sprintf("R squared %s, residual deviation %s on %s of freedom",
			figure(r.Residuals.RSquared), figure(r.Residuals.Deviation), words.Plural(max(r.Residuals.Freedom, 0), "degree")))
		g.row()
		g.row("TERM", "COEFFICIENT", "STD ERROR")
		for _, c := range r.Coefficients {
			g.row(c.Name, strconv.FormatFloat(c.Value, 'g', 12, 64), figure(c.StdError))
		}
	}
	if len(r.Components) > 0 {
		g.row()
		g.row("COMPONENT", "EIGENVALUE", "SHARE", "CUMULATIVE")
		sum := 0.0
		for i, c := range r.Components {
			sum += c.Share
			g.row(fmt.Sprint("pc", i+1), fmt.Sprintf("%.6g", c.Eigenvalue), fmt.Sprintf("%.2f%%", 100*c.Share), fmt.Sprintf("%.2f%%", 100*sum))
		}
	}
}

func figure(x *float64) string {
	if x == nil {
		return "-"
	}
	return strconv.FormatFloat(*x, 'g', 8, 64)
}
