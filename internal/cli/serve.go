package cli

import (
	"time"

	"github.com/kernflow/kernflow/internal/base/setting"
	"github.com/kernflow/kernflow/internal/service/broker"
	"github.com/kernflow/kernflow/internal/service/serve"
	"github.com/kernflow/kernflow/internal/watch/metrics"
)

type serveCmd struct {
	Listen    string        `placeholder:"ADDR" help:"Address for clients (default 127.0.0.1:4222)."`
	Store     string        `placeholder:"DIR" help:"Folder for models, queries and results (default kernflow-store)."`
	Workers   int           `default:"1" placeholder:"N" help:"Workers in this process (default 1, which uses all cores)."`
	SyncEvery time.Duration `placeholder:"TIME" help:"Sync to disk this often instead of at every write. Faster, but a power cut can lose that much."`
	Config    string        `placeholder:"FILE" help:"A nats-server configuration, for clusters, nkeys and permissions. Flags override it, and only --sync-every relaxes syncing."`
	User      string        `env:"NATS_USER" placeholder:"NAME" help:"User name that clients must give."`
	Password  string        `env:"NATS_PASSWORD" placeholder:"SECRET" help:"Password that clients must give."`
	Token     string        `env:"NATS_TOKEN" placeholder:"SECRET" help:"Token that clients must give."`
	TLSCert   string        `name:"tlscert" placeholder:"FILE" help:"The server's certificate."`
	TLSKey    string        `name:"tlskey" placeholder:"FILE" help:"Its private key."`
	TLSCA     string        `name:"tlsca" placeholder:"FILE" help:"Require client certificates signed by this authority."`
	NoAuth    bool          `help:"Allow an address other than loopback without authentication."`
	HTTP      string        `name:"http" placeholder:"ADDR" help:"Serve a page of the running models, /metrics and /healthz here, such as 127.0.0.1:4280."`
	pagePasswordFlag
}

func (*serveCmd) Help() string {
	return `Examples:

	kernflow serve --store /var/lib/kernflow
	NATS_TOKEN=... kernflow serve --listen 0.0.0.0:4222 --store /var/lib/kernflow --workers 0`
}

func (c *serveCmd) Run(e *env) error {
	switch {
	case c.Workers < 0 || c.SyncEvery < 0:
		return setting.Invalidf("--workers and --sync-every cannot be negative")
	case (c.User == "") != (c.Password == ""):
		return setting.Invalidf("--user and --password go together")
	case c.User != "" && c.Token != "":
		return setting.Invalidf("give a user or a token, not both")
	case (c.TLSCert == "") != (c.TLSKey == "") || c.TLSCA != "" && c.TLSCert == "":
		return setting.Invalidf("TLS needs both --tlscert and --tlskey")
	}
	return serve.Serve(e.ctx, broker.Config{
		File: c.Config, Listen: c.Listen, Store: c.Store, SyncEvery: c.SyncEvery, User: c.User, Password: c.Password, Token: c.Token,
		TLSCert: c.TLSCert, TLSKey: c.TLSKey, TLSCA: c.TLSCA, AllowOpen: c.NoAuth,
	}, c.Workers, serve.Page{Address: c.HTTP, Password: c.PagePassword}, e.Reporter)
}

type healthCmd struct {
	Address string `arg:"" help:"The --http address of a running process."`
}

func (c *healthCmd) Run(e *env) error { return metrics.CheckHealth(e.ctx, c.Address) }
