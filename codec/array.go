package codec

import (
	"unsafe"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/bitutil"
	"github.com/apache/arrow/go/v17/arrow/memory"
)

// rowRange is rows [from, to) of an array, or that many nulls if the array is nil.
// It costs no allocation, whereas a slice of an Arrow array costs two.
type rowRange struct {
	array    arrow.Array
	from, to int
}

func allRows(a arrow.Array) rowRange { return rowRange{a, 0, a.Len()} }
func (r rowRange) rows() int         { return r.to - r.from }
func (r rowRange) isNulls() bool     { return r.array == nil }

// hasNulls avoids Arrow's NullN, which stores its count without a lock.
func (r rowRange) hasNulls() bool {
	bitmap := r.array.NullBitmapBytes()
	return len(bitmap) > 0 && r.rows() > 0 && bitutil.CountSetBits(bitmap, r.array.Data().Offset()+r.from, r.rows()) < r.rows()
}

// isWhole reports whether the array can stand for the range, even in Arrow's writer.
func (r rowRange) isWhole() bool {
	return r.array != nil && r.rows() == r.array.Len() && r.array.Data().NullN() != array.UnknownNullCount
}

// newData wraps buffers without copying them. The first is the validity bitmap.
// No array is ever released: the garbage collector frees it.
func newData(typ arrow.DataType, rows, nulls int, children []arrow.ArrayData, buffers ...[]byte) *array.Data {
	wrapped := make([]*memory.Buffer, len(buffers))
	for i, b := range buffers {
		if i > 0 || nulls > 0 {
			wrapped[i] = memory.NewBufferBytes(b)
		}
	}
	return array.NewData(typ, rows, wrapped, children, nulls, 0)
}

// newArray returns an array that goroutines can share.
func newArray(data arrow.ArrayData) arrow.Array {
	a := array.MakeFromData(data)
	loadDictionaries(a)
	return a
}

// loadDictionaries does now what Arrow does on first use, without a lock.
func loadDictionaries(a arrow.Array) {
	for _, child := range childrenOf(a) {
		loadDictionaries(child)
	}
}

// childrenOf returns the arrays nested in a, or the values of its dictionary.
func childrenOf(a arrow.Array) []arrow.Array {
	var children []arrow.Array
	switch a := a.(type) {
	case *array.Dictionary:
		return []arrow.Array{a.Dictionary()}
	case *array.RunEndEncoded:
		return []arrow.Array{a.RunEndsArr(), a.Values()}
	case array.ListLike:
		return []arrow.Array{a.ListValues()}
	case interface{ Field(int) arrow.Array }:
		for i := range a.(arrow.Array).Data().Children() {
			children = append(children, a.Field(i))
		}
	}
	return children
}

// resolve follows dictionaries, runs and unions to the array and row that hold
// row i's value. The array is nil for a null.
func resolve(a arrow.Array, i int) (arrow.Array, int) {
	for !a.IsNull(i) {
		switch typed := a.(type) {
		case *array.Null:
			return nil, 0
		case *array.Dictionary:
			a, i = typed.Dictionary(), typed.GetValueIndex(i)
		case *array.RunEndEncoded:
			a, i = typed.Values(), typed.GetPhysicalIndex(i)
		case *array.SparseUnion:
			a = typed.Field(typed.ChildID(i))
		case *array.DenseUnion:
			a, i = typed.Field(typed.ChildID(i)), int(typed.ValueOffset(i))
		default:
			return a, i
		}
	}
	return nil, 0
}

// bytesAt returns row i of a string, binary or fixed-width array.
func bytesAt(a arrow.Array, i int) []byte {
	switch a := a.(type) {
	case interface{ Value(int) string }:
		text := a.Value(i)
		return unsafe.Slice(unsafe.StringData(text), len(text))
	case interface{ Value(int) []byte }:
		return a.Value(i)
	}
	return fixedBytes(rowRange{a, i, i + 1})
}

func fixedBytes(r rowRange) []byte {
	data, size := r.array.Data(), width(r.array.DataType())
	return data.Buffers()[1].Bytes()[(data.Offset()+r.from)*size:][:r.rows()*size]
}

// intAt returns row i of an array that stores integers. A uint64 keeps its bits.
func intAt(a arrow.Array, i int) int64 {
	value := fixedBytes(rowRange{a, i, i + 1})
	if arrow.IsUnsignedInteger(a.DataType().ID()) {
		return signedAt(value, len(value), 0) & int64(^uint64(0)>>(64-8*len(value)))
	}
	return signedAt(value, len(value), 0)
}

func signedAt(b []byte, width, i int) int64 {
	switch width {
	case 1:
		return int64(int8(b[i]))
	case 2:
		return int64(arrow.GetData[int16](b)[i])
	case 4:
		return int64(arrow.GetData[int32](b)[i])
	}
	return arrow.GetData[int64](b)[i]
}
