package postgres

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/connector/remote"
	"github.com/kernflow/kernflow/internal/table/message"
	"github.com/kernflow/kernflow/internal/table/timestamp"
)

var (
	decimalNumber = regexp.MustCompile(`^[+-]?((\d{1,100}\.?\d{0,100}|\.\d{1,100})([eE][+-]?\d{1,3})?|Inf)$`)
	integerBits   = map[string]int{"smallint": 16, "integer": 32, "bigint": 64}
)

// spell returns a text that PostgreSQL reads as a type, and as the same value. A type that is not listed is left to it.
func spell(text, typ string) (spelled string, fits bool) {
	switch typ {
	case "double precision", "numeric", "real":
		x, err := strconv.ParseFloat(text, 64)
		mantissa, _, _ := strings.Cut(strings.ToLower(text), "e")
		return text, err == nil && decimalNumber.MatchString(text) && (x != 0 || !strings.ContainsAny(mantissa, "123456789"))
	case "smallint", "integer", "bigint":
		_, err := strconv.ParseInt(text, 10, integerBits[typ])
		return text, err == nil
	case "boolean":
		return text, text == "true" || text == "false"
	case "timestamp with time zone", "timestamp without time zone", "date":
		return spellTime(text, typ)
	}
	return text, true
}

// lastEpochYear is where ten digits of seconds end. A number beyond it counts in some other unit.
const lastEpochYear = 2286

// spellTime gives a time in UTC, because a column without a zone would drop an offset and keep the clock.
func spellTime(text, typ string) (string, bool) {
	t, ok := timestamp.ParseCompact(text)
	if x, err := strconv.ParseFloat(text, 64); !ok && err == nil {
		micros, isEpoch := timestamp.Micros(x)
		t = time.UnixMicro(micros)
		ok = isEpoch && t.Year() <= lastEpochYear
	} else if !ok {
		seconds, isTime := timestamp.Parse([]byte(text))
		if !isTime || len(text) < len("2-Jan-06") {
			return "", false
		}
		hasOffset := timestamp.HasOffset([]byte(text))
		// PostgreSQL keeps every digit of these, and a date stays the local one.
		if isISO := text[4] == '-' || text[4] == '/'; isISO && text[0] != '0' && (!hasOffset || typ != "timestamp without time zone") {
			return text, true
		}
		whole, fraction := math.Modf(seconds)
		t, ok = time.Unix(int64(whole), int64(fraction*1e9)).Round(time.Microsecond), true
	}
	return t.UTC().Format(time.RFC3339Nano), ok && t.Year() >= 1000
}

// withoutNUL replaces, in JSON, the one character that PostgreSQL cannot store. It also undoes the escapes that only a database in UTF-8 reads.
var withoutNUL = strings.NewReplacer(`\\`, `\\`, `\u0000`, "\ufffd", `\ufffd`, "\ufffd", `\u2028`, "\u2028", `\u2029`, "\u2029")

func appendQuoted(dst []byte, text string) []byte {
	text = strings.ReplaceAll(strings.ToValidUTF8(text, "\ufffd"), "\x00", "\ufffd")
	return append(append(append(dst, '"'), strings.ReplaceAll(text, `"`, `""`)...), '"')
}

// isGap reports whether row i, whose text is cell, has no value.
func isGap(c codec.Column, i int, cell []byte) bool {
	return c.IsNull(i) || c.Kind() == codec.KindFloat && string(cell) == "NaN"
}

func countValues(c codec.Column) (n int) {
	var cell []byte
	for i := range c.Len() {
		if cell = c.AppendText(cell[:0], i); !isGap(c, i, cell) {
			n++
		}
	}
	return n
}

// copyText returns the list of columns and the CSV for a COPY.
func (t *table) copyText(rows remote.Rows) (names string, text []byte, err error) {
	columns := rows.Values()
	var listed []string
	objects, typeOf := make([]*message.Objects, len(columns)), make([]string, len(columns))
	for j, target := range t.targets(columns) {
		objects[j] = message.ObjectsOf(columns[j : j+1])
		if target != "" {
			listed, typeOf[j] = append(listed, quote(target)), t.types[target]
		}
	}
	for _, name := range []string{message.KeyColumn, extraColumn} {
		if t.types[name] != "" {
			listed = append(listed, name)
		}
	}
	if listed == nil {
		return "", nil, noPlace{errors.New("the table has none of the row's columns")}
	}
	hasKey, hasExtra := t.types[message.KeyColumn] != "", t.types[extraColumn] != ""
	var cell, extra []byte
	for i := range rows.Rows() {
		extra = extra[:0]
		for j, c := range columns {
			if cell = c.AppendText(cell[:0], i); !isGap(c, i, cell) {
				switch spelled, fits := spell(string(cell), typeOf[j]); {
				case fits && typeOf[j] != "":
					text = appendQuoted(text, spelled)
				case hasExtra:
					member := objects[j].Append(nil, i)
					extra = append(append(extra, ','), member[1:len(member)-1]...)
				default:
					return "", nil, noPlace{fmt.Errorf("no column takes %+.40q for %+q; add one, or for all such values the column %s of type jsonb", cell, c.Name(), extraColumn)}
				}
			}
			if typeOf[j] != "" {
				text = append(text, ',')
			}
		}
		if hasKey {
			text = append(append(text, rows.Key(i)...), ',')
		}
		if len(extra) > 0 {
			text = appendQuoted(text, "{"+withoutNUL.Replace(string(extra[1:]))+"}")
		}
		if !hasExtra {
			text = text[:len(text)-1]
		}
		text = append(text, '\n')
	}
	return strings.Join(listed, ", "), text, nil
}
