package output

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/base/words"
	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/internal/table"
	"github.com/kernflow/kernflow/internal/table/message"
)

// ColumnsChanged says that a batch does not fit the output.
type ColumnsChanged struct{ from, to []string }

func (c ColumnsChanged) Error() string {
	return fmt.Sprintf("from %s to %s", words.SomeOf(c.from), words.SomeOf(c.to))
}

// Align puts a batch's columns in the order of the earlier ones. A file that has a header gains those that are new.
// It fails if some are gone, unless the columns have varied before.
func (f *Resumable) Align(rows *codec.Batch, varying bool) (*codec.Batch, error) {
	columns, want := rows.Columns(), f.state.Columns
	have := make([]string, len(columns))
	for i, c := range columns {
		have[i] = c.Name()
		if !f.state.Format.Appendable() { // text has no types to keep
			have[i] += " (" + c.Type() + ")"
		}
	}
	// A push may add columns.
	has := column.NameSet(have)
	grew := want != nil && len(have) > len(want) && !slices.ContainsFunc(want, func(name string) bool { return !has[name] })
	f.state.Varying = f.state.Varying || varying || grew
	_, hasExtra := rows.Column(message.ExtraColumn)
	switch {
	case f.state.Varying && (f.state.Format == table.CSV || f.state.Format == table.TSV) && (hasExtra || !slices.Equal(have, want)):
		return f.alignToHeader(rows)
	case want == nil || slices.Equal(have, want):
		f.state.Columns = have
		return rows, nil
	case f.state.Varying:
		return rows, nil
	case !slices.Equal(slices.Sorted(slices.Values(have)), slices.Sorted(slices.Values(want))):
		return nil, ColumnsChanged{want, have}
	}
	places, ordered := make(map[string]int, len(want)), make([]codec.Column, len(want))
	for i, name := range want {
		places[name] = i
	}
	for i, name := range have {
		ordered[places[name]] = columns[i]
	}
	return codec.NewBatch(ordered...)
}

func (f *Resumable) alignToHeader(rows *codec.Batch) (*codec.Batch, error) {
	want := f.state.Columns
	names := withKeysOf(rows, want, spareTextColumns)
	if want == nil {
		f.state.Columns = names
	} else if len(names) > len(want) {
		if err := f.widen(names); err != nil {
			return nil, err
		}
	}
	return message.Arrange(rows, f.state.Columns)
}

// A table has at most this many columns beyond a batch's own, since each takes room in every row.
const spareTextColumns, spareTypedColumns = 100, 1000

// withKeysOf adds the keys of some rows to a table's columns. When there are too many, it adds [message.ExtraColumn], which takes all further keys.
func withKeysOf(rows *codec.Batch, names []string, spare int) []string {
	known := column.NameSet(names)
	if known[message.ExtraColumn] {
		return names
	}
	common, rare := message.Keys(rows)
	names = slices.Clip(names)
	for _, key := range slices.Concat(common, rare) {
		if known[key] {
			continue
		} else if len(names) >= len(common)+spare || key == message.ExtraColumn {
			return append(names, message.ExtraColumn)
		}
		names = append(names, key)
	}
	return names
}

func asText(c codec.Column) codec.Column {
	values, valid := make([]string, c.Len()), make([]bool, c.Len())
	for i := range values {
		values[i], valid[i] = string(c.AppendText(nil, i)), !c.IsNull(i)
	}
	return codec.Strings(c.Name(), values, valid)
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

func (u *columnUnion) add(rows *codec.Batch) (err error) {
	u.names = withKeysOf(rows, u.names, spareTypedColumns)
	if rows, err = message.Arrange(rows, u.names); err != nil {
		return err
	}
	if u.types == nil {
		u.types = map[string]*unitedType{}
	}
	for _, c := range rows.Columns() {
		t := u.types[c.Name()]
		if t == nil {
			t = &unitedType{}
			u.types[c.Name()] = t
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
	if rows, err = message.Arrange(rows, u.names); err != nil {
		return nil, err
	}
	columns := rows.Columns()
	for i, c := range columns {
		name := c.Name()
		switch want := u.types[name].name; {
		case want == textType:
			columns[i] = asText(c)
		case isAllNull(c):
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
