package postgres

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/jackc/pgx/v5"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/connector/remote"
	"github.com/kernflow/kernflow/internal/table/message"
	"github.com/kernflow/kernflow/internal/table/timestamp"
)

const (
	// extraColumn holds, as JSON, each value that has no column or does not fit its column's type.
	extraColumn        = "kernflow_extra"
	maxIdentifierBytes = 63
	// maxColumns keeps a row within a page.
	maxColumns = 400
)

var reservedColumns = []string{"tableoid", "xmin", "cmin", "xmax", "cmax", "ctid", extraColumn}

func isIdentifier(name string) bool {
	return name != "" && len(name) <= maxIdentifierBytes && utf8.ValidString(name) && !strings.Contains(name, "\x00")
}

// definition lists the columns of a new table. Of too many, it takes the last, which are the results.
func definition(rows remote.Rows) string {
	var parts []string
	for _, c := range rows.Values() {
		if isIdentifier(c.Name()) && !slices.Contains(reservedColumns, c.Name()) {
			parts = append(parts, pgx.Identifier{c.Name()}.Sanitize()+" "+typeFor(c, rows.Varying))
		}
	}
	return strings.Join(append(parts[max(len(parts)-maxColumns, 0):], message.KeyColumn+" text", extraColumn+" jsonb"), ", ")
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

var (
	decimalNumber = regexp.MustCompile(`^[+-]?((\d{1,100}\.?\d{0,100}|\.\d{1,100})([eE][+-]?\d{1,3})?|Inf)$`)
	integerBits   = map[string]int{"smallint": 16, "integer": 32, "bigint": 64}
)

// fits reports whether PostgreSQL reads a text as a type, and as the same value. A type that is not listed is left to it.
func fits(text []byte, typ string) bool {
	switch typ {
	case "double precision", "numeric", "real":
		x, err := strconv.ParseFloat(string(text), 64)
		mantissa, _, _ := strings.Cut(strings.ToLower(string(text)), "e")
		return err == nil && decimalNumber.Match(text) && (x != 0 || !strings.ContainsAny(mantissa, "123456789"))
	case "smallint", "integer", "bigint":
		_, err := strconv.ParseInt(string(text), 10, integerBits[typ])
		return err == nil
	case "boolean":
		return string(text) == "true" || string(text) == "false"
	case "timestamp with time zone", "timestamp without time zone", "date":
		_, ok := timestamp.Parse(text)
		return ok && len(text) >= len("2006-01-02") && text[0] != '0'
	}
	return true
}

// withoutNUL replaces the one character that PostgreSQL cannot store, in JSON.
var withoutNUL = strings.NewReplacer(`\\`, `\\`, `\u0000`, `\ufffd`)

func appendQuoted(dst []byte, text string) []byte {
	text = strings.ReplaceAll(strings.ToValidUTF8(text, "\ufffd"), "\x00", "\ufffd")
	return append(append(append(dst, '"'), strings.ReplaceAll(text, `"`, `""`)...), '"')
}

// copyText returns the list of columns and the CSV for a COPY. types has the type of each column of the table.
func copyText(rows remote.Rows, types map[string]string) (names string, text []byte, err error) {
	columns := rows.Values()
	var listed []string
	objects, typeOf := make([]*message.Objects, len(columns)), make([]string, len(columns))
	for j, c := range columns {
		objects[j] = message.ObjectsOf(columns[j : j+1])
		if c.Name() != extraColumn && types[c.Name()] != "" {
			listed, typeOf[j] = append(listed, pgx.Identifier{c.Name()}.Sanitize()), types[c.Name()]
		}
	}
	for _, name := range []string{message.KeyColumn, extraColumn} {
		if types[name] != "" {
			listed = append(listed, name)
		}
	}
	if listed == nil {
		return "", nil, errors.New("has none of the results' columns")
	}
	var cell, extra []byte
	for i := range rows.Rows() {
		extra = extra[:0]
		for j, c := range columns {
			cell = c.AppendText(cell[:0], i)
			switch {
			case c.IsNull(i), c.Kind() == codec.KindFloat && string(cell) == "NaN":
			case typeOf[j] != "" && fits(cell, typeOf[j]):
				text = appendQuoted(text, string(cell))
			case types[extraColumn] != "":
				member := objects[j].Append(nil, i)
				extra = append(append(extra, ','), member[1:len(member)-1]...)
			default:
				return "", nil, fmt.Errorf("has no column that takes %.40q for %q; add one, or for all such values the column %s of type jsonb", cell, c.Name(), extraColumn)
			}
			if typeOf[j] != "" {
				text = append(text, ',')
			}
		}
		if types[message.KeyColumn] != "" {
			text = append(append(text, rows.Key(i)...), ',')
		}
		if len(extra) > 0 {
			text = appendQuoted(text, "{"+withoutNUL.Replace(string(extra[1:]))+"}")
		}
		if types[extraColumn] == "" {
			text = text[:len(text)-1]
		}
		text = append(text, '\n')
	}
	return strings.Join(listed, ", "), text, nil
}
