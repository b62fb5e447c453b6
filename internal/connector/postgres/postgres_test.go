//go:build unix

package postgres

import (
	"context"
	"crypto/rand"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/connector"
	ct "github.com/kernflow/kernflow/internal/connector/connectortest"
	"github.com/kernflow/kernflow/internal/connector/remote"
)

// database is a test's view of one database, and the login, log and folder of the sinks that it opens.
type database struct {
	*testing.T
	conn                       *pgx.Conn
	port, name, role, log, dir string
}

func (db database) url() string {
	return "postgres://" + db.role + "@127.0.0.1:" + db.port + "/" + db.name
}

func (db *database) connect() {
	ct.Eventually(db, "PostgreSQL is up", func() bool {
		var err error
		db.conn, err = pgx.Connect(db.Context(), db.url()+"?client_encoding=UTF8&timezone=UTC")
		return err == nil
	})
	conn := db.conn
	db.Cleanup(func() { _ = conn.Close(context.Background()) })
}

func (db database) exec(statement string) {
	db.Helper()
	_, err := db.conn.Exec(db.Context(), statement)
	ct.Must(db, err)
}

// expect compares the values of a query's one column, joined by spaces.
func (db database) expect(query, want string) {
	db.Helper()
	var got string
	ct.Must(db, db.conn.QueryRow(db.Context(), "SELECT coalesce(string_agg(v::text, ' '), '') FROM ("+query+") q (v)").Scan(&got))
	ct.Same(db, got, want)
}

func (db database) restore(table string, saved connector.Checkpoint) (connector.Destination, error) {
	to, err := NewDestination(ct.Link(db, db.url()), table, "m.j")
	ct.Must(db, err)
	db.Cleanup(to.Close)
	saved.Log, saved.Dir = db.log, db.dir
	return to, to.Restore(db.Context(), saved)
}

func (db database) resume(table string, saved connector.Checkpoint) connector.Destination {
	db.Helper()
	to, err := db.restore(table, saved)
	ct.Must(db, err)
	return to
}

func (db database) open(table string) connector.Destination {
	db.Helper()
	return db.resume(table, connector.Checkpoint{})
}

func (db database) write(to connector.Destination, query uint64, xs ...float64) []connector.Refusal {
	db.Helper()
	return ct.Write(db, to, ct.Results(db, query, xs...))
}

// message writes rows whose keys may vary, as JSON's do.
func (db database) message(to connector.Destination, query uint64, columns ...codec.Column) []connector.Refusal {
	db.Helper()
	batch, err := codec.NewBatch(columns...)
	ct.Must(db, err)
	return ct.Write(db, to, connector.Rows{Batch: batch, Query: query, Stored: time.Unix(int64(query), 0), Varying: true})
}

func (db database) expectError(to connector.Destination, rows connector.Rows, want string) {
	db.Helper()
	_, err := to.Align(rows, func(string) (bool, error) { return false, nil })
	ct.Must(db, err)
	if refused, err := to.Write(db.Context(), rows); err == nil || !strings.Contains(err.Error(), want) || len(refused) > 0 {
		db.Errorf("got %v and refused %v, want an error with %q", err, refused, want)
	}
}

func texts(name string, values ...string) codec.Column { return codec.Strings(name, values, nil) }

func trigger(level, body string) string {
	return `CREATE OR REPLACE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN ` + body + ` RETURN NEW; END $$;
		CREATE TRIGGER f BEFORE INSERT ON t FOR EACH ` + level + ` EXECUTE FUNCTION f()`
}

