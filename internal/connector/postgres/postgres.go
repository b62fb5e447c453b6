// Package postgres writes a job's results to a PostgreSQL table, each exactly once.
package postgres

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/kernflow/kernflow/internal/base/setting"
	"github.com/kernflow/kernflow/internal/connector"
	"github.com/kernflow/kernflow/internal/connector/remote"
	"github.com/kernflow/kernflow/internal/table/message"
)

// writer writes each batch, and its position, in one transaction.
type writer struct {
	link   *remote.Link
	config *pgx.ConnConfig
	conn   *pgx.Conn
	// table, positions and refused are quoted. name and source are the key of this sink's row among the positions.
	table, positions, refused string
	name, source              string
	// written is the last position that the database is known to have had.
	written remote.Position
}

// NewDestination checks the URL and the table's name, and does not connect. source tells this job's position from others' in the table.
func NewDestination(l *remote.Link, table, source string) (connector.Destination, error) {
	config, err := pgx.ParseConfig(l.URL)
	// A password with a slash or an @ would pass for a part of the address.
	if err != nil || strings.Contains(config.Host+config.Database, "@") {
		return nil, setting.Invalidf("the URL is not like postgres://user@host:5432/database?sslmode=require, or a file that it names cannot be read; give the password in PGPASSWORD")
	}
	l.Server.Host, l.Topic = net.JoinHostPort(config.Host, strconv.Itoa(int(config.Port))), config.Database
	config.DefaultQueryExecMode = pgx.QueryExecModeExec // a pooler may not keep prepared statements
	config.RuntimeParams["timezone"], config.RuntimeParams["client_encoding"] = "UTC", "UTF8"
	parts := strings.SplitN(table, ".", 2)
	if slices.ContainsFunc(parts, func(part string) bool { return !isIdentifier(part) }) {
		return nil, setting.Invalidf("{table} takes NAME or SCHEMA.NAME, each of 1 to %d bytes", maxIdentifierBytes)
	}
	schema, name := parts[:len(parts)-1:len(parts)-1], parts[len(parts)-1]
	return remote.NewDestination(l, &writer{
		link: l, config: config, name: name, source: source,
		table: pgx.Identifier(parts).Sanitize(), positions: pgx.Identifier(append(schema, "kernflow_sinks")).Sanitize(),
		refused: pgx.Identifier(append(schema, "kernflow_refused")).Sanitize(),
	}), nil
}

func (p *writer) Open(ctx context.Context, written remote.Position) error {
	p.written = written
	return p.transact(ctx, func(ctx context.Context, tx pgx.Tx) error {
		// Sinks that start together would otherwise both create a table.
		if _, err := tx.Exec(ctx, `SELECT pg_advisory_xact_lock(hashtext('kernflow_sinks'))`); err != nil {
			return err
		}
		if columns, err := columnsOf(ctx, tx, p.positions); err != nil {
			return err
		} else if len(columns) == 0 {
			if _, err := tx.Exec(ctx, `CREATE TABLE `+p.positions+` (table_name text, source text,
				query_seq bigint NOT NULL DEFAULT 0, query_time bigint NOT NULL DEFAULT 0, query_rows bigint NOT NULL DEFAULT 0, PRIMARY KEY (table_name, source))`); err != nil {
				return err
			}
		}
		if columns, err := columnsOf(ctx, tx, p.table); err != nil {
			return err
		} else if len(columns) == 0 && written == (remote.Position{}) { // a new sink fills a dropped table from the start
			if _, err := tx.Exec(ctx, `DELETE FROM `+p.positions+` WHERE table_name = $1 AND source = $2`, p.name, p.source); err != nil {
				return err
			}
		}
		if _, err := tx.Exec(ctx, `INSERT INTO `+p.positions+` (table_name, source) VALUES ($1, $2) ON CONFLICT DO NOTHING`, p.name, p.source); err != nil {
			return err
		}
		_, err := p.lockPosition(ctx, tx)
		return err
	})
}

// rowsBefore returns how many rows of the query of other come before p: all of an earlier query, and -1 of a later one.
func rowsBefore(p, other remote.Position) int64 {
	switch {
	case other.Time > p.Time || other.Query > p.Query:
		return -1
	case other.Query == p.Query:
		return p.Rows
	}
	return 1 << 62
}

// lockPosition returns the position that the database has, and keeps other sinks from it until the transaction ends.
func (p *writer) lockPosition(ctx context.Context, tx pgx.Tx) (at remote.Position, err error) {
	err = tx.QueryRow(ctx, `SELECT query_seq, query_time, query_rows FROM `+p.positions+` WHERE table_name = $1 AND source = $2 FOR UPDATE`,
		p.name, p.source).Scan(&at.Query, &at.Time, &at.Rows)
	if errors.Is(err, pgx.ErrNoRows) || err == nil && at.Time <= p.written.Time && rowsBefore(at, p.written) < p.written.Rows {
		return at, remote.Permanent(fmt.Errorf("table %s lacks rows that this sink has written, as when it is a new one or its database was restored; "+
			"delete the sink's checkpoint folder, and it adds all later rows that the broker still has", p.table))
	}
	return at, err
}

