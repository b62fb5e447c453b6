// Package remote reads messages from MQTT and NATS servers, and writes rows to those and to PostgreSQL. docs/connections.md has its rules.
package remote

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/kernflow/kernflow/internal/base/setting"
	"github.com/kernflow/kernflow/internal/base/words"
	"github.com/kernflow/kernflow/internal/service/client"
)

// The kinds of server.
const (
	MQTT     = "mqtt"
	NATS     = "nats"
	Postgres = "postgres"
)

var kinds = map[string]string{"mqtt": MQTT, "mqtts": MQTT, "nats": NATS, "postgres": Postgres, "postgresql": Postgres}

// Address is a checked URL.
type Address struct {
	Kind string
	// Topic is also a subject, or a database's name.
	Topic string
	// server has only the scheme, login and host. whole is the URL as it was given.
	server *url.URL
	whole  string
	tls    *tls.Config
}

// String has no secrets.
func (a Address) String() string { return a.server.Scheme + "://" + a.server.Host + "/" + a.Topic }

// Parse takes a topic as it is written, so # is a wildcard and % is no escape. Its errors quote nothing that may be secret.
func Parse(text string) (a Address, err error) {
	scheme, rest, whole := strings.Cut(text, "://")
	if !whole {
		return a, setting.Invalidf("the URL needs :// after its scheme, as in mqtt://host/topic")
	}
	scheme = strings.ToLower(scheme)
	if a.Kind, a.whole = kinds[scheme], text; a.Kind == "" {
		return a, setting.Invalidf("a URL of %.20s:// is not supported; use mqtt://, mqtts:// or nats://, or for a sink postgres://", scheme)
	}
	host, path, _ := strings.Cut(rest, "/")
	topic, query, _ := strings.Cut(path, "?")
	if a.Kind == Postgres {
		a.server, a.Topic = &url.URL{Scheme: scheme}, "…"
		return a, nil // its client reads it
	}
	a.Topic = topic
	// A password with a slash would pass for a port and a topic.
	if a.server, err = url.Parse(scheme + "://" + host); err != nil || a.server.Hostname() == "" || a.server.User == nil && strings.Contains(host, ":") && strings.Contains(topic, "@") ||
		a.server.RawQuery+a.server.Fragment != "" {
		return a, setting.Invalidf("the URL is not like %s://user:password@host:port/topic; in a password, write / ? # and %% as %%2F %%3F %%23 and %%25", scheme)
	} else if topic == "" {
		return a, setting.Invalidf("%s names no topic; add one after the slash", a)
	} else if a.Kind == NATS && (strings.ContainsAny(topic, " \t\r\n") || strings.Contains("."+topic+".", "..")) {
		return a, setting.Invalidf("%q is no subject, which has words between dots, and no spaces", topic)
	}
	if scheme == "mqtts" || query != "" {
		if scheme == "mqtt" {
			return a, setting.Invalidf("mqtt:// takes no options; those for TLS need mqtts://")
		}
		a.tls, err = readTLS(query)
	}
	return a, err
}

func readTLS(query string) (*tls.Config, error) {
	options, err := url.ParseQuery(query)
	for name := range options {
		if name != "tlsca" && name != "tlscert" && name != "tlskey" {
			err = errors.New("unknown option")
		}
	}
	if err != nil {
		return nil, setting.Invalidf("the only options after the ? of a URL are tlsca=FILE, tlscert=FILE and tlskey=FILE")
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if name := options.Get("tlsca"); name != "" {
		pem, err := os.ReadFile(name)
		if config.RootCAs = x509.NewCertPool(); err != nil {
			return nil, err
		} else if !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("%s holds no certificate", name)
		}
	}
	if options.Has("tlscert") || options.Has("tlskey") {
		certificate, err := tls.LoadX509KeyPair(options.Get("tlscert"), options.Get("tlskey"))
		if err != nil {
			return nil, fmt.Errorf("tlscert and tlskey: %w", err)
		}
		config.Certificates = []tls.Certificate{certificate}
	}
	return config, nil
}

// Link is the way to one server, which waits through its outages.
type Link struct {
	Address
	// Broker is kernflow's own. Its login is used if the Address is the same server.
	Broker  client.Config
	Log     *slog.Logger
	problem atomic.Pointer[string]
}

// Problem says why the server is out of reach, or is empty.
func (l *Link) Problem() string {
	if problem := l.problem.Load(); problem != nil {
		return *problem
	}
	return ""
}

func (l *Link) noteDown(cause error) {
	reason := words.WithoutSecrets(cause.Error())
	if l.problem.Swap(new(fmt.Sprintf("waiting for %s: %s", l, reason))) == nil {
		l.Log.Warn("waiting for the server", "server", l.String(), "reason", reason)
	}
}

func (l *Link) noteUp() {
	if l.problem.Swap(nil) != nil {
		l.Log.Info("the server is back", "server", l.String())
	}
}

// permanent is an error that waiting will not cure.
type permanent struct{ error }

func (p permanent) Unwrap() error { return p.error }

// retry calls try until it succeeds, or fails for good.
func (l *Link) retry(ctx context.Context, try func() error) error {
	for pause := 50 * time.Millisecond; ; pause = min(2*pause, 2*time.Second) {
		err := try()
		if _, final := errors.AsType[permanent](err); final {
			return fmt.Errorf("%s: %w", l, err)
		} else if err == nil {
			l.noteUp()
			return nil
		} else if ctx.Err() == nil {
			l.noteDown(err)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pause):
		}
	}
}

// timeout bounds one request, so that a link which was cut silently is noticed.
const timeout = 30 * time.Second
