package broker

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/kernflow/kernflow/internal/base/setting"
)

// Config describes a standing broker. Settings that are given override those in File.
type Config struct {
	Listen    string        `placeholder:"ADDR" help:"Address for clients (default 127.0.0.1:4222)."`
	Store     string        `placeholder:"DIR" help:"Folder for models, queries and results (default kernflow-store)."`
	SyncEvery time.Duration `placeholder:"TIME" help:"Sync to disk this often instead of at every write. Faster, but a power cut can lose that much."`
	File      string        `name:"config" placeholder:"FILE" help:"A nats-server configuration, for clusters, nkeys and permissions. Flags override it, and only --sync-every relaxes syncing."`
	User      string        `env:"NATS_USER" placeholder:"NAME" help:"User name that clients must give."`
	Password  string        `env:"NATS_PASSWORD" placeholder:"SECRET" help:"Password that clients must give."`
	Token     string        `env:"NATS_TOKEN" placeholder:"SECRET" help:"Token that clients must give."`
	TLSCert   string        `name:"tlscert" placeholder:"FILE" help:"The server's certificate."`
	TLSKey    string        `name:"tlskey" placeholder:"FILE" help:"Its private key."`
	TLSCA     string        `name:"tlsca" placeholder:"FILE" help:"Require client certificates signed by this authority."`
	AllowOpen bool          `name:"no-auth" help:"Allow an address other than loopback without authentication."`
	Logger    *slog.Logger  `kong:"-"`
	// NoPort admits only the clients in this process.
	NoPort bool `kong:"-"`
	// Overcommit lets the limits of all streams add up to more than the disk holds, unless File sets a limit.
	Overcommit bool `kong:"-"`
}

// Check finds the settings that do not go together.
func (c Config) Check() error {
	switch {
	case c.SyncEvery < 0:
		return setting.Invalidf("--sync-every cannot be negative")
	case (c.User == "") != (c.Password == ""):
		return setting.Invalidf("--user and --password go together")
	case c.User != "" && c.Token != "":
		return setting.Invalidf("give a user or a token, not both")
	case (c.TLSCert == "") != (c.TLSKey == "") || c.TLSCA != "" && c.TLSCert == "":
		return setting.Invalidf("TLS needs both --tlscert and --tlskey")
	}
	return nil
}

// prepare makes a server that is safe to start. maxStore, unless 0, stands in for a limit that the file does not set.
func (c Config) prepare(maxStore int64) (*instance, error) {
	options, err := c.options()
	if err != nil {
		return nil, err
	}
	if c.Overcommit {
		maxStore = 1 << 60
	}
	if maxStore > 0 && options.JetStreamMaxStore <= 0 {
		options.JetStreamMaxStore = maxStore
	}
	s, err := newInstance(options, c.Logger)
	if err != nil {
		return nil, err
	}
	// Only now do the options show the addresses and the anonymous user that the server adds.
	if err := c.checkAccess(options); err != nil {
		s.stop()
		return nil, err
	}
	return s, nil
}

func (c Config) options() (o *server.Options, err error) {
	o = &server.Options{}
	if c.File != "" {
		if o, err = server.ProcessConfigFile(c.File); err != nil {
			return nil, fmt.Errorf("%s: %w", c.File, err)
		}
	}
	if c.Listen != "" {
		host, port, err := net.SplitHostPort(c.Listen)
		o.Port, _ = strconv.Atoi(port)
		if err != nil || strconv.Itoa(o.Port) != port || o.Port < 0 {
			return nil, fmt.Errorf("the address %q is not of the form HOST:PORT", c.Listen)
		}
		o.Host, o.Port = cmp.Or(host, "0.0.0.0"), cmp.Or(o.Port, server.RANDOM_PORT)
	}
	o.Host, o.StoreDir = cmp.Or(o.Host, "127.0.0.1"), cmp.Or(c.Store, o.StoreDir, "kernflow-store")
	o.MaxPayload = cmp.Or(o.MaxPayload, maxPayload)
	o.DontListen = c.NoPort
	o.SyncAlways = c.SyncEvery == 0
	if !o.SyncAlways {
		o.SyncInterval = c.SyncEvery
	}
	// With a file that has its own users, the login must be one of theirs.
	if c.hasLogin() && !hasUsers(o) {
		o.Username, o.Password, o.Authorization = c.User, c.Password, c.Token
	}
	if c.TLSCert != "" {
		o.TLSVerify = c.TLSCA != ""
		o.TLSConfig, err = server.GenTLSConfig(&server.TLSConfigOpts{CertFile: c.TLSCert, KeyFile: c.TLSKey, CaFile: c.TLSCA, Verify: o.TLSVerify})
	}
	return o, err
}

