package postgres

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/kernflow/kernflow/internal/connector"
	"github.com/kernflow/kernflow/internal/connector/remote"
	"github.com/kernflow/kernflow/internal/table/message"
)

const (
	// A transaction ends after this many pieces, since more subtransactions slow every session of the server.
	maxPieces = 60
	// It also ends after this long, so that a batch with many refused rows makes progress on a slow link.
	maxCopyTime = 2 * time.Second

	refusedTable = "kernflow_refused"
)

// copier copies a batch in pieces. They halve after a failure, down to the row at fault, and double after a success.
type copier struct {
	table *table
	size  int
}

// refusedRow has the columns of refusedTable.
type refusedRow struct {
	Table  string          `json:"table_name"`
	Key    string          `json:"kernflow_key"`
	Reason string          `json:"reason"`
	Result json.RawMessage `json:"result"`
	code   string
}

// copy deals with as many of the first rows as suit one transaction, and returns their count and those that were refused.
func (c *copier) copy(ctx context.Context, tx pgx.Tx, rows remote.Rows) (taken int, refused []refusedRow, err error) {
	probed := false
	for pieces, start := 0, time.Now(); taken < rows.Rows() && (taken == 0 || pieces < maxPieces && time.Since(start) < maxCopyTime); {
		piece := rows.Part(taken, min(taken+c.size, rows.Rows()))
		err := c.copyPiece(ctx, tx, piece)
		if err == nil {
			taken, pieces, c.size = taken+piece.Rows(), pieces+1, min(2*c.size, rows.Rows())
			continue
		}
		c.size = max(piece.Rows()/2, 1) // also for the next try, as the piece may have been too large for a timeout
		if !isDataFault(err) {
			return 0, nil, err
		} else if piece.Rows() > 1 {
			continue
		}
		reason := err.Error()
		if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
			if !probed { // what fails with no rows, such as a trigger for each statement, is no row's fault
				if err := c.copyPiece(ctx, tx, rows.Part(0, 0)); err != nil {
					return 0, nil, err
				}
			}
			reason, probed = refusal.Message, true
		}
		result := message.ObjectsOf(piece.Values()).Append(nil, 0)
		taken, refused = taken+1, append(refused, refusedRow{c.table.name, piece.Key(0), reason, result, codeOf(err)})
	}
	return taken, refused, nil
}

func (c *copier) copyPiece(ctx context.Context, tx pgx.Tx, rows remote.Rows) error {
	names, text, err := c.table.copyText(rows)
	if err != nil {
		return err
	}
	// Deferred constraints are checked here, since at the commit they would fail all rows.
	statement := `COPY ` + c.table.quoted() + ` (` + names + `) FROM STDIN (FORMAT csv); SET CONSTRAINTS ALL IMMEDIATE; SET CONSTRAINTS ALL DEFERRED`
	return attempt(ctx, tx, func() error {
		_, err := tx.Conn().PgConn().CopyFrom(ctx, bytes.NewReader(text), statement)
		return err
	})
}

// setAside keeps rows in refusedTable, or if that cannot take them, in a file beside the checkpoint.
func (w *writer) setAside(ctx context.Context, tx pgx.Tx, rows []refusedRow) (refused []connector.Refusal, err error) {
	if len(rows) == 0 {
		return nil, nil
	}
	keptIn := refusedTable
	err = attempt(ctx, tx, func() error { return insertRefused(ctx, tx, w.table.beside(refusedTable), rows) })
	if isDenied(err) || isDataFault(err) {
		keptIn = filepath.Join(w.dir, remote.RefusedFile)
		err = remote.AppendRefused(keptIn, rows...)
	}
	for _, row := range rows {
		refused = append(refused, connector.Refusal{Key: row.Key, Reason: row.Reason, KeptIn: keptIn})
	}
	return refused, err
}

func insertRefused(ctx context.Context, tx pgx.Tx, table string, rows []refusedRow) error {
	if err := createIfMissing(ctx, tx, table, "table_name text, "+message.KeyColumn+" text, reason text, result jsonb"); err != nil {
		return err
	}
	var keys, reasons, results []string
	for _, row := range rows {
		result := withoutNUL.Replace(string(row.Result))
		if row.code == untranslatable {
			result = spellInASCII(result)
		}
		keys, reasons, results = append(keys, row.Key), append(reasons, row.Reason), append(results, result)
	}
	_, err := tx.Exec(ctx, `INSERT INTO `+table+` SELECT $1::text, k, why, result::jsonb FROM unnest($2::text[], $3::text[], $4::text[]) AS r (k, why, result)`,
		rows[0].Table, keys, reasons, results)
	return err
}

// spellInASCII replaces each other character in JSON with the text of its escape, such as \u20ac, which any encoding holds.
func spellInASCII(object string) string {
	var out strings.Builder
	for _, r := range object {
		if r < utf8.RuneSelf {
			out.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&out, `\\u%04x`, unit)
		}
	}
	return out.String()
}
