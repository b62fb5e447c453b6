// Package message turns JSON messages into a model's batches, and batches into JSON. docs/reference/json.md has its rules.
package message

import (
	"bytes"
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/kernflow/kernflow/internal/table/jsonrow"
)

// Limits on one message.
const (
	maxRows = 1 << 18
	// maxCells bounds the values, and also the rows times the distinct keys.
	maxCells = 1 << 22
)

// Form is the way in which a message holds its objects.
type Form jsonrow.Shape

// The forms.
const (
	Object = Form(jsonrow.Object)
	Array  = Form(jsonrow.Array)
	Lines  = Form(jsonrow.Lines)
)

type value = jsonrow.Value

func stringValue(text string) value { return value{Type: jsonrow.String, Text: text} }

// Row is one object, without nesting.
type Row struct {
	keys   []string
	values map[string]value
}

func (r *Row) has(key string) bool {
	_, found := r.values[key]
	return found
}

func (r *Row) set(key string, v value) {
	if r.values == nil {
		r.values = map[string]value{}
	}
	if !r.has(key) {
		r.keys = append(r.keys, key)
	}
	r.values[key] = v
}

func trim(payload []byte) []byte {
	return bytes.TrimSpace(bytes.TrimPrefix(payload, []byte("\ufeff")))
}

// IsJSON tells a message of objects from Arrow, which starts with a marker or a short length.
func IsJSON(payload []byte) bool {
	text := trim(payload)
	return len(text) > 0 && (text[0] == '{' || text[0] == '[') && !bytes.Contains(payload[:min(len(payload), 4)], []byte{0})
}

// parse reads every object of a message.
func parse(payload []byte) (rows []Row, form Form, err error) {
	if payload = trim(payload); !utf8.Valid(payload) {
		return nil, 0, errors.New("the message is not UTF-8 text")
	}
	items, shape, err := jsonrow.Split(payload)
	if err != nil {
		return nil, 0, fmt.Errorf("the message is not whole JSON: %w", err)
	}
	var members []jsonrow.Member
	cells := 0
	for item := range items {
		number := len(rows) + 1
		if item[0] != '{' {
			return nil, 0, fmt.Errorf("row %d is %.40q; each row must be an object like {\"x\": 1.5}", number, item)
		} else if number > maxRows {
			return nil, 0, fmt.Errorf("the message has more than %d rows; send fewer in each", maxRows)
		}
		if members, err = jsonrow.AppendMembers(members[:0], item); err != nil {
			return nil, 0, fmt.Errorf("row %d %w", number, err)
		} else if cells += len(members); cells > maxCells {
			return nil, 0, fmt.Errorf("row %d brings the message to more than %d values; send fewer rows in each", number, maxCells)
		}
		row, err := rowOf(members)
		if err != nil {
			return nil, 0, fmt.Errorf("row %d %w", number, err)
		}
		rows = append(rows, row)
	}
	return rows, Form(shape), nil
}

func rowOf(members []jsonrow.Member) (Row, error) {
	row := Row{make([]string, 0, len(members)), make(map[string]value, len(members))}
	for _, member := range members {
		if row.has(member.Key) {
			return Row{}, fmt.Errorf("has the key %.60q twice", member.Key)
		}
		row.keys, row.values[member.Key] = append(row.keys, member.Key), member.Value
	}
	return row, nil
}
