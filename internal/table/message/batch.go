package message

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/kernflow/kernflow/codec"
)

// Batch joins rows that the reader gave. Queries and readings keep their other keys, in the order in which those first come.
func (r *Reader) Batch(rows []Row) (*codec.Batch, error) {
	var names []string
	seen := map[string]bool{}
	add := func(keys []string) {
		for _, key := range keys {
			if !seen[key] {
				names, seen[key] = append(names, key), true
			}
		}
	}
	for _, row := range rows {
		if !r.teaches() || len(r.wanted) == 0 {
			add(row.keys)
		}
	}
	add(r.needed)
	// Labels that all have their features can be rows of their own.
	if r.kind == Labels && !slices.ContainsFunc(rows, func(row Row) bool {
		return slices.ContainsFunc(r.Features, func(name string) bool { return !row.has(name) })
	}) {
		add(r.Features)
	}
	if len(rows) > 1 && len(names)*len(rows) > maxCells {
		return nil, fmt.Errorf("%d rows with %d different keys are more than %d cells; send fewer rows in each message", len(rows), len(names), maxCells)
	}
	isText, columns, cells := map[string]bool{}, make([]codec.Column, len(names)), make([]value, len(rows))
	for _, name := range r.needed {
		isText[name] = true
	}
	for j, name := range names {
		for i, row := range rows {
			cells[i] = row.values[name]
		}
		switch {
		case name == r.Time && name != "":
			columns[j] = r.times(cells)
		case r.isNumber[name] && !r.isLong():
			columns[j] = floats(name, cells)
		case isText[name]:
			columns[j] = texts(name, cells)
		default:
			columns[j] = inferred(name, cells)
		}
	}
	return codec.NewBatch(columns...)
}

func convert[T any](cells []value, to func(value) T) (values []T, valid []bool) {
	values, valid = make([]T, len(cells)), make([]bool, len(cells))
	for i, v := range cells {
		values[i], valid[i] = to(v), !v.isNull()
	}
	return values, valid
}

func (v value) integer() int64 {
	n, _ := strconv.ParseInt(v.text, 10, 64)
	return n
}

func (r *Reader) times(cells []value) codec.Column {
	if r.Elapsed {
		seconds, _ := convert(cells, func(v value) float64 { return float64(v.integer()) / 1e6 })
		return codec.Floats(r.Time, seconds)
	}
	micros, valid := convert(cells, value.integer)
	return codec.Times(r.Time, micros, valid)
}

func floats(name string, cells []value) codec.Column {
	values, _ := convert(cells, func(v value) float64 {
		if x, ok := v.number(); ok {
			return x
		}
		return math.NaN()
	})
	return codec.Floats(name, values)
}

func texts(name string, cells []value) codec.Column {
	values, valid := convert(cells, func(v value) string { return v.text })
	return codec.Strings(name, values, valid)
}

// inferred takes the narrowest type that changes no value.
func inferred(name string, cells []value) codec.Column {
	all := func(fits func(value) bool) bool {
		return !slices.ContainsFunc(cells, func(v value) bool { return !v.isNull() && !fits(v) })
	}
	switch {
	case all(func(value) bool { return false }):
		return floats(name, cells)
	case all(func(v value) bool { return v.kind == gjson.True || v.kind == gjson.False }):
		values, valid := convert(cells, func(v value) bool { return v.kind == gjson.True })
		return codec.Bools(name, values, valid)
	case all(func(v value) bool { return v.kind == gjson.Number && strconv.FormatInt(v.integer(), 10) == v.text }):
		values, valid := convert(cells, value.integer)
		return codec.Ints(name, values, valid)
	case all(func(v value) bool {
		x, ok := v.number()
		return v.kind == gjson.Number && ok && (math.Abs(x) < 1<<53 || strings.ContainsAny(v.text, ".eEI"))
	}):
		return floats(name, cells)
	}
	return texts(name, cells)
}
