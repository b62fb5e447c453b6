package postgres

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/jackc/pgx/v5"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/base/setting"
	"github.com/kernflow/kernflow/internal/connector/remote"
	"github.com/kernflow/kernflow/internal/table/message"
)

const (
	// extraColumn holds, as JSON, each value that has no column or does not fit its column's type.
	extraColumn = "kernflow_extra"
	// growsComment, on extraColumn, marks a table that a sink made. No other is altered.
	growsComment       = "kernflow adds a column for each new key"
	maxIdentifierBytes = 63
	// maxColumns keeps a row within a page.
	maxColumns = 400
)

var reservedColumns = []string{"tableoid", "xmin", "cmin", "xmax", "cmax", "ctid", extraColumn}

// table is the table for the results.
type table struct {
	// typed is the name as the user gave it, less quotes, and folded is what SQL makes of that.
	typed, folded pgx.Identifier
	// schema has one name or none.
	schema pgx.Identifier
	name   string
	// types has the type of each column that can be written. It is empty if the table does not exist.
	types map[string]string
	grows bool
	// unaddable has the columns that the server would not add.
	unaddable map[string]bool
}

var tableName = regexp.MustCompile(`(?s)^(?:("(?:[^"]|"")+"|[^".][^.]*)\.)?("(?:[^"]|"")+"|[^"].*)$`)

func parseTable(text string) (*table, error) {
	t, parts := &table{unaddable: map[string]bool{}}, tableName.FindStringSubmatch(text)
	for _, part := range parts[min(1, len(parts)):] {
		if strings.HasPrefix(part, `"`) {
			part = strings.ReplaceAll(part[1:len(part)-1], `""`, `"`)
			t.typed, t.folded = append(t.typed, part), append(t.folded, part)
		} else if part != "" {
			t.typed, t.folded = append(t.typed, part), append(t.folded, fold(part))
		}
	}
	if parts == nil || text[0] == '.' || text[len(text)-1] == '.' || slices.ContainsFunc(t.typed, func(part string) bool { return !isIdentifier(part) }) {
		return nil, setting.Invalidf("{table} takes NAME or SCHEMA.NAME, each of 1 to %d bytes", maxIdentifierBytes)
	}
	return t, nil
}

func isIdentifier(name string) bool {
	return name != "" && len(name) <= maxIdentifierBytes && utf8.ValidString(name) && !strings.Contains(name, "\x00")
}

// fold lowers a name as PostgreSQL does, which leaves letters outside ASCII alone.
func fold(name string) string {
	folded := []byte(name)
	for i, c := range folded {
		if 'A' <= c && c <= 'Z' {
			folded[i] += 'a' - 'A'
		}
	}
	return string(folded)
}

func quote(name string) string { return pgx.Identifier{name}.Sanitize() }

// beside returns the quoted name of a table in the same schema.
func (t *table) beside(name string) string { return append(slices.Clone(t.schema), name).Sanitize() }

func (t *table) quoted() string { return t.beside(t.name) }

// find settles the name. It is the folded one, unless a table has the capitals and is the only one, or one that a sink has filled.
func (t *table) find(ctx context.Context, tx pgx.Tx) error {
	last := len(t.typed) - 1
	t.schema, t.name = t.folded[:last], t.folded[last]
	if last > 0 {
		var onlyTyped bool
		if err := tx.QueryRow(ctx, `SELECT to_regnamespace($1) IS NOT NULL AND to_regnamespace($2) IS NULL`,
			quote(t.typed[0]), quote(t.folded[0])).Scan(&onlyTyped); err != nil {
			return err
		} else if onlyTyped {
			t.schema = t.typed[:last]
		}
	}
	typed := &table{schema: t.typed[:last], name: t.typed[last]}
	if err := typed.load(ctx, tx); err != nil {
		return err
	}
	if err := t.load(ctx, tx); err != nil {
		return err
	}
	if len(typed.types) > 0 && (len(t.types) == 0 || typed.types[message.KeyColumn] != "") {
		t.schema, t.name, t.types, t.grows = typed.schema, typed.name, typed.types, typed.grows
	}
	return nil
}

// load reads the columns. A domain counts as the type that it is based on.
func (t *table) load(ctx context.Context, tx pgx.Tx) error {
	rows, _ := tx.Query(ctx, `SELECT attname::text, format_type(coalesce(nullif(typbasetype, 0), atttypid), NULL),
			CASE WHEN attname = $2 THEN coalesce(col_description(attrelid, attnum), '') ELSE '' END
		FROM pg_attribute JOIN pg_type ON pg_type.oid = atttypid
		WHERE attrelid = to_regclass($1) AND attnum > 0 AND NOT attisdropped AND attgenerated = ''`, t.quoted(), extraColumn)
	t.types, t.grows = map[string]string{}, false
	var name, typ, comment string
	_, err := pgx.ForEachRow(rows, []any{&name, &typ, &comment}, func() error {
		t.types[name], t.grows = typ, t.grows || comment == growsComment
		return nil
	})
	return err
}

// lockCreation is for sinks that start together, which would otherwise both create a table.
const lockCreation = `SELECT pg_advisory_xact_lock(hashtext('kernflow_sinks'))`

