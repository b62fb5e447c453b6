package cli

import (
	"github.com/kernflow/kernflow/internal/cli/program"
	"github.com/kernflow/kernflow/internal/plant/demo"
	"github.com/kernflow/kernflow/internal/service/client"
	"github.com/kernflow/kernflow/internal/service/serve"
)

type pagePasswordFlag struct {
	PagePassword string `env:"KERNFLOW_PAGE_PASSWORD" placeholder:"SECRET" help:"Password for the page. Without one, it is shown on a loopback address only."`
}

// pageFlags belong to the commands that exist to show the page.
type pageFlags struct {
	HTTP string `name:"http" default:"127.0.0.1:4280" placeholder:"ADDR" help:"Serve the page, /metrics, /healthz and /livez here (default 127.0.0.1:4280)."`
	pagePasswordFlag
}

func (f pageFlags) page() serve.Page {
	return serve.Page{Address: f.HTTP, Password: f.PagePassword}
}

type watchCmd struct {
	pageFlags
	Broker client.Config `embed:""`
}

func (c *watchCmd) Run(e *program.Env) error {
	return serve.Watch(e.Ctx, c.Broker, c.page(), e.Reporter)
}

type demoCmd struct{ pageFlags }

func (c *demoCmd) Run(e *program.Env) error {
	return demo.Run(e.Ctx, c.page(), e.Stdout)
}
