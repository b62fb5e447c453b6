package broker

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strconv"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/kernflow/kernflow/internal/durable"
)

// ErrOpen refuses to let anyone on the network in.
var ErrOpen = errors.New("anyone who can reach the address could read and change all models")

// Config describes a standing broker. Settings that are given override those in File.
type Config struct {
	// File is a nats-server configuration.
	File          string
	Listen, Store string
	// SyncEvery is 0 for a sync at every write.
	SyncEvery              time.Duration
	User, Password, Token  string
	TLSCert, TLSKey, TLSCA string
	AllowOpen              bool
	Logger                 *slog.Logger
}

// Start runs a broker that listens for clients, alone in its store.
func Start(c Config) (*Broker, error) {
	options, err := c.options()
	if err != nil {
		return nil, err
	}
	if !c.AllowOpen && !isLoopback(options.Host) && !authenticates(options) {
		return nil, fmt.Errorf("%s is not a loopback address, so %w", options.Host, ErrOpen)
	}
	unlock, err := durable.LockDir(options.StoreDir, "broker")
	if err != nil {
		return nil, err
	}
	return start(options, cmp.Or(c.Logger, slog.New(slog.DiscardHandler)), unlock)
}

func (c Config) options() (o *server.Options, err error) {
	if o = (&server.Options{}); c.File != "" {
		if o, err = server.ProcessConfigFile(c.File); err != nil {
			return nil, fmt.Errorf("%s: %w", c.File, err)
		}
	}
	if c.Listen != "" {
		host, port, err := net.SplitHostPort(c.Listen)
		if o.Port, _ = strconv.Atoi(port); err != nil || strconv.Itoa(o.Port) != port || o.Port < 0 {
			return nil, fmt.Errorf("the address %q is not of the form HOST:PORT", c.Listen)
		}
		o.Host, o.Port = cmp.Or(host, "0.0.0.0"), cmp.Or(o.Port, server.RANDOM_PORT)
	}
	o.Host, o.StoreDir = cmp.Or(o.Host, "127.0.0.1"), cmp.Or(c.Store, o.StoreDir, "kernflow-store")
	o.MaxPayload = cmp.Or(o.MaxPayload, maxPayload)
	if o.SyncAlways = c.SyncEvery == 0; !o.SyncAlways {
		o.SyncInterval = c.SyncEvery
	}
	// With a file that has its own rules, the secrets only log this process in.
	if len(o.Users) == 0 && len(o.Nkeys) == 0 && len(o.TrustedOperators) == 0 {
		o.Username, o.Password, o.Authorization = cmp.Or(c.User, o.Username), cmp.Or(c.Password, o.Password), cmp.Or(c.Token, o.Authorization)
	}
	if c.TLSCert != "" {
		o.TLSVerify = c.TLSCA != ""
		o.TLSConfig, err = server.GenTLSConfig(&server.TLSConfigOpts{CertFile: c.TLSCert, KeyFile: c.TLSKey, CaFile: c.TLSCA, Verify: o.TLSVerify})
	}
	return o, err
}

func isLoopback(host string) bool { return host == "localhost" || net.ParseIP(host).IsLoopback() }

func authenticates(o *server.Options) bool {
	logins := o.Username != "" || o.Authorization != "" || len(o.Users)+len(o.Nkeys)+len(o.TrustedOperators) > 0
	return o.TLSVerify || logins && o.NoAuthUser == ""
}
