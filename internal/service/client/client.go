// Package client connects to a NATS broker.
package client

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/url"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/kernflow/kernflow/flow"
	"github.com/kernflow/kernflow/internal/base/interrupt"
	"github.com/kernflow/kernflow/internal/base/setting"
)

// Config says which broker to join, and how to log in. The names are those of the nats command.
type Config struct {
	Server   string `placeholder:"URL" group:"Broker" help:"NATS servers, separated by commas. Default: $$NATS_URL, then nats://127.0.0.1:4222; without it, run, apply and backtest use no broker."`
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

// Conn is an open connection.
type Conn struct {
	*flow.Bus
	nats *nats.Conn
}

// Close ends the connection.
func (c *Conn) Close() { c.nats.Close() }

// IsConnected is false during an outage.
func (c *Conn) IsConnected() bool { return c.nats.IsConnected() }

// IsClosed says that the connection will not come back.
func (c *Conn) IsClosed() bool { return c.nats.IsClosed() }

// IsRefused reports whether the connection is down because the broker no longer takes its login.
func (c *Conn) IsRefused() bool {
	err := c.nats.LastError()
	return !c.IsConnected() && err != nil && isBadLogin(err)
}

func isBadLogin(err error) bool {
	return errors.Is(err, nats.ErrAuthorization) || strings.Contains(strings.ToLower(err.Error()), "authorization violation")
}

// UnlinkedName is the name of a server that no other can be linked to, unless its configuration gives
// one. Clients of every role are told the name on connecting, and so know that its limits are the only ones.
const UnlinkedName = "kernflow-unlinked"

// MessageBytes is for a [flow.ProducerConfig] of queries. Large messages cost the broker fewer syncs, but
// would close the link to a server with the usual max_payload. So it is 0 unless the broker is known to have no links.
func (c *Conn) MessageBytes() int {
	if c.nats.ConnectedServerName() != UnlinkedName {
		return 0
	}
	return 6 << 20
}

// Explain adds the connection's last error, such as a refused permission, to one from a call.
func (c *Conn) Explain(err error) error {
	if cause := c.nats.LastError(); err != nil && cause != nil {
		return fmt.Errorf("%w (%w)", err, cause)
	}
	return err
}

// shortQueues still hold the longest reply that flow asks for. By default, each read of a stream allocates half a megabyte.
var shortQueues = nats.SyncQueueLen(8192)

func (c Config) options(log *slog.Logger) ([]nats.Option, error) {
	options := []nats.Option{
		nats.Name("kernflow"), nats.MaxReconnects(-1), nats.ReconnectWait(200 * time.Millisecond), nats.ReconnectJitter(100*time.Millisecond, 300*time.Millisecond),
		// Only unanswered pings show a link that was cut silently.
		nats.PingInterval(2 * time.Second), nats.MaxPingsOutstanding(4),
		// Every call is tried again anyway, so nothing need pile up during an outage.
		nats.ReconnectBufSize(-1), shortQueues,
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) {
			if err != nil {
				log.Warn("lost the broker", "reason", err.Error())
			}
		}),
		nats.ReconnectHandler(func(conn *nats.Conn) { log.Info("reconnected", "server", conn.ConnectedAddr()) }),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			log.Warn("the broker complains", "reason", err.Error())
		}),
	}
	if c.User != "" {
		options = append(options, nats.UserInfo(c.User, c.Password))
	}
	if c.Token != "" {
		options = append(options, nats.Token(c.Token))
	}
	if c.Creds != "" {
		options = append(options, nats.UserCredentials(c.Creds))
	}
	if c.Nkey != "" {
		option, err := nats.NkeyOptionFromSeed(c.Nkey)
		if err != nil {
			return nil, setting.Errorf("{nkey}: %w", err)
		}
		options = append(options, option)
	}
	if (c.TLSCert == "") != (c.TLSKey == "") {
		return nil, setting.Invalidf("{tlscert} and {tlskey} go together")
	} else if c.TLSCert != "" {
		options = append(options, nats.ClientCert(c.TLSCert, c.TLSKey))
	}
	if c.TLSCA != "" {
		options = append(options, nats.RootCAs(c.TLSCA))
	}
	if c.TLSFirst {
		options = append(options, nats.TLSHandshakeFirst())
	}
	return options, nil
}

// hostsOf leaves out the secrets that URLs can hold.
func hostsOf(servers string) (string, error) {
	var hosts []string
	for server := range strings.SplitSeq(servers, ",") {
		server = strings.TrimSpace(server)
		if !strings.Contains(server, "://") {
			server = "nats://" + server
		}
		// A secret with a comma or a slash would pass for a host.
		u, err := url.Parse(server)
		if err != nil || u.Host == "" || strings.Contains(u.Path+u.RawQuery+u.Fragment, "@") || u.User == nil && strings.Contains(servers, "@") {
			return "", setting.Invalidf("the server address is not a URL like nats://host:4222; give secrets by NATS_PASSWORD or NATS_TOKEN")
		}
		hosts = append(hosts, u.Host)
	}
	return strings.Join(hosts, ","), nil
}

