package codec

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
)

// field is a column, or a part of one, as a stream's schema describes it.
type field struct {
	arrow.Field
	children    []field
	dictionary  *dictionary
	narrowBytes int // the stored width of a decimal32 or decimal64, which Arrow 17 lacks
}

// empty returns a vector of the field's type with no rows.
func (f *field) empty() vector {
	v := vector{typ: f.Type}
	if f.dictionary != nil {
		v.children = []vector{f.dictionary.field.empty()}
	}
	for i := range f.children {
		v.children = append(v.children, f.children[i].empty())
	}
	return v
}

type schemaParser struct {
	dictionaries map[int64]*dictionary
	fields       int
	// Tables and strings can be shared, so a small schema can describe a vast
	// one. Everything visited is paid for from credit.
	credit int
}

const tableCost = 32

func parseSchema(schema table) ([]field, map[int64]*dictionary, error) {
	if schema.integer(schemaEndianness, 2, 0) != 0 {
		return nil, nil, errors.New("the Arrow data is big-endian; write it as little-endian")
	}
	p := schemaParser{dictionaries: map[int64]*dictionary{}, credit: 4 * len(schema.data)}
	fields, err := p.parseFields(schema, schemaFields, 0)
	if schema.err != nil {
		err = schema.err
	}
	return fields, p.dictionaries, err
}

func (p *schemaParser) text(t table, slot int64) string {
	text := t.list(slot, 1)
	if p.credit -= len(text); p.credit < 0 {
		return ""
	}
	return string(text)
}

func (p *schemaParser) parseFields(parent table, slot int64, depth int) ([]field, error) {
	count, at := parent.tables(slot)
	p.fields += count
	p.credit -= count * tableCost
	switch {
	case count > 0 && depth > maxDepth:
		return nil, fmt.Errorf("its type is nested more than %d deep; flatten it", maxDepth)
	case p.fields > maxFields:
		return nil, fmt.Errorf("there are more than %d columns and nested fields; keep fewer", maxFields)
	case p.credit < 0:
		return nil, damaged("the schema describes more than it holds")
	}
	fields := make([]field, count)
	for i := range fields {
		if err := p.parseField(&fields[i], at(i), depth); err != nil {
			if depth == 0 {
				err = fmt.Errorf("column %q: %w", fields[i].Name, err)
			}
			return nil, err
		}
	}
	return fields, nil
}

func (p *schemaParser) parseField(f *field, t table, depth int) (err error) {
	f.Name, f.Nullable = p.text(t, fieldName), t.flag(fieldNullable)
	if count, at := t.tables(fieldMetadata); count > 0 {
		var keys, values []string
		for i := 0; i < count && p.credit >= 0; i++ {
			p.credit -= tableCost
			keys, values = append(keys, p.text(at(i), 0)), append(values, p.text(at(i), 1))
		}
		f.Metadata = arrow.NewMetadata(keys, values)
	}
	if f.children, err = p.parseFields(t, fieldChildren, depth+1); err != nil {
		return err
	}
	code := t.integer(fieldTypeCode, 1, 0)
	if f.Type = nestedType(code, t.child(fieldType), f.children); f.Type == nil && len(f.children) == 0 {
		f.Type = p.flatType(code, t.child(fieldType), f)
	}
	if f.Type == nil || p.credit < 0 {
		return fmt.Errorf("its Arrow type (code %d) is damaged or unsupported; convert or drop the column", code)
	}
	if encoding := t.child(fieldDictionary); encoding.present() {
		return p.addDictionary(f, encoding)
	}
	return nil
}

// addDictionary turns a field of values into a field of indices.
func (p *schemaParser) addDictionary(f *field, encoding table) error {
	index := arrow.PrimitiveTypes.Int32
	if t := encoding.child(encodingIndexType); t.present() {
		index = integerType(t)
	}
	id := encoding.integer(encodingID, 8, 0)
	d := p.dictionaries[id]
	if d == nil {
		d = &dictionary{field: *f, parts: []vector{f.empty()}}
		p.dictionaries[id] = d
	}
	if index == nil || !arrow.TypeEqual(d.field.Type, f.Type) {
		return damaged("dictionary %d has a wrong type", id)
	}
	d.users++
	f.Type = &arrow.DictionaryType{IndexType: index, ValueType: d.field.Type, Ordered: encoding.flag(encodingOrdered)}
	f.dictionary, f.children, f.narrowBytes = d, nil, 0
	return nil
}

// The members of the Type union in Schema.fbs.
const (
	typeNull = iota + 1
	typeInt
	typeFloat
	typeBinary
	typeString
	typeBool
	typeDecimal
	typeDate
	typeTime
	typeTimestamp
	typeInterval
	typeList
	typeStruct
	typeUnion
	typeFixedBinary
	typeFixedList
	typeMap
	typeDuration
	typeLargeBinary
	typeLargeString
	typeLargeList
	typeRunEnd
	typeBinaryView
	typeStringView
	typeListView
	typeLargeListView
)

var typesWithoutParameters = map[int64]arrow.DataType{
	typeNull: arrow.Null, typeBool: arrow.FixedWidthTypes.Boolean,
	typeBinary: arrow.BinaryTypes.Binary, typeString: arrow.BinaryTypes.String,
	typeLargeBinary: arrow.BinaryTypes.LargeBinary, typeLargeString: arrow.BinaryTypes.LargeString,
	typeBinaryView: arrow.BinaryTypes.BinaryView, typeStringView: arrow.BinaryTypes.StringView,
}

