// Package jsonrow is the one reader of JSON rows, for files and for messages. It finds the objects in a text,
// and flattens each to keys and values. Package scalar then says what a value means. docs/reference/json.md has the rules.
package jsonrow

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"

	"github.com/tidwall/gjson"
)

// Limits on one object.
const (
	maxDepth    = 32
	maxKeyBytes = 1024
	maxMembers  = 1 << 22
)

// Type is a value's JSON type.
type Type int8

// The types. Absent is the zero value, and stands for a key that a row lacks.
const (
	Absent Type = iota
	Null
	Bool
	Number
	String
	List
)

// Value holds a string without its quotes, nothing for null, and anything else as it was written.
type Value struct {
	Type Type
	Text string
}

// IsNull is also true of an absent value.
func (v Value) IsNull() bool { return v.Type <= Null }

// Member is one cell of a row. The key of a nested value is its path, as in pump.speed.
type Member struct {
	Key string
	Value
}

// Shape is the way in which a text holds its rows.
type Shape int

// The shapes. Telegraf's batch counts as an Array, and Lines are several values one after another.
const (
	Object Shape = iota
	Array
	Lines
)

// nonFinite reads the nan, inf or infinity that Python and firmware write, in any case and with any sign.
func nonFinite(word string) (v Value, ok bool) {
	sign := ""
	if word != "" && (word[0] == '-' || word[0] == '+') {
		sign, word = strings.TrimPrefix(word[:1], "+"), word[1:]
	}
	switch {
	case word == "" || word[0] <= '9':
	case strings.EqualFold(word, "nan"):
		return Value{Type: Null}, true
	case strings.EqualFold(word, "inf"), strings.EqualFold(word, "infinity"):
		return Value{Number, sign + "Infinity"}, true
	}
	return v, false
}

// withFiniteNumbers puts a 0 for each such word, so that the text can be checked. It keeps every offset.
func withFiniteNumbers(text string) []byte {
	out, start := []byte(text), 0
	for i, c := range out {
		if c <= ' ' || c == ':' || c == ',' || c == '[' || c == ']' || c == '}' {
			if _, ok := nonFinite(text[start:i]); ok {
				copy(out[start:i], "0        ")
			}
			start = i + 1
		}
	}
	return out
}

// IsObject reports whether a text is exactly one whole object.
func IsObject(text []byte) bool {
	return bytes.HasPrefix(bytes.TrimSpace(text), []byte{'{'}) && (json.Valid(text) || json.Valid(withFiniteNumbers(string(text))))
}

// Split checks a whole text, and returns the text of each row. A row is never empty, but need not be an object.
func Split(data []byte) (rows iter.Seq[string], shape Shape, err error) {
	values := []string{string(data)}
	if !json.Valid(data) {
		if values, err = splitValues(values[0]); err != nil {
			return nil, 0, err
		}
	}
	tops := make([]gjson.Result, len(values))
	for i, text := range values {
		if tops[i] = gjson.Parse(text); isTelegrafBatch(tops[i]) {
			tops[i] = tops[i].Get("metrics")
		}
	}
	if len(tops) > 1 {
		shape = Lines
	} else if len(tops) == 1 && tops[0].IsArray() {
		shape = Array
	}
	return func(yield func(string) bool) {
		for _, top := range tops {
			if !top.IsArray() {
				if !yield(top.Raw) {
					return
				}
				continue
			}
			for _, item := range top.ForEach {
				if !yield(item.Raw) {
					return
				}
			}
		}
	}, shape, nil
}

// splitValues cuts a text into its top-level values.
func splitValues(text string) (values []string, err error) {
	decoder := json.NewDecoder(bytes.NewReader(withFiniteNumbers(text)))
	for start := int64(0); ; start = decoder.InputOffset() {
		if err := decoder.Decode(new(json.RawMessage)); errors.Is(err, io.EOF) {
			return values, nil
		} else if err != nil {
			return nil, err
		}
		values = append(values, text[start:decoder.InputOffset()])
	}
}

func isTelegrafBatch(top gjson.Result) bool {
	return top.IsObject() && strings.Contains(top.Raw, "metrics") && top.Get("metrics.0.fields").IsObject() && top.Get("metrics").IsArray()
}

// AppendMembers flattens an object that has passed IsObject or Split. A repeated key is left for the caller to refuse.
// An error reads on from the row's name, as in "row 3 is nested more than 32 deep".
func AppendMembers(dst []Member, object string) ([]Member, error) {
	parsed := gjson.Parse(object)
	if strings.Contains(object, "fields") { // much quicker than Get
		if fields := parsed.Get("fields"); fields.IsObject() {
			return appendTelegraf(dst, parsed, fields)
		}
	}
	return flatten(dst, "", parsed, 0)
}

func flatten(dst []Member, prefix string, object gjson.Result, depth int) (_ []Member, err error) {
	for key, value := range object.ForEach {
		name := key.Str
		if depth > 0 {
			name = prefix + name
		}
		switch {
		case len(name) > maxKeyBytes:
			return nil, fmt.Errorf("has a key of more than %d bytes, %.40q", maxKeyBytes, name)
		case depth == maxDepth:
			return nil, fmt.Errorf("is nested more than %d deep", maxDepth)
		case len(dst) == maxMembers:
			return nil, fmt.Errorf("has more than %d values", maxMembers)
		case value.Type == gjson.JSON && value.Raw[0] == '{':
			if dst, err = flatten(dst, name+".", value, depth+1); err != nil {
				return nil, err
			}
		default:
			dst = append(dst, Member{name, valueOf(&value)})
		}
	}
	return dst, nil
}

func valueOf(v *gjson.Result) Value {
	switch v.Type {
	case gjson.String:
		return Value{String, v.Str}
	case gjson.Null:
		return Value{Type: Null}
	case gjson.Number:
		if v.Raw[len(v.Raw)-1] > '9' {
			value, _ := nonFinite(v.Raw)
			return value
		}
		return Value{Number, v.Raw}
	case gjson.JSON:
		return Value{List, v.Raw}
	}
	return Value{Bool, v.Raw}
}

// appendTelegraf gives a metric's fields and tags their own names. A tag whose name is taken keeps "tags.",
// and any other key that a field has taken gets "metric.".
func appendTelegraf(dst []Member, metric, fields gjson.Result) ([]Member, error) {
	all, err := flatten(nil, "", metric, 0)
	if err != nil {
		return nil, err
	}
	start := len(dst)
	if dst, err = flatten(dst, "", fields, 0); err != nil {
		return nil, err
	}
	isField, isOther := map[string]bool{}, map[string]bool{}
	for _, m := range dst[start:] {
		isField[m.Key] = true
	}
	for _, m := range all {
		isOther[m.Key] = true
	}
	for _, m := range all {
		if strings.HasPrefix(m.Key, "fields.") {
			continue
		} else if tag, ok := strings.CutPrefix(m.Key, "tags."); ok && !isField[tag] && !isOther[tag] {
			m.Key = tag
		}
		for isField[m.Key] {
			m.Key = "metric." + m.Key
		}
		dst = append(dst, m)
	}
	return dst, nil
}
