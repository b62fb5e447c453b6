package codec

import (
	"fmt"
	"math"

	"github.com/apache/arrow/go/v17/arrow"
)

// Floats makes a float64 column in which NaN is null. It keeps values, so the
// caller must not change them afterwards.
func Floats(name string, values []float64) Column {
	v := vector{typ: arrow.PrimitiveTypes.Float64, length: len(values), data: bytesOf(values)}
	for _, x := range values {
		if math.IsNaN(x) {
			v.valid = make([]byte, bitmapBytes(len(values)))
			for i, x := range values {
				if !math.IsNaN(x) {
					setBit(v.valid, i)
				}
			}
			break
		}
	}
	return Column{name: name, values: v}
}

// Ints makes an int64 column, and keeps values. Here and in the other
// constructors, valid is nil or has one entry for each value, false for a null.
func Ints(name string, values []int64, valid []bool) Column {
	return newColumn(name, vector{typ: arrow.PrimitiveTypes.Int64, length: len(values), data: bytesOf(values)}, valid)
}

// Times makes a column of UTC timestamps, and keeps unixMicros.
func Times(name string, unixMicros []int64, valid []bool) Column {
	return newColumn(name, vector{typ: arrow.FixedWidthTypes.Timestamp_us, length: len(unixMicros), data: bytesOf(unixMicros)}, valid)
}

// Bools makes a column of true and false.
func Bools(name string, values, valid []bool) Column {
	return newColumn(name, vector{typ: arrow.FixedWidthTypes.Boolean, length: len(values), data: packBits(values)}, valid)
}

// Strings makes a text column.
func Strings(name string, values []string, valid []bool) Column {
	total := 0
	for _, s := range values {
		total += len(s)
	}
	var typ arrow.DataType = arrow.BinaryTypes.String
	if total > math.MaxInt32 {
		typ = arrow.BinaryTypes.LargeString
	}
	w := width(typ)
	offsets, text := newBuffer((len(values)+1)*w), make([]byte, 0, total)
	for i, s := range values {
		text = append(text, s...)
		putInt(offsets, w, i+1, len(text))
	}
	return newColumn(name, vector{typ: typ, length: len(values), data: offsets, extra: [][]byte{text}}, valid)
}

func newColumn(name string, v vector, valid []bool) Column {
	if valid != nil {
		if len(valid) != v.length {
			panic(fmt.Sprintf("codec: column %q has %d values but %d validity flags", name, v.length, len(valid)))
		}
		v.valid = packBits(valid)
	}
	return Column{name: name, values: v}
}

func packBits(flags []bool) []byte {
	bits := make([]byte, bitmapBytes(len(flags)))
	for i, set := range flags {
		if set {
			setBit(bits, i)
		}
	}
	return bits
}

// newBuffer returns zeroed bytes that are aligned for any number.
func newBuffer(size int) []byte { return bytesOf(make([]uint64, (size+7)/8))[:size] }
