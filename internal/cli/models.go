package cli

import (
	"cmp"
	"context"
	"fmt"

	"github.com/kernflow/kernflow/flow"
	"github.com/kernflow/kernflow/internal/base/words"
	"github.com/kernflow/kernflow/internal/cli/program"
	"github.com/kernflow/kernflow/internal/model"
	"github.com/kernflow/kernflow/internal/service"
	"github.com/kernflow/kernflow/internal/service/client"
	"github.com/kernflow/kernflow/internal/service/push"
	"github.com/kernflow/kernflow/internal/service/served"
	"github.com/kernflow/kernflow/internal/table/output"
)

type modelCmd struct {
	Push     pushCmd        `cmd:"" help:"Put a model file on the broker, or swap it in while jobs run."`
	Pull     pullCmd        `cmd:"" help:"Fetch a model's file, as it was pushed or with what it has learned."`
	List     listCmd        `cmd:"" help:"List the models on the broker."`
	Show     showCmd        `cmd:"" help:"Describe a model."`
	History  historyCmd     `cmd:"" help:"List a model's last versions, with their promised and live errors."`
	Rollback rollbackCmd    `cmd:"" help:"Go back to an earlier version, and keep what was learned."`
	Refit    refitCmd       `cmd:"" help:"Fit a model again on the labels that it holds, and push that if it is better."`
	Rm       removeModelCmd `cmd:"" help:"Remove a model, with its samples, jobs and results."`
}

func (modelCmd) Help() string {
	return `Examples:

	kernflow model push nox nox.kfm
	kernflow model show nox`
}

type pushCmd struct {
	Name string `arg:"" help:"The model's name: letters, digits, - and _."`
	File string `arg:"" help:"Model file, from kernflow fit."`
	push.Settings
}

func (c *pushCmd) Run(e *program.Env) error {
	if err := c.Check(c.Name); err != nil {
		return err
	}
	m, file, err := model.ReadFile(c.File)
	if err != nil {
		return err
	}
	conn, err := c.Broker.Connect(e.Ctx, e.Log)
	if err != nil {
		return err
	}
	defer conn.Close()
	pushed, err := c.Push(e.Ctx, conn, c.Name, m, file)
	if err != nil {
		return err
	}
	fmt.Fprintf(e.Stderr, "pushed %s as %s (%s)%s\n", words.Printable(c.File), c.Name, shortDigest(pushed.Digest), samplesText(pushed))
	return nil
}

func samplesText(pushed push.Outcome) (samples string) {
	if pushed.Kept > 0 {
		samples += ", and kept " + words.Plural(pushed.Kept, "live sample")
	}
	if pushed.Fitted > 0 {
		samples += " (the fit has " + words.Count(pushed.Fitted) + " of them, which count once)"
	}
	if pushed.Discarded > 0 {
		samples += ", and discarded " + words.Plural(pushed.Discarded, "live sample")
	}
	return samples
}

func shortDigest(digest string) string { return fmt.Sprintf("%.19s", digest) }

type pullCmd struct {
	Name   string        `arg:"" help:"The model's name."`
	File   string        `arg:"" optional:"" help:"File to write. Default: NAME.kfm."`
	Live   bool          `help:"Include the live samples that the model has learned."`
	Broker client.Config `embed:""`
}

func pull(e *program.Env, broker client.Config, name string) (file []byte, err error) {
	err = broker.Briefly(e.Ctx, e.Log, func(_ context.Context, conn *client.Conn) (err error) {
		file, err = conn.Pull(e.Ctx, name) // a large file takes its time
		return err
	})
	return file, err
}

// fetch returns the file, and what to say of it.
func (c *pullCmd) fetch(e *program.Env) (file []byte, remark string, err error) {
	if !c.Live {
		file, err = pull(e, c.Broker, c.Name)
		return file, "", err
	}
	err = c.Broker.Briefly(e.Ctx, e.Log, func(_ context.Context, conn *client.Conn) error {
		m, err := served.PullLive(e.Ctx, conn, c.Name) // a large model takes its time
		if err != nil {
			return err
		}
		remark = ", with " + words.Plural(m.LearnedRows(), "live sample")
		file, err = served.EncodeLive(m)
		return err
	})
	return file, remark, err
}

func (c *pullCmd) Run(e *program.Env) error {
	if err := service.CheckNames("model", c.Name); err != nil {
		return err
	}
	file, remark, err := c.fetch(e)
	if err != nil {
		return err
	}
	path := cmp.Or(c.File, c.Name+".kfm")
	if err := output.WriteFile(path, file); err != nil {
		return err
	}
	fmt.Fprintf(e.Stderr, "saved %s (%s)%s\n", words.Printable(path), words.Plural(len(file), "byte"), remark)
	return nil
}

type listCmd struct {
	jsonFlag
	Broker client.Config `embed:""`
}

func (c *listCmd) Run(e *program.Env) error {
	return c.Broker.Briefly(e.Ctx, e.Log, func(ctx context.Context, conn *client.Conn) error {
		models, err := conn.Models(ctx)
		if err != nil {
			return err
		}
		type entry struct {
			Name   string `json:"name"`
			Digest string `json:"digest"`
			flow.Description
		}
		entries := []entry{}
		for _, m := range models {
			d, err := conn.Describe(ctx, m.Name)
			if err != nil {
				e.Noticef("model %s: %v", m.Name, err)
			}
			entries = append(entries, entry{m.Name, m.Digest, d})
		}
		return c.print(e, map[string]any{"models": entries}, func(g grid) {
			g.Row("MODEL", "METHOD", "DIGEST", "FEATURES")
			for _, m := range entries {
				g.Row(m.Name, m.Method, shortDigest(m.Digest), words.SomeOf(m.Features))
			}
		})
	})
}

type removeModelCmd struct {
	Name   string        `arg:"" help:"The model's name."`
	Broker client.Config `embed:""`
}

func (c *removeModelCmd) Run(e *program.Env) error {
	if err := service.CheckNames("model", c.Name); err != nil {
		return err
	}
	return c.Broker.Briefly(e.Ctx, e.Log, func(ctx context.Context, conn *client.Conn) error { return conn.RemoveModel(ctx, c.Name) })
}

type jobCmd struct {
	Rm removeJobCmd `cmd:"" help:"Remove a job's waiting queries, results and failures, and free its name; or retire one of its sinks."`
}

type removeJobCmd struct {
	Model  string        `arg:"" help:"The model's name."`
	Job    string        `arg:"" help:"The job's name."`
	Sink   *string       `placeholder:"NAME" help:"Only retire this sink, so that no results are kept for it. The job goes on."`
	Broker client.Config `embed:""`
}

func (c *removeJobCmd) Run(e *program.Env) error {
	if err := service.CheckNames("model", c.Model); err != nil {
		return err
	}
	return c.Broker.Briefly(e.Ctx, e.Log, func(ctx context.Context, conn *client.Conn) error {
		if c.Sink != nil {
			return conn.RemoveSink(ctx, c.Model, c.Job, *c.Sink)
		}
		return conn.RemoveJob(ctx, c.Model, c.Job)
	})
}
