package postgres

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/jackc/pgx/v5"

	"github.com/kernflow/kernflow/internal/base/durable"
	"github.com/kernflow/kernflow/internal/connector/remote"
)

// positionFile keeps the position beside the checkpoint, for a role that may only insert.
// The file names a transaction before it commits, and after a crash the server says whether it did.
type positionFile struct {
	*writer
	path string
	last step
	// flusher is a second connection. See advance.
	flusher *pgx.Conn
}

// step is the move of the position that one transaction makes. Transaction is empty before the first.
type step struct {
	Table       string          `json:"table"`
	Source      string          `json:"source"`
	Transaction string          `json:"transaction"`
	From        remote.Position `json:"from"`
	To          remote.Position `json:"to"`
}

func openPositionFile(w *writer) (*positionFile, error) {
	p := &positionFile{writer: w, path: filepath.Join(w.dir, "postgres.json")}
	if err := loadJSON(p.path, &p.last); err != nil {
		return p, err
	}
	if p.last.Table != w.table.name || p.last.Source != w.source() {
		p.last = step{}
	}
	return p, nil
}

func (p *positionFile) read(ctx context.Context, tx pgx.Tx, next *remote.Rows) (remote.Position, error) {
	switch {
	case p.last.Transaction == "" && next == nil:
		return p.written, nil
	case p.last.Transaction == "": // an earlier folder may have been deleted
		rows, _, err := rowsByKey(ctx, tx, p.table.quoted(), next.From)
		if rows == 0 {
			return p.written, err
		}
		return remote.Position{Query: next.From.Query, Time: max(next.From.Time, p.written.Time), Rows: rows}, err
	case p.written.Query == p.last.To.Query && p.written.Rows == p.last.To.Rows:
		return p.last.To, nil
	}
	// The caller's lock has waited for the transaction to end. The server forgets only very old ones.
	var status string
	err := tx.QueryRow(ctx, `SELECT coalesce(txid_status($1::bigint), 'committed')`, p.last.Transaction).Scan(&status)
	switch {
	case err != nil:
		return remote.Position{}, err
	case status == "committed":
		return p.last.To, nil
	case status == "aborted":
		return p.last.From, nil
	}
	return remote.Position{}, errors.New("the sink's last transaction has not ended")
}

func (p *positionFile) advance(ctx context.Context, tx pgx.Tx, from, to remote.Position) (err error) {
	next := step{Table: p.table.name, Source: p.source(), From: from, To: to}
	if err := tx.QueryRow(ctx, `SELECT txid_current()::text`).Scan(&next.Transaction); err != nil {
		return err
	}
	// A server that crashes gives out again the numbers of transactions that had not reached its disk.
	// A later transaction that does reach it prevents that, and an empty message is the one write that any role may make.
	if p.flusher == nil {
		if p.flusher, err = pgx.ConnectConfig(ctx, p.config); err != nil {
			return err
		}
	}
	if _, err := p.flusher.Exec(ctx, `BEGIN; SET LOCAL synchronous_commit = on; SELECT pg_logical_emit_message(true, 'kernflow', ''); COMMIT`); err != nil {
		return err
	}
	return p.save(next)
}

func (p *positionFile) save(next step) error {
	err := saveJSON(p.path, next)
	if err == nil {
		p.last = next
	}
	return err
}

// loadJSON leaves value as it is if there is no file.
func loadJSON(path string, value any) error {
	data, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(data, value)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return remote.Permanent(fmt.Errorf("cannot read %s: %w", path, err))
	}
	return nil
}

func saveJSON(path string, value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return durable.WriteFile(path, bytes.NewReader(data))
}
