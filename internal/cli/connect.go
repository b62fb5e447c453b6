package cli

import (
	"context"
	"time"

	"github.com/kernflow/kernflow/internal/service"
	"github.com/kernflow/kernflow/internal/service/client"
)

// connectFlags are spelled like those of the nats command.
type connectFlags struct {
	Server   string `placeholder:"URL" group:"Broker" help:"NATS servers, separated by commas. Default: $$NATS_URL, then nats://127.0.0.1:4222; run and apply use their own broker."`
	User     string `env:"NATS_USER" placeholder:"NAME" group:"Broker" help:"User name."`
	Password string `env:"NATS_PASSWORD" placeholder:"SECRET" group:"Broker" help:"Password. Other users can see flags, so prefer the variable."`
	Token    string `env:"NATS_TOKEN" placeholder:"SECRET" group:"Broker" help:"Token."`
	Creds    string `env:"NATS_CREDS" placeholder:"FILE" group:"Broker" help:"Credentials file."`
	Nkey     string `env:"NATS_NKEY" placeholder:"FILE" group:"Broker" help:"File with an nkey seed."`
	TLSCert  string `name:"tlscert" env:"NATS_CERT" placeholder:"FILE" group:"Broker" help:"Client certificate."`
	TLSKey   string `name:"tlskey" env:"NATS_KEY" placeholder:"FILE" group:"Broker" help:"Its private key."`
	TLSCA    string `name:"tlsca" env:"NATS_CA" placeholder:"FILE" group:"Broker" help:"Authority that signed the server's certificate."`
	TLSFirst bool   `name:"tlsfirst" env:"NATS_TLSFIRST" group:"Broker" help:"Start TLS before the server speaks, for one with handshake_first."`
	Domain   string `name:"js-domain" env:"NATS_JS_DOMAIN" placeholder:"NAME" group:"Broker" help:"JetStream domain, such as a hub's when the server is a leaf node."`
}

func (f connectFlags) config() client.Config { return client.Config(f) }

// withConnection is for commands that should fail rather than wait long for the broker.
func (f connectFlags) withConnection(e *env, do func(context.Context, *client.Conn) error) error {
	ctx, cancel := context.WithTimeout(e.ctx, 10*time.Second)
	defer cancel()
	conn, err := f.config().Connect(ctx, e.Log)
	if err != nil {
		return err
	}
	defer conn.Close()
	ctx, cancel = context.WithTimeout(e.ctx, time.Minute)
	defer cancel()
	return do(ctx, conn)
}

type httpFlag struct {
	HTTP string `name:"http" placeholder:"ADDR" help:"Serve /metrics and /healthz here, such as 127.0.0.1:9100."`
}

// processFlags belong to ingest, worker and sink.
type processFlags struct {
	httpFlag
	connectFlags
}

func (f processFlags) process() service.Process {
	return service.Process{Broker: f.config(), HTTP: f.HTTP}
}