func pick(i int64, types ...arrow.DataType) arrow.DataType {
	if i < 0 || i >= int64(len(types)) {
		return nil
	}
	return types[i]
}

func integerType(t table) arrow.DataType {
	p := &arrow.PrimitiveTypes
	size := int64(slices.Index([]int64{8, 16, 32, 64}, t.integer(0, 4, 0)))
	if t.flag(1) {
		return pick(size, p.Int8, p.Int16, p.Int32, p.Int64)
	}
	return pick(size, p.Uint8, p.Uint16, p.Uint32, p.Uint64)
}

// flatType and nestedType return nil for a type that is not theirs or is invalid.
func (p *schemaParser) flatType(code int64, t table, f *field) arrow.DataType {
	w := &arrow.FixedWidthTypes
	switch code {
	case typeInt:
		return integerType(t)
	case typeFloat:
		return pick(t.integer(0, 2, 0), w.Float16, arrow.PrimitiveTypes.Float32, arrow.PrimitiveTypes.Float64)
	case typeDecimal:
		return decimalType(t, f)
	case typeDate:
		return pick(t.integer(0, 2, 1), w.Date32, w.Date64)
	case typeTime:
		clock := pick(t.integer(0, 2, 1), w.Time32s, w.Time32ms, w.Time64us, w.Time64ns)
		if clock != nil && int64(8*width(clock)) == t.integer(1, 4, 32) {
			return clock
		}
	case typeTimestamp:
		if unit := t.integer(0, 2, 0); unit >= 0 && unit <= int64(arrow.Nanosecond) {
			return &arrow.TimestampType{Unit: arrow.TimeUnit(unit), TimeZone: p.text(t, 1)}
		}
	case typeDuration:
		return pick(t.integer(0, 2, 1), w.Duration_s, w.Duration_ms, w.Duration_us, w.Duration_ns)
	case typeInterval:
		return pick(t.integer(0, 2, 0), w.MonthInterval, w.DayTimeInterval, w.MonthDayNanoInterval)
	case typeFixedBinary:
		if size := t.integer(0, 4, 0); size >= 0 && size <= maxNestedValue {
			return &arrow.FixedSizeBinaryType{ByteWidth: int(size)}
		}
	}
	return typesWithoutParameters[code]
}

func decimalType(t table, f *field) arrow.DataType {
	precision, scale, bits := int32(t.integer(0, 4, 0)), int32(t.integer(1, 4, 0)), t.integer(2, 4, 128)
	if scale < -maxDecimalScale || scale > maxDecimalScale {
		return nil
	}
	switch bits {
	case 32, 64:
		f.narrowBytes = int(bits / 8)
		fallthrough
	case 128:
		return &arrow.Decimal128Type{Precision: precision, Scale: scale}
	case 256:
		return &arrow.Decimal256Type{Precision: precision, Scale: scale}
	}
	return nil
}

func nestedType(code int64, t table, children []field) arrow.DataType {
	fields := make([]arrow.Field, len(children))
	for i := range children {
		fields[i] = children[i].Field
	}
	switch {
	case code == typeStruct:
		return arrow.StructOf(fields...)
	case code == typeUnion:
		return unionType(t, fields)
	case code == typeRunEnd && len(fields) == 2 && arrow.IsSignedInteger(fields[0].Type.ID()) && width(fields[0].Type) > 1:
		return arrow.RunEndEncodedOf(fields[0].Type, fields[1].Type)
	case len(fields) != 1:
		return nil
	}
	switch item := fields[0]; code {
	case typeList:
		return arrow.ListOfField(item)
	case typeLargeList:
		return arrow.LargeListOfField(item)
	case typeListView:
		return arrow.ListViewOfField(item)
	case typeLargeListView:
		return arrow.LargeListViewOfField(item)
	case typeFixedList:
		if size := t.integer(0, 4, 0); size > 0 {
			return arrow.FixedSizeListOfField(int32(size), item)
		}
	case typeMap:
		if pair, ok := item.Type.(*arrow.StructType); ok && pair.NumFields() == 2 {
			m := arrow.MapOf(pair.Field(0).Type, pair.Field(1).Type)
			m.KeysSorted = t.flag(0)
			children[0].Type = m.Elem() // Arrow renames the pair to key and value
			return m
		}
	}
	return nil
}

func unionType(t table, fields []arrow.Field) arrow.DataType {
	stated := t.list(1, 4)
	if len(fields) == 0 || (len(stated) != 0 && len(stated) != 4*len(fields)) {
		return nil
	}
	var codes []arrow.UnionTypeCode
	for i := range fields {
		code := uint32(i)
		if len(stated) != 0 {
			code = binary.LittleEndian.Uint32(stated[4*i:])
		}
		if code > uint32(arrow.MaxUnionTypeCode) || slices.Contains(codes, arrow.UnionTypeCode(code)) {
			return nil
		}
		codes = append(codes, arrow.UnionTypeCode(code))
	}
	return pick(t.integer(0, 2, 0), arrow.SparseUnionOf(fields, codes), arrow.DenseUnionOf(fields, codes))
}
