package message

import (
	"bytes"
	"encoding/json"
	"regexp"
	"strings"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/table/jsonrow"
)

// nestedType matches the Arrow types whose text is JSON already.
var nestedType = regexp.MustCompile(`^(\w*list\w*|struct|map)<`)

// Objects spells a batch's rows.
type Objects struct {
	columns []codec.Column
	keys    [][]byte
	bare    []bool
	cell    []byte
	extra   extras
}

// ObjectsOf takes at least one column.
func ObjectsOf(columns []codec.Column) *Objects {
	o := &Objects{columns: columns, extra: extrasOf(columns)}
	for _, c := range columns {
		o.keys = append(o.keys, append(appendString([]byte{','}, []byte(c.Name())), ':'))
		o.bare = append(o.bare, c.Kind() == codec.KindFloat || c.Kind() == codec.KindInt || c.Kind() == codec.KindBool || nestedType.MatchString(c.Type()))
	}
	return o
}

// Append appends one row's object.
func (o *Objects) Append(dst []byte, row int) []byte {
	start := len(dst)
	for i, c := range o.columns {
		if i == o.extra.at {
			for _, member := range o.extra.members(row) {
				dst = appendMember(dst, member.Key, member.Value)
			}
			continue
		} else if i < o.extra.at && c.IsNull(row) {
			continue
		}
		dst, o.cell = append(dst, o.keys[i]...), c.AppendText(o.cell[:0], row)
		switch {
		case c.IsNull(row), o.bare[i] && string(o.cell) == "NaN":
			dst = append(dst, "null"...)
		case o.bare[i] && !bytes.Contains(o.cell[:min(len(o.cell), 4)], []byte("Inf")):
			dst = append(dst, o.cell...)
		default:
			dst = appendString(dst, o.cell)
		}
	}
	return closeObject(dst, start)
}

// appendMember appends a comma, a key and its value. An array stays text, as it does in a column.
func appendMember(dst []byte, key string, v value) []byte {
	dst = append(appendString(append(dst, ','), []byte(key)), ':')
	switch {
	case v.IsNull():
		return append(dst, "null"...)
	case v.Type == jsonrow.Bool, v.Type == jsonrow.Number && !strings.Contains(v.Text, "Inf"):
		return append(dst, v.Text...)
	}
	return appendString(dst, []byte(v.Text))
}

// closeObject puts braces round the members from start on, each of which follows a comma.
func closeObject(dst []byte, start int) []byte {
	if len(dst) == start {
		return append(dst, "{}"...)
	}
	dst[start] = '{'
	return append(dst, '}')
}

func appendString(dst, text []byte) []byte {
	quoted, _ := json.Marshal(string(text)) // a string cannot fail
	return append(dst, quoted...)
}

// Encode spells a batch in a form. An Object has one row.
func (f Form) Encode(b *codec.Batch) (text []byte) {
	objects := ObjectsOf(b.Columns())
	for row := range b.Rows() {
		if f == Array && row > 0 {
			text = append(text, ',')
		}
		if text = objects.Append(text, row); f == Lines {
			text = append(text, '\n')
		}
	}
	if f == Array {
		return append(append([]byte{'['}, text...), ']')
	}
	return text
}
