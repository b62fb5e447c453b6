package codec

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/bitutil"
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
	columns, parts := slices.Clone(batches[0].columns), make([]rowRange, len(filled))
	for i := range columns {
		for j, b := range filled {
			parts[j] = allRows(&b.columns[i].values)
		}
		typ := columns[i].values.typ
		joined, err := gather(typ, parts)
		if d, ok := typ.(*arrow.DictionaryType); ok && errors.Is(err, errOverflow) {
			joined, err = gather(&arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int32, ValueType: d.ValueType, Ordered: d.Ordered}, parts)
		}
		if err != nil {
			return nil, fmt.Errorf("column %q: %w", columns[i].name, err)
		}
		columns[i].values = joined
	}
	return &Batch{columns: columns}, nil
}

var errOverflow = errors.New("its values outgrow the offsets or indices of its type; use a wider type or smaller batches")

// rowRange is rows [from, to) of a vector, or that many nulls if there is none.
type rowRange struct {
	*vector
	from, to int
}

func allRows(v *vector) rowRange { return rowRange{v, 0, v.length} }
func (r rowRange) rows() int     { return r.to - r.from }

// appendRange skips an empty range, and joins one that continues the last.
func appendRange(ranges []rowRange, r rowRange) []rowRange {
	if r.rows() <= 0 {
		return ranges
	}
	if n := len(ranges) - 1; n >= 0 && ranges[n].vector == r.vector && (r.vector == nil || ranges[n].to == r.from) {
		ranges[n].to += r.rows()
		return ranges
	}
	return append(ranges, r)
}

// fits reports whether n can be stored in a signed integer of width bytes.
func fits(n, width int) bool { return int64(n) <= math.MaxInt64>>(64-8*width) }

// gather joins ranges into a vector that has no offset and holds nothing that its
// rows do not need, ready to be written. One range of plain numbers is not copied.
// Where typ has plain values and the ranges have a dictionary, it is looked up.
func gather(typ arrow.DataType, parts []rowRange) (vector, error) {
	if slices.ContainsFunc(parts, func(p rowRange) bool { return p.rows() == 0 || needsLookup(typ, p) }) {
		parts = lookUp(typ, parts)
	}
	out := vector{typ: typ}
	for _, p := range parts {
		out.length += p.rows()
	}
	if hasBitmap(typ) {
		out.valid = gatherValidity(parts, out.length)
	}
	var err error
	switch typ.ID() {
	case arrow.NULL:
	case arrow.BOOL:
		out.data = gatherBools(parts, out.length)
	case arrow.STRING, arrow.BINARY, arrow.LARGE_STRING, arrow.LARGE_BINARY:
		err = gatherStrings(&out, parts)
	case arrow.STRING_VIEW, arrow.BINARY_VIEW:
		gatherStringViews(&out, parts)
	case arrow.DICTIONARY:
		err = gatherDictionary(&out, parts)
	default:
		if _, nested := typ.(arrow.NestedType); nested {
			return gatherNested(out, parts)
		}
		out.data = gatherFixed(parts, width(typ))
	}
	return out, err
}

func needsLookup(typ arrow.DataType, p rowRange) bool {
	return p.vector != nil && p.typ.ID() == arrow.DICTIONARY && typ.ID() != arrow.DICTIONARY
}

// lookUp replaces indices by the values they stand for, and drops empty ranges.
func lookUp(typ arrow.DataType, parts []rowRange) (values []rowRange) {
	for _, p := range parts {
		if !needsLookup(typ, p) {
			values = appendRange(values, p)
			continue
		}
		for i := p.from; i < p.to; i++ {
			if p.masked(i) {
				values = appendRange(values, rowRange{nil, 0, 1})
			} else {
				values = appendRange(values, rowRange{&p.children[0], p.index(i), p.index(i) + 1})
			}
		}
	}
	return values
}

// eachValue visits the rows that no bitmap masks, with their places in the result.
func eachValue(parts []rowRange, visit func(at int, v *vector, row int)) {
	at := 0
	for _, p := range parts {
		for i := p.from; i < p.to && p.vector != nil; i++ {
			if !p.masked(i) {
				visit(at+i-p.from, p.vector, i)
			}
		}
		at += p.rows()
	}
}

func gatherValidity(parts []rowRange, rows int) []byte {
	if !slices.ContainsFunc(parts, func(p rowRange) bool { return p.vector == nil || p.valid != nil }) {
		return nil
	}
	bits, at := make([]byte, bitmapBytes(rows)), 0
	for _, p := range parts {
		switch {
		case p.vector == nil:
		case p.valid == nil:
			bitutil.SetBitsTo(bits, int64(at), int64(p.rows()), true)
		default:
			bitutil.CopyBitmap(p.valid, p.offset+p.from, p.rows(), bits, at)
		}
		at += p.rows()
	}
	if bitutil.CountSetBits(bits, 0, rows) == rows {
		return nil
	}
	return bits
}

func gatherBools(parts []rowRange, rows int) []byte {
	bits := make([]byte, bitmapBytes(rows))
	eachValue(parts, func(at int, v *vector, row int) {
		if bit(v.data, v.offset+row) {
			setBit(bits, at)
		}
	})
	return bits
}

func gatherFixed(parts []rowRange, w int) []byte {
	piece := func(p rowRange) []byte {
		if p.vector == nil {
			return newBuffer(p.rows() * w)
		}
		return p.data[(p.offset+p.from)*w:][:p.rows()*w]
	}
	if len(parts) == 1 {
		return piece(parts[0])
	}
	pieces := make([][]byte, len(parts))
	for i, p := range parts {
		pieces[i] = piece(p)
	}
	return bytes.Join(pieces, nil)
}

// gatherOffsets fills in the offsets of strings or lists, and returns the ranges
// of bytes or items that they cover.
func gatherOffsets(out *vector, parts []rowRange) (covered []rowRange, err error) {
	w := width(out.typ)
	out.data = newBuffer((out.length + 1) * w)
	at, end := 0, 0
	for _, p := range parts {
		first, last := 0, 0
		if p.vector != nil {
			first, _ = p.span(p.from)
		}
		for i := p.from; i < p.to; i++ {
			if p.vector != nil {
				last = int(signedAt(p.data, w, p.offset+i+1))
			}
			at++
			putInt(out.data, w, at, end+last-first)
		}
		if end += last - first; !fits(end, w) {
			return nil, errOverflow
		}
		covered = appendRange(covered, rowRange{p.vector, first, last})
	}
	return covered, nil
}

func gatherStrings(out *vector, parts []rowRange) error {
	covered, err := gatherOffsets(out, parts)
	pieces := make([][]byte, len(covered))
	for i, c := range covered {
		pieces[i] = c.extra[0][c.from:c.to]
	}
	if out.extra = pieces; len(pieces) != 1 {
		out.extra = [][]byte{bytes.Join(pieces, nil)}
	}
	return err
}

func gatherStringViews(out *vector, parts []rowRange) {
	out.data = newBuffer(out.length * viewBytes)
	eachValue(parts, func(at int, v *vector, row int) {
		text, header := v.bytes(row), out.data[at*viewBytes:][:viewBytes]
		words := view[int32](header)
		words[0] = int32(len(text))
		copy(header[4:], text)
		if len(text) <= viewInline {
			return
		}
		last := len(out.extra) - 1
		if last < 0 || !fits(len(out.extra[last])+len(text), 4) {
			out.extra, last = append(out.extra, nil), last+1
		}
		words[2], words[3] = int32(last), int32(len(out.extra[last]))
		out.extra[last] = append(out.extra[last], text...)
	})
}
