package codec

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/bitutil"
	"github.com/apache/arrow/go/v17/arrow/memory"
)

// Concat joins at least one batch with the same column names and types. If only
// one has rows, it is not copied. A dictionary column whose values together
// outgrow its index type gets 32-bit indices.
func Concat(batches ...*Batch) (*Batch, error) {
	if len(batches) == 0 {
		return nil, errors.New("there are no batches to join")
	}
	var filled []*Batch
	for _, b := range batches {
		if err := sameColumns(batches[0], b); err != nil {
			return nil, err
		}
		if b.Rows() > 0 {
			filled = append(filled, b)
		}
	}
	switch len(filled) {
	case 0:
		return batches[0], nil
	case 1:
		return filled[0], nil
	}
	columns, parts := slices.Clone(batches[0].columns()), make([]rowRange, len(filled))
	for i := range columns {
		for j, b := range filled {
			parts[j] = b.columns()[i].values
		}
		typ := columns[i].dataType()
		joined, err := concat(typ, parts)
		if d, ok := typ.(*arrow.DictionaryType); ok && errors.Is(err, errOverflow) {
			joined, err = concat(&arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int32, ValueType: d.ValueType, Ordered: d.Ordered}, parts)
		}
		if err != nil {
			return nil, fmt.Errorf("column %q: %w", columns[i].name, err)
		}
		columns[i].values = allRows(joined)
	}
	return &Batch{stored: columns}, nil
}

var errOverflow = errors.New("its values outgrow the offsets or indices of its type; use a wider type or smaller batches")

// fits reports whether n can be stored in a signed integer of width bytes.
func fits(n, width int) bool { return int64(n) <= math.MaxInt64>>(64-8*width) }

// concat joins ranges into an array that starts at offset 0 and holds nothing
// that its rows do not need, because Arrow's writer miswrites or bloats others.
// Where typ has plain values and the ranges have a dictionary, it is looked up.
func concat(typ arrow.DataType, parts []rowRange) (arrow.Array, error) {
	if slices.ContainsFunc(parts, func(p rowRange) bool { return p.rows() == 0 || needsLookup(typ, p) }) {
		parts = lookUp(typ, parts)
	}
	rows := 0
	for _, p := range parts {
		rows += p.rows()
	}
	switch typ := typ.(type) {
	case *arrow.NullType:
		return array.NewNull(rows), nil
	case *arrow.DictionaryType:
		return concatDictionaries(typ, parts, rows)
	case *arrow.RunEndEncodedType:
		return concatRuns(typ, parts, rows)
	case arrow.NestedType:
		return concatNested(typ, parts, rows)
	case arrow.BinaryViewDataType:
		return copyStrings(typ, parts, rows)
	case arrow.BinaryDataType:
		return concatStrings(typ, parts, rows)
	}
	if len(parts) == 1 && parts[0].isWhole() {
		return parts[0].array, nil
	}
	bitmap, nulls := concatValidity(parts, rows)
	return array.MakeFromData(newData(typ, rows, nulls, nil, bitmap, concatValues(typ, parts, rows))), nil
}

// concatValues joins values of a fixed width, and does not copy a single range.
// Arrow's Concatenate always copies, and is five times slower for short parts.
func concatValues(typ arrow.DataType, parts []rowRange, rows int) []byte {
	if typ.ID() == arrow.BOOL {
		flags := make([]bool, rows)
		eachValue(parts, func(at int, a arrow.Array, row int) { flags[at] = a.(*array.Boolean).Value(row) })
		return packBits(flags)
	}
	pieces := make([][]byte, 0, 4)
	for _, p := range parts {
		if p.isNulls() {
			pieces = append(pieces, alignedBytes(p.rows()*width(typ)))
		} else {
			pieces = append(pieces, fixedBytes(p))
		}
	}
	if len(pieces) == 1 {
		return pieces[0]
	}
	return bytes.Join(pieces, nil)
}

