package message

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/kernflow/kernflow/internal/base/words"
	"github.com/kernflow/kernflow/internal/table/jsonrow"
)

// Gateways wrap their readings in an envelope: under one key, or in an array of objects.
// Only an object with none of the model's keys is taken for one, so a row's own arrays stay as they are.

// maxEnvelopes limits arrays within arrays, each of which is parsed again.
const maxEnvelopes = 4

// isForModel reports whether a row has a key that the model wants, or a tag and its value.
func (r *Reader) isForModel(row Row) bool {
	return len(r.wanted) == 0 || r.Tags != nil && row.has(r.Tags[0]) && row.has(r.Tags[1]) || slices.ContainsFunc(r.wanted, row.has)
}

// unwrapAll replaces each envelope by its rows. One that cannot be read stays, and bad says why.
func (r *Reader) unwrapAll(rows []Row) (all []Row, bad error) {
	if !slices.ContainsFunc(rows, func(row Row) bool { return !r.isForModel(row) }) {
		return rows, nil
	}
	room := maxCells
	for i, row := range rows {
		inner, err := r.unwrap(row, 0, &room)
		if err != nil && bad == nil {
			bad = fmt.Errorf("row %d %w", i+1, err)
		}
		if inner == nil {
			inner = []Row{row}
		}
		all = append(all, inner...)
	}
	return all, bad
}

// unwrap returns nil if there is nothing for the model in an object. room counts down the values that the message may still give.
func (r *Reader) unwrap(outer Row, depth int, room *int) ([]Row, error) {
	if r.isForModel(outer) {
		return []Row{outer}, nil
	}
	names, found, err := r.wrapped(outer, depth, room)
	if err != nil {
		return nil, err
	}
	isGroups := !outer.has(r.By) && !slices.ContainsFunc(names, func(name string) bool { return !r.isGroup[name] })
	if len(names) > 1 && !isGroups {
		return nil, fmt.Errorf("has the model's keys under each of %.200s; send one of them in a message", words.SomeOf(names))
	}
	shared := slices.DeleteFunc(slices.Clone(outer.keys), func(key string) bool {
		for i := range len(key) {
			if key[i] == '.' && found[key[:i]] != nil {
				return true
			}
		}
		return found[key] != nil
	})
	var rows []Row
	for _, name := range names {
		for _, inner := range found[name] {
			if *room -= len(shared) + 1; *room < 0 {
				return nil, errTooManyValues
			}
			row := r.inherit(inner, outer, shared)
			if isGroups && !row.has(r.By) {
				row.set(r.By, stringValue(name))
			}
			rows = append(rows, row)
		}
	}
	return rows, nil
}

var errTooManyValues = fmt.Errorf("brings the message to more than %d values; send fewer readings in each", maxCells)

// wrapped returns the keys of an object under which there are rows for the model, and those rows.
func (r *Reader) wrapped(outer Row, depth int, room *int) (names []string, found map[string][]Row, err error) {
	var paths []string
	found, objects := map[string][]Row{}, map[string]*Row{}
	for _, key := range outer.keys {
		v := outer.values[key]
		if v.Type == jsonrow.List && depth < maxEnvelopes {
			if found[key], err = r.unwrapArray(v.Text, depth+1, room); err != nil {
				return nil, nil, err
			} else if found[key] != nil {
				names = append(names, key)
			}
		}
		for i := range len(key) {
			if key[i] != '.' {
				continue
			} else if *room--; *room < 0 {
				return nil, nil, errTooManyValues
			} else if objects[key[:i]] == nil {
				paths, objects[key[:i]] = append(paths, key[:i]), &Row{}
			}
			objects[key[:i]].set(key[i+1:], v)
		}
	}
	for _, path := range paths {
		if found[path] == nil && r.isForModel(*objects[path]) {
			names, found[path] = append(names, path), []Row{*objects[path]}
		}
	}
	return names, found, nil
}

// unwrapArray returns the rows in an array, or nil if none is for the model. The others among them stay, to be reported.
func (r *Reader) unwrapArray(text string, depth int, room *int) (rows []Row, err error) {
	if !strings.HasPrefix(strings.TrimSpace(text[1:]), "{") {
		return nil, nil
	}
	items, _, err := parse([]byte(text))
	if err != nil {
		return nil, fmt.Errorf("has an array in which %w", err)
	}
	isForModel := false
	for _, item := range items {
		inner, err := r.unwrap(item, depth, room)
		if *room -= len(item.keys); err != nil || *room < 0 {
			return nil, cmp.Or(err, errTooManyValues)
		}
		if isForModel = isForModel || inner != nil; inner == nil {
			inner = []Row{item}
		}
		rows = append(rows, inner...)
	}
	if !isForModel {
		return nil, nil
	}
	return rows, nil
}

// inherit gives a row the shared keys of its envelope. Its own values, and its own time under any key, come first.
func (r *Reader) inherit(inner, outer Row, shared []string) (row Row) {
	hasTime := r.Time != "" && (!inner.values[r.Time].IsNull() || !r.otherTime(inner).IsNull())
	for _, key := range shared {
		if !hasTime || key != r.Time && !slices.Contains(timeKeys, key) {
			row.set(key, outer.values[key])
		}
	}
	for _, key := range inner.keys {
		row.set(key, inner.values[key])
	}
	return row
}
