package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// request retries while nobody answers, as a producer would.
func (r *rig) request(conn *nats.Conn, subject, payload string) (reply string) {
	eventually(r, subject+" is answered", func() bool {
		m, err := conn.Request(subject, []byte(payload), 20*time.Second)
		if err == nil {
			reply = string(m.Data)
		}
		return err == nil
	})
	return reply
}

func TestJSONOnTheBus(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.serve("")
	r.write("history.csv", "x,y\n0,1\n0,3\n")
	r.run("kernflow fit lwlr --samples history.csv --target y --degree 0 --bandwidth 1e9 --window 2 --out m.kfm")
	r.run("kernflow model push m m.kfm")
	conn := r.jetStream().Conn()
	for ask, want := range map[string]string{
		`{"x":0}`:            `{"prediction":2,"status":"ok"}`,
		`[{"x":0,"id":"a"}]`: `[{"id":"a","prediction":2,"status":"ok"}]`,
		`{"x":0}{"x":null}`:  `{"prediction":2,"status":"ok"}` + "\n" + `{"prediction":null,"status":"invalid_input"}` + "\n",
		`{"X":0}`:            `{"error":"row 1 has none of the keys x, only X"}`,
	} {
		if got := r.request(conn, "kernflow.m.ask", ask); got != want {
			t.Errorf("%s is answered by %s, want %s", ask, got, want)
		}
	}
	for _, step := range [][2]string{
		{"queries.j", `{"id":1,"x":0,"note":null}`}, {"samples", `[{"x":0,"y":5},{"x":0,"y":7},{"x":0,"y":"Bad"}]`},
		{"queries.j", `{"fields":{"x":0},"tags":{"site":"=north"}}`}, {"queries.j", `{"note":"late","id":2.5}`}, {"queries.j", ""},
	} {
		r.request(conn, "kernflow.m."+step[0], step[1])
	}
	r.expect(r.start("sink --model m --job j --out out.csv"), 0, "keys=site")
	r.same(r.read("out.csv"), "id,note,prediction,status,site\n1,,2,ok,\n,,6,ok,'=north\n2.5,late,,invalid_input,\n")
	r.run("sink --model m --job j --name lines --out out.jsonl")
	if !strings.Contains(r.read("out.jsonl"), "\n"+`{"site":"=north","prediction":6,"status":"ok"}`+"\n") {
		t.Errorf("JSON Lines lose a key:\n%s", r.read("out.jsonl"))
	}
	r.write("same.csv", "prediction,y\n0,0\n1,1\n")
	for _, format := range []string{"parquet", "arrow"} {
		r.run("sink --model m --job j --name " + format + " --out out." + format)
		r.same(r.run("kernflow run ols --samples same.csv --target y --queries out."+format), "id,note,site,prediction\n1,,,2\n,,'=north,6\n2.5,late,,\n")
	}
	if text := r.run("kernflow status"); !strings.Contains(text, `row 3 has "Bad" for "y"`) {
		t.Errorf("status does not list the bad sample:\n%s", text)
	}
}

// The model is y = a + 10b.
func TestASeriesTakesJSONAndBareValues(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.roles = false
	r.serve("")
	r.write("history.csv", "t,a,b,y\n2026-01-01T00:00:00,0,0,0\n2026-01-01T00:00:01,1,0,1\n2026-01-01T00:00:02,0,1,10\n")
	r.run("kernflow fit ols --samples history.csv --target y --time t --tags tag,value --hold 1h --out m.kfm")
	r.run("kernflow model push m m.kfm")
	r.start("sink --model m --out out.csv")
	conn := r.jetStream().Conn()
	r.request(conn, "kernflow.m.readings", `{"t":"2026-02-01T00:00:00Z","a":1,"b":2}`)
	r.request(conn, "kernflow.m.readings", `[{"t":1769904001000,"tag":"a","value":3},{"t":1769904001,"tag":"b","value":"2"}]`)
	r.awaitRow("out.csv", "2026-02-01T00:00:01Z")
	r.same(r.read("out.csv"), "t,prediction\n2026-02-01T00:00:00Z,21\n2026-02-01T00:00:01Z,23\n")
	feed := r.start("ingest --model m nats://" + r.address() + "/plant.>")
	r.awaitLog(feed, "no stream captures")
	for _, m := range [][2]string{{"a", "5"}, {"b", "oops"}, {"b", "7"}, {"a", "5"}, {"b", "7"}} {
		r.request(conn, "plant.north."+m[0], m[1])
	}
	eventually(t, "the bare values make a row", func() bool {
		return regexp.MustCompile(`,(75|75\.0000000\d*|74\.9999999\d*),`).MatchString(r.read("out.csv"))
	})
	feed.stop()
	r.expect(feed, 0, "sent 4 rows to model m, job default; 1 bad message")
}

