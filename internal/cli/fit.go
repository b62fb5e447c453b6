package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/kernflow/kernflow/internal/durable"
	"github.com/kernflow/kernflow/internal/model"
)

type fitCmd struct {
	LWLR fitMethod[lwlrFlags, *lwlrFlags] `cmd:"" name:"lwlr" help:"Locally weighted regression."`
	OLS  fitMethod[olsFlags, *olsFlags]   `cmd:"" name:"ols" help:"Ordinary least squares."`
	KPCA fitMethod[kpcaFlags, *kpcaFlags] `cmd:"" name:"kpca" help:"Kernel PCA."`
}

func (fitCmd) Help() string {
	return `Examples:

	kernflow fit lwlr --samples train.csv --target y --bandwidth 0.3 --window 2000 --out nox.kfm
	kernflow apply nox.kfm --queries new.csv`
}

type fitMethod[M any, P method[M]] struct {
	Flags M      `embed:""`
	Out   string `required:"" placeholder:"FILE" help:"Model file to write, usually NAME.kfm."`
}

func (fitMethod[M, P]) Help() string { return fitCmd{}.Help() }

func (c *fitMethod[M, P]) Run(e *env) error {
	flags := P(&c.Flags)
	if err := cmp.Or(flags.check(), checkNotInput(c.Out, flags.inputs()...)); err != nil {
		return err
	}
	out, err := durable.Create(c.Out)
	if err != nil {
		return err
	}
	defer out.Discard()
	fit, err := flags.fit(e)
	if err != nil {
		return err
	}
	file, err := fit.Encode()
	if err != nil {
		return err
	}
	if _, err := out.Write(file); err != nil {
		return err
	}
	if err := out.Commit(); err != nil {
		return err
	}
	summary := newGrid(e.stderr)
	fit.summarise(summary)
	summary.row("saved", fmt.Sprintf("%s (%s)", c.Out, plural(len(file), "byte")))
	return summary.Flush()
}

func sameFile(a, b string) bool {
	first, err := os.Stat(a)
	second, missing := os.Stat(b)
	return err == nil && missing == nil && first.Mode().IsRegular() && os.SameFile(first, second)
}

// checkNotInput keeps an output from replacing the user's data.
func checkNotInput(out string, inputs ...string) error {
	for _, input := range inputs {
		if sameFile(out, input) {
			return usagef("--out would overwrite the input %s; choose another name", input)
		}
	}
	return nil
}

func readModelFile(path string) (*model.Model, []byte, error) {
	file, err := os.ReadFile(path)
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, nil, fmt.Errorf("cannot read the model file %s: %w", path, cause.Err)
	} else if err != nil {
		return nil, nil, err
	}
	m, err := model.Decode(file)
	if err != nil {
		return nil, nil, fmt.Errorf("%s %w", path, err)
	}
	return m, file, nil
}
