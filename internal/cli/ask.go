package cli

import (
	"github.com/kernflow/kernflow/internal/cli/program"
	"github.com/kernflow/kernflow/internal/service/ask"
	"github.com/kernflow/kernflow/internal/service/sink"
)

type askCmd struct {
	File string `arg:"" help:"Rows to answer; - is standard input."`
	ask.Settings
	sink.OutFlags
}

func (*askCmd) Help() string {
	return `Example:

	printf 'AT,AP\n12.5,1013\n' | kernflow ask --model nox -`
}

func (c *askCmd) Run(e *program.Env) error {
	return c.Ask(e.Ctx, c.Source(c.File), c.Target(e.Stdout), e.Reporter)
}
