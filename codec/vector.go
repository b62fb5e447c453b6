package codec

import (
	"sort"
	"unsafe"

	"github.com/apache/arrow/go/v17/arrow"
)

// vector is a view of values in Arrow's memory layout. Whoever makes one has
// checked every length, offset and index, so its methods check nothing.
//
// Arrow's own arrays are not used: they count nulls lazily, which is a data
// race, and their reference counts are a cost at 60,000 columns.
type vector struct {
	typ      arrow.DataType
	offset   int // rows to skip in every buffer
	length   int
	valid    []byte   // one bit a row; nil when no row is null
	data     []byte   // values, offsets, views, dictionary indices or union codes
	extra    [][]byte // string bytes, list-view sizes or dense-union offsets
	children []vector // for a dictionary, its values
}

func (v vector) slice(from, to int) vector {
	v.offset += from
	v.length = to - from
	return v
}

type number interface {
	~int8 | ~int16 | ~int32 | ~int64 | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~float32 | ~float64
}

// view reads aligned bytes as numbers, without copying.
func view[T number](b []byte) []T {
	size := int(unsafe.Sizeof(T(0)))
	if len(b) < size {
		return nil
	}
	return unsafe.Slice((*T)(unsafe.Pointer(&b[0])), len(b)/size)
}

func bytesOf[T number](values []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), len(values)*int(unsafe.Sizeof(T(0))))
}

func bit(bits []byte, i int) bool { return bits[i>>3]>>(i&7)&1 != 0 }
func setBit(bits []byte, i int)   { bits[i>>3] |= 1 << (i & 7) }
func bitmapBytes(rows int) int    { return (rows + 7) / 8 }

// width is the size in bytes of one entry of a vector's data buffer, or 0 if
// that buffer is absent or holds bits.
func width(t arrow.DataType) int {
	switch t.ID() {
	case arrow.SPARSE_UNION, arrow.DENSE_UNION:
		return 1
	case arrow.STRING, arrow.BINARY, arrow.LIST, arrow.MAP, arrow.LIST_VIEW:
		return 4
	case arrow.LARGE_STRING, arrow.LARGE_BINARY, arrow.LARGE_LIST, arrow.LARGE_LIST_VIEW:
		return 8
	case arrow.STRING_VIEW, arrow.BINARY_VIEW:
		return viewBytes
	}
	if fixed, ok := t.(arrow.FixedWidthDataType); ok {
		return fixed.BitWidth() / 8
	}
	return 0
}

// A string view holds a length, then the bytes if they fit, or else a 4-byte
// prefix, a buffer number and an offset.
const (
	viewBytes  = 16
	viewInline = 12
)

func signedAt(b []byte, width, i int) int64 {
	switch width {
	case 1:
		return int64(int8(b[i]))
	case 2:
		return int64(view[int16](b)[i])
	case 4:
		return int64(view[int32](b)[i])
	}
	return view[int64](b)[i]
}

func putInt(b []byte, width, i, value int) {
	switch width {
	case 1:
		b[i] = byte(value)
	case 2:
		view[int16](b)[i] = int16(value)
	case 4:
		view[int32](b)[i] = int32(value)
	default:
		view[int64](b)[i] = int64(value)
	}
}

func (v *vector) signed(i int) int64 { return signedAt(v.data, width(v.typ), v.offset+i) }

func (v *vector) unsigned(i int) uint64 {
	w := width(v.typ)
	return uint64(signedAt(v.data, w, v.offset+i)) & (^uint64(0) >> (64 - 8*w))
}

// masked reports whether the vector's own bitmap marks row i as null.
func (v *vector) masked(i int) bool { return v.valid != nil && !bit(v.valid, v.offset+i) }

// index is row i's place in the dictionary.
func (v *vector) index(i int) int {
	if arrow.IsUnsignedInteger(v.typ.(*arrow.DictionaryType).IndexType.ID()) {
		return int(v.unsigned(i))
	}
	return int(v.signed(i))
}

// run is the number of the run that holds row i.
func (v *vector) run(i int) int {
	ends := &v.children[0]
	return sort.Search(ends.length, func(r int) bool { return ends.signed(r) > int64(v.offset+i) })
}

// member finds row i of a union in its children.
func (v *vector) member(i int) (child, row int) {
	child = v.typ.(arrow.UnionType).ChildIDs()[v.data[v.offset+i]]
	if v.typ.ID() == arrow.DENSE_UNION {
		return child, int(view[int32](v.extra[0])[v.offset+i])
	}
	return child, v.offset + i
}

// resolve follows dictionaries, runs and unions to the vector and row that hold
// row i's value. The vector is nil for a null.
func (v *vector) resolve(i int) (*vector, int) {
	for !v.masked(i) {
		switch v.typ.ID() {
		case arrow.NULL:
			return nil, 0
		case arrow.DICTIONARY:
			v, i = &v.children[0], v.index(i)
		case arrow.RUN_END_ENCODED:
			v, i = &v.children[1], v.run(i)
		case arrow.SPARSE_UNION, arrow.DENSE_UNION:
			child, row := v.member(i)
			v, i = &v.children[child], row
		default:
			return v, i
		}
	}
	return nil, 0
}

// span is the range of child rows, or of string bytes, that row i covers.
func (v *vector) span(i int) (from, to int) {
	i += v.offset
	switch v.typ.ID() {
	case arrow.FIXED_SIZE_LIST:
		size := int(v.typ.(*arrow.FixedSizeListType).Len())
		return i * size, (i + 1) * size
	case arrow.LIST_VIEW, arrow.LARGE_LIST_VIEW:
		w := width(v.typ)
		from = int(signedAt(v.data, w, i))
		return from, from + int(signedAt(v.extra[0], w, i))
	}
	w := width(v.typ)
	return int(signedAt(v.data, w, i)), int(signedAt(v.data, w, i+1))
}

// bytes returns row i of a string, binary or fixed-width vector.
func (v *vector) bytes(i int) []byte {
	switch v.typ.ID() {
	case arrow.STRING, arrow.BINARY, arrow.LARGE_STRING, arrow.LARGE_BINARY:
		from, to := v.span(i)
		return v.extra[0][from:to]
	case arrow.STRING_VIEW, arrow.BINARY_VIEW:
		header := v.data[(v.offset+i)*viewBytes:][:viewBytes]
		words := view[int32](header)
		if words[0] <= viewInline {
			return header[4:][:words[0]]
		}
		return v.extra[words[2]][words[3]:][:words[0]]
	}
	w := width(v.typ)
	return v.data[(v.offset+i)*w:][:w]
}
