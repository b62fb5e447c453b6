package codec

import (
	"fmt"
	"math"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/bitutil"
)

// Floats makes a float64 column in which NaN is null. It keeps values, so the
// caller must not change them afterwards.
func Floats(name string, values []float64) Column {
	var valid []bool
	if hasNaN(values) {
		valid = make([]bool, len(values))
		for i, x := range values {
			valid[i] = !math.IsNaN(x)
		}
	}
	return newColumn(name, arrow.PrimitiveTypes.Float64, len(values), valid, arrow.GetBytes(values))
}

// hasNaN looks at single values only if their sum is NaN, as adding needs no branches.
func hasNaN(values []float64) bool {
	var a, b, c, d float64
	rest := values
	for ; len(rest) >= 4; rest = rest[4:] {
		a, b, c, d = a+rest[0], b+rest[1], c+rest[2], d+rest[3]
	}
	if math.IsNaN(a + b + c + d) {
		rest = values
	}
	return slices.ContainsFunc(rest, math.IsNaN)
}

// Ints makes an int64 column, and keeps values. Here and in the other
// constructors, valid is nil or has one entry for each value, false for a null.
func Ints(name string, values []int64, valid []bool) Column {
	return newColumn(name, arrow.PrimitiveTypes.Int64, len(values), valid, arrow.GetBytes(values))
}

// Times makes a column of UTC timestamps, and keeps unixMicros.
func Times(name string, unixMicros []int64, valid []bool) Column {
	return newColumn(name, arrow.FixedWidthTypes.Timestamp_us, len(unixMicros), valid, arrow.GetBytes(unixMicros))
}

// Bools makes a column of true and false.
func Bools(name string, values, valid []bool) Column {
	return newColumn(name, arrow.FixedWidthTypes.Boolean, len(values), valid, packBits(values))
}

// Strings makes a text column.
func Strings(name string, values []string, valid []bool) Column {
	total := 0
	for _, value := range values {
		total += len(value)
	}
	var typ arrow.DataType = arrow.BinaryTypes.String
	if total > math.MaxInt32 {
		typ = arrow.BinaryTypes.LargeString
	}
	return newColumn(name, typ, len(values), valid, packStrings(values, total, width(typ))...)
}

// Words makes a text column without nulls whose row i is words[picks[i]]. It needs no string for each row.
func Words[T ~uint8](name string, words []string, picks []T) Column {
	offsets, total := make([]int32, len(picks)+1), 0
	for i, pick := range picks {
		total += len(words[pick])
		offsets[i+1] = int32(total)
	}
	if total > math.MaxInt32 {
		values := make([]string, len(picks))
		for i, pick := range picks {
			values[i] = words[pick]
		}
		return Strings(name, values, nil)
	}
	text := make([]byte, 0, total)
	for _, pick := range picks {
		text = append(text, words[pick]...)
	}
	return newColumn(name, arrow.BinaryTypes.String, len(picks), nil, arrow.GetBytes(offsets), text)
}

// Structs makes a column of rows with the given members, which have one value for each entry of valid.
func Structs(name string, members []Column, valid []bool) (Column, error) {
	if slices.ContainsFunc(members, func(c Column) bool { return c.Len() != len(valid) }) {
		return Column{}, fmt.Errorf("the members of column %q do not all have %d values", name, len(valid))
	}
	return newNested(name, arrow.StructOf((&Batch{stored: members}).fields()...), members, len(valid), valid)
}

// Lists makes a column of lists, of which list i has the items from offsets[i] up to offsets[i+1].
// With asMap, the items must be structs of a key and a value, and the column is of maps.
func Lists(name string, items Column, offsets []int32, valid []bool, asMap bool) (Column, error) {
	if len(offsets) == 0 || offsets[0] < 0 || !slices.IsSorted(offsets) || int(offsets[len(offsets)-1]) > items.Len() {
		return Column{}, fmt.Errorf("the offsets of column %q are out of order or out of range", name)
	}
	var typ arrow.DataType = arrow.ListOfField((&Batch{stored: []Column{items}}).fields()[0])
	if pair, ok := items.dataType().(*arrow.StructType); asMap && ok && pair.NumFields() == 2 {
		typ = arrow.MapOf(pair.Field(0).Type, pair.Field(1).Type)
	} else if asMap {
		return Column{}, fmt.Errorf("the items of column %q are not pairs", name)
	}
	return newNested(name, typ, []Column{items}, len(offsets)-1, valid, arrow.GetBytes(offsets))
}

func newNested(name string, typ arrow.DataType, parts []Column, rows int, valid []bool, buffers ...[]byte) (Column, error) {
	children := make([]arrow.ArrayData, len(parts))
	for i, f := range fieldsIn(typ) {
		child, err := concat(f.Type, []rowRange{parts[i].values})
		if err != nil {
			return Column{}, err
		}
		children[i] = child.Data()
	}
	data := validData(name, typ, rows, valid, children, buffers)
	if err := checkMap(data); err != nil {
		return Column{}, err
	}
	return Column{name: name, values: allRows(newArray(data))}, nil
}

func newColumn(name string, typ arrow.DataType, rows int, valid []bool, buffers ...[]byte) Column {
	return Column{name: name, values: allRows(array.MakeFromData(validData(name, typ, rows, valid, nil, buffers)))}
}

func validData(name string, typ arrow.DataType, rows int, valid []bool, children []arrow.ArrayData, buffers [][]byte) *array.Data {
	if valid != nil && len(valid) != rows {
		panic(fmt.Sprintf("codec: column %q has %d values but %d validity flags", name, rows, len(valid)))
	}
	bitmap := packBits(valid)
	nulls := len(valid) - bitutil.CountSetBits(bitmap, 0, len(valid))
	return newData(typ, rows, nulls, children, append([][]byte{bitmap}, buffers...)...)
}

func packBits(flags []bool) []byte {
	bits := make([]byte, (len(flags)+7)/8)
	for i, set := range flags {
		if set {
			bitutil.SetBit(bits, i)
		}
	}
	return bits
}

// packStrings returns offsets of width bytes, and then the text, which has total bytes.
func packStrings[T string | []byte](values []T, total, width int) [][]byte {
	if width == 4 {
		return packStringsAs[int32](values, total)
	}
	return packStringsAs[int64](values, total)
}

func packStringsAs[O int32 | int64, T string | []byte](values []T, total int) [][]byte {
	offsets, text := make([]O, len(values)+1), make([]byte, 0, total)
	for i, value := range values {
		text = append(text, value...)
		offsets[i+1] = O(len(text))
	}
	return [][]byte{arrow.GetBytes(offsets), text}
}

// packInts stores each value in width bytes.
func packInts(values []int64, width int) []byte {
	switch width {
	case 1:
		return narrow[int8](values)
	case 2:
		return narrow[int16](values)
	case 4:
		return narrow[int32](values)
	}
	return arrow.GetBytes(values)
}

func narrow[T int8 | int16 | int32](values []int64) []byte {
	out := make([]T, len(values))
	for i, x := range values {
		out[i] = T(x)
	}
	return arrow.GetBytes(out)
}
