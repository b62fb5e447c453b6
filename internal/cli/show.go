package cli

import (
	"fmt"
	"strconv"

	"github.com/kernflow/kernflow/flow"
	"github.com/kernflow/kernflow/internal/base/words"
	"github.com/kernflow/kernflow/internal/cli/program"
	"github.com/kernflow/kernflow/internal/fit"
	"github.com/kernflow/kernflow/internal/model"
	"github.com/kernflow/kernflow/internal/service/client"
)

type showCmd struct {
	Model string `arg:"" help:"A model file, or the name of a model on the broker."`
	jsonFlag
	Broker client.Config `embed:""`
}

func (c *showCmd) find(e *program.Env) (m *model.Model, err error) {
	if isFile(c.Model) || flow.CheckName("model", c.Model) != nil {
		m, _, err = model.ReadFile(c.Model)
		return m, err
	}
	file, err := pull(e, c.Broker, c.Model)
	if err != nil {
		return nil, err
	}
	if m, err = model.Decode(file); err != nil {
		return nil, fmt.Errorf("model %q %w", c.Model, err)
	}
	return m, nil
}

func (c *showCmd) Run(e *program.Env) error {
	m, err := c.find(e)
	if err != nil {
		return err
	}
	return c.print(e, m.Report(), func(g grid) {
		for i, own := range m.ByTarget() {
			if i > 0 {
				g.Row()
			}
			g.fit(&fit.Result{Model: own})
			printDetails(g, own.Report())
		}
	})
}

func printDetails(g grid, r model.Report) {
	g.Row("results", words.SomeOf(r.Results))
	if r.Keep != "" {
		g.Row("keep", r.Keep)
	}
	if len(r.Groups) > 0 {
		g.Row()
		g.Row("GROUP", "SAMPLES", "SETTINGS")
		for _, group := range r.Groups {
			g.Row(group.Name, words.Count(group.Samples), settingsText(model.Report{Report: group.Report}))
		}
	}
	if len(r.Importance) > 0 {
		g.Row()
		g.Row("FEATURE", "IMPORTANCE")
		for _, feature := range r.Importance {
			g.Row(feature.Name, fmt.Sprintf("%.1f%%", 100*feature.Share))
		}
	}
	if len(r.Coefficients) > 0 {
		g.Row("fit", fmt.Sprintf("R squared %s, residual deviation %s on %s of freedom",
			figure(r.Residuals.RSquared), figure(r.Residuals.Deviation), words.Plural(max(r.Residuals.Freedom, 0), "degree")))
		g.Row()
		g.Row("TERM", "COEFFICIENT", "STD ERROR", "T", "P")
		for _, c := range r.Coefficients {
			g.Row(c.Name, strconv.FormatFloat(c.Value, 'g', 12, 64), figure(c.StdError), figure(c.T), figure(c.P))
		}
	}
	if len(r.Components) > 0 {
		g.Row()
		g.Row("COMPONENT", "EIGENVALUE", "SHARE", "CUMULATIVE")
		sum := 0.0
		for i, c := range r.Components {
			sum += c.Share
			g.Row(fmt.Sprint("pc", i+1), fmt.Sprintf("%.6g", c.Eigenvalue), fmt.Sprintf("%.2f%%", 100*c.Share), fmt.Sprintf("%.2f%%", 100*sum))
		}
	}
}

func figure(x *float64) string {
	if x == nil {
		return "-"
	}
	return strconv.FormatFloat(*x, 'g', 8, 64)
}
