// Package message reads and writes rows as JSON messages. docs/json.md has its rules.
package message

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"
)

// Limits on one message.
const (
	maxRows     = 1 << 18
	maxDepth    = 32
	maxKeyBytes = 1024
	// maxCells bounds the values, and also the rows times the distinct keys.
	maxCells = 1 << 22
)

// Form is the way in which a message holds its objects.
type Form int

// The forms.
const (
	Object Form = iota
	Array
	Lines
)

// value is a number, a flag or an array as it was written, or a string without its quotes.
type value struct {
	kind gjson.Type
	text string
}

func (v value) isNull() bool { return v.kind == gjson.Null }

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

// pythonNumbers blanks out the NaN and Infinity that Python writes, and keeps every offset.
var pythonNumbers = strings.NewReplacer("NaN", "0  ", "Infinity", "0       ")

type parser struct {
	rows  []Row
	cells int
}

func parse(payload []byte) ([]Row, Form, error) {
	text := string(trim(payload))
	if !utf8.ValidString(text) {
		return nil, 0, errors.New("the message is not UTF-8 text")
	}
	var p parser
	form, decoder := Object, json.NewDecoder(strings.NewReader(pythonNumbers.Replace(text)))
	for start := int64(0); ; start = decoder.InputOffset() {
		if err := decoder.Decode(new(json.RawMessage)); errors.Is(err, io.EOF) {
			return p.rows, form, nil
		} else if err != nil {
			return nil, 0, fmt.Errorf("the message is not whole JSON: %w", err)
		}
		top := gjson.Parse(text[start:decoder.InputOffset()])
		if start > 0 {
			form = Lines
		} else if top.IsArray() || isTelegrafBatch(top) {
			form = Array
		}
		if err := p.add(top); err != nil {
			return nil, 0, err
		}
	}
}

func isTelegrafBatch(top gjson.Result) bool {
	return top.IsObject() && top.Get("metrics.0.fields").IsObject() && top.Get("metrics").IsArray()
}

func (p *parser) add(top gjson.Result) error {
	if isTelegrafBatch(top) {
		top = top.Get("metrics")
	} else if !top.IsArray() {
		return p.addObject(top)
	}
	for _, item := range top.ForEach {
		if err := p.addObject(item); err != nil {
			return err
		}
	}
	return nil
}

func (p *parser) addObject(object gjson.Result) error {
	if !object.IsObject() {
		return fmt.Errorf("row %d is %.40q; each row must be an object like {\"x\": 1.5}", len(p.rows)+1, object.Raw)
	} else if len(p.rows) == maxRows {
		return fmt.Errorf("the message has more than %d rows; send fewer in each", maxRows)
	}
	var row Row
	var err error
	if fields := object.Get("fields"); !fields.IsObject() {
		err = p.flatten(&row, "", object, 0)
	} else if err = p.flatten(&row, "", fields, 0); err == nil {
		err = p.addTelegrafKeys(&row, object)
	}
	if err != nil {
		return fmt.Errorf("row %d %w", len(p.rows)+1, err)
	}
	p.rows = append(p.rows, row)
	return nil
}

// addTelegrafKeys adds what stands beside the fields. A tag keeps its prefix only if its name is taken.
func (p *parser) addTelegrafKeys(row *Row, object gjson.Result) error {
	var rest Row
	if err := p.flatten(&rest, "", object, 0); err != nil {
		return err
	}
	for _, key := range rest.keys {
		name := key
		if tag, ok := strings.CutPrefix(key, "tags."); ok && !row.has(tag) && !rest.has(tag) {
			name = tag
		}
		for row.has(name) {
			name = "metric." + name
		}
		if !strings.HasPrefix(key, "fields.") {
			row.set(name, rest.values[key])
		}
	}
	return nil
}

func (p *parser) flatten(row *Row, prefix string, object gjson.Result, depth int) error {
	for key, member := range object.ForEach {
		name := prefix + key.Str
		switch p.cells++; {
		case len(name) > maxKeyBytes:
			return fmt.Errorf("has a key of more than %d bytes, %.40q", maxKeyBytes, name)
		case depth == maxDepth:
			return fmt.Errorf("is nested more than %d deep", maxDepth)
		case p.cells > maxCells:
			return fmt.Errorf("brings the message to more than %d values; send fewer rows in each", maxCells)
		case member.IsObject():
			if err := p.flatten(row, name+".", member, depth+1); err != nil {
				return err
			}
		case row.has(name):
			return fmt.Errorf("has the key %.60q twice", name)
		case member.Type == gjson.String:
			row.set(name, value{gjson.String, member.Str})
		case member.Type == gjson.Null, member.Raw == "NaN":
			row.set(name, value{})
		default:
			row.set(name, value{member.Type, member.Raw})
		}
	}
	return nil
}
