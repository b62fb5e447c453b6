package codec

import (
	"math"

	"github.com/apache/arrow/go/v17/arrow"
)

// gatherNested fills in a nested vector's own buffers, then gathers the ranges
// that they need from each child.
func gatherNested(out vector, parts []rowRange) (vector, error) {
	fields := out.typ.(arrow.NestedType).Fields()
	needed := make([][]rowRange, len(fields))
	var err error
	switch out.typ.ID() {
	case arrow.LIST, arrow.LARGE_LIST, arrow.MAP:
		needed[0], err = gatherOffsets(&out, parts)
		for i, covered := range needed[0] {
			needed[0][i].vector = &covered.children[0]
		}
	case arrow.LIST_VIEW, arrow.LARGE_LIST_VIEW:
		needed[0], err = gatherListViews(&out, parts)
	case arrow.FIXED_SIZE_LIST:
		needed[0] = childRanges(parts, 0, int(out.typ.(*arrow.FixedSizeListType).Len()))
	case arrow.SPARSE_UNION:
		out.data = gatherUnionCodes(&out, parts)
		fallthrough
	case arrow.STRUCT:
		for f := range fields {
			needed[f] = childRanges(parts, f, 1)
		}
	case arrow.DENSE_UNION:
		out.data = gatherUnionCodes(&out, parts)
		err = gatherDenseUnion(&out, parts, needed)
	case arrow.RUN_END_ENCODED:
		err = gatherRuns(&out, parts, needed)
	}
	out.children = make([]vector, len(fields))
	for f := 0; f < len(fields) && err == nil; f++ {
		out.children[f], err = gather(fields[f].Type, needed[f])
	}
	return out, err
}

// childRanges maps rows to a child that has perRow values for each.
func childRanges(parts []rowRange, child, perRow int) []rowRange {
	ranges := make([]rowRange, len(parts))
	for i, p := range parts {
		ranges[i] = rowRange{nil, 0, p.rows() * perRow}
		if p.vector != nil {
			ranges[i] = rowRange{&p.children[child], (p.offset + p.from) * perRow, (p.offset + p.to) * perRow}
		}
	}
	return ranges
}

// noRows is a range of v that cover can grow.
func noRows(v *vector) rowRange { return rowRange{v, math.MaxInt, 0} }

func (r *rowRange) cover(from, to int) {
	if from < to {
		r.from, r.to = min(r.from, from), max(r.to, to)
	}
}

// gatherListViews keeps one range of items for each part, so that lists which
// overlap go on sharing their items.
func gatherListViews(out *vector, parts []rowRange) (items []rowRange, err error) {
	w := width(out.typ)
	out.data, out.extra = newBuffer(out.length*w), [][]byte{newBuffer(out.length * w)}
	at, end := 0, 0
	for _, p := range parts {
		if p.vector != nil {
			used := noRows(&p.children[0])
			for i := p.from; i < p.to; i++ {
				used.cover(p.span(i))
			}
			for i := p.from; i < p.to; i++ {
				if from, to := p.span(i); from < to {
					putInt(out.data, w, at+i-p.from, end+from-used.from)
					putInt(out.extra[0], w, at+i-p.from, to-from)
				}
			}
			if end += max(used.rows(), 0); !fits(end, w) {
				return nil, errOverflow
			}
			items = appendRange(items, used)
		}
		at += p.rows()
	}
	return items, nil
}

// gatherUnionCodes makes a missing row a null of the union's first member.
func gatherUnionCodes(out *vector, parts []rowRange) []byte {
	codes := make([]byte, out.length)
	for i := range codes {
		codes[i] = byte(out.typ.(arrow.UnionType).TypeCodes()[0])
	}
	eachValue(parts, func(at int, v *vector, row int) { codes[at] = v.data[v.offset+row] })
	return codes
}

func gatherDenseUnion(out *vector, parts []rowRange, needed [][]rowRange) error {
	offsets, ends := make([]int32, 0, out.length), make([]int, len(needed))
	used := make([]rowRange, len(needed))
	for _, p := range parts {
		if p.vector == nil {
			for range p.rows() {
				offsets = append(offsets, int32(ends[0]))
				ends[0]++
			}
			needed[0] = appendRange(needed[0], p)
			continue
		}
		for child := range used {
			used[child] = noRows(&p.children[child])
		}
		for i := p.from; i < p.to; i++ {
			child, row := p.member(i)
			used[child].cover(row, row+1)
		}
		for i := p.from; i < p.to; i++ {
			child, row := p.member(i)
			offsets = append(offsets, int32(ends[child]+row-used[child].from))
		}
		for child, r := range used {
			if ends[child] += max(r.rows(), 0); !fits(ends[child], 4) {
				return errOverflow
			}
			needed[child] = appendRange(needed[child], r)
		}
	}
	out.extra = [][]byte{bytesOf(offsets)}
	return nil
}

func gatherRuns(out *vector, parts []rowRange, needed [][]rowRange) error {
	endType := out.typ.(*arrow.RunEndEncodedType).RunEnds()
	w := width(endType)
	if !fits(out.length, w) {
		return errOverflow
	}
	var ends []int
	at := 0
	for _, p := range parts {
		values := rowRange{nil, 0, 1}
		if p.vector != nil {
			values = rowRange{&p.children[1], p.run(p.from), p.run(p.to-1) + 1}
			for run := values.from; run < values.to-1; run++ {
				ends = append(ends, at+int(p.children[0].signed(run))-p.offset-p.from)
			}
		}
		at += p.rows()
		ends, needed[1] = append(ends, at), appendRange(needed[1], values)
	}
	packed := &vector{typ: endType, length: len(ends), data: newBuffer(len(ends) * w)}
	for i, end := range ends {
		putInt(packed.data, w, i, end)
	}
	needed[0] = []rowRange{allRows(packed)}
	return nil
}
