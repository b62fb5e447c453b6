package postgres

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"github.com/jackc/pgx/v5"

	"github.com/kernflow/kernflow/internal/connector/remote"
	"github.com/kernflow/kernflow/internal/table/message"
)

// A copy of a broker's store has the same log's name, and so the same row in kernflow_sinks, but other queries from then on.
// A sink therefore passes over rows on the word of a position only if it has written that itself. Otherwise it looks
// for their keys, and if those are missing, goes on with a row of its own.

const lastStepFile, branchFile = "postgres-last.json", "postgres-branch.json"

// branch is where a sink left the position that it shared with a copy. The zero value is none.
type branch struct {
	Table  string          `json:"table"`
	Source string          `json:"source"`
	Start  remote.Position `json:"start"`
}

// lineage is what tells a sink's own position from a copy's.
type lineage struct {
	last   step
	branch branch
	// stored counts the rows of some queries, by their position at 0 rows, as the table had them when it was last searched.
	stored map[remote.Position]int64
}

func (p *positionTable) loadLineage() error {
	if data, err := os.ReadFile(filepath.Join(p.dir, lastStepFile)); err != nil || json.Unmarshal(data, &p.last) != nil {
		p.last = step{}
	}
	if err := loadJSON(filepath.Join(p.dir, branchFile), &p.branch); err != nil {
		return err
	} else if p.branch.Table != p.table.name || p.branch.Source != p.source() {
		p.branch = branch{}
	}
	return nil
}

// ownSource names the sink's row in kernflow_sinks.
func (p *positionTable) ownSource() string {
	if p.branch == (branch{}) {
		return p.source()
	}
	return fmt.Sprintf("%s#%d-%d", p.source(), p.branch.Start.Time, p.branch.Start.Query)
}

// noteStep does not wait for the disk, as a lost note only costs a search.
func (p *positionTable) noteStep(from, to remote.Position) {
	p.last = step{From: from, To: to}
	data, _ := json.Marshal(p.last) // it has only numbers and text
	_ = os.WriteFile(filepath.Join(p.dir, lastStepFile), data, 0o600)
}

// confirm returns a position that is true of the next rows, given the one in the table.
func (p *positionTable) confirm(ctx context.Context, tx pgx.Tx, at remote.Position, next remote.Rows) (remote.Position, error) {
	query, end := remote.Position{Query: next.From.Query, Time: next.From.Time}, next.From.Rows+int64(next.Rows())
	switch own := at == p.written || at == p.last.From || at == p.last.To || at == p.branch.Start; {
	case own, at.Query == query.Query && at.Time == query.Time:
		return at, nil
	case next.Rows() == 0:
		return p.written, nil
	}
	if latest, err := p.latest(ctx, tx); err != nil || query.Time > latest.Time {
		return at, err
	}
	if p.stored[query] < end {
		if known, err := p.search(ctx, tx, query); err != nil || !known {
			return at, err
		}
	}
	reached := remote.Position{Query: query.Query, Time: query.Time, Rows: p.stored[query]}
	if reached.Rows >= end {
		return reached, nil
	}
	reached.Time = max(reached.Time, p.written.Time)
	return reached, p.branchOff(reached)
}

// latest returns the newest position of any copy. One of them may be that of a sink which has since lost its folder.
func (p *positionTable) latest(ctx context.Context, tx pgx.Tx) (at remote.Position, err error) {
	err = tx.QueryRow(ctx, `SELECT query_seq, query_time, query_rows FROM `+p.quoted+` WHERE table_name = $1 AND split_part(source, '#', 1) = $2
		ORDER BY query_time DESC LIMIT 1`, p.table.name, p.source()).Scan(&at.Query, &at.Time, &at.Rows)
	return at, err
}

// search reads the keys from a query's time on, in one pass. known is false if the table has none that the role may read.
func (p *positionTable) search(ctx context.Context, tx pgx.Tx, from remote.Position) (known bool, err error) {
	p.stored = map[remote.Position]int64{}
	for _, table := range []string{p.table.quoted(), p.table.beside(refusedTable)} {
		if readable, err := hasKeys(ctx, tx, table); err != nil || !readable {
			return known, err
		}
		known = true
		rows, err := tx.Query(ctx, `SELECT part[1]::bigint, part[2]::bigint, max(part[3]::bigint) + 1
			FROM (SELECT string_to_array(`+message.KeyColumn+`::text, '-') FROM `+table+` WHERE `+message.KeyColumn+`::text ~ '^\d{1,19}-\d{1,18}-\d{1,18}$') AS keys (part)
			WHERE part[1]::numeric BETWEEN $1 AND 9e18 GROUP BY 1, 2`, from.Time)
		if err != nil {
			return known, err
		}
		var query remote.Position
		var count int64
		if _, err := pgx.ForEachRow(rows, []any{&query.Time, &query.Query, &count}, func() error {
			p.stored[query] = max(p.stored[query], count)
			return nil
		}); err != nil {
			return known, err
		}
	}
	return known, nil
}

func (p *positionTable) branchOff(start remote.Position) error {
	next := branch{Table: p.table.name, Source: p.source(), Start: start}
	if err := saveJSON(filepath.Join(p.dir, branchFile), next); err != nil {
		return err
	}
	p.branch, p.stored = next, nil
	return nil
}