// createIfMissing looks first, as even CREATE TABLE IF NOT EXISTS needs the privilege.
func createIfMissing(ctx context.Context, tx pgx.Tx, table, columns string) error {
	var exists bool
	err := tx.QueryRow(ctx, `SELECT to_regclass($1) IS NOT NULL`, table).Scan(&exists)
	if err == nil && !exists {
		_, err = tx.Exec(ctx, lockCreation+`; CREATE TABLE IF NOT EXISTS `+table+` (`+columns+`)`)
	}
	return err
}

// prepare loads the table, after creating it or adding columns if the rows need that.
func (t *table) prepare(ctx context.Context, tx pgx.Tx, rows remote.Rows, isResult func(string) (bool, error)) error {
	if err := t.load(ctx, tx); err != nil || len(t.types) > 0 && !t.grows {
		return err
	}
	missing, err := t.missing(rows, isResult)
	if err != nil {
		return remote.Permanent(err)
	} else if len(t.types) == 0 {
		if err := t.create(ctx, tx, missing, rows.Varying); err != nil {
			return err
		}
		missing = slices.DeleteFunc(missing, func(c codec.Column) bool { return t.types[c.Name()] != "" })
	}
	if len(missing) == 0 {
		return nil
	}
	// While ALTER waits for a long reader, all other readers wait for it. So it gives up, and the transaction is tried again.
	if _, err := tx.Exec(ctx, `SET LOCAL lock_timeout = '1s'`); err != nil {
		return err
	}
	for _, c := range missing {
		err := attemptExec(ctx, tx, `ALTER TABLE `+t.quoted()+` ADD COLUMN IF NOT EXISTS `+quote(c.Name())+` `+typeFor(c, rows.Varying))
		if isDenied(err) || isDataFault(err) {
			t.unaddable[c.Name()] = true
		} else if err != nil {
			return err
		}
	}
	if _, err := tx.Exec(ctx, `SET LOCAL lock_timeout = DEFAULT`); err != nil {
		return err
	}
	return t.load(ctx, tx)
}

func (t *table) create(ctx context.Context, tx pgx.Tx, columns []codec.Column, varying bool) error {
	if _, err := tx.Exec(ctx, lockCreation); err != nil {
		return err
	}
	create := func(columns []codec.Column) error {
		var list string
		for _, c := range columns {
			list += quote(c.Name()) + " " + typeFor(c, varying) + ", "
		}
		return attemptExec(ctx, tx, `CREATE TABLE IF NOT EXISTS `+t.quoted()+` (`+list+message.KeyColumn+` text, `+extraColumn+` jsonb)`)
	}
	err := create(columns)
	if codeOf(err) == untranslatable { // prepare adds the columns whose names the encoding has
		err = create(nil)
	}
	if err == nil {
		_, err = tx.Exec(ctx, `COMMENT ON COLUMN `+t.quoted()+`.`+extraColumn+` IS '`+growsComment+`'`)
	}
	if err != nil {
		return err
	}
	return t.load(ctx, tx)
}

// missing lists the columns to add. Of too many, it takes the last, which are the results.
func (t *table) missing(rows remote.Rows, isResult func(string) (bool, error)) ([]codec.Column, error) {
	var columns []codec.Column
	for _, c := range rows.Values() {
		name := c.Name()
		if t.types[name] != "" || t.unaddable[name] || !isIdentifier(name) || slices.Contains(reservedColumns, name) {
			continue
		}
		if rows.Varying && countValues(c) == 0 { // a key that has only been null has no type yet
			if result, err := isResult(name); err != nil {
				return nil, err
			} else if !result {
				continue
			}
		}
		columns = append(columns, c)
	}
	room := max(maxColumns-max(len(t.types)-2, 0), 0) // the key and the extra column do not count
	return columns[max(len(columns)-room, 0):], nil
}

func typeFor(c codec.Column, varying bool) string {
	switch kind := c.Kind(); {
	case strings.Contains(c.Type(), "decimal"), kind == codec.KindInt && (varying || strings.Contains(c.Type(), "uint64")):
		return "numeric" // JSON's 1 may be followed by 1.5
	case kind == codec.KindFloat:
		return "double precision"
	case kind == codec.KindInt:
		return "bigint"
	case kind == codec.KindBool:
		return "boolean"
	case kind == codec.KindTime:
		return "timestamptz"
	}
	return "text"
}

// targets returns the table's column for each of the rows', or "". In a user's table, Speed also fills speed.
func (t *table) targets(columns []codec.Column) []string {
	targets, taken := make([]string, len(columns)), map[string]bool{extraColumn: true, message.KeyColumn: true}
	match := func(spell func(string) string) {
		for j, c := range columns {
			if name := spell(c.Name()); targets[j] == "" && t.types[name] != "" && !taken[name] {
				targets[j], taken[name] = name, true
			}
		}
	}
	if match(func(name string) string { return name }); !t.grows {
		match(fold)
	}
	return targets
}

// checkColumns fails if the table lacks a column that every row will need. A stray key in a message costs only its own row.
func (t *table) checkColumns(rows remote.Rows, isResult func(string) (bool, error)) error {
	if t.types[extraColumn] != "" {
		return nil
	}
	columns := rows.Values()
	for j, target := range t.targets(columns) {
		if target != "" || countValues(columns[j]) < rows.Rows() {
			continue
		}
		if always, err := isResult(columns[j].Name()); err != nil {
			return err
		} else if always || !rows.Varying {
			return fmt.Errorf("table %s has no column %q; add it, or for all such values the column %s of type jsonb", t.quoted(), columns[j].Name(), extraColumn)
		}
	}
	return nil
}