// ErrOpen refuses to let anyone on the network in.
var ErrOpen = errors.New("anyone who can reach the address could read and change all models")

// listener is one way into the server.
type listener struct {
	name, host string
	on         bool
	// anonymous says that it needs no login, and certified that it needs a client certificate.
	anonymous, needsCert bool
	// forServers says that the clients' login does not apply.
	forServers bool
}

func listeners(o *server.Options) []listener {
	clients := o.NoAuthUser != "" || o.DefaultSentinel != "" || !hasUsers(o) && o.Username == "" && o.Authorization == ""
	// A listener with no rules of its own follows the clients'.
	anonymous := func(noAuthUser string, ownLogin bool) bool { return noAuthUser != "" || clients && !ownLogin }
	ws, mqtt, leaf := &o.Websocket, &o.MQTT, &o.LeafNode
	leaves := anonymous("", leaf.Username != "" || leaf.Nkey != "" || len(leaf.Users) > 0)
	// Leaf nodes may come through the websocket, past its own login.
	websocket := anonymous(ws.NoAuthUser, ws.Username != "" || ws.Token != "") || leaf.Port != 0 && leaves
	return []listener{
		{"client", o.Host, !o.DontListen, clients, verifies(o.TLSConfig) && !o.AllowNonTLS, false},
		{"leafnodes", leaf.Host, leaf.Port != 0, leaves, verifies(leaf.TLSConfig), false},
		{"websocket", ws.Host, ws.Port != 0, websocket, verifies(ws.TLSConfig) && !ws.NoTLS, false},
		{"mqtt", mqtt.Host, mqtt.Port != 0, anonymous(mqtt.NoAuthUser, mqtt.Username != "" || mqtt.Token != ""), verifies(mqtt.TLSConfig), false},
		{"cluster", o.Cluster.Host, o.Cluster.Port != 0, o.Cluster.Username == "", verifies(o.Cluster.TLSConfig), true},
		{"gateway", o.Gateway.Host, o.Gateway.Port != 0, o.Gateway.Username == "", verifies(o.Gateway.TLSConfig), true},
	}
}

func hasUsers(o *server.Options) bool {
	return len(o.Users)+len(o.Nkeys)+len(o.TrustedOperators)+len(o.TrustedKeys) > 0
}

func verifies(c *tls.Config) bool { return c != nil && c.ClientAuth == tls.RequireAndVerifyClientCert }

func isLoopback(host string) bool { return host == "localhost" || net.ParseIP(host).IsLoopback() }

func (c Config) hasLogin() bool { return c.User != "" || c.Token != "" }

// checkAccess refuses a login that would not be demanded, and a way in that is open to the network.
func (c Config) checkAccess(o *server.Options) error {
	for _, l := range listeners(o) {
		switch {
		case !l.on || !l.anonymous:
		case c.hasLogin() && !l.forServers:
			return fmt.Errorf("the token or user would not be demanded, because %s lets anyone into the %s listener; "+
				"remove any no_auth_user or default_sentinel, and if its only account is the system's, add one with users", c.File, l.name)
		case !c.AllowOpen && !l.needsCert && !isLoopback(l.host):
			return fmt.Errorf("the %s listener needs no login and %s is not a loopback address, so %w", l.name, l.host, ErrOpen)
		}
	}
	switch {
	case !hasUsers(o), o.AuthCallout != nil: // a callout service may accept any login
	case c.Token != "":
		return fmt.Errorf("the token would be ignored, because %s has its own users; give one of them instead, or no login", c.File)
	case c.User != "" && !slices.ContainsFunc(o.Users, c.isUser):
		return fmt.Errorf("user %q cannot log in with that password, because %s has its own users; give one of them instead, or no login", c.User, c.File)
	}
	return nil
}

// isUser leaves a bcrypt hash for the server to check.
func (c Config) isUser(u *server.User) bool {
	return u.Username == c.User && (u.Password == c.Password || strings.HasPrefix(u.Password, "$2"))
}
