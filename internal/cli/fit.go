package cli

import (
	"fmt"

	"github.com/kernflow/kernflow/internal/base/words"
	"github.com/kernflow/kernflow/internal/fit/training"
	"github.com/kernflow/kernflow/internal/local"
	"github.com/kernflow/kernflow/internal/table/input"
)

type fitCmd struct {
	LWLR    fitMethod[lwlrFlags]    `cmd:"" name:"lwlr" help:"Locally weighted regression."`
	OLS     fitMethod[olsFlags]     `cmd:"" name:"ols" help:"Ordinary least squares."`
	KPCA    fitMethod[kpcaFlags]    `cmd:"" name:"kpca" help:"Kernel PCA."`
	Monitor fitMethod[monitorFlags] `cmd:"" name:"monitor" help:"Watch sensors for faults."`
}

func (fitCmd) Help() string {
	return `Examples:

	kernflow fit lwlr --samples train.csv --target y --bandwidth 0.3 --window 2000 --out nox.kfm
	kernflow apply nox.kfm --queries new.csv
	kernflow fit monitor --samples normal.csv --out plant.kfm`
}

// method is the flags of one way to fit.
type method interface {
	// training also checks the settings.
	training() (training.Training, error)
	source(path string) input.Source
}

type fitMethod[M method] struct {
	Flags M      `embed:""`
	Out   string `required:"" placeholder:"FILE" help:"Model file to write, usually NAME.kfm."`
	summaryFlag
}

func (fitMethod[M]) Help() string { return fitCmd{}.Help() }

func (c *fitMethod[M]) Run(e *env) error {
	training, err := c.Flags.training()
	if err != nil {
		return err
	}
	var size int
	outcome, err := c.withSummary(e, append(training.Inputs(), c.Out), func() (o *local.Outcome, err error) {
		o = &local.Outcome{}
		o.Fit, size, err = training.Save(e.ctx, c.Out, e.Reporter)
		return o, err
	})
	if err != nil {
		return err
	}
	summary := newGrid(e.stderr)
	summary.fit(outcome.Fit)
	summary.row("saved", fmt.Sprintf("%s (%s)", c.Out, words.Plural(size, "byte")))
	return summary.Flush()
}
