package broker_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/kernflow/kernflow/internal/service/broker"
)

const (
	// The broker does not take this spelling for loopback, so no test opens a port to the network.
	outside    = "LOCALHOST"
	users      = "authorization { users: [{user: op, password: secret}] }\n"
	systemOnly = "accounts { $SYS { users: [{user: op, password: secret}] } }\n"
)

// certificate returns the settings of a tls block.
func certificate(t *testing.T) string {
	public, private, _ := ed25519.GenerateKey(rand.Reader)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IsCA: true, BasicConstraintsValid: true}
	signed, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	must(t, err)
	key, _ := x509.MarshalPKCS8PrivateKey(private)
	path := filepath.Join(t.TempDir(), "both.pem")
	must(t, os.WriteFile(path, append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...), 0o600))
	return fmt.Sprintf("cert_file: %q, key_file: %[1]q, ca_file: %[1]q", path)
}

func TestAWayInWithoutLoginIsOpen(t *testing.T) {
	verify, port := "tls { verify: true, "+certificate(t)+" }\n", "host: "+outside+", port: -1"
	for name, c := range map[string]struct{ host, text, open string }{
		"nothing":                     {outside, "", "client"},
		"only $SYS":                   {outside, systemOnly, "client"},
		"only a system account":       {outside, "accounts { S { users: [{user: op, password: secret}] } }\nsystem_account: S", "client"},
		"no_auth_user":                {outside, users + "no_auth_user: op", "client"},
		"optional TLS":                {outside, verify + "allow_non_tls: true", "client"},
		"websocket":                   {"127.0.0.1", "websocket { no_tls: true, " + port + " }", "websocket"},
		"websocket beside TLS":        {outside, verify + "websocket { no_tls: true, " + port + " }", "websocket"},
		"websocket's no_auth_user":    {outside, users + "websocket { no_tls: true, no_auth_user: op, " + port + " }", "websocket"},
		"mqtt":                        {"127.0.0.1", "server_name: a\nmqtt { " + port + " }", "mqtt"},
		"mqtt's no_auth_user":         {outside, users + "server_name: a\nmqtt { no_auth_user: op, " + port + " }", "mqtt"},
		"leafnodes":                   {"127.0.0.1", "leafnodes { " + port + " }", "leafnodes"},
		"cluster":                     {outside, users + "server_name: a\ncluster { name: c, " + port + " }", "cluster"},
		"gateway":                     {outside, users + "server_name: a\ngateway { name: c, " + port + " }", "gateway"},
		"loopback":                    {"127.0.0.1", systemOnly, ""},
		"users":                       {outside, users + "websocket { no_tls: true, " + port + " }\nleafnodes { " + port + " }", ""},
		"users beside $SYS":           {outside, systemOnly + "authorization { users: [{user: other, password: secret}] }", ""},
		"client certificates":         {outside, verify, ""},
		"websocket with its own rule": {"127.0.0.1", "websocket { no_tls: true, authorization { token: secret }, " + port + " }", ""},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := start(t, c.text, broker.Config{Listen: c.host + ":0"})
			if c.open == "" {
				must(t, err)
			} else if !errors.Is(err, broker.ErrOpen) || !strings.Contains(err.Error(), c.open) {
				t.Errorf("got %v, want the %s listener to be open", err, c.open)
			}
		})
	}
	_, err := start(t, systemOnly, broker.Config{Listen: outside + ":0", AllowOpen: true})
	must(t, err)
}

func TestALoginIsDemandedOrRefused(t *testing.T) {
	token, user := broker.Config{Token: "wanted", AllowOpen: true}, broker.Config{User: "op", Password: "secret", AllowOpen: true}
	for name, c := range map[string]struct {
		text    string
		config  broker.Config
		refusal string
	}{
		"token and $SYS":            {systemOnly, token, "would not be demanded"},
		"token and an empty $SYS":   {"accounts { $SYS {} }", token, "would not be demanded"},
		"user of $SYS":              {systemOnly, user, "would not be demanded"},
		"user and no_auth_user":     {users + "no_auth_user: op", user, "would not be demanded"},
		"token and users":           {users, token, "would be ignored"},
		"unknown user":              {users, broker.Config{User: "stranger", Password: "secret"}, "cannot log in"},
		"wrong password":            {users, broker.Config{User: "op", Password: "another"}, "cannot log in"},
		"known user":                {users, user, ""},
		"user over a file's token":  {"authorization { token: old }", user, ""},
		"token over a file's user":  {"authorization { user: op, password: old }", token, ""},
		"token over a file's token": {"authorization { token: old }", token, ""},
	} {
		t.Run(name, func(t *testing.T) {
			b, err := start(t, c.text, c.config)
			if c.refusal != "" {
				if err == nil || !strings.Contains(err.Error(), c.refusal) {
					t.Errorf("got %v, want %q", err, c.refusal)
				}
				return
			}
			must(t, err)
			conn, err := nats.Connect(b.Address(), nats.Timeout(patience), nats.UserInfo(c.config.User, c.config.Password), nats.Token(c.config.Token))
			must(t, err)
			conn.Close()
			for _, login := range []nats.Option{nats.Token(""), nats.Token("old"), nats.UserInfo("op", "old")} {
				if _, err := nats.Connect(b.Address(), nats.Timeout(patience), login); !errors.Is(err, nats.ErrAuthorization) {
					t.Errorf("another login got %v", err)
				}
			}
		})
	}
}

func TestConnectNeedsNoTLSAndNoDomain(t *testing.T) {
	t.Parallel()
	for name, text := range map[string]string{
		"TLS first":       "tls { handshake_first: true, verify: true, " + certificate(t) + " }",
		"a long fallback": `tls { handshake_first: "2500ms", ` + certificate(t) + " }",
		"a domain":        "jetstream { domain: plant }",
	} {
		t.Run(name, func(t *testing.T) {
			b, err := start(t, text, broker.Config{})
			must(t, err)
			_, js := connect(t, b)
			_, err = js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "s"})
			must(t, err)
		})
	}
}
