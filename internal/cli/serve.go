package cli

import (
	"errors"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"

	"github.com/kernflow/kernflow/flow"
	"github.com/kernflow/kernflow/internal/broker"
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
	httpFlag
}

func (*serveCmd) Help() string {
	return `Examples:

	kernflow serve --store /var/lib/kernflow
	NATS_TOKEN=... kernflow serve --listen 0.0.0.0:4222 --store /var/lib/kernflow --workers 0`
}

func (c *serveCmd) Run(e *env) error {
	switch {
	case c.Workers < 0 || c.SyncEvery < 0:
		return usagef("--workers and --sync-every cannot be negative")
	case (c.User == "") != (c.Password == ""):
		return usagef("--user and --password go together")
	case c.User != "" && c.Token != "":
		return usagef("give a user or a token, not both")
	case (c.TLSCert == "") != (c.TLSKey == "") || c.TLSCA != "" && c.TLSCert == "":
		return usagef("TLS needs both --tlscert and --tlskey")
	}
	server, err := broker.Start(broker.Config{
		File: c.Config, Listen: c.Listen, Store: c.Store, SyncEvery: c.SyncEvery, User: c.User, Password: c.Password, Token: c.Token,
		TLSCert: c.TLSCert, TLSKey: c.TLSKey, TLSCA: c.TLSCA, AllowOpen: c.NoAuth, Logger: e.log,
	})
	if errors.Is(err, broker.ErrOpen) {
		return usagef("%w; set NATS_TOKEN, or NATS_USER and NATS_PASSWORD, or demand a login in --config, or give --no-auth", err)
	} else if err != nil {
		return err
	}
	defer server.Stop()
	e.log.Info("broker ready", "address", server.Address())
	m, err := c.monitor(e, server)
	if err != nil {
		return err
	}
	defer m.close()
	conn, err := server.Connect(nats.UserInfo(c.User, c.Password), nats.Token(c.Token))
	if err != nil && c.Workers == 0 && c.HTTP == "" {
		<-e.ctx.Done()
		return nil //nolint:nilerr // only status would have used the connection
	} else if err != nil {
		return errors.New("this process cannot log in to its own broker; give it a --user or --token that --config allows, or --workers 0")
	}
	if _, err := conn.Subscribe(storeSubject, func(msg *nats.Msg) { _ = msg.Respond([]byte(server.Problem())) }); err != nil {
		return err
	}
	bus, err := flow.New(conn, e.log)
	if err != nil {
		return err
	}
	s := &session{bus, conn}
	m.session.Store(s)
	workers, ctx := errgroup.WithContext(e.ctx)
	inner := *e
	inner.ctx = ctx
	for range c.Workers {
		workers.Go(func() error { return work(&inner, s, m, time.Minute) })
	}
	<-ctx.Done()
	return workers.Wait()
}
