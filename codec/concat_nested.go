package codec

import (
	"math"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
)

// concatNested joins lists, structs and unions, and then the rows that they need
// of each child. Arrow 17's Concatenate lacks unions, and misjoins the runs and
// dictionaries that a list or struct may hold.
func concatNested(typ arrow.NestedType, parts []rowRange, rows int) (arrow.Array, error) {
	n := nestedJoin{typ: typ, needed: make([][]rowRange, typ.NumFields()), lengths: make([]int, typ.NumFields())}
	for _, p := range parts {
		n.add(p)
	}
	children := make([]arrow.ArrayData, len(n.needed))
	for i, f := range typ.Fields() {
		if n.offsets != nil && !fits(n.lengths[i], max(4, width(typ))) {
			return nil, errOverflow
		}
		child, err := concat(f.Type, n.needed[i])
		if err != nil {
			return nil, err
		}
		children[i] = child.Data()
	}
	bitmap, nulls := concatValidity(parts, rows)
	buffers := [][]byte{bitmap}
	switch typ.ID() {
	case arrow.LIST, arrow.LARGE_LIST, arrow.MAP:
		buffers = append(buffers, packInts(append(n.offsets, int64(n.lengths[0])), width(typ)))
	case arrow.LIST_VIEW, arrow.LARGE_LIST_VIEW:
		buffers = append(buffers, packInts(n.offsets, width(typ)), packInts(n.sizes, width(typ)))
	case arrow.SPARSE_UNION:
		buffers, nulls = append(buffers, n.codes), 0
	case arrow.DENSE_UNION:
		buffers, nulls = append(buffers, n.codes, packInts(n.offsets, 4)), 0
	}
	data := newData(typ, rows, nulls, children, buffers...)
	if err := checkMap(data); err != nil {
		return nil, err
	}
	return newArray(data), nil
}

// nestedJoin collects the buffers of a nested array, and the ranges of its children.
type nestedJoin struct {
	typ            arrow.NestedType
	offsets, sizes []int64
	codes          []byte
	needed         [][]rowRange
	lengths        []int
}

func (n *nestedJoin) add(p rowRange) {
	// Each child gives one range, so that rows which share values go on sharing them.
	used := make([]rowRange, len(n.needed))
	for c, child := range childrenOf(p.array) {
		used[c].array = child
	}
	switch typ := n.typ.(type) {
	case *arrow.StructType, *arrow.SparseUnionType:
		for c := range used {
			used[c].from, used[c].to = p.from, p.to
		}
	case *arrow.FixedSizeListType:
		used[0].to = p.rows() * int(typ.Len())
		if !p.isNulls() {
			_, first, _ := n.locate(p, p.from)
			used[0].from, used[0].to = first, first+used[0].to
		}
	default:
		n.addOffsets(p, used)
	}
	if union, ok := n.typ.(arrow.UnionType); ok {
		for i := p.from; i < p.to; i++ {
			child, _, _ := n.locate(p, i)
			n.codes = append(n.codes, byte(union.TypeCodes()[child]))
		}
	}
	for c, r := range used {
		n.needed[c] = appendRange(n.needed[c], r)
		n.lengths[c] += max(r.rows(), 0)
	}
}

// addOffsets finds the ranges that p uses, and points its rows into them.
func (n *nestedJoin) addOffsets(p rowRange, used []rowRange) {
	for c := range used {
		used[c].from = math.MaxInt
	}
	for i := p.from; i < p.to; i++ {
		if c, from, to := n.locate(p, i); from < to {
			used[c].from, used[c].to = min(used[c].from, from), max(used[c].to, to)
		}
	}
	for i := p.from; i < p.to; i++ {
		c, from, to := n.locate(p, i)
		offset := max(0, min(from, used[c].to)-used[c].from) // an empty list may point anywhere
		n.offsets = append(n.offsets, int64(n.lengths[c]+offset))
		n.sizes = append(n.sizes, int64(to-from))
	}
}

// locate returns the child and its rows that row i refers to. A union has no nulls
// of its own, so a missing row becomes a null of its first member.
func (n *nestedJoin) locate(p rowRange, i int) (child, from, to int) {
	switch a := p.array.(type) {
	case array.ListLike:
		start, end := a.ValueOffsets(i)
		return 0, int(start), int(end)
	case *array.DenseUnion:
		return a.ChildID(i), int(a.ValueOffset(i)), int(a.ValueOffset(i)) + 1
	case *array.SparseUnion:
		return a.ChildID(i), i, i + 1
	}
	if arrow.IsUnion(n.typ.ID()) {
		return 0, i, i + 1
	}
	return 0, 0, 0
}

func concatRuns(typ *arrow.RunEndEncodedType, parts []rowRange, rows int) (arrow.Array, error) {
	size := width(typ.RunEnds())
	if !fits(rows, size) {
		return nil, errOverflow
	}
	var ends []int64
	var needed []rowRange
	at := 0
	for _, p := range parts {
		used := rowRange{nil, 0, 1}
		if a, ok := p.array.(*array.RunEndEncoded); ok {
			used = rowRange{a.Values(), a.GetPhysicalIndex(p.from), a.GetPhysicalIndex(p.to-1) + 1}
			for run := used.from; run < used.to-1; run++ {
				ends = append(ends, intAt(a.RunEndsArr(), run)+int64(at-a.Offset()-p.from))
			}
		}
		at += p.rows()
		ends = append(ends, int64(at))
		needed = appendRange(needed, used)
	}
	values, err := concat(typ.Encoded(), needed)
	if err != nil {
		return nil, err
	}
	children := []arrow.ArrayData{newData(typ.RunEnds(), len(ends), 0, nil, nil, packInts(ends, size)), values.Data()}
	return newArray(newData(typ, rows, 0, children, nil)), nil
}
