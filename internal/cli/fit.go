package cli

import (
	"cmp"
	"fmt"

	"github.com/kernflow/kernflow/internal/base/words"
	"github.com/kernflow/kernflow/internal/cli/program"
	"github.com/kernflow/kernflow/internal/fit/training"
	"github.com/kernflow/kernflow/internal/local"
	"github.com/kernflow/kernflow/internal/model/recipe"
	"github.com/kernflow/kernflow/internal/table/input"
)

type fitCmd struct {
	LWLR    fitMethod[recipe.LWLR]    `cmd:"" name:"lwlr" help:"Locally weighted regression."`
	OLS     fitMethod[recipe.OLS]     `cmd:"" name:"ols" help:"Ordinary least squares."`
	KPCA    fitMethod[recipe.KPCA]    `cmd:"" name:"kpca" help:"Kernel PCA."`
	Monitor fitMethod[recipe.Monitor] `cmd:"" name:"monitor" help:"Watch sensors for faults."`
}

func (fitCmd) Help() string {
	return `Examples:

	kernflow fit lwlr --samples train.csv --target y --bandwidth 0.3 --window 2000 --out nox.kfm
	kernflow apply nox.kfm --queries new.csv
	kernflow fit monitor --samples normal.csv --out plant.kfm`
}

type fitMethod[M recipe.Settings] struct {
	Settings M `embed:""`
	input.Format
	Out string `required:"" placeholder:"FILE" help:"Model file to write, usually NAME.kfm."`
	summaryFlag
}

func (fitMethod[M]) Help() string { return fitCmd{}.Help() }

func (c *fitMethod[M]) Run(e *program.Env) error {
	t, err := training.Plan(c.Settings, c.Format)
	if err = cmp.Or(err, c.CheckFor(t.Inputs()...)); err != nil {
		return err
	}
	var size int
	outcome, err := c.withSummary(e, append(t.Inputs(), c.Out), func() (o *local.Outcome, err error) {
		o = &local.Outcome{}
		o.Fit, size, err = t.Save(e.Ctx, c.Out, e.Reporter)
		return o, err
	})
	if err != nil {
		return err
	}
	summary := newGrid(e.Stderr)
	summary.fit(outcome.Fit)
	summary.Row("saved", fmt.Sprintf("%s (%s)", c.Out, words.Plural(size, "byte")))
	return summary.Flush()
}