// keyedRows checks results of the model line that were sent at least once, and counts the ids.
type keyedRows struct {
	mu    sync.Mutex
	byKey map[string]int
	ids   map[int]bool
	wrong []string
}

func (k *keyedRows) add(object []byte) {
	k.mu.Lock()
	defer k.mu.Unlock()
	var row struct {
		ID         int
		Prediction float64
		Key        string `json:"kernflow_key"`
	}
	if k.ids == nil {
		k.ids, k.byKey = map[int]bool{}, map[string]int{}
	}
	err := json.Unmarshal(object, &row)
	id, repeated := k.byKey[row.Key]
	// An id may come again, but never before the one that was sent before it.
	if want := float64(1 + 2*row.ID); err != nil || row.Key == "" || repeated && id != row.ID || row.ID > 0 && !k.ids[row.ID-1] || row.Prediction < want-1e-6 || row.Prediction > want+1e-6 {
		k.wrong = append(k.wrong, string(object))
	}
	k.byKey[row.Key], k.ids[row.ID] = row.ID, true
}

func (k *keyedRows) await(t testing.TB, n int) {
	eventually(t, "every row has come", func() bool {
		k.mu.Lock()
		defer k.mu.Unlock()
		if k.wrong != nil {
			t.Fatalf("wrong, or out of order: %.500s", k.wrong)
		}
		return len(k.ids) == n
	})
	t.Logf("%d rows came under %d keys", n, len(k.byKey))
}

// whileSending sends ids, and after every few strikes the next of the roles, twice round.
func whileSending(roles []string, strike func(role string), send func(id int)) (sent int) {
	rng := rand.New(rand.NewPCG(*seedFlag, 4))
	for _, role := range slices.Concat(roles, roles) {
		for range 40 + rng.IntN(40) {
			send(sent)
			sent++
			time.Sleep(4 * time.Millisecond)
		}
		strike(role)
	}
	return sent
}

func lineObject(id int) []byte { return fmt.Appendf(nil, `{"id":%d,"x":%[1]d}`, id) }

