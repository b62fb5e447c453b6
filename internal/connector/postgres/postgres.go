// Package postgres writes a job's results to a PostgreSQL table, each exactly once.
package postgres

import (
	"context"
	"errors"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/base/setting"
	"github.com/kernflow/kernflow/internal/connector"
	"github.com/kernflow/kernflow/internal/connector/remote"
)

// writer writes rows, and the position after them, in one transaction.
type writer struct {
	link   *remote.Link
	config *pgx.ConnConfig
	conn   *pgx.Conn
	table  *table
	// job is MODEL.JOB, log is the ID of the model's log, and dir is the checkpoint's folder.
	job, log, dir string
	isResult      func(column string) (bool, error)
	positions     positions
	// written is the last position that the database is known to have had.
	written remote.Position
}

// destination gives the writer what [remote.Writer] is not told.
type destination struct {
	connector.Destination
	writer *writer
}

func (d destination) Align(rows connector.Rows, isResult func(string) (bool, error)) (*codec.Batch, error) {
	d.writer.isResult = isResult
	return d.Destination.Align(rows, isResult)
}

// NewDestination checks the URL and the table's name, and does not connect. job tells this job's position from others' in the table.
func NewDestination(l *remote.Link, name, job string) (connector.Destination, error) {
	config, err := pgx.ParseConfig(l.URL)
	// A password with a slash or an @ would pass for a part of the address.
	if err != nil || strings.Contains(config.Host+config.Database, "@") {
		return nil, setting.Invalidf("the URL is not like postgres://user@host:5432/database?sslmode=require, or a file that it names cannot be read; give the password in PGPASSWORD")
	}
	l.Server.Host, l.Topic = net.JoinHostPort(config.Host, strconv.Itoa(int(config.Port))), config.Database
	config.DefaultQueryExecMode = pgx.QueryExecModeExec // a pooler may not keep prepared statements
	config.RuntimeParams["timezone"], config.RuntimeParams["client_encoding"] = "UTC", "UTF8"
	t, err := parseTable(name)
	if err != nil {
		return nil, err
	}
	w := &writer{link: l, config: config, table: t, job: job}
	return destination{remote.NewDestination(l, w), w}, nil
}

func (w *writer) Open(ctx context.Context, written remote.Position, saved connector.Checkpoint) error {
	w.written, w.log, w.dir = written, saved.Log, saved.Dir
	return w.transact(ctx, func(ctx context.Context, tx pgx.Tx) (err error) {
		if err := w.table.find(ctx, tx); err != nil {
			return err
		}
		if w.positions, err = w.openPositions(ctx, tx); err != nil {
			return err
		}
		_, err = w.lockPosition(ctx, tx, nil)
		return err
	})
}

func (w *writer) Write(ctx context.Context, rows remote.Rows) ([]connector.Refusal, error) {
	var all []connector.Refusal
	pieces := copier{table: w.table, size: rows.Rows()}
	for done := false; !done; {
		var at remote.Position
		var refused []connector.Refusal
		err := w.transact(ctx, func(ctx context.Context, tx pgx.Tx) (err error) {
			refused = nil // an earlier try was rolled back
			if at, err = w.lockPosition(ctx, tx, &rows); err != nil {
				return err
			}
			skip := int(min(max(rowsBefore(at, rows.From)-rows.From.Rows, 0), int64(rows.Rows())))
			if done = skip == rows.Rows(); done && skip > 0 {
				return nil
			}
			if err := w.table.prepare(ctx, tx, rows, w.isResult); err != nil || done {
				return err
			} else if err := w.table.checkColumns(rows, w.isResult); err != nil {
				return remote.Permanent(err)
			}
			taken, bad, err := pieces.copy(ctx, tx, rows.Part(skip, rows.Rows()))
			if err != nil {
				return err
			}
			if refused, err = w.setAside(ctx, tx, bad); err != nil {
				return err
			}
			// Where the broker's clock was set back, an earlier query has the latest time.
			from := at
			at = remote.Position{Query: rows.From.Query, Time: max(rows.From.Time, at.Time), Rows: rows.From.Rows + int64(skip+taken)}
			done = skip+taken == rows.Rows()
			return w.positions.advance(ctx, tx, from, at)
		})
		if err != nil {
			return all, err
		}
		w.written, all = at, append(all, refused...)
	}
	return all, nil
}

// begin makes the commit wait for the disk, since the broker drops the results after it. A stricter setting stays.
const begin = `BEGIN ISOLATION LEVEL READ COMMITTED;
	SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'`

// transact repeats a transaction through outages. One whose commit went unanswered finds its own position the next time.
func (w *writer) transact(ctx context.Context, do func(context.Context, pgx.Tx) error) error {
	return w.link.Retry(ctx, func() (err error) {
		ctx, cancel := context.WithTimeout(ctx, 4*remote.Timeout)
		defer cancel()
		if w.conn == nil {
			w.conn, err = pgx.ConnectConfig(ctx, w.config)
		}
		if err == nil {
			err = pgx.BeginTxFunc(ctx, w.conn, pgx.TxOptions{BeginQuery: begin}, func(tx pgx.Tx) error { return do(ctx, tx) })
		}
		if err != nil {
			w.Close()
		}
		if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && !slices.Contains(passingClasses, refusal.Code[:2]) {
			return remote.Permanent(refusal)
		}
		return err
	})
}

// attempt runs do so that the transaction survives a failure. The savepoint is released either way, as each holds a lock.
func attempt(ctx context.Context, tx pgx.Tx, do func() error) error {
	if _, err := tx.Exec(ctx, `SAVEPOINT attempt`); err != nil {
		return err
	}
	failure, end := do(), `RELEASE attempt`
	if failure != nil {
		end = `ROLLBACK TO attempt; ` + end
	}
	if _, err := tx.Exec(ctx, end); err != nil {
		return err
	}
	return failure
}

// attemptExec is attempt for one statement.
func attemptExec(ctx context.Context, tx pgx.Tx, statement string, args ...any) error {
	return attempt(ctx, tx, func() error {
		_, err := tx.Exec(ctx, statement, args...)
		return err
	})
}

func hangUp(conn **pgx.Conn) {
	if *conn != nil {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		_ = (*conn).Close(ctx)
		*conn = nil
	}
}

func (w *writer) Close() {
	hangUp(&w.conn)
	if file, ok := w.positions.(*positionFile); ok {
		hangUp(&file.flusher)
	}
}