func concatStrings(typ arrow.DataType, parts []rowRange, rows int) (arrow.Array, error) {
	if len(parts) == 1 && parts[0].isWhole() && parts[0].array.(array.BinaryLike).ValueOffset64(0) == 0 {
		return parts[0].array, nil
	}
	const shortPart = 16
	if rows <= shortPart*len(parts) || slices.ContainsFunc(parts, rowRange.isNulls) {
		return copyStrings(typ, parts, rows)
	}
	arrays := make([]arrow.Array, len(parts))
	for i, p := range parts {
		arrays[i] = array.NewSlice(p.array, int64(p.from), int64(p.to))
	}
	joined, err := array.Concatenate(arrays, memory.NewGoAllocator())
	if err != nil {
		return nil, errOverflow // the only way that strings of one type can fail
	}
	joined.NullN() // Arrow counts on first use, without a lock
	return joined, nil
}

// appendRange skips an empty range, and extends the last if r continues it.
func appendRange(ranges []rowRange, r rowRange) []rowRange {
	if r.rows() <= 0 {
		return ranges
	}
	last := len(ranges) - 1
	if last >= 0 && ranges[last].array == r.array && (r.isNulls() || ranges[last].to == r.from) {
		ranges[last].to += r.rows()
		return ranges
	}
	return append(ranges, r)
}

func concatValidity(parts []rowRange, rows int) (bitmap []byte, nulls int) {
	if !slices.ContainsFunc(parts, func(p rowRange) bool { return p.isNulls() || p.hasNulls() }) {
		return nil, 0
	}
	bitmap = make([]byte, (rows+7)/8)
	at := 0
	for _, p := range parts {
		switch {
		case p.isNulls():
		case !p.hasNulls():
			bitutil.SetBitsTo(bitmap, int64(at), int64(p.rows()), true)
		default:
			bitutil.CopyBitmap(p.array.NullBitmapBytes(), p.array.Data().Offset()+p.from, p.rows(), bitmap, at)
		}
		at += p.rows()
	}
	return bitmap, rows - bitutil.CountSetBits(bitmap, 0, rows)
}

// eachValue visits the rows that are not null, with their places in the result.
func eachValue(parts []rowRange, visit func(at int, a arrow.Array, row int)) {
	at := 0
	for _, p := range parts {
		for i := p.from; i < p.to && !p.isNulls(); i++ {
			if p.array.IsValid(i) {
				visit(at+i-p.from, p.array, i)
			}
		}
		at += p.rows()
	}
}

// copyStrings joins strings one by one, which leaves unused bytes behind.
func copyStrings(typ arrow.DataType, parts []rowRange, rows int) (arrow.Array, error) {
	values, total := make([][]byte, rows), 0
	eachValue(parts, func(at int, a arrow.Array, row int) {
		values[at] = bytesAt(a, row)
		total += len(values[at])
	})
	bitmap, nulls := concatValidity(parts, rows)
	if _, views := typ.(arrow.BinaryViewDataType); views {
		return array.MakeFromData(newData(typ, rows, nulls, nil, append([][]byte{bitmap}, packViews(values)...)...)), nil
	}
	if !fits(total, width(typ)) {
		return nil, errOverflow
	}
	return array.MakeFromData(newData(typ, rows, nulls, nil, append([][]byte{bitmap}, packStrings(values, total, width(typ))...)...)), nil
}

// packViews returns the views, and then the buffers that they point into.
func packViews(values [][]byte) [][]byte {
	views := make([]arrow.ViewHeader, len(values))
	buffers := [][]byte{arrow.GetBytes(views)}
	for i, value := range values {
		views[i].SetBytes(value)
		if views[i].IsInline() {
			continue
		}
		if len(buffers) == 1 || !fits(len(buffers[len(buffers)-1])+len(value), 4) {
			buffers = append(buffers, nil)
		}
		last := len(buffers) - 1
		views[i].SetIndexOffset(int32(last-1), int32(len(buffers[last])))
		buffers[last] = append(buffers[last], value...)
	}
	return buffers
}
