package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/kernflow/kernflow/flow"
)

// rig runs commands in one folder, against brokers of its own on loopback.
type rig struct {
	testing.TB
	dir string
	env []string
	// roles says that commands log in under the shipped roles. A broker with logins of its own ends that.
	roles bool
	// forbidden, if set, matches the permission violations that a test expects.
	forbidden *regexp.Regexp
	// monitor, if set, is the address for the broker's own statistics.
	monitor string
}

func newRig(t testing.TB) *rig {
	r := &rig{TB: t, dir: t.TempDir(), roles: true}
	r.env = []string{"NATS_URL=nats://" + freeAddress(t), "XDG_CACHE_HOME=" + r.dir, "HOME=" + r.dir}
	return r
}

var (
	portsMu sync.Mutex
	// Ports below the ephemeral range cannot be taken by a client while their broker is down.
	nextPort = 20000 + os.Getpid()%100*100
)

func freeAddress(t testing.TB) string {
	portsMu.Lock()
	defer portsMu.Unlock()
	// A child that is forked during the probe would hold the port until it starts. On other systems Listen takes this lock itself.
	if runtime.GOOS == "linux" {
		syscall.ForkLock.RLock()
		defer syscall.ForkLock.RUnlock()
	}
	for range 1000 {
		nextPort++
		if l, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", nextPort)); err == nil {
			_ = l.Close()
			return l.Addr().String()
		}
	}
	t.Fatal("no free port")
	return ""
}

func (r *rig) address() string { return strings.TrimPrefix(r.env[0], "NATS_URL=nats://") }

func (r *rig) write(name, content string) { writeFile(r, r.dir, name, content) }

func (r *rig) read(name string) string {
	data, _ := os.ReadFile(filepath.Join(r.dir, name))
	return string(data)
}

type lockedBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

type process struct {
	*exec.Cmd
	stdout, stderr lockedBuffer
	done           chan struct{}
}

// start runs a command line, whose words have no spaces, until the test ends.
func (r *rig) start(line string) *process {
	words := strings.Fields(line)
	return r.startCommand(command(words[0], words[1:]...))
}

func (r *rig) startCommand(cmd *exec.Cmd) *process {
	p := &process{Cmd: cmd, done: make(chan struct{})}
	p.Dir, p.Env, p.Stderr = r.dir, r.env, &p.stderr
	if r.roles {
		p.Env = append(loginOf(cmd.Args), r.env...)
		r.Cleanup(func() { r.checkPermissions(p) })
	}
	if p.Stdout == nil {
		p.Stdout = &p.stdout
	}
	if err := p.Start(); err != nil {
		r.Fatal(err)
	}
	go func() {
		_ = p.Wait()
		close(p.done)
	}()
	r.Cleanup(p.kill)
	return p
}

func (p *process) kill() {
	_ = p.Process.Kill()
	<-p.done
}

func (p *process) exited() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// expect waits for an exit status, and for standard error to hold a text.
func (r *rig) expect(p *process, status int, text string) *process {
	r.Helper()
	select {
	case <-p.done:
	case <-time.After(90 * time.Second):
		r.Fatalf("%v hangs:\n%s", p.Args, &p.stderr)
	}
	if p.ProcessState.ExitCode() != status || !strings.Contains(p.stderr.String(), text) {
		r.Fatalf("%v: %v, want status %d and %q:\n%s", p.Args, p.ProcessState, status, text, &p.stderr)
	}
	return p
}

func (r *rig) run(line string) string {
	r.Helper()
	return r.expect(r.start(line), 0, "").stdout.String()
}

func (r *rig) awaitLog(p *process, text string) {
	r.Helper()
	eventually(r, "the log has "+text, func() bool {
		if p.exited() && !strings.Contains(p.stderr.String(), text) {
			r.Fatalf("%v ended:\n%s", p.Args, &p.stderr)
		}
		return strings.Contains(p.stderr.String(), text)
	})
}

type status struct {
	Models  []flow.ModelStatus
	Workers []flow.WorkerStatus
}

func (r *rig) status() (s status) {
	r.Helper()
	if err := json.Unmarshal([]byte(r.run("kernflow status --json")), &s); err != nil {
		r.Fatal(err)
	}
	return s
}

// same compares tables, numbers to rounding.
func (r *rig) same(got, want string) {
	r.Helper()
	if err := compareTables(got, want, 1e-9); err != nil {
		r.Fatalf("%v\n%.500s", err, got)
	}
}

// pushLine pushes the model y = 1 + 2x under the name line.
func (r *rig) pushLine(fitFlags string) {
	r.Helper()
	r.write("line.csv", "x,y\n0,1\n1,3\n")
	r.run("kernflow fit ols --samples line.csv --target y --out line.kfm " + fitFlags)
	r.run("kernflow model push line line.kfm")
}

// lineJob returns n queries for that model, and their results.
func lineJob(n int) (queries, results string) {
	var q, want strings.Builder
	q.WriteString("id,x\n")
	want.WriteString("id,prediction\n")
	for i := range n {
		fmt.Fprintf(&q, "r%d,%d\n", i, i%50)
		fmt.Fprintf(&want, "r%d,%d\n", i, 1+2*(i%50))
	}
	return q.String(), want.String()
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

// awaitRow waits until a sink's file ends with the row of an id.
func (r *rig) awaitRow(name, id string) {
	r.Helper()
	eventually(r, name+" ends with row "+id, func() bool { return r.endsWithRow(name, id) })
}

func (r *rig) endsWithRow(name, id string) bool {
	file, err := os.Open(filepath.Join(r.dir, name))
	if err != nil {
		return false
	}
	defer file.Close()
	_, _ = file.Seek(-4096, io.SeekEnd) // a shorter file is read whole
	tail, _ := io.ReadAll(file)
	return bytes.Contains(tail, []byte("\n"+id+",")) && bytes.HasSuffix(tail, []byte("\n"))
}

// fetch returns a page, or nothing if its server does not answer.
func fetch(url string) string {
	response, err := (&http.Client{Timeout: time.Minute}).Get(url)
	if err != nil {
		return ""
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return string(body)
}
