package codec

import (
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
)

// width is the size in bytes of one value, offset, view, index or union code of
// a type, or 0 if it has none of these or stores bits.
func width(t arrow.DataType) int {
	switch t := t.(type) {
	case arrow.FixedWidthDataType:
		return t.BitWidth() / 8
	case arrow.BinaryViewDataType:
		return arrow.ViewHeaderSizeBytes
	case arrow.UnionType:
		return 1
	case arrow.OffsetsDataType:
		return t.OffsetTypeTraits().BytesRequired(1)
	}
	return 0
}

// fieldsIn returns a copy of the fields of a nested type, and nil for any other.
func fieldsIn(t arrow.DataType) []arrow.Field {
	if nested, ok := t.(arrow.NestedType); ok {
		return nested.Fields()
	}
	return nil
}

func isNested(t arrow.DataType) bool {
	_, nested := t.(arrow.NestedType)
	return nested
}

// valueType looks through dictionaries and runs.
func valueType(t arrow.DataType) arrow.DataType {
	switch t := t.(type) {
	case *arrow.DictionaryType:
		return valueType(t.ValueType)
	case *arrow.RunEndEncodedType:
		return valueType(t.Encoded())
	}
	return t
}

func hasDictionary(t arrow.DataType) bool {
	return t.ID() == arrow.DICTIONARY || slices.ContainsFunc(fieldsIn(t), func(f arrow.Field) bool { return hasDictionary(f.Type) })
}

// withoutDictionaries replaces every dictionary in a field by its values' type.
// It drops the metadata of what it changes, which may describe the dictionary.
func withoutDictionaries(f arrow.Field) arrow.Field {
	if !hasDictionary(f.Type) {
		return f
	}
	if d, ok := f.Type.(*arrow.DictionaryType); ok {
		f.Type = d.ValueType
	}
	fields := fieldsIn(f.Type)
	for i := range fields {
		fields[i] = withoutDictionaries(fields[i])
	}
	return arrow.Field{Name: f.Name, Type: withFields(f.Type, fields), Nullable: f.Nullable}
}

// withFields returns a nested type with other fields, and any other type as it is.
func withFields(t arrow.DataType, fields []arrow.Field) arrow.DataType {
	switch t := t.(type) {
	case *arrow.ListType:
		return arrow.ListOfField(fields[0])
	case *arrow.LargeListType:
		return arrow.LargeListOfField(fields[0])
	case *arrow.ListViewType:
		return arrow.ListViewOfField(fields[0])
	case *arrow.LargeListViewType:
		return arrow.LargeListViewOfField(fields[0])
	case *arrow.FixedSizeListType:
		return arrow.FixedSizeListOfField(t.Len(), fields[0])
	case *arrow.MapType:
		pair := fields[0].Type.(*arrow.StructType)
		m := arrow.MapOf(pair.Field(0).Type, pair.Field(1).Type)
		m.KeysSorted = t.KeysSorted
		return m
	case *arrow.RunEndEncodedType:
		return arrow.RunEndEncodedOf(fields[0].Type, fields[1].Type)
	case arrow.UnionType:
		return arrow.UnionOf(t.Mode(), fields, t.TypeCodes())
	case *arrow.StructType:
		return arrow.StructOf(fields...)
	}
	return t
}
