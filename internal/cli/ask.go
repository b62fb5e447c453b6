package cli

import (
	"context"

	"github.com/kernflow/kernflow/internal/service/ask"
	"github.com/kernflow/kernflow/internal/service/client"
	"github.com/kernflow/kernflow/internal/table/input"
	"github.com/kernflow/kernflow/internal/table/output"
)

type askCmd struct {
	File  string `arg:"" help:"Rows to answer; - is standard input."`
	Model string `required:"" placeholder:"NAME" help:"Model to ask."`
	readFlags
	outFlags
	connectFlags
}

func (*askCmd) Help() string {
	return `Example:

	printf 'AT,AP\n12.5,1013\n' | kernflow ask --model nox -`
}

func (c *askCmd) Run(e *env) error { return c.ask(e, c.source(c.File), c.target(e)) }

func (c *askCmd) ask(e *env, queries input.Source, target output.Target) error {
	if err := checkNames("model", c.Model); err != nil {
		return err
	}
	out, err := target.Create(c.File)
	if err != nil {
		return err
	}
	defer out.Discard()
	queries.Options.Queries = true
	r, err := queries.Open(e.ctx, e.Reporter)
	if err != nil {
		return err
	}
	defer r.Close()
	return c.withConnection(e, func(_ context.Context, conn *client.Conn) error {
		return ask.Ask(e.ctx, conn, c.Model, r, out, e.Reporter) // a pipe may stay open for ever
	})
}
