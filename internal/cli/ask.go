package cli

import (
	"context"

	"github.com/kernflow/kernflow/codec"
)

// askRows keeps a request within a message for models of usual width.
const askRows = 1000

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

func (c *askCmd) Run(e *env) error {
	if err := checkNames("model", c.Model); err != nil {
		return err
	}
	out, err := c.create(e, c.File)
	if err != nil {
		return err
	}
	defer out.discard()
	r, err := c.open(e, c.File)
	if err != nil {
		return err
	}
	defer r.Close()
	return c.briefly(e, func(ctx context.Context, s *session) error {
		d, err := s.Describe(ctx, c.Model)
		if err != nil {
			return err
		}
		fields, err := queryFields(e, r, d.Features, d.Results, d.Keep)
		if err != nil {
			return err
		}
		r.Select(fields)
		rows := max(askRows/(1+len(fields)/50), 1)
		if err := eachQueryBatch(e.ctx, r, rows, func(b *codec.Batch) error { return c.ask(e, s, b, out) }); err != nil {
			return err
		}
		return out.commit()
	})
}

func (c *askCmd) ask(e *env, s *session, batch *codec.Batch, out *output) error {
	ctx, cancel := context.WithTimeout(e.ctx, 6*shortPatience)
	defer cancel()
	results, _, err := s.Ask(ctx, c.Model, batch)
	if err != nil {
		return err
	}
	return out.Write(results)
}