func (p *writer) Write(ctx context.Context, rows remote.Rows) (refused []connector.Refusal, err error) {
	var end remote.Position
	err = p.transact(ctx, func(ctx context.Context, tx pgx.Tx) error {
		refused = nil // an earlier try was rolled back
		at, err := p.lockPosition(ctx, tx)
		if err != nil {
			return err
		}
		skip := int(min(max(rowsBefore(at, rows.From)-rows.From.Rows, 0), int64(rows.Rows())))
		if end = at; skip == rows.Rows() && skip > 0 {
			return nil
		}
		columns, err := ensure(ctx, tx, p.table, func() string { return definition(rows) })
		if err != nil || rows.Rows() == 0 {
			return err
		}
		if err := p.insert(ctx, tx, rows.Part(skip, rows.Rows()), columns, &refused); err != nil {
			return err
		}
		// Where the broker's clock was set back, an earlier query has the latest time.
		end = remote.Position{Query: rows.From.Query, Time: max(rows.From.Time, at.Time), Rows: rows.From.Rows + int64(rows.Rows())}
		_, err = tx.Exec(ctx, `UPDATE `+p.positions+` SET query_seq = $3, query_time = $4, query_rows = $5 WHERE table_name = $1 AND source = $2`,
			p.name, p.source, end.Query, end.Time, end.Rows)
		return err
	})
	if err != nil {
		return nil, err
	}
	p.written = end
	return refused, nil
}

// insert halves rows that the table refuses, down to those at fault. They go to a table of their own, so that the rest can follow.
func (p *writer) insert(ctx context.Context, tx pgx.Tx, rows remote.Rows, columns map[string]string, refused *[]connector.Refusal) error {
	names, text, err := copyText(rows, columns)
	if err != nil {
		return remote.Permanent(fmt.Errorf("table %s %w", p.table, err))
	}
	err = pgx.BeginFunc(ctx, tx, func(tx pgx.Tx) error {
		_, err := tx.Conn().PgConn().CopyFrom(ctx, bytes.NewReader(text), `COPY `+p.table+` (`+names+`) FROM STDIN (FORMAT csv)`)
		return err
	})
	// These classes are bad values and broken constraints.
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	if !ok || !slices.Contains([]string{"22", "23"}, refusal.Code[:2]) {
		return err
	} else if half := rows.Rows() / 2; half > 0 {
		if err := p.insert(ctx, tx, rows.Part(0, half), columns, refused); err != nil {
			return err
		}
		return p.insert(ctx, tx, rows.Part(half, rows.Rows()), columns, refused)
	}
	*refused = append(*refused, connector.Refusal{Key: rows.Key(0), Reason: refusal.Message, KeptIn: "kernflow_refused"})
	if _, err := ensure(ctx, tx, p.refused, func() string { return "table_name text, " + message.KeyColumn + " text, reason text, result jsonb" }); err != nil {
		return err
	}
	object := withoutNUL.Replace(string(message.ObjectsOf(rows.Values()).Append(nil, 0)))
	_, err = tx.Exec(ctx, `INSERT INTO `+p.refused+` VALUES ($1, $2, $3, $4::text::jsonb)`, p.name, rows.Key(0), refusal.Message, object)
	return err
}

// ensure returns a table's columns, after creating it if need be.
func ensure(ctx context.Context, tx pgx.Tx, table string, definition func() string) (map[string]string, error) {
	columns, err := columnsOf(ctx, tx, table)
	if err != nil || len(columns) > 0 {
		return columns, err
	}
	if _, err := tx.Exec(ctx, `SELECT pg_advisory_xact_lock(hashtext('kernflow_sinks'))`); err != nil {
		return nil, err
	}
	if _, err := tx.Exec(ctx, `CREATE TABLE IF NOT EXISTS `+table+` (`+definition()+`)`); err != nil {
		return nil, err
	}
	return columnsOf(ctx, tx, table)
}

// columnsOf returns each column's type, and nothing for a table that does not exist.
func columnsOf(ctx context.Context, tx pgx.Tx, table string) (map[string]string, error) {
	rows, _ := tx.Query(ctx, `SELECT attname::text, format_type(atttypid, NULL) FROM pg_attribute
		WHERE attrelid = to_regclass($1) AND attnum > 0 AND NOT attisdropped AND attgenerated = ''`, table)
	columns := map[string]string{}
	var name, typ string
	_, err := pgx.ForEachRow(rows, []any{&name, &typ}, func() error {
		columns[name] = typ
		return nil
	})
	return columns, err
}

// transact repeats a transaction through outages. One whose commit went unanswered finds its own position the next time.
func (p *writer) transact(ctx context.Context, do func(context.Context, pgx.Tx) error) error {
	return p.link.Retry(ctx, func() (err error) {
		ctx, cancel := context.WithTimeout(ctx, 4*remote.Timeout)
		defer cancel()
		if p.conn == nil {
			p.conn, err = pgx.ConnectConfig(ctx, p.config)
		}
		if err == nil {
			err = pgx.BeginFunc(ctx, p.conn, func(tx pgx.Tx) error { return do(ctx, tx) })
		}
		if err != nil {
			p.Close()
		}
		// These classes are outages, conflicts, lack of resources, and a standby that does not take writes.
		if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && !slices.Contains([]string{"08", "25", "40", "53", "55", "57", "58"}, refusal.Code[:2]) {
			return remote.Permanent(refusal)
		}
		return err
	})
}

func (p *writer) Close() {
	if p.conn != nil {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		_ = p.conn.Close(ctx)
		p.conn = nil
	}
}
