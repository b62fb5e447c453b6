// Package remote has what the connectors to servers share: URLs, waiting through outages,
// turning messages into rows, and numbering the rows that go out. It links no server's client.
package remote

import (
	"cmp"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"

	"github.com/kernflow/kernflow/internal/base/setting"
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
	// Topic is an MQTT topic, a NATS subject, or the name of a database.
	Topic string
	// Server has only the scheme, login and host. URL is the text as it was given. Both may hold a password.
	Server *url.URL
	URL    string
	// TLS is nil unless the URL asks for it.
	TLS *tls.Config
}

// String has no secrets.
func (a Address) String() string { return a.Server.Scheme + "://" + a.Server.Host + "/" + a.Topic }

// ClientName is the name under which the server keeps a subscription's position. Without a source, a digest of the topic stands in.
func (a Address) ClientName(model, source string, learn bool) string {
	digest := sha256.Sum256([]byte(a.Topic))
	name := "kernflow-" + model + "-" + cmp.Or(source, fmt.Sprintf("%x", digest[:4]))
	if learn {
		name += "-labels"
	}
	return name
}

// Parse takes a topic as it is written, so # is a wildcard and % is no escape. Its errors quote nothing that may be secret.
func Parse(text string) (a Address, err error) {
	scheme, rest, whole := strings.Cut(text, "://")
	if !whole {
		return a, setting.Invalidf("the URL needs :// after its scheme, as in mqtt://host/topic")
	}
	scheme = strings.ToLower(scheme)
	if a.Kind, a.URL = kinds[scheme], text; a.Kind == "" {
		return a, setting.Invalidf("a URL of %.20s:// is not supported; use mqtt://, mqtts:// or nats://, or for a sink postgres://", scheme)
	}
	host, path, _ := strings.Cut(rest, "/")
	topic, query, _ := strings.Cut(path, "?")
	if a.Kind == Postgres {
		a.Server, a.Topic = &url.URL{Scheme: scheme}, "…"
		return a, nil // package postgres parses the rest
	}
	a.Topic = topic
	// A password with a slash would pass for a port and a topic.
	if a.Server, err = url.Parse(scheme + "://" + host); err != nil || a.Server.Hostname() == "" || a.Server.User == nil && strings.Contains(host, ":") && strings.Contains(topic, "@") ||
		a.Server.RawQuery+a.Server.Fragment != "" {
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
		a.TLS, err = readTLS(query)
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
