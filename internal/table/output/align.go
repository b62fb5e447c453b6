package output

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/base/words"
	"github.com/kernflow/kernflow/internal/table"
)

// ColumnsChanged says that a batch does not fit the output.
type ColumnsChanged struct{ from, to []string }

func (c ColumnsChanged) Error() string {
	return fmt.Sprintf("from %s to %s", words.SomeOf(c.from), words.SomeOf(c.to))
}

// Align puts a batch's columns in the order of the earlier ones. It fails if they are other columns,
// unless some batch has been varying. Then only a new result stops a file that has a header.
func (f *Resumable) Align(rows *codec.Batch, varying bool, isResult func(name string) (bool, error)) (*codec.Batch, error) {
	columns, want := rows.Columns(), f.state.Columns
	have := make([]string, len(columns))
	for i, c := range columns {
		have[i] = c.Name()
		if !f.state.Format.Appendable() { // text has no types to keep
			have[i] += " (" + c.Type() + ")"
		}
	}
	f.state.Varying = f.state.Varying || varying
	switch {
	case want == nil || slices.Equal(have, want):
		f.state.Columns = have
		return rows, nil
	case slices.Equal(slices.Sorted(slices.Values(have)), slices.Sorted(slices.Values(want))):
	case !f.state.Varying:
		return nil, ColumnsChanged{want, have}
	case f.state.Format == table.JSONL || !f.state.Format.Appendable():
		return rows, nil
	}
	places, ordered := make(map[string]int, len(want)), make([]codec.Column, len(want))
	for i, name := range want {
		places[name], ordered[i] = i, asText(name, codec.Column{}, rows.Rows(), false)
	}
	for i, name := range have {
		if at, found := places[name]; found {
			ordered[at] = columns[i]
		} else if result, err := isResult(name); err != nil {
			return nil, err
		} else if result {
			return nil, ColumnsChanged{want, have}
		} else {
			f.warnLeftOut(name)
		}
	}
	return codec.NewBatch(ordered...)
}

func (f *Resumable) warnLeftOut(name string) {
	const mostWarnings = 100
	if f.leftOut == nil {
		f.leftOut = map[string]bool{}
	}
	if !f.leftOut[name] && len(f.leftOut) < mostWarnings {
		f.leftOut[name] = true
		f.to.Log.Warn("a key that the first rows lacked has no column, and is left out; any format but CSV and TSV keeps it", "key", name)
	}
}

// asText spells a column, or if it is not present, gives nulls.
func asText(name string, c codec.Column, rows int, present bool) codec.Column {
	values, valid := make([]string, rows), make([]bool, rows)
	for i := 0; present && i < rows; i++ {
		values[i], valid[i] = string(c.AppendText(nil, i)), !c.IsNull(i)
	}
	return codec.Strings(name, values, valid)
}

// columnUnion has every column of some batches, with a type that holds all its values.
type columnUnion struct {
	names []string
	types map[string]*unitedType
}

type unitedType struct {
	// name is empty while there are only nulls.
	name string
	// inexact says that there is an integer which a float would round.
	inexact bool
}

const textType, floatType, intType = "utf8", "float64", "int64"

func (u *columnUnion) add(rows *codec.Batch) error {
	if u.types == nil {
		u.types = map[string]*unitedType{}
	}
	for _, c := range rows.Columns() {
		t := u.types[c.Name()]
		if t == nil {
			t = &unitedType{}
			u.names, u.types[c.Name()] = append(u.names, c.Name()), t
		}
		if isAllNull(c) {
			continue
		}
		own, _ := c.Raw()
		if own == intType {
			values, _ := c.Floats()
			t.inexact = t.inexact || slices.ContainsFunc(values, func(x float64) bool { return math.Abs(x) >= 1<<53 })
		}
		isNumber := func(name string) bool { return name == floatType || name == intType }
		switch {
		case own != "" && (t.name == "" || t.name == own && (own != floatType || !t.inexact)):
			t.name = own
		case isNumber(t.name) && isNumber(own) && !t.inexact:
			t.name = floatType
		default:
			t.name = textType
		}
	}
	return nil
}

func isAllNull(c codec.Column) bool {
	for i := range c.Len() {
		if !c.IsNull(i) {
			return false
		}
	}
	return true
}

func (u *columnUnion) conform(rows *codec.Batch) (_ *codec.Batch, err error) {
	columns := make([]codec.Column, len(u.names))
	for i, name := range u.names {
		c, present := rows.Column(name)
		switch want := u.types[name].name; {
		case want == textType:
			columns[i] = asText(name, c, rows.Rows(), present)
		case !present || isAllNull(c):
			columns[i], err = codec.Raw(name, cmp.Or(want, floatType), make([][]byte, rows.Rows()))
		case want == floatType:
			var values []float64
			values, err = c.Floats()
			columns[i] = codec.Floats(name, values)
		default:
			_, values := c.Raw()
			columns[i], err = codec.Raw(name, want, values)
		}
		if err != nil {
			return nil, err
		}
	}
	return codec.NewBatch(columns...)
}