func TestStreamsOnAnotherServerLoseNothingThroughKills(t *testing.T) {
	t.Parallel()
	c, other := newChaos(newRig(t)), newChaos(newRig(t))
	other.roles = false
	other.keep("plant", other.brokerLine("--workers 0"))
	c.keep("broker", c.brokerLine(""))
	c.pushSmallLine("--ack-wait 1s")
	conn, err := nats.Connect(other.address(), nats.RetryOnFailedConnect(true), nats.MaxReconnects(-1), nats.ReconnectWait(20*time.Millisecond))
	c.must(err)
	defer conn.Close()
	js, err := jetstream.New(conn)
	c.must(err)
	attempt := func(what string, try func(context.Context) error) {
		eventually(t, what, func() bool {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			return try(ctx) == nil
		})
	}
	var stream jetstream.Stream
	attempt("the stream is made", func(ctx context.Context) (err error) {
		stream, err = js.CreateStream(ctx, jetstream.StreamConfig{Name: "PLANT", Subjects: []string{"plant.>"}})
		return err
	})
	c.keep("feed", "ingest --model line nats://"+other.address()+"/plant.rows")
	c.keep("sink", "sink --model line --out nats://"+other.address()+"/plant.out")
	sent := whileSending([]string{"feed", "sink", "plant", "broker"}, func(role string) {
		c.kill(role, 0)
		other.kill(role, 0)
	}, func(id int) {
		attempt("a row is stored", func(ctx context.Context) error {
			_, err := js.Publish(ctx, "plant.rows", lineObject(id), jetstream.WithMsgID(fmt.Sprint(id)))
			return err
		})
	})
	var rows keyedRows
	for seq := uint64(1); len(rows.ids) < sent; seq++ {
		attempt("a further result is stored", func(ctx context.Context) error {
			m, err := stream.GetMsg(ctx, seq, jetstream.WithGetMsgSubject("plant.out"))
			if err == nil {
				seq = m.Sequence
				rows.add(m.Data)
			}
			return err
		})
	}
	rows.await(t, sent)
}

func TestURLsAreCheckedAndKeepTheirSecrets(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.write("line.csv", "x,y\n0,1\n1,3\n")
	host := "u:hunter2@" + freeAddress(t)
	for line, want := range map[string]string{
		"sink --model m --out s3://" + host + "/out.csv":                                        "s3:// is not supported",
		"sink --model m --out postgres://" + host + "/db":                                       "--table and",
		"sink --model m --out out.csv --table t":                                                "--table and",
		"sink --model m --out postgres://" + host + "/db?sslmode=hunter2 --table t":             "is not like postgres://",
		"sink --model m --out mqtt://" + host + "/a/#":                                          "has a wildcard",
		"sink --model m --out mqtt://u:1/hunter2@127.0.0.1/a":                                   "%2F",
		"sink --model m mqtt://" + host + "/a":                                                  "unexpected argument",
		"sink --model m --out mqtt:/" + host + "/a":                                             "needs ://",
		"ingest --model m mqtt//" + host + "/a":                                                 "needs ://",
		"kernflow run ols --target y --samples line.csv --out " + host + "/a.xyz --format none": "format",
		"ingest --model m mqtt://" + host:                                                       "names no topic",
		"ingest --model m https://" + host + "/rows.csv":                                        "https:// is not supported",
		"kernflow run ols --target y --samples nats://" + host + "/a":                           "is a URL",
		"kernflow run ols --target y --samples line.csv --out mqtt://" + host + "/out":          "is a URL",
		"kernflow fit ols --target y --samples line.csv --out mqtt://" + host + "/out":          "is a URL",
	} {
		if said := r.expect(r.start(line), 2, want).stderr.String(); strings.Contains(said, "hunter2") {
			t.Errorf("%s says %s", line, said)
		}
	}
}

// The model is y = 1 + 2x, and was fitted with the code -9999.
func TestASubscriptionAppliesItsFlagsAndTheModelsRules(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.roles = false
	r.serve("")
	r.write("history.csv", "x,y\n0,1\n1,3\n-9999,5\n")
	r.run("kernflow fit ols --samples history.csv --target y --missing=-9999 --out m.kfm")
	r.run("kernflow model push m m.kfm")
	r.start("sink --model m --out out.csv")
	line := "ingest --model m nats://" + r.address() + "/plant"
	r.expect(r.start(line+" --transpose"), 2, "--transpose is for files")
	r.awaitLog(r.start(line+" --missing=-999"), "subscribed")
	conn := r.jetStream().Conn()
	r.request(conn, "plant", `[{"id":"flag","x":-999},{"id":"model","x":-9999}]`)
	r.request(conn, "kernflow.m.queries.default", `[{"id":"direct","x":-9999},{"id":"z","x":3}]`)
	r.awaitRow("out.csv", "z")
	r.same(r.read("out.csv"), "id,prediction\nflag,\nmodel,\ndirect,\nz,7\n")
}
