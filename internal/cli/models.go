package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/kernflow/kernflow/flow"
	"github.com/kernflow/kernflow/internal/base/setting"
	"github.com/kernflow/kernflow/internal/base/words"
	"github.com/kernflow/kernflow/internal/model"
	"github.com/kernflow/kernflow/internal/service/client"
	"github.com/kernflow/kernflow/internal/service/served"
	"github.com/kernflow/kernflow/internal/table/output"
)

type modelCmd struct {
	Push pushCmd        `cmd:"" help:"Put a model file on the broker, or swap it in while jobs run."`
	Pull pullCmd        `cmd:"" help:"Fetch a model's file, as it was pushed or with what it has learned."`
	List listCmd        `cmd:"" help:"List the models on the broker."`
	Show showCmd        `cmd:"" help:"Describe a model."`
	Rm   removeModelCmd `cmd:"" help:"Remove a model, with its samples, jobs and results."`
}

func (modelCmd) Help() string {
	return `Examples:

	kernflow model push nox nox.kfm
	kernflow model show nox`
}

type replicasFlag struct {
	Replicas int `env:"KERNFLOW_REPLICAS" enum:"1,2,3,4,5" default:"1" placeholder:"N" help:"Copies of a new model's streams in a cluster (default 1)."`
}

type pushCmd struct {
	Name        string        `arg:"" help:"The model's name: letters, digits, - and _."`
	File        string        `arg:"" help:"Model file, from kernflow fit."`
	Force       bool          `help:"Push even if the result columns change."`
	KeepSamples bool          `help:"Have the new model learn the live samples that the old one holds."`
	InputMB     int64         `name:"input-mb" default:"512" placeholder:"N" help:"MiB for a new model's waiting queries and live samples (default 512)."`
	ResultMB    int64         `name:"result-mb" default:"256" placeholder:"N" help:"MiB for a new model's results (default 256)."`
	AckWait     time.Duration `default:"10s" placeholder:"TIME" help:"For a new model, how soon a dead worker's batch goes to another (default 10s)."`
	replicasFlag
	connectFlags
}

func (c *pushCmd) check() error {
	if err := checkNames("model", c.Name); err != nil {
		return err
	}
	if min(c.InputMB, c.ResultMB) < 1 || max(c.InputMB, c.ResultMB) > 1<<30 {
		return setting.Invalidf("--input-mb and --result-mb must be from 1 to %d", 1<<30)
	}
	return nil
}

func (c *pushCmd) Run(e *env) error {
	if err := c.check(); err != nil {
		return err
	}
	m, file, err := model.ReadFile(c.File)
	if err != nil {
		return err
	}
	conn, err := c.config().Connect(e.ctx, e.Log)
	if err != nil {
		return err
	}
	defer conn.Close()
	samples := c.samplesText(e, conn)
	digest, err := c.push(e, conn, m, file)
	if err == nil {
		fmt.Fprintf(e.stderr, "pushed %s as %s (%s)%s\n", words.Printable(c.File), c.Name, shortDigest(digest), samples)
	}
	return err
}

func (c *pushCmd) push(e *env, conn *client.Conn, m *model.Model, file []byte) (string, error) {
	digest, err := conn.Push(e.ctx, flow.PushConfig{
		Model: c.Name, File: file, Description: served.Describe(m), Force: c.Force, KeepSamples: c.KeepSamples,
		Storage: flow.Storage{InputBytes: c.InputMB << 20, ResultBytes: c.ResultMB << 20, Replicas: c.Replicas, AckWait: c.AckWait},
	})
	if errors.Is(err, flow.ErrColumnsChange) {
		return "", fmt.Errorf("%w; push it under another name, or give --force, which stops running sinks at the change", err)
	}
	return digest, err
}

// samplesText says what the push does to the live samples. Counting them never keeps it from getting in.
func (c *pushCmd) samplesText(e *env, conn *client.Conn) string {
	ctx, cancel := context.WithTimeout(e.ctx, 10*time.Second)
	defer cancel()
	n, err := served.CountSamples(ctx, conn, c.Name)
	samples := words.Plural(n, "live sample")
	if errors.Is(err, context.DeadlineExceeded) {
		samples = "any live samples"
	} else if n == 0 {
		return ""
	}
	if c.KeepSamples {
		return ", and kept " + samples
	}
	return ", and discarded " + samples + "; --keep-samples would have kept them"
}

func shortDigest(digest string) string { return fmt.Sprintf("%.19s", digest) }

type pullCmd struct {
	Name string `arg:"" help:"The model's name."`
	File string `arg:"" optional:"" help:"File to write. Default: NAME.kfm."`
	Live bool   `help:"Include the live samples that the model has learned."`
	connectFlags
}

func (f connectFlags) pull(e *env, name string) (file []byte, err error) {
	err = f.withConnection(e, func(_ context.Context, conn *client.Conn) (err error) {
		file, err = conn.Pull(e.ctx, name) // a large file takes its time
		return err
	})
	return file, err
}

// fetch returns the file, and what to say of it.
func (c *pullCmd) fetch(e *env) (file []byte, remark string, err error) {
	if !c.Live {
		file, err = c.pull(e, c.Name)
		return file, "", err
	}
	err = c.withConnection(e, func(_ context.Context, conn *client.Conn) error {
		m, err := served.PullLive(e.ctx, conn, c.Name) // a large model takes its time
		if err != nil {
			return err
		}
		remark = ", with " + words.Plural(m.LearnedRows(), "live sample")
		if m.LearnedRows() > 0 {
			remark += "; push it without --keep-samples, or they count twice"
		}
		file, err = m.Encode()
		return err
	})
	return file, remark, err
}

func (c *pullCmd) Run(e *env) error {
	if err := checkNames("model", c.Name); err != nil {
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
	fmt.Fprintf(e.stderr, "saved %s (%s)%s\n", words.Printable(path), words.Plural(len(file), "byte"), remark)
	return nil
}

type listCmd struct {
	jsonFlag
	connectFlags
}

func (c *listCmd) Run(e *env) error {
	return c.withConnection(e, func(ctx context.Context, conn *client.Conn) error {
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
			g.row("MODEL", "METHOD", "DIGEST", "FEATURES")
			for _, m := range entries {
				g.row(m.Name, m.Method, shortDigest(m.Digest), words.SomeOf(m.Features))
			}
		})
	})
}

type removeModelCmd struct {
	Name string `arg:"" help:"The model's name."`
	connectFlags
}

func (c *removeModelCmd) Run(e *env) error {
	if err := checkNames("model", c.Name); err != nil {
		return err
	}
	return c.withConnection(e, func(ctx context.Context, conn *client.Conn) error { return conn.RemoveModel(ctx, c.Name) })
}

type jobCmd struct {
	Rm removeJobCmd `cmd:"" help:"Remove a job's waiting queries, results and failures, and free its name; or retire one of its sinks."`
}

type removeJobCmd struct {
	Model string  `arg:"" help:"The model's name."`
	Job   string  `arg:"" help:"The job's name."`
	Sink  *string `placeholder:"NAME" help:"Only retire this sink, so that no results are kept for it. The job goes on."`
	connectFlags
}

func (c *removeJobCmd) Run(e *env) error {
	if err := checkNames("model", c.Model); err != nil {
		return err
	}
	return c.withConnection(e, func(ctx context.Context, conn *client.Conn) error {
		if c.Sink != nil {
			return conn.RemoveSink(ctx, c.Model, c.Job, *c.Sink)
		}
		return conn.RemoveJob(ctx, c.Model, c.Job)
	})
}