// Dial is one try at another server than the broker, or at the same for other subjects. Only the broker's own host gets its login.
func (c Config) Dial(server *url.URL, log *slog.Logger, more ...nats.Option) (conn *nats.Conn, temporary bool, err error) {
	hosts, _ := hostsOf(cmp.Or(c.Server, os.Getenv("NATS_URL"), nats.DefaultURL))
	withPort := func(host string) string {
		if _, _, err := net.SplitHostPort(host); err != nil {
			return host + ":4222"
		}
		return host
	}
	if server.User != nil || !slices.ContainsFunc(strings.Split(hosts, ","), func(host string) bool { return withPort(host) == withPort(server.Host) }) {
		c = Config{}
	}
	options, err := c.options(log.With("server", server.Host))
	if err != nil {
		return nil, false, err
	}
	conn, err = nats.Connect(server.String(), append(options, more...)...)
	return conn, err != nil && explainRefusal(err) == nil, err
}

// Connect waits for a broker that is not up yet, but not for one that refuses the connection.
func (c Config) Connect(ctx context.Context, log *slog.Logger) (*Conn, error) {
	servers := cmp.Or(c.Server, os.Getenv("NATS_URL"), nats.DefaultURL)
	hosts, err := hostsOf(servers)
	if err != nil {
		return nil, err
	}
	options, err := c.options(log)
	if err != nil {
		return nil, err
	}
	for tries := 0; ; tries++ {
		conn, err := interrupt.Call(ctx, func() (*nats.Conn, error) { return nats.Connect(servers, options...) })
		if err == nil {
			bus, err := flow.NewWithDomain(conn, c.Domain, log)
			return &Conn{bus, conn}, err
		}
		if refusal := explainRefusal(err); refusal != nil && ctx.Err() == nil {
			return nil, fmt.Errorf("cannot connect to %s: %w", hosts, refusal)
		}
		if network, ok := errors.AsType[*net.OpError](err); ok && network.Op == "read" && network.Timeout() && tries%15 == 0 {
			log.Warn("the server accepts the connection and says nothing; if it has handshake_first, give --tlsfirst", "server", hosts)
		} else if tries%150 == 2 {
			log.Warn("waiting for the broker; `kernflow serve` starts one", "server", hosts)
		}
		select {
		case <-ctx.Done():
			return nil, setting.Errorf("no broker answers at %s; start one with `kernflow serve`, or name one with {server} (%w)", hosts, ctx.Err())
		case <-time.After(200 * time.Millisecond):
		}
	}
}

// Briefly connects for one short task, which should fail rather than wait long for the broker.
// The task's context ends after a minute.
func (c Config) Briefly(ctx context.Context, log *slog.Logger, task func(context.Context, *Conn) error) error {
	connecting, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	conn, err := c.Connect(connecting, log)
	if err != nil {
		return err
	}
	defer conn.Close()
	ctx, cancel = context.WithTimeout(ctx, time.Minute)
	defer cancel()
	return task(ctx, conn)
}

// explainRefusal returns nil for a failure that waiting may cure.
func explainRefusal(err error) error {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	network, _ := errors.AsType[*net.OpError](err)
	switch {
	case isBadLogin(err):
		return setting.Errorf("the broker refused the login; check {user} and {password}, {token}, {creds} or {nkey}")
	case untrusted:
		return setting.Errorf("its certificate is not trusted; check {tlsca} and the host name (%w)", err)
	case errors.Is(err, nats.ErrTLS) || network != nil && network.Op == "remote error":
		return setting.Errorf("the TLS handshake failed; check {tlscert} and {tlskey} (%w)", err)
	case isTemporary(err):
		return nil
	}
	return err
}

func isTemporary(err error) bool {
	_, network := errors.AsType[*net.OpError](err)
	_, unknownHost := errors.AsType[*net.DNSError](err)
	return network || unknownHost || errors.Is(err, nats.ErrNoServers) || errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, nats.ErrTimeout)
}

// storeSubject is where `kernflow serve` says what is wrong with its store. It is an inbox, which every client may use.
const storeSubject = nats.InboxPrefix + "kernflow.store"

// Server is a broker that runs in this process.
type Server interface {
	Connect(options ...nats.Option) (*nats.Conn, error)
	// Problem says why the broker cannot store, or is empty.
	Problem() string
}

// Embedded joins a broker of this process, and answers other clients' questions about its store.
func (c Config) Embedded(server Server, log *slog.Logger) (*Conn, error) {
	conn, err := server.Connect(nats.UserInfo(c.User, c.Password), nats.Token(c.Token), shortQueues)
	if err != nil {
		return nil, err
	}
	if _, err := conn.Subscribe(storeSubject, func(msg *nats.Msg) { _ = msg.Respond([]byte(server.Problem())) }); err != nil {
		return nil, err
	}
	bus, err := flow.New(conn, log)
	return &Conn{bus, conn}, err
}

// StoreProblem says why the broker cannot store. It is empty if it can, or is not `kernflow serve`.
func (c *Conn) StoreProblem(ctx context.Context) string {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	reply, err := c.nats.RequestWithContext(ctx, storeSubject, nil)
	if err != nil {
		return ""
	}
	return string(reply.Data)
}

// Status is the bus's status, with any problem that the broker reports with its store.
func (c *Conn) Status(ctx context.Context) (flow.Status, error) {
	problem := c.StoreProblem(ctx)
	if problem == "" {
		return c.Bus.Status(ctx)
	}
	// A store that cannot be written may keep the rest from being read.
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	status, err := c.Bus.Status(ctx)
	if err != nil {
		return status, errors.New(problem)
	}
	status.Store = problem
	return status, nil
}
