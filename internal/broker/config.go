package broker

import (
	"cmp"
	"fmt"
	"log/slog"
	"net"
	"strconv"
	"time"

	"github.com/nats-io/nats-server/v2/server"
)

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

// prepare makes a server that is safe to start. maxStore, unless 0, stands in for a limit that the file does not set.
func (c Config) prepare(maxStore int64) (*instance, error) {
	options, err := c.options()
	if err != nil {
		return nil, err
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