func TestPostgres(t *testing.T) {
	s := ct.NewServer(t)
	if said, err := s.Command("bin/initdb", "--no-sync", "-E", "UTF8", "--locale", "C", "-U", "plant", "-A", "trust", "data").CombinedOutput(); err != nil {
		t.Fatalf("initdb: %v\n%s", err, said)
	}
	s.Start("bin/postgres", "-D", "data", "-h", "127.0.0.1", "-p", s.Port, "-k", "", "-c", "fsync=off", "-c", "synchronous_commit=off",
		"-c", "max_locks_per_transaction=10", "-c", "max_connections=20")
	admin := database{T: t, port: s.Port, name: "postgres", role: "plant", log: "one"}
	admin.connect()
	admin.exec("CREATE ROLE clerk LOGIN")
	for name, test := range map[string]func(database){
		"each row once through a crash": eachRowOnce, "two brokers": twoBrokers, "a copied store": copiedStore, "a table that is emptied": emptiedTable,
		"an earlier release's position": earlierPosition,
		"refused rows":                  refusedRows, "many refused rows": manyRefused, "faults that are no row's": otherFaults, "another encoding": otherEncoding,
		"a role without CREATE": withoutCreate, "commits wait for the disk": waitsForDisk, "values": values, "times": times, "names": names, "later keys": laterKeys,
	} {
		t.Run(name, func(t *testing.T) {
			db := admin
			db.T, db.dir = t, t.TempDir()
			db.exec("DROP SCHEMA public CASCADE; CREATE SCHEMA public; GRANT USAGE ON SCHEMA public TO clerk")
			test(db)
		})
	}
}

func eachRowOnce(db database) {
	ct.Destination(db.T, func() (connector.Destination, error) { return NewDestination(ct.Link(db, db.url()), "once", "m.j") })
	db.expect("SELECT x || '@' || replace(kernflow_key, '000000000', 's') FROM once ORDER BY x", ct.ExactlyOnce)

	to := db.open("t")
	db.write(to, 1, 1)
	db.exec("DELETE FROM kernflow_sinks")
	if _, err := db.restore("t", ct.Save(db, to)); err == nil || !strings.Contains(err.Error(), "lacks rows") {
		db.Errorf("a database behind the checkpoint gave %v", err)
	}
}

func twoBrokers(db database) {
	other := db
	other.log = "two"
	for range 2 { // the second time, both have lost their checkpoints
		db.write(db.open("t"), 5, 1, 2)
		other.write(other.open("t"), 3, 3, 4)
	}
	db.expect("SELECT x FROM t ORDER BY x", "1 2 3 4")
	db.expect("SELECT count(DISTINCT kernflow_key) FROM t", "4")

	db.exec("DROP TABLE t")
	db.write(db.open("t"), 5, 1, 2)
	other.write(other.open("t"), 3, 3, 4)
	db.expect("SELECT x FROM t ORDER BY x", "1 2 3 4")
}

// at writes one row of a query that was stored at some second, which is also its value.
func (db database) at(to connector.Destination, query uint64, second int64) {
	db.Helper()
	rows := ct.Results(db, query, float64(second))
	rows.Stored = time.Unix(second, 0)
	ct.Write(db, to, rows)
}

func copiedStore(db database) {
	for _, withFolder := range []bool{true, false} {
		db.exec("DROP TABLE IF EXISTS t, kernflow_sinks")
		other := db
		db.dir, other.dir = db.TempDir(), db.TempDir()
		original, saved := db.open("t"), connector.Checkpoint{}
		if db.at(original, 1, 1); withFolder {
			saved = ct.Save(db, original)
			ct.Must(db, os.CopyFS(other.dir, os.DirFS(db.dir)))
		}
		// Both stores have the first three queries.
		for query, second := range []int64{2, 3, 10, 20, 30} {
			db.at(original, uint64(query+2), second)
		}
		copied := other.resume("t", saved)
		for query, second := range []int64{2, 3, 11, 21} {
			db.at(copied, uint64(query+2), second)
		}
		db.at(original, 7, 40)
		db.at(copied, 6, 31)
		db.at(copied, 7, 41)
		db.at(copied, 8, 51)
		db.at(original, 8, 50)

		// The copy's sink crashes, and then loses its folder.
		for _, saved := range []connector.Checkpoint{saved, {}} {
			copied.Close()
			copied = other.resume("t", saved)
			for query, second := range []int64{2, 3, 11, 21, 31, 41, 51} {
				db.at(copied, uint64(query+2), second)
			}
			other.dir = db.TempDir()
		}
		db.at(copied, 9, 61)
		db.at(original, 9, 60)
		db.at(copied, 10, 71)
		db.expect("SELECT x FROM t ORDER BY x", "1 2 3 10 11 20 21 30 31 40 41 50 51 60 61 71")
		original.Close()
		copied.Close()
	}
}

