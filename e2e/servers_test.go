//go:build unix

package e2e

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	mqtt "github.com/eclipse/paho.mqtt.golang"
	"github.com/jackc/pgx/v5"
)

// outsideServer is Mosquitto or PostgreSQL, in a folder of its own.
type outsideServer struct {
	*rig
	address, port string
	line          []string
	running       *process
}

func newServer(t *testing.T) *outsideServer {
	if os.Getenv("KERNFLOW_SERVERS") == "" {
		t.Skip("set KERNFLOW_SERVERS to a prefix that has Mosquitto and PostgreSQL, as .ci/run does")
	}
	// Neither runs as root, and the test's own folder is closed to others.
	dir, err := os.MkdirTemp("", "kernflow-server-")
	s := &outsideServer{rig: &rig{TB: t, dir: dir}, address: freeAddress(t)}
	s.must(err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	_, s.port, _ = net.SplitHostPort(s.address)
	return s
}

const nobody = 65534

func (s *outsideServer) program(line ...string) *process {
	cmd := exec.Command(filepath.Join(os.Getenv("KERNFLOW_SERVERS"), line[0]), line[1:]...)
	if os.Geteuid() == 0 {
		files, _ := filepath.Glob(filepath.Join(s.dir, "*"))
		for _, name := range append(files, s.dir) {
			s.must(os.Chown(name, nobody, nobody))
		}
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	}
	return s.startCommand(cmd)
}

// restart ends the server by a signal, if it runs, and waits until it logs that it is ready again.
func (s *outsideServer) restart(signal syscall.Signal, ready string) {
	stop := func(p *process) {
		_ = p.Process.Signal(signal)
		<-p.done
	}
	if s.running != nil {
		stop(s.running)
	}
	p := s.program(s.line...)
	s.running = p
	s.Cleanup(func() { stop(p) })
	s.awaitLog(p, ready)
}

// Mosquitto saves its queues when it is stopped, and not when it is killed.
func (s *outsideServer) restartMosquitto() { s.restart(syscall.SIGTERM, " running") }

func newMosquitto(t *testing.T, config func(*outsideServer) string) *outsideServer {
	s := newServer(t)
	s.write("mosquitto.conf", "listener "+s.port+" 127.0.0.1\nmax_queued_messages 0\npersistence true\n"+config(s))
	s.line = []string{"sbin/mosquitto", "-c", "mosquitto.conf"}
	s.restartMosquitto()
	return s
}

func (s *outsideServer) mqttClient(id string, handler mqtt.MessageHandler) mqtt.Client {
	client := mqtt.NewClient(mqtt.NewClientOptions().AddBroker("tcp://" + s.address).SetClientID(id).SetCleanSession(false).
		SetUsername("plant").SetPassword("hunter2").SetMaxReconnectInterval(50 * time.Millisecond).SetDefaultPublishHandler(handler))
	s.confirm(client.Connect())
	s.Cleanup(func() { client.Disconnect(0) })
	return client
}

func (s *outsideServer) confirm(token mqtt.Token) {
	s.Helper()
	if !token.WaitTimeout(time.Minute) || token.Error() != nil {
		s.Fatalf("Mosquitto does not confirm: %v", token.Error())
	}
}

func withLogin(s *outsideServer) string {
	s.expect(s.program("bin/mosquitto_passwd", "-b", "-c", "passwords", "plant", "hunter2"), 0, "")
	return "password_file passwords\n"
}

func TestMQTTLosesNothingThroughKills(t *testing.T) {
	t.Parallel()
	s, c := newMosquitto(t, withLogin), newChaos(newRig(t))
	c.keep("broker", c.brokerLine(""))
	c.pushSmallLine("--ack-wait 1s")
	var rows keyedRows
	client := s.mqttClient("test", func(_ mqtt.Client, m mqtt.Message) { rows.add(m.Payload()) })
	s.confirm(client.Subscribe("out", 1, nil))
	s.confirm(client.Publish("plant/old/rows", 1, true, lineObject(1e6)))
	c.expect(c.start("ingest --model line mqtt://plant:wrong@"+s.address+"/plant/#"), 1, "refused the login")
	url := "mqtt://plant:hunter2@" + s.address
	c.keep("feed", "ingest --model line --source plant "+url+"/plant/+/rows")
	c.keep("sink", "sink --model line --out "+url+"/out")
	c.awaitLog(c.alive["feed"], "subscribed")
	sent := whileSending([]string{"feed", "sink", "mosquitto", "broker"}, func(role string) {
		if c.kill(role, 0); role == "mosquitto" {
			s.restartMosquitto()
			eventually(t, "the test is connected again", client.IsConnectionOpen)
		}
	}, func(id int) { s.confirm(client.Publish("plant/north/rows", 1, false, lineObject(id))) })
	rows.await(t, sent)
	said := c.alive["feed"].stderr.String() + c.alive["sink"].stderr.String()
	if checkpoint := c.read("kernflow/line.default.mqtt/checkpoint.json"); checkpoint == "" || strings.Contains(said+checkpoint, "hunter2") {
		t.Errorf("the password is in %s or %s", said, checkpoint)
	}
}

func TestMQTTOverTLSWithBadMessages(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	secure := freeAddress(t)
	var authority string
	s := newMosquitto(t, func(s *outsideServer) string {
		s.writeCertificate("server")
		authority = filepath.Join(s.dir, "server.crt")
		host, port, _ := net.SplitHostPort(secure)
		return withLogin(s) + fmt.Sprintf("listener %s %s\ncertfile server.crt\nkeyfile server.key\n", port, host)
	})
	r.serve("")
	r.pushLine("")
	r.env = append(r.env, "MQTT_PASSWORD=hunter2")
	metrics := freeAddress(t)
	line := "ingest --model line --http " + metrics + " mqtts://plant@" + secure + "/plant/#"
	r.expect(r.start(line), 1, "not trusted")
	r.awaitLog(r.start(line+"?tlsca="+authority), "subscribed")
	r.start("sink --model line --out out.csv")
	client := s.mqttClient("test", nil)
	for _, payload := range []string{`{"id":"a","x":1}`, "{cut short", "2", `{"prediction":3,"kernflow_key":"1-1-0"}`, `{"id":"z","x":3}`} {
		s.confirm(client.Publish("plant/x", 1, false, payload))
	}
	r.awaitRow("out.csv", "z")
	r.same(r.read("out.csv"), "id,prediction\na,3\n,\n,5\nz,7\n")
	eventually(t, "the bad message is counted", func() bool {
		return strings.Contains(fetch("http://"+metrics+"/metrics"), `kernflow_messages_total{model="line",outcome="bad"} 2`)
	})
}

// SIGQUIT ends all of PostgreSQL's processes at once, as a crash would.
func (s *outsideServer) crashPostgres() { s.restart(syscall.SIGQUIT, "ready to accept connections") }

func newPostgres(t *testing.T) (s *outsideServer, url string) {
	s = newServer(t)
	s.write("password", "hunter2")
	s.expect(s.program("bin/initdb", "--no-sync", "-E", "UTF8", "-U", "plant", "-A", "scram-sha-256", "--pwfile", "password", "data"), 0, "")
	s.line = []string{"bin/postgres", "-D", "data", "-h", "127.0.0.1", "-p", s.port, "-k", "", "-c", "fsync=off"}
	s.crashPostgres()
	return s, "postgres://plant:hunter2@" + s.address + "/postgres"
}

// sql returns a query's first value as text, or the error.
func (s *outsideServer) sql(url, query string) (value string) {
	conn, err := pgx.Connect(s.Context(), url)
	s.must(err)
	defer func() { _ = conn.Close(s.Context()) }()
	if err := conn.QueryRow(s.Context(), query).Scan(&value); err != nil {
		return err.Error()
	}
	return value
}

func TestPostgresHasEveryRowOnceThroughKills(t *testing.T) {
	t.Parallel()
	s, url := newPostgres(t)
	c := newChaos(newRig(t))
	c.keep("broker", c.brokerLine(""))
	c.pushSmallLine("--ack-wait 1s")
	c.expect(c.start("sink --model line --table t --out "+strings.Replace(url, "hunter2", "wrong", 1)), 1, "password authentication failed")
	line := "sink --model line --state state --table results --out " + url
	c.keep("sink", line)
	conn := c.jetStream().Conn()
	sent := whileSending([]string{"sink", "postgres", "sink", "folder"}, func(role string) {
		if c.kill(role, 0); role == "postgres" {
			s.crashPostgres()
		} else if role == "folder" {
			c.alive["sink"].kill()
			c.must(os.RemoveAll(filepath.Join(c.dir, "state")))
			c.keep("sink", line)
		}
	}, func(id int) { c.request(conn, "kernflow.line.queries.default", string(lineObject(id))) })
	// Only the sink that now runs can write this row, so it knows its place afterwards.
	c.request(conn, "kernflow.line.queries.default", string(lineObject(sent)))
	sent++
	eventually(t, "the last row is written", func() bool { return s.sql(url, "SELECT max(id)::text FROM results") == fmt.Sprint(sent-1) })
	const counts = "SELECT concat_ws(' ', count(*), count(DISTINCT id), count(DISTINCT kernflow_key), bool_and(abs(prediction - 1 - 2*id) < 1e-6)) FROM results"
	if got, want := s.sql(url, counts), fmt.Sprint(sent, sent, sent, " t"); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	// As if the database were restored from a backup.
	s.sql(url, "UPDATE kernflow_sinks SET query_seq = 2, query_time = 1")
	c.request(conn, "kernflow.line.queries.default", string(lineObject(sent)))
	if said := c.expect(c.alive["sink"], 1, "lacks rows").stderr.String(); strings.Contains(said+c.read("state/checkpoint.json"), "hunter2") {
		t.Errorf("the password is shown or stored: %s", said)
	}
}

func TestPostgresKeepsNamesAndValuesAsData(t *testing.T) {
	t.Parallel()
	s, url := newPostgres(t)
	r := newRig(t)
	r.serve("")
	r.pushSmallLine("--result-mb 1")
	conn, long := r.jetStream().Conn(), strings.Repeat("k", 64)
	for _, payload := range []string{
		`{"id":1,"x":0,"a\"); DROP TABLE b; --":"it's\n\\.\n\"$1\"\u0000","xmin":"\u0000","` + long + `":5,"on":true}`, `{"id":"two","x":1,"on":1.5,"new":[1]}`, `{"id":2.5,"x":null}`, "",
	} {
		r.request(conn, "kernflow.line.queries.j", payload)
	}
	r.run(`sink --model line --job j --table public.My"Table --out ` + url)
	got := s.sql(url, `SELECT string_agg(concat_ws('|', id, "a""); DROP TABLE b; --", "on", round(prediction), new, kernflow_extra), ';') FROM "my""table"`)
	if want := "1|it's\n\\.\n\"$1\"\ufffd|t|1|{\"xmin\": \"\ufffd\", \"" + long + `": 5};3|[1]|{"id": "two", "on": 1.5};2.5`; got != want {
		t.Errorf("got\n%s, want\n%s", got, want)
	}

	// A row that breaks a constraint does not hold up the others.
	s.sql(url, "CREATE TABLE strict (id int PRIMARY KEY, kernflow_extra jsonb)")
	for _, payload := range []string{`[{"id":1,"x":0},{"x":1},{"id":1,"x":2},{"id":2,"x":3}]`, ""} {
		r.request(conn, "kernflow.line.queries.strict", payload)
	}
	r.expect(r.start("sink --model line --job strict --table strict --out "+url), 0, "kernflow_refused")
	r.same(s.sql(url, "SELECT string_agg(id::text, ' ') FROM strict"), "1 2")
	r.same(s.sql(url, "SELECT string_agg(round((result->>'prediction')::numeric)::text, ' ') FROM kernflow_refused"), "3 5")

	// Results in several parts, into the user's own table.
	queries, _ := lineJob(40_000)
	r.write("q.csv", queries)
	s.sql(url, "CREATE TABLE own (n serial, id text PRIMARY KEY, prediction real, status text)")
	sink := r.start("sink --model line --job big --table own --out " + url)
	r.run("ingest --model line --job big q.csv")
	r.expect(sink, 0, "")
	if got := s.sql(url, "SELECT count(*)::text FROM own WHERE id = 'r' || n - 1 AND round(prediction) = 1 + 2*((n-1) % 50)"); got != "40000" {
		t.Errorf("%s rows are right and in order", got)
	}
}
