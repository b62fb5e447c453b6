package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var (
	// Flags of serve that leave the logins alone, and those among them that a nats-server can stand in for.
	openFlags  = regexp.MustCompile(`^(\s*--(workers|sync-every|http|log-level) \S+)*\s*$`)
	plainFlags = regexp.MustCompile(`^(\s*--(workers|sync-every) \S+)*\s*$`)

	rolePassword = regexp.MustCompile(`\$[A-Z]+_PASSWORD`)
	violation    = regexp.MustCompile(`(?i).*(permissions|publish|subscription) violation.*`)
)

const password = "not-a-secret"

// otherServer names a nats-server to use in place of kernflow serve, or is empty.
func otherServer() string { return os.Getenv("KERNFLOW_NATS_SERVER") }

// serve starts the rig's broker, with the flags of kernflow serve.
func (r *rig) serve(flags string) *process {
	r.Helper()
	p := r.start(r.brokerLine(flags))
	if p.Args[0] != otherServer() {
		r.awaitLog(p, "broker ready")
		return p
	}
	r.awaitLog(p, "Server is ready")
	if !strings.Contains(flags, "--workers 0") {
		worker := r.start("worker")
		go func() {
			<-p.done // as serve's own worker ends with it
			worker.kill()
		}()
	}
	return p
}

// brokerLine returns the command that serve runs.
func (r *rig) brokerLine(flags string) string {
	line := "kernflow serve --store store --listen " + r.address() + " " + flags
	hasLogin := func(v string) bool { return strings.HasPrefix(v, "NATS_TOKEN=") || strings.HasPrefix(v, "NATS_USER=") }
	if !openFlags.MatchString(flags) || slices.ContainsFunc(r.env, hasLogin) {
		r.roles = false
		return line
	}
	var config string
	if r.roles {
		config += r.shippedRoles()
	}
	if r.monitor != "" {
		config += fmt.Sprintf("http: %q\n", r.monitor)
	}
	if otherServer() != "" && plainFlags.MatchString(flags) {
		line = "nats-server"
		config += fmt.Sprintf("listen: %q\njetstream { store_dir: store }\n", r.address())
	} else if config == "" {
		return line
	}
	// The file lies beside the rig's folder, which holds only what its test put there.
	name := filepath.Join("..", filepath.Base(r.dir)+".conf")
	r.write(name, config)
	return line + " --config " + name
}

// startCluster points the rig at three brokers, and gives the name and command of each to start.
func (r *rig) startCluster(start func(name, line string)) {
	clients, routes := make([]string, 3), make([]string, 3)
	for i := range clients {
		clients[i], routes[i] = freeAddress(r), freeAddress(r)
	}
	r.env[0] = "NATS_URL=nats://" + strings.Join(clients, ",nats://")
	if otherServer() != "" {
		// NATS 2.10 starts its Raft sender just before it stores the account that the sender reads.
		// If another core runs the sender first, that server stays out of JetStream until it restarts.
		r.env = append(r.env, "GOMAXPROCS=1")
	}
	for i := range clients {
		name := fmt.Sprint("broker", i)
		config := fmt.Sprintf("server_name: %s\nlisten: %q\njetstream { store_dir: %[1]s }\n", name, clients[i])
		config += fmt.Sprintf("cluster { name: test, listen: %q, routes: [\"nats://%s\"] }\n", routes[i], strings.Join(routes, `", "nats://`))
		r.write(name+".conf", config+r.shippedRoles())
		if otherServer() == "" {
			start(name, "kernflow serve --workers 0 --config "+name+".conf")
		} else {
			start(name, "nats-server --config "+name+".conf")
		}
	}
}

// shippedRoles lets a client without a login in as admin, so that tests can look at the broker directly.
func (r *rig) shippedRoles() string {
	roles, err := os.ReadFile("../deploy/nats/roles.conf")
	r.must(err)
	return rolePassword.ReplaceAllString(string(roles), password) + "no_auth_user: admin\n"
}

// loginOf returns the variables that log a command in under its role. The worker inside serve is admin.
func loginOf(args []string) []string {
	role := strings.TrimSuffix(filepath.Base(args[0]), ".exe")
	if role == "kernflow" && len(args) > 1 {
		role = args[1]
	}
	ownLogin := slices.ContainsFunc(args, func(arg string) bool { return arg == "--token" || arg == "--user" || arg == "--nkey" })
	if ownLogin || role != "worker" && role != "ingest" && role != "sink" {
		return nil
	}
	return []string{"NATS_USER=" + role, "NATS_PASSWORD=" + password}
}

// checkPermissions looks at the log, because a forbidden request only times out, and is often tried again or done without.
func (r *rig) checkPermissions(p *process) {
	if log := p.stderr.String(); strings.Contains(log, "iolation") {
		for _, line := range violation.FindAllString(log, -1) {
			if r.forbidden == nil || !r.forbidden.MatchString(line) {
				r.Errorf("%v met the limits of a role:\n%s", p.Args, line)
				return
			}
		}
	}
}
