//go:build unix

package postgres

import (
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/kernflow/kernflow/internal/connector"
	ct "github.com/kernflow/kernflow/internal/connector/connectortest"
)

func TestPostgres(t *testing.T) {
	s := ct.NewServer(t)
	if said, err := s.Command("bin/initdb", "--no-sync", "-E", "UTF8", "-U", "plant", "-A", "trust", "data").CombinedOutput(); err != nil {
		t.Fatalf("initdb: %v\n%s", err, said)
	}
	s.Start("bin/postgres", "-D", "data", "-h", "127.0.0.1", "-p", s.Port, "-k", "", "-c", "fsync=off")
	url := "postgres://plant@127.0.0.1:" + s.Port + "/postgres"
	var conn *pgx.Conn
	ct.Eventually(t, "PostgreSQL is up", func() bool {
		var err error
		conn, err = pgx.Connect(t.Context(), url)
		return err == nil
	})
	defer func() { _ = conn.Close(t.Context()) }()
	exec := func(t *testing.T, statement string) {
		_, err := conn.Exec(t.Context(), statement)
		ct.Must(t, err)
	}
	query := func(t *testing.T, text string) (value string) {
		ct.Must(t, conn.QueryRow(t.Context(), text).Scan(&value))
		return value
	}
	open := func(t *testing.T, table string, saved connector.Checkpoint) (connector.Destination, error) {
		to, err := NewDestination(ct.Link(t, url), table, "m.j")
		ct.Must(t, err)
		t.Cleanup(to.Close)
		return to, to.Restore(t.Context(), saved)
	}

	t.Run("each row once through a crash", func(t *testing.T) {
		ct.Destination(t, func() (connector.Destination, error) { return NewDestination(ct.Link(t, url), "once", "m.j") })
		ct.Same(t, query(t, "SELECT string_agg(x || '@' || replace(kernflow_key, '000000000', 's'), ' ' ORDER BY x) FROM once"), ct.ExactlyOnce)
	})
	t.Run("refused rows are listed and kept", func(t *testing.T) {
		exec(t, "CREATE TABLE strict (x int CHECK (x > 0))")
		to, err := open(t, "strict", connector.Checkpoint{})
		ct.Must(t, err)
		refused := ct.Write(t, to, ct.Results(t, 1, 1, -2, 3, -4))
		if len(refused) != 2 || refused[0].Key != "1000000000-1-1" || refused[1].Key != "1000000000-1-3" || !strings.Contains(refused[0].Reason, "strict_x_check") {
			t.Errorf("refused %+v", refused)
		}
		ct.Same(t, query(t, "SELECT string_agg(x::text, ' ' ORDER BY x) FROM strict"), "1 3")
		ct.Same(t, query(t, "SELECT string_agg(result->>'x', ' ' ORDER BY kernflow_key) FROM kernflow_refused"), "-2 -4")
	})
	t.Run("a database behind the checkpoint is an error", func(t *testing.T) {
		to, err := open(t, "restored", connector.Checkpoint{})
		ct.Must(t, err)
		ct.Write(t, to, ct.Results(t, 1, 1))
		exec(t, "DELETE FROM kernflow_sinks WHERE table_name = 'restored'")
		if _, err := open(t, "restored", ct.Save(t, to)); err == nil || !strings.Contains(err.Error(), "lacks rows") {
			t.Errorf("got %v", err)
		}
	})
	t.Run("a value that fits no column is kept as JSON", func(t *testing.T) {
		exec(t, "CREATE TABLE narrow (x smallint, kernflow_extra jsonb)")
		to, err := open(t, "narrow", connector.Checkpoint{})
		ct.Must(t, err)
		ct.Write(t, to, ct.Results(t, 1, 7, 1.5, 40000))
		ct.Same(t, query(t, "SELECT string_agg(concat(x, kernflow_extra), ' ') FROM narrow"), `7 {"x": 1.5} {"x": 40000}`)
	})
}
