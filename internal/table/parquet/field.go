package parquet

import (
	"errors"
	"fmt"
	"strings"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"

	"github.com/kernflow/kernflow/codec"
)

type fieldKind int

const (
	leafField fieldKind = iota
	structField
	listField
	mapField // a list of key and value
)

// field is a node of the schema, with the values read for the next batch.
type field struct {
	name     string
	kind     fieldKind
	children []*field
	columns  []*columnReader // the leaves below it, or itself

	definition uint64 // the level from which it is not null
	repetition uint64 // the level that continues a list

	values [][]byte // of a leaf
	valid  []bool   // of any other kind
	ends   []int32  // where each list ends in the child
}

func (f *field) fixedSize() bool {
	return f.kind == leafField && f.columns[0].width > 0 && f.columns[0].width <= maxNumberBytes
}

func (f *field) len() int { return len(f.values) + len(f.valid) }

// parseSchema returns the top-level fields and all the leaf columns.
func parseSchema(f *footer) ([]*field, []*columnReader, error) {
	if len(f.Schema) < 2 {
		return nil, nil, errors.New("the Parquet file has no columns")
	}
	if err := checkColumnCount(len(f.Schema) - 1); err != nil {
		return nil, nil, err
	}
	root, elements := new(field), f.Schema[1:]
	if err := root.parseChildren(&elements, f.Schema[0].NumChildren.V, 0); err != nil {
		return nil, nil, err
	}
	if len(elements) > 0 {
		return nil, nil, damaged("the schema holds more columns than it states")
	}
	applyArrowSchema(root.children, f.Metadata)
	return root.children, root.columns, nil
}

// parseChildren takes count fields from the front of elements, which are in depth-first order.
func (f *field) parseChildren(elements *[]format.SchemaElement, count int32, depth int) error {
	for range count {
		if len(*elements) == 0 || depth > maxDepth {
			return damaged("the schema holds fewer columns than it states, or is nested too deeply")
		}
		child, err := f.parseChild(elements, depth)
		if err != nil {
			return err
		}
		f.children = append(f.children, child)
		f.columns = append(f.columns, child.columns...)
	}
	return nil
}

func (f *field) parseChild(elements *[]format.SchemaElement, depth int) (*field, error) {
	e := &(*elements)[0]
	*elements = (*elements)[1:]
	child := &field{name: e.Name, definition: f.definition, repetition: f.repetition}
	if e.RepetitionType.V != format.Required {
		child.definition++
	}
	if e.RepetitionType.V == format.Repeated {
		child.repetition++
	}
	if e.NumChildren.V > 0 {
		child.kind = structField
		if err := child.parseChildren(elements, e.NumChildren.V, depth+1); err != nil {
			return nil, err
		}
		child = child.unwrap(e)
	} else if t, ok := columnTypeOf(e); ok {
		child.columns = []*columnReader{{columnType: t, maxDefinition: child.definition, maxRepetition: child.repetition}}
	} else {
		return nil, fmt.Errorf("column %q has a Parquet type that is damaged or unsupported; convert or drop it", e.Name)
	}
	if e.RepetitionType.V == format.Repeated {
		child = &field{name: e.Name, kind: listField, children: []*field{child}, columns: child.columns, definition: f.definition, repetition: f.repetition + 1}
	}
	return child, nil
}

// unwrap turns a group annotated as LIST or MAP into that list or map. It follows
// the backward-compatibility rules of the format's LogicalTypes.md.
func (f *field) unwrap(e *format.SchemaElement) *field {
	_, isList := logicalType(e).(*format.ListType)
	_, isMap := logicalType(e).(*format.MapType)
	isMap = isMap || e.ConvertedType.V == deprecated.MapKeyValue
	list := f.children[0]
	if !isList && !isMap || len(f.children) > 1 || list.kind != listField || list.definition != f.definition {
		return f
	}
	entry := list.children[0]
	legacy := entry.name == "array" || strings.HasSuffix(entry.name, "_tuple")
	switch {
	case entry.kind != structField:
	case len(entry.children) == 1 && !legacy:
		list.children = entry.children
	case len(entry.children) == 2 && isMap && entry.children[0].definition == entry.definition && list.repetition <= maxMapDepth:
		list.kind = mapField
	}
	list.name = f.name
	return list
}

var errLevels = damaged("its lists or nulls disagree between their parts")

// read appends one value, and adds its memory to *size. The value must have the
// given repetition level, and at least the given definition level.
func (f *field) read(repetition, definition uint64, size *int) error {
	first := f.columns[0]
	err := first.peek()
	if err != nil {
		return err
	}
	if first.repetition != repetition || first.definition < definition {
		return errLevels
	}
	*size += sliceBytes
	if f.kind == leafField {
		f.values, err = first.read(f.values, 1)
		if err == nil {
			*size += len(f.values[len(f.values)-1])
		}
		return err
	}
	level := first.definition
	f.valid = append(f.valid, level >= f.definition)
	if level < f.definition || level == f.definition && f.kind != structField {
		return f.skip(repetition, level, size)
	}
	if f.kind == structField {
		for _, child := range f.children {
			if err := child.read(repetition, f.definition, size); err != nil {
				return err
			}
		}
		return nil
	}
	for more := true; more; repetition = f.repetition {
		if *size > maxValueBytes {
			return fmt.Errorf("the lists of one row are over the limit of %d MiB; write shorter lists", maxValueBytes>>20)
		}
		err := f.children[0].read(repetition, f.definition+1, size)
		if err == nil && first.more() {
			err = first.peek()
		}
		if err != nil {
			return err
		}
		more = first.more() && first.repetition == f.repetition
	}
	f.ends = append(f.ends, int32(f.children[0].len()))
	return nil
}

// skip passes the one entry that each leaf has for a null struct, or a null or empty list.
func (f *field) skip(repetition, definition uint64, size *int) error {
	for _, c := range f.columns {
		if err := c.peek(); err != nil {
			return err
		}
		if c.repetition != repetition || c.definition != definition {
			return errLevels
		}
		c.peeked = false
	}
	f.pad(size)
	return nil
}

// pad completes such a value: Arrow has a null in each child of a null struct.
func (f *field) pad(size *int) {
	if f.kind != structField {
		f.ends = append(f.ends, int32(f.children[0].len()))
		return
	}
	for _, child := range f.children {
		*size += sliceBytes
		if child.kind == leafField {
			child.values = append(child.values, nil)
		} else {
			child.valid = append(child.valid, false)
			child.pad(size)
		}
	}
}

// build turns the values read into a column, and empties the field.
func (f *field) build() (codec.Column, error) {
	if f.kind != leafField {
		return f.buildNested()
	}
	c, values := f.columns[0], f.values
	f.values = values[:0]
	if err := c.convert.apply(values); err != nil {
		return codec.Column{}, err
	}
	defer clear(values) // they point into pages
	return codec.Raw(f.name, c.raw, values)
}

func (f *field) buildNested() (_ codec.Column, err error) {
	children := make([]codec.Column, len(f.children))
	for i, child := range f.children {
		children[i], err = child.build()
		if err != nil {
			return codec.Column{}, err
		}
	}
	valid, offsets := f.valid, append([]int32{0}, f.ends...)
	f.valid, f.ends = f.valid[:0], f.ends[:0]
	if f.kind == structField {
		return codec.Structs(f.name, children, valid)
	}
	return codec.Lists(f.name, children[0], offsets, valid, f.kind == mapField)
}
