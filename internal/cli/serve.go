package cli

import (
	"github.com/kernflow/kernflow/internal/base/setting"
	"github.com/kernflow/kernflow/internal/cli/program"
	"github.com/kernflow/kernflow/internal/service/broker"
	"github.com/kernflow/kernflow/internal/service/serve"
	"github.com/kernflow/kernflow/internal/watch/metrics"
)

type serveCmd struct {
	broker.Config
	Workers int    `default:"1" placeholder:"N" help:"Workers in this process (default 1, which uses all cores)."`
	HTTP    string `name:"http" placeholder:"ADDR" help:"Serve a page of the running models, /metrics, /healthz and /livez here, such as 127.0.0.1:4280."`
	pagePasswordFlag
}

func (*serveCmd) Help() string {
	return `Examples:

	kernflow serve --store /var/lib/kernflow
	NATS_TOKEN=... kernflow serve --listen 0.0.0.0:4222 --store /var/lib/kernflow --workers 0`
}

func (c *serveCmd) Run(e *program.Env) error {
	if c.Workers < 0 {
		return setting.Invalidf("--workers cannot be negative")
	} else if err := c.Check(); err != nil {
		return err
	}
	return serve.Serve(e.Ctx, c.Config, c.Workers, serve.Page{Address: c.HTTP, Password: c.PagePassword}, e.Reporter)
}

type healthCmd struct {
	Address string `arg:"" help:"The --http address of a running process."`
}

func (c *healthCmd) Run(e *program.Env) error { return metrics.CheckHealth(e.Ctx, c.Address) }
