package postgres

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/kernflow/kernflow/internal/connector/remote"
	"github.com/kernflow/kernflow/internal/table/message"
)

// positions records how far a job's results are in the table.
type positions interface {
	// read returns the position. next, unless nil, are the rows that the sink is about to write.
	read(ctx context.Context, tx pgx.Tx, next *remote.Rows) (remote.Position, error)
	// advance takes effect if, and only if, the transaction commits.
	advance(ctx context.Context, tx pgx.Tx, from, to remote.Position) error
}

// source tells this sink's position from those of other jobs, and of other brokers.
func (w *writer) source() string { return w.job + "@" + w.log }

// openPositions prefers a table, which outlives the checkpoint's folder. A sink that has begun with a file keeps to it.
func (w *writer) openPositions(ctx context.Context, tx pgx.Tx) (positions, error) {
	file, err := openPositionFile(w)
	if err != nil || file.last != (step{}) {
		return file, err
	}
	table := &positionTable{writer: w, quoted: w.table.beside("kernflow_sinks")}
	if err := table.loadLineage(); err != nil {
		return nil, err
	}
	err = attempt(ctx, tx, func() error { return table.open(ctx, tx) })
	if isDenied(err) && len(w.table.types) > 0 && w.written == (remote.Position{}) {
		w.link.Log.Info("this role cannot use or create kernflow_sinks, so the position is kept with the checkpoint", "folder", w.dir)
		return file, file.save(step{Table: w.table.name, Source: w.source()})
	}
	return table, err
}

