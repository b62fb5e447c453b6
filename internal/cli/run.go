package cli

import (
	"cmp"
)

type runCmd struct {
	LWLR runMethod[lwlrFlags, *lwlrFlags] `cmd:"" name:"lwlr" help:"Locally weighted regression."`
	OLS  runMethod[olsFlags, *olsFlags]   `cmd:"" name:"ols" help:"Ordinary least squares."`
	KPCA runMethod[kpcaFlags, *kpcaFlags] `cmd:"" name:"kpca" help:"Kernel PCA."`
}

func (runCmd) Help() string {
	return `Examples:

	kernflow run lwlr --samples train.csv --target y --queries new.csv --out predictions.csv
	kernflow run ols --samples train.csv --target y --slopes
	kernflow run kpca --samples genes.csv --kernel pseudo-cauchy --components 5`
}

type runMethod[M any, P method[M]] struct {
	Flags   M      `embed:""`
	Queries string `placeholder:"FILE" help:"Rows to answer; - is standard input. Default: the samples."`
	jobFlags
}

func (runMethod[M, P]) Help() string { return runCmd{}.Help() }

func (c *runMethod[M, P]) Run(e *env) error {
	flags := P(&c.Flags)
	source := flags.source()
	if err := cmp.Or(flags.check(), c.check()); err != nil {
		return err
	}
	if c.Queries == "-" && source.Samples == "-" {
		return usagef("--samples and --queries cannot both be standard input; without --queries the samples are the queries")
	}
	plot, err := c.createJobPlot(append(flags.inputs(), c.Queries)...)
	if err != nil {
		return err
	}
	defer plot.discard()
	out, err := c.create(e, append(flags.inputs(), c.Queries)...)
	if err != nil {
		return err
	}
	defer out.discard()
	if plot != nil && c.Queries != "" {
		plot.samples = source
	}
	if c.Queries == "" || plot != nil {
		remove, err := source.makeRereadable(e)
		if err != nil {
			return err
		}
		defer remove()
	}
	// The queries are opened first, so that a wrong name shows before a long fit.
	opening := e
	if c.Queries == "" {
		opening = e.silenced()
	}
	queries, err := source.open(opening, cmp.Or(c.Queries, source.Samples))
	if err != nil {
		return err
	}
	defer queries.Close()
	fit, err := flags.fit(e)
	if err != nil {
		return err
	}
	return c.answer(e, fit, queries, out, plot)
}

type applyCmd struct {
	Model   string `arg:"" placeholder:"MODEL.kfm" help:"Model file, from kernflow fit."`
	Queries string `required:"" placeholder:"FILE" help:"Rows to answer; - is standard input."`
	keepFlag
	readFlags
	jobFlags
}

func (applyCmd) Help() string {
	return `Examples:

	kernflow apply nox.kfm --queries new.csv --out predictions.csv
	tail -n +1 -f log.csv | kernflow apply nox.kfm --queries -`
}

func (c *applyCmd) Run(e *env) error {
	if err := c.check(); err != nil {
		return err
	}
	plot, err := c.createJobPlot(c.Model, c.Queries)
	if err != nil {
		return err
	}
	defer plot.discard()
	out, err := c.create(e, c.Model, c.Queries)
	if err != nil {
		return err
	}
	defer out.discard()
	m, _, err := readModelFile(c.Model)
	if err != nil {
		return err
	}
	if c.Keep != "" {
		m = m.WithKeep(c.keep())
	}
	queries, err := c.open(e, c.Queries)
	if err != nil {
		return err
	}
	defer queries.Close()
	return c.answer(e, &fit{Model: m}, queries, out, plot)
}