// A sink believes its own position, even if a reader has taken the rows away.
func emptiedTable(db database) {
	to := db.open("t")
	db.write(to, 1, 1)
	saved := ct.Save(db, to)
	db.write(to, 2, 2)
	db.write(to, 3, 3)
	db.exec("DELETE FROM t")
	to = db.resume("t", saved)
	for query := uint64(2); query <= 4; query++ {
		db.write(to, query, float64(query))
	}
	db.expect("SELECT x FROM t", "4")
}

func earlierPosition(db database) {
	for _, columns := range []string{"x int, kernflow_key text", "x int"} {
		for _, hasCheckpoint := range []bool{true, false} {
			db.exec("DROP TABLE IF EXISTS t, kernflow_sinks; CREATE TABLE t (" + columns + ")")
			to, saved, first := db.open("t"), connector.Checkpoint{}, uint64(2)
			if db.write(to, 2, 2); hasCheckpoint {
				saved, first = ct.Save(db, to), 3
			}
			db.write(to, 3, 3)
			db.write(to, 4, 4)
			db.exec("UPDATE kernflow_sinks SET source = 'm.j'")
			to = db.resume("t", saved)
			for query := first; query <= 5; query++ {
				db.write(to, query, float64(query))
			}
			other := db
			other.log = "two"
			other.write(other.open("t"), 1, 1)
			db.expect("SELECT x FROM t ORDER BY x", "1 2 3 4 5")
		}
	}
}

func refusedRows(db database) {
	db.exec("CREATE TABLE parts (x int PRIMARY KEY); INSERT INTO parts VALUES (1), (3)")
	for reason, table := range map[string]string{
		"t_x_check": "(x int CHECK (x > 0))",
		"t_x_fkey":  "(x int REFERENCES parts DEFERRABLE INITIALLY DEFERRED)",
		"plain":     "(x int); " + trigger("ROW", "IF NEW.x < 0 THEN RAISE 'plain'; END IF;"),
		"own code":  "(x int); " + trigger("ROW", "IF NEW.x < 0 THEN RAISE 'own code' USING ERRCODE = 'U0001'; END IF;"),
		"assertion": "(x int); " + trigger("ROW", "ASSERT NEW.x > 0;"),
		"too big":   "(x int, wide text); ALTER TABLE t ALTER wide SET STORAGE PLAIN; " + trigger("ROW", "IF NEW.x < 0 THEN NEW.wide = repeat('w', 9000); END IF;"),
	} {
		db.exec("DROP TABLE IF EXISTS t, kernflow_sinks, kernflow_refused; CREATE TABLE t " + table)
		refused := db.write(db.open("t"), 1, 1, -2, 3, -4)
		if len(refused) != 2 || refused[0].Key != "1000000000-1-1" || refused[1].Key != "1000000000-1-3" || !strings.Contains(refused[0].Reason, reason) {
			db.Errorf("%s: refused %+v", reason, refused)
		}
		db.expect("SELECT x FROM t ORDER BY x", "1 3")
		db.expect("SELECT result->>'x' FROM kernflow_refused ORDER BY kernflow_key", "-2 -4")
	}

	var long string
	for range 400 {
		long += rand.Text()
	}
	db.exec("CREATE TABLE indexed (id text PRIMARY KEY)")
	db.message(db.open("indexed"), 1, texts("id", "a", long, "b"))
	db.expect("SELECT id FROM indexed", "a b")
	db.expect("SELECT length(result->>'id') FROM kernflow_refused WHERE table_name = 'indexed'", fmt.Sprint(len(long)))
}

