package codec

import (
	"errors"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
)

// restoreColumn checks a column that Arrow has read, and gives it its own type.
func (r *Reader) restoreColumn(f *field, a arrow.Array) (arrow.Array, error) {
	if f.stored == f.Type {
		return a, r.validate(a)
	}
	data, err := r.restore(f, a)
	if err != nil {
		return nil, err
	}
	return newArray(data), nil
}

func (r *Reader) restore(f *field, a arrow.Array) (arrow.ArrayData, error) {
	if err := r.validate(a); err != nil {
		return nil, err
	}
	if f.dictionary != nil || f.Type.ID() == arrow.MAP {
		// Arrow builds more arrays for these than the batch lists.
		const arrayBytes = 256
		if err := r.expand(arrayBytes * f.arrays); err != nil {
			return nil, err
		}
	}
	stored := a.Data()
	children := make([]arrow.ArrayData, len(f.children))
	for i := range children {
		var err error
		if children[i], err = r.restore(&f.children[i], array.MakeFromData(stored.Children()[i])); err != nil {
			return nil, err
		}
	}
	data := array.NewData(f.Type, a.Len(), stored.Buffers(), children, stored.NullN(), 0)
	switch {
	case f.dictionary != nil:
		return data, r.attachDictionary(data, a, f.dictionary)
	case f.Type.ID() == arrow.DECIMAL128 && f.stored != f.Type:
		return r.widenDecimals(f.Type, a)
	}
	return data, checkMap(data)
}

func (r *Reader) attachDictionary(data *array.Data, indices arrow.Array, d *dictionary) error {
	if d.usage.present == 0 && indices.NullN() < indices.Len() {
		return errors.New("its dictionary does not come before its rows, as in files from Polars; read it from a regular file, not a pipe, or write an IPC stream")
	}
	values, err := r.currentValues(d)
	if err != nil {
		return err
	}
	for i := range indices.Len() {
		if index := intAt(indices, i); (index < 0 || index >= int64(values.Len())) && indices.IsValid(i) {
			return damaged("value %d is entry %d of a dictionary that has %d", i+1, index, values.Len())
		}
	}
	data.SetDictionary(values.Data())
	return nil
}

// widenDecimals makes decimal128 of decimal32 or decimal64, which Arrow 17 lacks.
func (r *Reader) widenDecimals(typ arrow.DataType, a arrow.Array) (arrow.ArrayData, error) {
	if err := r.expand(16 * int64(a.Len())); err != nil {
		return nil, err
	}
	wide := make([]int64, 2*a.Len())
	for i := range a.Len() {
		x := intAt(a, i)
		wide[2*i], wide[2*i+1] = x, x>>63
	}
	return newData(typ, a.Len(), a.NullN(), nil, a.NullBitmapBytes(), arrow.GetBytes(wide)), nil
}

// checkMap refuses what the format forbids, and Arrow would panic at.
func checkMap(data arrow.ArrayData) error {
	if data.DataType().ID() == arrow.MAP {
		if entries := data.Children()[0]; entries.NullN() != 0 || entries.Children()[0].NullN() != 0 {
			return damaged("a map has a null key")
		}
	}
	return nil
}

// validate checks what an array's own values point to. batchGuard has checked
// its lengths and offsets.
func (r *Reader) validate(a arrow.Array) error {
	switch a := a.(type) {
	case *array.ListView, *array.LargeListView:
		return checkListViews(a.Data())
	case array.ViewLike:
		return r.checkStringViews(a)
	case array.Union:
		return checkUnion(a)
	case *array.RunEndEncoded:
		return checkRuns(a)
	}
	return nil
}

func checkListViews(data arrow.ArrayData) error {
	w, items := width(data.DataType()), int64(data.Children()[0].Len())
	for i := range data.Len() {
		offset, size := signedAt(data.Buffers()[1].Bytes(), w, i), signedAt(data.Buffers()[2].Bytes(), w, i)
		if offset < 0 || size < 0 || offset > items-size {
			return damaged("list %d is out of range", i+1)
		}
	}
	return nil
}

// checkStringViews also counts the bytes that strings gain once they no longer overlap.
func (r *Reader) checkStringViews(a array.ViewLike) error {
	buffers, shared := a.Data().Buffers()[2:], int64(0)
	for i := range a.Len() {
		view := a.ValueHeader(i)
		size, buffer, offset := int64(view.Len()), int(view.BufferIndex()), int64(view.BufferOffset())
		if a.IsNull(i) || (size >= 0 && view.IsInline()) {
			continue
		}
		if size < 0 || buffer < 0 || buffer >= len(buffers) || offset < 0 || offset+size > int64(buffers[buffer].Len()) {
			return damaged("string %d is out of range", i+1)
		}
		shared += size
	}
	for _, b := range buffers {
		shared -= int64(b.Len())
	}
	return r.expand(max(shared, 0))
}

func checkUnion(a array.Union) error {
	children := a.UnionType().ChildIDs()
	dense, isDense := a.(*array.DenseUnion)
	for i := range a.Len() {
		if code := a.TypeCode(i); code < 0 || children[code] == arrow.InvalidUnionChildID {
			return damaged("value %d has an unknown union code", i+1)
		}
		if isDense && (dense.ValueOffset(i) < 0 || int(dense.ValueOffset(i)) >= a.Field(a.ChildID(i)).Len()) {
			return damaged("union value %d is out of range", i+1)
		}
	}
	return nil
}

func checkRuns(a *array.RunEndEncoded) error {
	ends, previous := a.RunEndsArr(), int64(0)
	for i := range ends.Len() {
		if intAt(ends, i) <= previous {
			return damaged("run %d does not end after the one before", i+1)
		}
		previous = intAt(ends, i)
	}
	if previous < int64(a.Len()) || a.Values().Len() < ends.Len() {
		return damaged("%d runs with %d values cover %d of %d rows", ends.Len(), a.Values().Len(), previous, a.Len())
	}
	return nil
}
