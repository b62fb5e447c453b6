package cli

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/kernflow/kernflow/flow"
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

// session is an open connection.
type session struct {
	*flow.Bus
	conn *nats.Conn
}

func (s *session) close() { s.conn.Close() }

// shortPatience is how long a command that only looks or removes waits for the broker.
const shortPatience = 10 * time.Second

func (f *connectFlags) options(e *env) ([]nats.Option, error) {
	options := []nats.Option{
		nats.Name("kernflow"), nats.MaxReconnects(-1), nats.ReconnectWait(200 * time.Millisecond), nats.ReconnectJitter(100*time.Millisecond, 300*time.Millisecond),
		// A link that is cut without a word shows only in unanswered pings.
		nats.PingInterval(2 * time.Second), nats.MaxPingsOutstanding(4),
		// Every call is tried again anyway, so nothing need pile up during an outage.
		nats.ReconnectBufSize(-1),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) {
			if err != nil {
				e.log.Warn("lost the broker", "reason", err.Error())
			}
		}),
		nats.ReconnectHandler(func(conn *nats.Conn) { e.log.Info("reconnected", "server", conn.ConnectedAddr()) }),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			e.log.Warn("the broker complains", "reason", err.Error())
		}),
	}
	if f.User != "" {
		options = append(options, nats.UserInfo(f.User, f.Password))
	}
	if f.Token != "" {
		options = append(options, nats.Token(f.Token))
	}
	if f.Creds != "" {
		options = append(options, nats.UserCredentials(f.Creds))
	}
	if f.Nkey != "" {
		option, err := nats.NkeyOptionFromSeed(f.Nkey)
		if err != nil {
			return nil, fmt.Errorf("--nkey: %w", err)
		}
		options = append(options, option)
	}
	if (f.TLSCert == "") != (f.TLSKey == "") {
		return nil, usagef("--tlscert and --tlskey go together")
	} else if f.TLSCert != "" {
		options = append(options, nats.ClientCert(f.TLSCert, f.TLSKey))
	}
	if f.TLSCA != "" {
		options = append(options, nats.RootCAs(f.TLSCA))
	}
	if f.TLSFirst {
		options = append(options, nats.TLSHandshakeFirst())
	}
	return options, nil
}

// hostsOf leaves out the secrets that URLs can hold.
func hostsOf(servers string) (string, error) {
	var hosts []string
	for server := range strings.SplitSeq(servers, ",") {
		if server = strings.TrimSpace(server); !strings.Contains(server, "://") {
			server = "nats://" + server
		}
		// A secret with a comma or a slash would pass for a host.
		u, err := url.Parse(server)
		if err != nil || u.Host == "" || strings.Contains(u.Path+u.RawQuery+u.Fragment, "@") || u.User == nil && strings.Contains(servers, "@") {
			return "", usagef("the server address is not a URL like nats://host:4222; give secrets by NATS_PASSWORD or NATS_TOKEN")
		}
		hosts = append(hosts, u.Host)
	}
	return strings.Join(hosts, ","), nil
}

// connect waits for a broker that is not up yet, but not for one that turns us away.
func (f *connectFlags) connect(ctx context.Context, e *env) (*session, error) {
	servers := cmp.Or(f.Server, os.Getenv("NATS_URL"), nats.DefaultURL)
	hosts, err := hostsOf(servers)
	if err != nil {
		return nil, err
	}
	options, err := f.options(e)
	if err != nil {
		return nil, err
	}
	for tries := 0; ; tries++ {
		conn, err := await(ctx, func() (*nats.Conn, error) { return nats.Connect(servers, options...) })
		if err == nil {
			bus, err := flow.NewWithDomain(conn, f.Domain, e.log)
			return &session{bus, conn}, err
		}
		if refusal := explainRefusal(err); refusal != nil && ctx.Err() == nil {
			return nil, fmt.Errorf("cannot connect to %s: %w", hosts, refusal)
		}
		if network, ok := errors.AsType[*net.OpError](err); ok && network.Op == "read" && network.Timeout() && tries%15 == 0 {
			e.log.Warn("the server accepts the connection and says nothing; if it has handshake_first, give --tlsfirst", "server", hosts)
		} else if tries%150 == 2 {
			e.log.Warn("waiting for the broker; `kernflow serve` starts one", "server", hosts)
		}
		select {
		case <-ctx.Done():
			return nil, fmt.Errorf("no broker answers at %s; start one with `kernflow serve`, or name one with --server (%w)", hosts, ctx.Err())
		case <-time.After(200 * time.Millisecond):
		}
	}
}

// explainRefusal returns nil for a failure that waiting may cure.
func explainRefusal(err error) error {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	network, _ := errors.AsType[*net.OpError](err)
	switch {
	case errors.Is(err, nats.ErrAuthorization) || strings.Contains(strings.ToLower(err.Error()), "authorization violation"):
		return errors.New("the broker refused the login; check --user and --password, --token, --creds or --nkey")
	case untrusted:
		return fmt.Errorf("its certificate is not trusted; check --tlsca and the host name (%w)", err)
	case errors.Is(err, nats.ErrTLS) || network != nil && network.Op == "remote error":
		return fmt.Errorf("the TLS handshake failed; check --tlscert and --tlskey (%w)", err)
	case mayPass(err):
		return nil
	}
	return err
}

func mayPass(err error) bool {
	_, network := errors.AsType[*net.OpError](err)
	_, unknownHost := errors.AsType[*net.DNSError](err)
	return network || unknownHost || errors.Is(err, nats.ErrNoServers) || errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, nats.ErrTimeout)
}

// briefly runs a command that should fail rather than wait long.
func (f *connectFlags) briefly(e *env, do func(context.Context, *session) error) error {
	ctx, cancel := context.WithTimeout(e.ctx, shortPatience)
	defer cancel()
	s, err := f.connect(ctx, e)
	if err != nil {
		return err
	}
	defer s.close()
	ctx, cancel = context.WithTimeout(e.ctx, 6*shortPatience)
	defer cancel()
	return do(ctx, s)
}

// checkNames takes pairs of what a name is for, and the name.
func checkNames(pairs ...string) error {
	for i := 0; i < len(pairs); i += 2 {
		if err := flow.CheckName(pairs[i], pairs[i+1]); err != nil {
			return usageError{err}
		}
	}
	return nil
}