func manyRefused(db database) {
	db.exec("CREATE TABLE t (x int PRIMARY KEY); INSERT INTO t SELECT i FROM generate_series(0, 2999) i WHERE i < 2000 OR i % 3 = 0")
	xs := make([]float64, 3000)
	for i := range xs {
		xs[i] = float64(i)
	}
	ct.Same(db, fmt.Sprint(len(db.write(db.open("t"), 1, xs...))), "2333")
	db.write(db.open("t"), 1, xs...)
	db.expect("SELECT count(*) FROM t", "3000")
	db.expect("SELECT count(*) || '/' || count(DISTINCT result) FROM kernflow_refused", "2333/2333")
}

func otherFaults(db database) {
	db.exec("CREATE SEQUENCE tries; CREATE TABLE t (x int); " + trigger("ROW", "IF nextval('tries') < 4 THEN RAISE disk_full; END IF;"))
	db.write(db.open("t"), 1, 1, 2)
	db.expect("SELECT x FROM t", "1 2")

	db.exec("DROP TRIGGER f ON t; " + trigger("STATEMENT", "RAISE 'closed for maintenance';"))
	db.expectError(db.open("t"), ct.Results(db, 2, 3, 4), "maintenance")

	db.exec("CREATE SEQUENCE few MAXVALUE 2; SELECT setval('few', 2); CREATE TABLE numbered (n int DEFAULT nextval('few'), x int)")
	db.expectError(db.open("numbered"), ct.Results(db, 1, 1), "maximum value")

	db.exec("DROP TRIGGER f ON t; GRANT ALL ON t, kernflow_sinks TO clerk")
	db.role = "clerk"
	to := db.open("t")
	db.exec("REVOKE INSERT ON t FROM clerk")
	db.expectError(to, ct.Results(db, 2, 3, 4), "permission denied")
	db.expect("SELECT to_regclass('kernflow_refused')", "")
}

func otherEncoding(db database) {
	db.exec("CREATE DATABASE latin ENCODING 'LATIN1' TEMPLATE template0")
	db.name = "latin"
	db.connect()
	to := db.open("t")
	db.message(to, 1, texts("größe", "é", "5 €😀", "ü"))
	db.expect(`SELECT "größe" FROM t`, "é ü")
	db.expect("SELECT result->>'gr\\u00f6\\u00dfe' FROM kernflow_refused", `5 \u20ac\ud83d\ude00`)

	to = db.open("named")
	ct.Same(db, fmt.Sprint(len(db.message(to, 1, texts("温度", "hot"), texts("id", "a")))), "1")
	db.message(to, 2, texts("id", "b"))
	db.expect("SELECT id FROM named", "b")
}

func withoutCreate(db database) {
	db.exec("CREATE TABLE t (x int CHECK (x > 0)); GRANT INSERT ON t TO clerk; CREATE TABLE keyed (x int, kernflow_key text); GRANT INSERT, SELECT ON keyed TO clerk")
	db.role = "clerk"
	to := db.open("t")
	refused := db.write(to, 1, 1, -2)
	kept, err := os.ReadFile(filepath.Join(db.dir, remote.RefusedFile))
	if err != nil || len(refused) != 1 || filepath.Dir(refused[0].KeptIn) != db.dir || !strings.Contains(string(kept), `"result":{"x":-2}`) {
		db.Errorf("refused %+v, and the file has %s (%v)", refused, kept, err)
	}
	saved := ct.Save(db, to)
	db.write(to, 2, 2)
	to.Close()

	// The sink dies after a commit, and then between its note in the file and the commit.
	to = db.resume("t", saved)
	db.write(to, 2, 2)
	w := to.(destination).writer
	tx, err := w.conn.Begin(db.Context())
	ct.Must(db, err)
	next := w.written
	next.Query, next.Time = 3, 3e9
	ct.Must(db, w.positions.advance(db.Context(), tx, w.written, next))
	to.Close()
	to = db.resume("t", saved)
	db.write(to, 2, 2)
	db.write(to, 3, 3)
	db.expect("SELECT x FROM t", "1 2 3")

	for last := range uint64(3) { // keys stand in for a folder that was lost
		db.dir = db.TempDir()
		to = db.open("keyed")
		for query := uint64(1); query <= last+1; query++ {
			db.write(to, query, float64(query))
		}
		to.Close()
	}
	db.dir = db.TempDir()
	to = db.open("keyed")
	db.write(to, 2, 2) // the checkpoint moves on, with no transaction to note
	to = db.resume("keyed", ct.Save(db, to))
	db.write(to, 3, 3)
	db.write(to, 4, 4)
	db.expect("SELECT x FROM keyed", "1 2 3 4")
}

