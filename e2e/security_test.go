package e2e

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nkeys"
)

func TestLogins(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	server := r.serve("--user op --password right-secret --log-level debug")
	r.run("kernflow status --user op --password right-secret")
	for _, line := range []string{
		"worker --user op --password wrong-secret", "worker", "worker --server nats://op:wrong-secret@" + r.address(),
	} {
		if p := r.expect(r.start(line), 1, "refused the login"); strings.Contains(p.stderr.String(), "-secret") {
			t.Errorf("a secret is shown: %s", &p.stderr)
		}
	}
	for _, line := range []string{"worker --server nats://op:wrong-secret%zz@" + r.address(), "worker --help", "worker --help-all"} {
		r.env = append(r.env, "NATS_PASSWORD=env-secret")
		p := r.start(line)
		if <-p.done; strings.Contains(p.stderr.String()+p.stdout.String(), "-secret") {
			t.Errorf("%s shows a secret", line)
		}
	}
	if strings.Contains(server.stderr.String(), "-secret") {
		t.Errorf("the broker logs a secret: %s", &server.stderr)
	}

	r = newRig(t)
	r.env = append(r.env, "NATS_TOKEN=a-token")
	r.serve("")
	r.run("kernflow status")
	r.expect(r.start("kernflow status --token another"), 1, "refused the login")
}

func TestNkeyLogin(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	for _, name := range []string{"stranger", "known"} {
		key, _ := nkeys.CreateUser()
		seed, _ := key.Seed()
		public, _ := key.PublicKey()
		r.write(name+".nk", string(seed))
		r.write("nats.conf", fmt.Sprintf("authorization { users: [{nkey: %s}] }\n", public))
	}
	r.serve("--config nats.conf --workers 0")
	r.run("kernflow status --nkey known.nk")
	r.expect(r.start("worker --nkey stranger.nk"), 1, "refused the login")
}

// writeCertificate makes a self-signed certificate for loopback, which is its own authority.
func (r *rig) writeCertificate(name string) {
	public, private, _ := ed25519.GenerateKey(rand.Reader)
	template := &x509.Certificate{
		NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, IsCA: true, BasicConstraintsValid: true,
	}
	template.Subject.CommonName = name
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		r.Fatal(err)
	}
	key, _ := x509.MarshalPKCS8PrivateKey(private)
	r.write(name+".crt", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})))
	r.write(name+".key", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
}

func TestCertificates(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	for _, name := range []string{"server", "client", "stranger"} {
		r.writeCertificate(name)
	}
	r.serve("--tlscert server.crt --tlskey server.key --tlsca client.crt")
	if out := r.run("kernflow status --tlsca server.crt --tlscert client.crt --tlskey client.key"); !strings.Contains(out, "0 models") {
		t.Errorf("status: %s", out)
	}
	r.expect(r.start("worker --tlsca stranger.crt --tlscert client.crt --tlskey client.key"), 1, "certificate is not trusted")
	r.expect(r.start("worker --tlsca server.crt --tlscert stranger.crt --tlskey stranger.key"), 1, "--tlscert")
	r.expect(r.start("worker --tlsca missing.crt"), 1, "missing.crt")
}

func TestServeRefusesWhatIsUnsafe(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	_, port, _ := net.SplitHostPort(freeAddress(t))
	r.expect(r.start("kernflow serve --listen 0.0.0.0:"+port), 2, "--no-auth")
	r.serve("")
	r.expect(r.start("kernflow serve --store store --listen "+freeAddress(t)), 1, "another broker is using store")
	r.expect(r.start("kernflow serve --store other --listen "+r.address()), 1, "address already in use")
}
