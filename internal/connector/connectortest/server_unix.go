//go:build unix

package connectortest

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
)

// Server is a folder and a free port for Mosquitto or PostgreSQL.
type Server struct {
	Dir, Port string
	t         testing.TB
}

// nobody is the user that the servers run as under root, which both refuse.
const nobody = 65534

// NewServer skips the test unless KERNFLOW_SERVERS is set.
func NewServer(t testing.TB) *Server {
	if os.Getenv("KERNFLOW_SERVERS") == "" {
		t.Skip("set KERNFLOW_SERVERS to a prefix that has Mosquitto and PostgreSQL, as .ci/run does")
	}
	dir, err := os.MkdirTemp("", "kernflow-server-") // the test's own folder is closed to other users
	Must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	if os.Geteuid() == 0 {
		Must(t, os.Chown(dir, nobody, nobody))
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Must(t, err)
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	Must(t, listener.Close())
	return &Server{dir, port, t}
}

// Command names a program below KERNFLOW_SERVERS, to run in the server's folder.
func (s *Server) Command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(os.Getenv("KERNFLOW_SERVERS"), program), args...)
	cmd.Dir = s.Dir
	if os.Geteuid() == 0 {
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	}
	return cmd
}

// Start runs a program until the test ends.
func (s *Server) Start(program string, args ...string) {
	cmd := s.Command(program, args...)
	Must(s.t, cmd.Start())
	s.t.Cleanup(func() {
		_ = cmd.Process.Signal(os.Interrupt)
		_ = cmd.Wait()
	})
}
