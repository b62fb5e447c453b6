package codec

import "github.com/apache/arrow/go/v17/arrow"

// validate checks everything that a freshly loaded vector's values point to. Its
// buffers are already known to be long enough, and its children to be valid.
func (l *loader) validate(v *vector) error {
	switch v.typ.ID() {
	case arrow.STRING, arrow.BINARY, arrow.LARGE_STRING, arrow.LARGE_BINARY:
		return checkOffsets(v, len(v.extra[0]))
	case arrow.LIST, arrow.LARGE_LIST, arrow.MAP:
		return checkOffsets(v, v.children[0].length)
	case arrow.LIST_VIEW, arrow.LARGE_LIST_VIEW:
		return checkListViews(v)
	case arrow.STRING_VIEW, arrow.BINARY_VIEW:
		shared, err := checkStringViews(v)
		if err != nil {
			return err
		}
		return l.reader.usage.expand(shared, l.reader.limits)
	case arrow.FIXED_SIZE_LIST:
		return checkChildren(v, int64(v.length)*int64(v.typ.(*arrow.FixedSizeListType).Len()))
	case arrow.STRUCT:
		return checkChildren(v, int64(v.length))
	case arrow.SPARSE_UNION, arrow.DENSE_UNION:
		return checkUnion(v)
	case arrow.DICTIONARY:
		return checkIndices(v)
	case arrow.RUN_END_ENCODED:
		return checkRuns(v)
	}
	return nil
}

func checkOffsets(v *vector, limit int) error {
	if v.length == 0 {
		return nil
	}
	w, previous := width(v.typ), int64(0)
	for i := range v.length + 1 {
		offset := signedAt(v.data, w, i)
		if offset < previous || offset > int64(limit) {
			return damaged("the offset of value %d is out of range", max(i, 1))
		}
		previous = offset
	}
	return nil
}

func checkListViews(v *vector) error {
	w := width(v.typ)
	for i := range v.length {
		offset, size := signedAt(v.data, w, i), signedAt(v.extra[0], w, i)
		if offset < 0 || size < 0 || offset > int64(v.children[0].length)-size {
			return damaged("list %d is out of range", i+1)
		}
	}
	return nil
}

// checkStringViews also returns how many bytes the strings gain once they no
// longer overlap.
func checkStringViews(v *vector) (shared int64, err error) {
	words := view[int32](v.data)
	for i := range v.length {
		size, buffer, offset := int64(words[4*i]), int(words[4*i+2]), int64(words[4*i+3])
		if v.masked(i) || (size >= 0 && size <= viewInline) {
			continue
		}
		if size < 0 || buffer < 0 || buffer >= len(v.extra) || offset < 0 || offset+size > int64(len(v.extra[buffer])) {
			return 0, damaged("string %d is out of range", i+1)
		}
		shared += size
	}
	for _, b := range v.extra {
		shared -= int64(len(b))
	}
	return max(shared, 0), nil
}

func checkChildren(v *vector, need int64) error {
	for i := range v.children {
		if have := v.children[i].length; int64(have) < need {
			return damaged("a nested field has %d values where %d are needed", have, need)
		}
	}
	return nil
}

func checkUnion(v *vector) error {
	children := v.typ.(arrow.UnionType).ChildIDs()
	for i, code := range v.data[:v.length] {
		if int(code) >= len(children) || children[code] == arrow.InvalidUnionChildID {
			return damaged("value %d has an unknown union code", i+1)
		}
		if child, row := v.member(i); row < 0 || row >= v.children[child].length {
			return damaged("union value %d is out of range", i+1)
		}
	}
	if v.typ.ID() == arrow.SPARSE_UNION {
		return checkChildren(v, int64(v.length))
	}
	return nil
}

func checkIndices(v *vector) error {
	size := v.children[0].length
	for i := range v.length {
		if index := v.index(i); !v.masked(i) && (index < 0 || index >= size) {
			return damaged("value %d is entry %d of a dictionary that has %d", i+1, index, size)
		}
	}
	return nil
}

func checkRuns(v *vector) error {
	ends, previous := &v.children[0], int64(0)
	for i := range ends.length {
		if ends.masked(i) || ends.signed(i) <= previous {
			return damaged("run %d does not end after the one before", i+1)
		}
		previous = ends.signed(i)
	}
	if previous < int64(v.length) {
		return damaged("the runs cover %d of %d rows", previous, v.length)
	}
	return checkChildren(v, int64(ends.length))
}