// lockPosition returns the position, and keeps other sinks from it until the transaction ends.
func (w *writer) lockPosition(ctx context.Context, tx pgx.Tx, next *remote.Rows) (remote.Position, error) {
	if _, err := tx.Exec(ctx, `SELECT pg_advisory_xact_lock(hashtext($1), hashtext($2))`, w.table.name, w.source()); err != nil {
		return remote.Position{}, err
	}
	at, err := w.positions.read(ctx, tx, next)
	if err == nil && isBehind(at, w.written) {
		err = remote.Permanent(fmt.Errorf("table %s lacks rows that this sink has written, as when it is a new one or its database was restored; "+
			"delete the sink's checkpoint folder, and it adds all later rows that the broker still has", w.table.quoted()))
	}
	return at, err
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

func isBehind(p, other remote.Position) bool {
	return p.Time <= other.Time && rowsBefore(p, other) < other.Rows
}

// rowsByKey returns how far the keys in a table reach into a query's rows. It scans the table, so it is only for a sink without a position.
// known is false if the table has no keys that the role may read.
func rowsByKey(ctx context.Context, tx pgx.Tx, table string, query remote.Position) (rows int64, known bool, err error) {
	if known, err = hasKeys(ctx, tx, table); err == nil && known {
		err = tx.QueryRow(ctx, `SELECT coalesce(max(split_part(`+message.KeyColumn+`, '-', 3)::bigint) + 1, 0) FROM `+table+` WHERE `+message.KeyColumn+` LIKE $1`,
			fmt.Sprintf("%d-%d-%%", query.Time, query.Query)).Scan(&rows)
	}
	return rows, known, err
}

func hasKeys(ctx context.Context, tx pgx.Tx, table string) (readable bool, err error) {
	err = tx.QueryRow(ctx, `SELECT EXISTS (SELECT FROM pg_attribute WHERE attrelid = to_regclass($1) AND attname = $2 AND has_column_privilege(attrelid, attnum, 'SELECT'))`,
		table, message.KeyColumn).Scan(&readable)
	return readable, err
}

// positionTable is kernflow_sinks, which has a row for each table and source.
type positionTable struct {
	*writer
	quoted string
	lineage
}

func (p *positionTable) open(ctx context.Context, tx pgx.Tx) error {
	if err := createIfMissing(ctx, tx, p.quoted, `table_name text, source text,
		query_seq bigint NOT NULL DEFAULT 0, query_time bigint NOT NULL DEFAULT 0, query_rows bigint NOT NULL DEFAULT 0, PRIMARY KEY (table_name, source)`); err != nil {
		return err
	}
	if len(p.table.types) == 0 && p.written == (remote.Position{}) { // a new sink fills a dropped table from the start, and so do those of other brokers
		if _, err := tx.Exec(ctx, lockCreation); err != nil {
			return err
		}
		if err := p.table.load(ctx, tx); err != nil { // another sink may have just made it
			return err
		} else if len(p.table.types) == 0 {
			if _, err := tx.Exec(ctx, `DELETE FROM `+p.quoted+` WHERE table_name = $1 AND split_part(source, '@', 1) = $2`, p.table.name, p.job); err != nil {
				return err
			}
		}
	}
	// This changes nothing, but needs every privilege that advance does.
	_, err := tx.Exec(ctx, `INSERT INTO `+p.quoted+` (table_name, source) SELECT '', '' WHERE false ON CONFLICT (table_name, source) DO UPDATE SET query_seq = excluded.query_seq`)
	return err
}

func (p *positionTable) get(ctx context.Context, tx pgx.Tx, source string) (at remote.Position, err error) {
	err = tx.QueryRow(ctx, `SELECT query_seq, query_time, query_rows FROM `+p.quoted+` WHERE table_name = $1 AND source = $2`,
		p.table.name, source).Scan(&at.Query, &at.Time, &at.Rows)
	return at, err
}

func (p *positionTable) read(ctx context.Context, tx pgx.Tx, next *remote.Rows) (remote.Position, error) {
	at, err := p.get(ctx, tx, p.ownSource())
	if err == nil && isBehind(at, p.written) && p.branch == (branch{}) {
		at, err = p.latest(ctx, tx)
	}
	switch {
	case err == nil && next != nil && !isBehind(at, p.written):
		return p.confirm(ctx, tx, at, *next)
	case !errors.Is(err, pgx.ErrNoRows):
		return at, err
	case p.branch != branch{}:
		return p.branch.Start, nil
	}
	// Earlier releases kept one position for a job, whichever broker it was on.
	shared, err := p.get(ctx, tx, p.job)
	if errors.Is(err, pgx.ErrNoRows) {
		return remote.Position{}, nil
	} else if err != nil || next == nil || isBehind(shared, p.written) {
		return shared, err
	}
	if ours, err := p.covers(ctx, tx, shared, next.From); err != nil || !ours {
		return p.written, err
	}
	return shared, p.advance(ctx, tx, at, shared)
}

// covers reports whether a position that names no log lies beyond next, in this sink's log.
func (p *positionTable) covers(ctx context.Context, tx pgx.Tx, shared, next remote.Position) (bool, error) {
	if rowsBefore(shared, next) <= next.Rows {
		return false, nil
	} else if shared.Query == next.Query && shared.Time == next.Time {
		return true, nil
	}
	rows, known, err := rowsByKey(ctx, tx, p.table.quoted(), next)
	if err == nil && rows == 0 {
		rows, _, err = rowsByKey(ctx, tx, p.table.beside(refusedTable), next)
	}
	if err != nil || known || rows > 0 || shared.Query == next.Query {
		return rows > 0, err
	}
	// Without keys to go by, it belongs to a sink with a checkpoint, or else to the first that comes.
	var claimed bool
	err = tx.QueryRow(ctx, `SELECT EXISTS (SELECT FROM `+p.quoted+` WHERE table_name = $1 AND starts_with(source, $2))`, p.table.name, p.job+"@").Scan(&claimed)
	return !claimed || p.written != remote.Position{}, err
}

func (p *positionTable) advance(ctx context.Context, tx pgx.Tx, from, to remote.Position) error {
	p.noteStep(from, to)
	_, err := tx.Exec(ctx, `INSERT INTO `+p.quoted+` (table_name, source, query_seq, query_time, query_rows) VALUES ($1, $2, $3, $4, $5)
		ON CONFLICT (table_name, source) DO UPDATE SET query_seq = $3, query_time = $4, query_rows = $5`, p.table.name, p.ownSource(), to.Query, to.Time, to.Rows)
	return err
}