func waitsForDisk(db database) {
	db.exec("CREATE TABLE t (x int, setting text DEFAULT current_setting('synchronous_commit'))")
	db.write(db.open("t"), 1, 1)
	db.expect("SELECT current_setting('synchronous_commit') || ' ' || setting FROM t", "off on")
}

func values(db database) {
	db.exec("CREATE TABLE narrow (x smallint, kernflow_extra jsonb); CREATE TABLE t (x smallint); CREATE TABLE wrong (y int, kernflow_key text)")
	db.write(db.open("narrow"), 1, 7, 1.5, 40000)
	db.expect("SELECT concat(x, kernflow_extra) FROM narrow", `7 {"x": 1.5} {"x": 40000}`)

	to := db.open("t")
	db.write(to, 1, 7, 1.5, 8)
	db.message(to, 2, texts("hello", "gateway"))
	db.expect("SELECT x FROM t", "7 8")
	db.expect("SELECT result FROM kernflow_refused", `{"x": 1.5} {"hello": "gateway"}`)
	db.expectError(db.open("wrong"), ct.Results(db, 1, 1), `no column "x"`)
}

func times(db database) {
	db.exec("CREATE TABLE t (plain timestamp, zoned timestamptz, kernflow_extra jsonb)")
	same := []string{"2026-03-01T02:00:00.25+02:00", "2026-02-28 19:00:00.25-0500", "2026-03-01T00:00:00.25Z", "2026-03-01 00:00:00.25",
		"1-Mar-2026 00:00:00.25", "1772323200.25", "1772323200250", "1772323200250000", "1772323200250000000"}
	to := db.open("t")
	db.message(to, 1, texts("plain", same...), texts("zoned", same...))
	db.message(to, 2, codec.Floats("plain", []float64{1772323200.25}), codec.Ints("zoned", []int64{1772323200250}, nil))
	db.expect("SELECT count(*) FROM t WHERE plain = '2026-03-01 00:00:00.25' AND zoned = '2026-03-01 00:00:00.25+00'", "10")
	db.message(to, 3, texts("zoned", "177232320025", "01/03/2026", "NaN"))
	db.expect("SELECT kernflow_extra->>'zoned' FROM t WHERE zoned IS NULL", "177232320025 01/03/2026 NaN")
}

func names(db database) {
	db.exec(`CREATE TABLE Own (Speed text); CREATE TABLE "Old" (x int, kernflow_key text); CREATE TABLE old (x int); CREATE TABLE "Only" (x int)`)
	db.message(db.open("Public.Own"), 1, texts("Speed", "high"))
	db.expect("SELECT Speed FROM Own", "high")
	for given, table := range map[string]string{"Fresh": "fresh", `public."A.b"`: `"A.b"`, "Old": `"Old"`, "Only": `"Only"`} {
		db.write(db.open(given), 1, 1)
		db.expect("SELECT x FROM "+table, "1")
	}
}

func laterKeys(db database) {
	to := db.open("t")
	db.message(to, 1, texts("hello", "gateway"), codec.Floats("time", []float64{math.NaN()}))
	db.message(to, 2, codec.Ints("id", []int64{7}, nil), texts("time", "noon"))
	db.message(db.open("t"), 3, codec.Floats("id", []float64{8}), texts("ID", "other"))
	db.expect(`SELECT concat_ws('|', hello, id + 1, time, "ID", kernflow_extra) FROM t`, "gateway 8|noon 9|other")

	db.exec("CREATE TABLE own (id text, kernflow_key text, kernflow_extra jsonb)")
	db.message(db.open("own"), 1, texts("id", "a"), texts("time", "noon"))
	db.expect("SELECT id || kernflow_extra::text FROM own", `a{"time": "noon"}`)
}
