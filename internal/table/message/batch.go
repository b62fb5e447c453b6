package message

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/series"
	"github.com/kernflow/kernflow/internal/table/jsonrow"
	"github.com/kernflow/kernflow/internal/table/scalar"
)

// Batch joins rows that the reader gave. Queries and readings keep their other keys, in the order in which those first come,
// or if few rows have them, in [ExtraColumn].
func (r *Reader) Batch(rows []Row) (*codec.Batch, error) {
	var names []string
	counts := map[string]int{}
	add := func(keys []string, rows int) {
		for _, key := range keys {
			count, seen := counts[key]
			if counts[key] = count + rows; !seen {
				names = append(names, key)
			}
		}
	}
	for from, to := 0, 0; from < len(rows); from = to {
		// Most rows have the keys of the one before, which is quicker to see than to look them up.
		keys := rows[from].keys
		for to < len(rows) && slices.Equal(rows[to].keys, keys) {
			to++
		}
		if !r.teaches() || len(r.wanted) == 0 {
			add(keys, to-from)
		} else if r.isFeed() {
			add(slices.DeleteFunc(slices.Clone(keys), func(key string) bool {
				_, isQuality := r.series.QualityOf(key, r.wanted)
				return !isQuality && key != series.NotationColumn
			}), to-from)
		}
	}
	add(r.needed, 0)
	// Labels that all have their features can be rows of their own.
	if r.kind == Labels && !slices.ContainsFunc(rows, func(row Row) bool {
		return slices.ContainsFunc(r.Features, func(name string) bool { return !row.has(name) })
	}) {
		add(r.Features, 0)
	}
	if len(rows) > 1 && len(names)*len(rows) > maxCells {
		return nil, fmt.Errorf("%d rows with %d different keys are more than %d cells; send fewer rows in each message", len(rows), len(names), maxCells)
	}
	names, extra := r.setAside(rows, names, counts)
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
		case r.isNumber[name] && !r.isLong() && r.kind == Readings && r.isFeed():
			columns[j] = r.readings(name, cells)
		case r.isNumber[name] && !r.isLong():
			columns[j] = floats(name, cells, r.rulesOf(name))
		case slices.Contains(r.Categories, name) && isText[name], name == r.By && name != "" && r.kind != Queries:
			for i, v := range cells {
				cells[i] = r.level(name, v)
			}
			columns[j] = texts(name, cells)
		case isText[name]:
			columns[j] = texts(name, cells)
		default:
			columns[j] = inferred(name, cells)
		}
	}
	return codec.NewBatch(append(columns, extra...)...)
}

func convert[T any](cells []value, to func(value) T) (values []T, valid []bool) {
	values, valid = make([]T, len(cells)), make([]bool, len(cells))
	for i, v := range cells {
		values[i], valid[i] = to(v), !v.IsNull()
	}
	return values, valid
}

func integer(v value) int64 {
	n, _ := strconv.ParseInt(v.Text, 10, 64)
	return n
}

func (r *Reader) times(cells []value) codec.Column {
	if r.Elapsed {
		seconds, _ := convert(cells, func(v value) float64 { return float64(integer(v)) / 1e6 })
		return codec.Floats(r.Time, seconds)
	}
	micros, valid := convert(cells, integer)
	return codec.Times(r.Time, micros, valid)
}

// level returns a category's value, which is null if the rules call it missing.
func (r *Reader) level(name string, v value) value {
	if r.rulesOf(name).IsMissingLevel([]byte(v.Text)) {
		return value{}
	} else if v.Type == jsonrow.Number && strings.ContainsAny(v.Text, ".eE") {
		// 7.0 is the level 7, as it is in a file's column of numbers.
		x, _ := strconv.ParseFloat(v.Text, 64)
		v.Text = string(codec.Floats("", []float64{x}).AppendText(nil, 0))
	}
	return v
}

func floats(name string, cells []value, rules *scalar.Rules) codec.Column {
	values, _ := convert(cells, func(v value) float64 {
		x, _ := rules.Number(v.Text)
		return x
	})
	return codec.Floats(name, values)
}

// readings tells a key that is absent from one that reports an outage.
func (r *Reader) readings(name string, cells []value) codec.Column {
	values, _ := convert(cells, func(v value) float64 {
		x, _ := r.rulesOf(name).Number(v.Text)
		if math.IsNaN(x) && (v.Type == jsonrow.Null || v.Text != "") {
			return series.Outage
		}
		return x
	})
	return codec.Floats(name, values)
}

func texts(name string, cells []value) codec.Column {
	values, valid := convert(cells, func(v value) string { return v.Text })
	return codec.Strings(name, values, valid)
}

// inferred takes the narrowest type that changes no value.
func inferred(name string, cells []value) codec.Column {
	all := func(fits func(value) bool) bool {
		return !slices.ContainsFunc(cells, func(v value) bool { return !v.IsNull() && !fits(v) })
	}
	switch {
	case all(func(value) bool { return false }):
		return floats(name, cells, &scalar.Rules{})
	case all(func(v value) bool { return v.Type == jsonrow.Bool }):
		values, valid := convert(cells, func(v value) bool { return v.Text == "true" })
		return codec.Bools(name, values, valid)
	case all(func(v value) bool { return v.Type == jsonrow.Number && strconv.FormatInt(integer(v), 10) == v.Text }):
		values, valid := convert(cells, integer)
		return codec.Ints(name, values, valid)
	case all(func(v value) bool {
		x, err := strconv.ParseFloat(v.Text, 64)
		return v.Type == jsonrow.Number && err == nil && (math.Abs(x) < 1<<53 || strings.ContainsAny(v.Text, ".eEI"))
	}):
		return floats(name, cells, &scalar.Rules{})
	}
	return texts(name, cells)
}
