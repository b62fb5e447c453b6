package message

import (
	"slices"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/internal/series"
	"github.com/kernflow/kernflow/internal/table/jsonrow"
)

// ExtraColumn is in a batch whose rows have different keys. It holds, as a JSON object, each row's keys that have no column.
// A null in a column before it is a key that the row lacks, so a null that was sent is in the object too.
const ExtraColumn = "kernflow_extra"

// rareShare says that a key has a column if one row in this many has it.
const rareShare = 8

// setAside returns the keys that get a column, and the ExtraColumn if the rows need one. counts says how many rows have each key.
func (r *Reader) setAside(rows []Row, keys []string, counts map[string]int) (names []string, extra []codec.Column) {
	if r.teaches() || r.isLong() || len(r.wanted) == 0 {
		return keys, nil
	}
	isNeeded := column.NameSet(r.needed)
	if !slices.ContainsFunc(keys, func(key string) bool { return counts[key] < len(rows) && !isNeeded[key] || key == ExtraColumn }) {
		return keys, nil
	}
	isRare := map[string]bool{ExtraColumn: true}
	for _, key := range keys {
		if counts[key]*rareShare < len(rows) && !isNeeded[key] && key != series.NotationColumn {
			_, isQuality := r.series.QualityOf(key, r.wanted)
			isRare[key] = isRare[key] || !isQuality
		}
		if !isRare[key] {
			names = append(names, key)
		}
	}
	objects := make([][]byte, len(rows))
	for i, row := range rows {
		for _, key := range row.keys {
			if v := row.values[key]; isRare[key] || v.Type == jsonrow.Null && !isNeeded[key] {
				objects[i] = appendMember(objects[i], key, v)
			}
		}
	}
	return names, []codec.Column{extraColumnOf(objects)}
}

// extraColumnOf takes what appendMember made for each row.
func extraColumnOf(objects [][]byte) codec.Column {
	cells := make([]value, len(objects))
	for i, members := range objects {
		if members != nil {
			cells[i] = stringValue(string(closeObject(members, 0)))
		}
	}
	return texts(ExtraColumn, cells)
}

// extras reads the ExtraColumn among some columns.
type extras struct {
	columns []codec.Column
	// at is its place, or -1.
	at     int
	places map[string]int
}

func extrasOf(columns []codec.Column) extras {
	e := extras{columns: columns, places: make(map[string]int, len(columns))}
	for i, c := range columns {
		e.places[c.Name()] = i
	}
	e.at = slices.IndexFunc(columns, func(c codec.Column) bool { return c.Name() == ExtraColumn && c.Kind() == codec.KindText })
	return e
}

// members returns a row's further keys. One that a result has taken is renamed, as its column would have been.
func (e extras) members(row int) []jsonrow.Member {
	if e.at < 0 || e.columns[e.at].IsNull(row) {
		return nil
	}
	text := e.columns[e.at].AppendText(nil, row)
	members := []jsonrow.Member{{Key: ExtraColumn, Value: stringValue(string(text))}} // a user's own column may have the name
	if jsonrow.IsObject(text) {
		if parsed, err := jsonrow.AppendMembers(nil, string(text)); err == nil {
			members = parsed
		}
	}
	for i := range members {
		key := &members[i].Key
		if at, found := e.places[*key]; !found || at == e.at || at < e.at && e.columns[at].IsNull(row) {
			continue
		}
		var taken []string
		for at, c := range e.columns {
			if at > e.at || !c.IsNull(row) {
				taken = append(taken, c.Name())
			}
		}
		for _, member := range members {
			taken = append(taken, member.Key)
		}
		*key = column.PassedNames([]string{*key}, taken)[0]
	}
	return members
}

// Keys returns the keys of a batch's rows: those that have a column, and those that are only in its ExtraColumn.
func Keys(b *codec.Batch) (common, rare []string) {
	e := extrasOf(b.Columns())
	if common = column.Names(e.columns); e.at < 0 {
		return common, nil
	}
	common = slices.Delete(common, e.at, e.at+1)
	seen := column.NameSet(common)
	for row := range b.Rows() {
		for _, member := range e.members(row) {
			if !seen[member.Key] {
				rare, seen[member.Key] = append(rare, member.Key), true
			}
		}
	}
	return common, rare
}

// Arrange gives a batch exactly the named columns. They must include all its [Keys], or else ExtraColumn, which takes the rest.
func Arrange(b *codec.Batch, names []string) (*codec.Batch, error) {
	e, isNamed := extrasOf(b.Columns()), column.NameSet(names)
	delete(isNamed, ExtraColumn)
	objects, spread := make([][]byte, b.Rows()), map[string][]value{}
	for at, c := range e.columns {
		if at == e.at || isNamed[c.Name()] {
			continue
		}
		for row, v := range valuesOf(c) {
			if !v.IsNull() {
				objects[row] = appendMember(objects[row], c.Name(), v)
			}
		}
	}
	for row := range b.Rows() {
		for _, member := range e.members(row) {
			key := member.Key
			if member.IsNull() {
				continue
			} else if !isNamed[key] {
				objects[row] = appendMember(objects[row], key, member.Value)
				continue
			}
			if at, found := e.places[key]; spread[key] == nil && found {
				spread[key] = valuesOf(e.columns[at])
			} else if spread[key] == nil {
				spread[key] = make([]value, b.Rows())
			}
			spread[key][row] = member.Value
		}
	}
	columns, empty := make([]codec.Column, len(names)), texts("", make([]value, b.Rows()))
	for i, name := range names {
		switch at, found := e.places[name]; {
		case name == ExtraColumn:
			columns[i] = extraColumnOf(objects)
		case spread[name] != nil:
			columns[i] = inferred(name, spread[name])
		case found:
			columns[i] = e.columns[at]
		default:
			columns[i] = empty.Renamed(name)
		}
	}
	return codec.NewBatch(columns...)
}

func valuesOf(c codec.Column) []value {
	values, typ := make([]value, c.Len()), jsonrow.String
	if c.Kind() == codec.KindFloat || c.Kind() == codec.KindInt {
		typ = jsonrow.Number
	} else if c.Kind() == codec.KindBool {
		typ = jsonrow.Bool
	}
	for i := range values {
		if text := string(c.AppendText(nil, i)); !c.IsNull(i) && (typ != jsonrow.Number || text != "NaN") {
			values[i] = value{Type: typ, Text: text}
		}
	}
	return values
}
