package cli

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/kernflow/kernflow/internal/base/setting"
	"github.com/kernflow/kernflow/internal/cli/program"
	"github.com/kernflow/kernflow/internal/service"
	"github.com/kernflow/kernflow/internal/service/client"
	"github.com/kernflow/kernflow/internal/service/push"
	"github.com/kernflow/kernflow/internal/table/input"
	"github.com/kernflow/kernflow/internal/versions"
)

// onModel gives up soon if there is no broker, and then lets the work take its time.
func onModel(e *program.Env, broker client.Config, name string, work func(*client.Conn) error) error {
	if err := service.CheckNames("model", name); err != nil {
		return err
	}
	return broker.Briefly(e.Ctx, e.Log, func(_ context.Context, conn *client.Conn) error { return work(conn) })
}

type historyCmd struct {
	Name string `arg:"" help:"The model's name."`
	jsonFlag
	Broker client.Config `embed:""`
}

func (c *historyCmd) Run(e *program.Env) error {
	figure := func(x float64) string {
		if x == 0 {
			return "-"
		}
		return fmt.Sprintf("%.4g", x)
	}
	return onModel(e, c.Broker, c.Name, func(conn *client.Conn) error {
		all, err := versions.History(e.Ctx, conn, c.Name)
		if err != nil {
			return err
		}
		return c.print(e, all, func(g grid) {
			g.Row("VERSION", "WHEN", "BY", "PROMISED", "LIVE ERROR", "DIGEST")
			for _, v := range all {
				when, by := "-", cmp.Or(v.By, "push")
				if !v.Time.IsZero() {
					when = v.Time.Local().Format(time.DateTime)
				}
				if v.Restores > 0 {
					by += fmt.Sprint(" to ", v.Restores)
				}
				g.Row(fmt.Sprint(v.Number), when, by, figure(v.Promised), figure(v.LiveError), shortDigest(v.Digest))
			}
		})
	})
}

type rollbackCmd struct {
	Name    string `arg:"" help:"The model's name."`
	Version *int   `arg:"" optional:"" help:"A version from model history. Default: one further back."`
	push.Swap
	Broker client.Config `embed:""`
}

func (c *rollbackCmd) Run(e *program.Env) error {
	if c.Version != nil && *c.Version < 1 {
		return setting.Invalidf("versions count from 1")
	}
	return onModel(e, c.Broker, c.Name, func(conn *client.Conn) error {
		number, pushed, err := versions.Rollback(e.Ctx, conn, c.Name, *cmp.Or(c.Version, new(0)), c.Swap)
		if err == nil {
			fmt.Fprintf(e.Stderr, "%s has the file of version %d again (%s)%s\n", c.Name, number, shortDigest(pushed.Digest), samplesText(pushed))
		}
		return err
	})
}

type refitCmd struct {
	Name    string `arg:"" help:"The model's name."`
	Samples string `placeholder:"FILE" help:"For a model that learns nothing live, such as a monitor: the rows to fit it on."`
	Force   bool   `needs:"samples" help:"Push it even if the results lose columns."`
	input.Reading
	Broker client.Config `embed:""`
}

func (c *refitCmd) Run(e *program.Env) error {
	if c.Samples == "" && len(setting.Values(c.Reading)) > 0 {
		return setting.Invalidf("the flags for reading a file have no effect without --samples")
	}
	return onModel(e, c.Broker, c.Name, func(conn *client.Conn) error {
		if c.Samples != "" {
			err := versions.RefitOn(e.Ctx, conn, c.Name, c.Samples, c.Reading, c.Force, e.Reporter)
			if err == nil {
				fmt.Fprintf(e.Stdout, "%s: fitted on the file, and pushed\n", c.Name)
			}
			return err
		}
		outcome, err := versions.Refit(e.Ctx, conn, c.Name)
		if err == nil {
			fmt.Fprintf(e.Stdout, "%s: %s\n", c.Name, outcome)
		}
		return err
	})
}
