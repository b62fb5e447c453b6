package codec

import (
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	flatbuffers "github.com/google/flatbuffers/go"
)

// field is a column, or a part of one.
type field struct {
	arrow.Field
	// stored is the type that Arrow's reader is given: integers for a dictionary, a
	// decimal32 or a decimal64, and a list for a map. restore converts the result.
	stored     arrow.DataType
	children   []field
	dictionary *dictionary
	arrays     int64 // how many Arrow builds for the fields nested in it
}

// Members of the Type union in Schema.fbs.
const typeDecimal, typeTimestamp, typeUnion, typeMap, typeLast = 7, 10, 14, 17, 26

// parseSchema checks a schema message, and has Arrow read its types.
func parseSchema(metadata []byte) (*decoder, map[int64]*dictionary, error) {
	var s schemaGuard
	fields, err := s.check(metadata)
	if err != nil {
		return nil, nil, err
	}
	if s.edited != nil {
		// Tables may overlap, so an edit can change what was checked.
		var again schemaGuard
		metadata = s.edited
		if _, err := again.check(metadata); err != nil || again.edited != nil {
			return nil, nil, damaged("the parts of the schema overlap")
		}
	}
	d, err := newDecoder(fields, metadata)
	if err != nil {
		return nil, nil, err
	}
	schema, dictionaries, asStored := d.reader.Schema(), map[int64]*dictionary{}, true
	if len(fields) == 0 || len(fields) != schema.NumFields() {
		return nil, nil, errNoColumns
	}
	for i := range fields {
		f, parsed := &fields[i], schema.Field(i)
		if err := f.setType(parsed, dictionaries); err != nil {
			return nil, nil, fmt.Errorf("column %q: %w", f.Name, err)
		}
		if len(schema.FieldIndices(f.Name)) > 1 {
			return nil, nil, duplicateName(f.Name)
		}
		asStored = asStored && f.stored == parsed.Type
	}
	if !asStored {
		d, err = decoderFor(fields)
	}
	return d, dictionaries, err
}

// schemaGuard bounds a schema before Arrow, which trusts every count, reads it.
type schemaGuard struct {
	fields int
	// Tables and strings can be shared, so a small schema can describe a vast
	// one. Everything visited is subtracted from budget.
	budget int
	edited []byte // a copy without what Arrow 17 mishandles; nil if there is none of that
}

const tableCost = 32

var errVastSchema = damaged("the schema describes more than it holds")

func (s *schemaGuard) check(metadata []byte) (fields []field, err error) {
	defer recoverMetadata(&err)
	schema := rootOf(metadata).child(messageHeader)
	if schema.GetInt16Slot(schemaEndianness, 0) != 0 {
		return nil, errors.New("the Arrow data is big-endian; write it as little-endian")
	}
	s.budget = 4 * len(metadata)
	s.metadata(schema, schemaMetadata)
	return s.checkFields(schema, schemaFields, 0, 1)
}

func (s *schemaGuard) text(t table, slot flatbuffers.VOffsetT) string {
	text := t.list(slot, 1)
	s.budget -= len(text)
	if s.budget < 0 {
		return ""
	}
	return string(text)
}

func (s *schemaGuard) metadata(t table, slot flatbuffers.VOffsetT) arrow.Metadata {
	var keys, values []string
	for i := 0; i < t.count(slot) && s.budget >= 0; i++ {
		s.budget -= tableCost
		keys = append(keys, s.text(t.item(slot, i), pairKey))
		values = append(values, s.text(t.item(slot, i), pairValue))
	}
	return arrow.NewMetadata(keys, values)
}

// checkFields counts each field copies times: Arrow builds the contents of a map
// twice, and so on for maps in maps.
func (s *schemaGuard) checkFields(parent table, slot flatbuffers.VOffsetT, depth, copies int) ([]field, error) {
	count := parent.count(slot)
	s.fields += min(count, maxFields+1) * copies
	s.budget -= count * tableCost
	switch {
	case count > 0 && depth > maxDepth:
		return nil, fmt.Errorf("its type is nested more than %d deep; flatten it", maxDepth)
	case s.fields > maxFields:
		return nil, fmt.Errorf("there are more than %d columns and nested fields; keep fewer", maxFields)
	case s.budget < 0:
		return nil, errVastSchema
	}
	fields := make([]field, count)
	for i := range fields {
		if err := s.checkField(&fields[i], parent.item(slot, i), depth, copies); err != nil {
			if depth == 0 {
				err = fmt.Errorf("column %q: %w", fields[i].Name, err)
			}
			return nil, err
		}
	}
	return fields, nil
}

func (s *schemaGuard) checkField(f *field, t table, depth, copies int) (err error) {
	f.Name, f.Nullable = s.text(t, fieldName), t.GetBoolSlot(fieldNullable, false)
	if t.count(fieldMetadata) > 0 {
		// Arrow would make an extension type of it, if the program has registered one.
		f.Metadata = s.metadata(t, fieldMetadata)
		s.hide(t, fieldMetadata)
	}
	if t.has(fieldDictionary) {
		f.dictionary = newDictionary(t.child(fieldDictionary))
		s.hide(t, fieldDictionary)
	}
	switch code, typ := t.GetByteSlot(fieldTypeCode, 0), t.child(fieldType); {
	case code == 0, code > typeLast, code == typeUnion && typ.GetUint16Slot(unionMode, 0) > 1:
		return fmt.Errorf("its Arrow type (code %d) is damaged or unsupported; convert or drop the column", code)
	case code == typeTimestamp:
		s.text(typ, timestampZone)
	case code == typeDecimal:
		if bits := typ.GetInt32Slot(decimalBits, 128); bits == 32 || bits == 64 {
			f.stored = integerType(bits, true)
			s.edit(typ, typ.place(decimalBits), 128)
		}
	case code == typeMap:
		// Some writers call a map's entries and keys nullable, which Arrow refuses.
		entries := t.item(fieldChildren, 0)
		for _, part := range []table{entries, entries.item(fieldChildren, 0)} {
			if part.GetBoolSlot(fieldNullable, false) {
				s.edit(part, part.place(fieldNullable), 0)
			}
		}
		copies *= 2
	}
	f.children, err = s.checkFields(t, fieldChildren, depth+1, copies)
	return err
}

func (s *schemaGuard) edit(t table, at flatbuffers.UOffsetT, value ...byte) {
	if s.edited == nil {
		s.edited = slices.Clone(t.Bytes)
	}
	copy(s.edited[at:], value)
}

// hide marks a slot as absent.
func (s *schemaGuard) hide(t table, slot flatbuffers.VOffsetT) {
	vtable := t.Pos - flatbuffers.UOffsetT(t.GetSOffsetT(t.Pos))
	s.edit(t, vtable+flatbuffers.UOffsetT(slot), 0, 0)
}

// integerType returns nil for a size that no integer has.
func integerType(bits int32, signed bool) arrow.DataType {
	p := &arrow.PrimitiveTypes
	for _, t := range []arrow.DataType{p.Int8, p.Int16, p.Int32, p.Int64, p.Uint8, p.Uint16, p.Uint32, p.Uint64} {
		if 8*width(t) == int(bits) && arrow.IsSignedInteger(t.ID()) == signed {
			return t
		}
	}
	return nil
}

// setType completes a field with the type that Arrow has read.
func (f *field) setType(parsed arrow.Field, dictionaries map[int64]*dictionary) error {
	members := fieldsIn(parsed.Type)
	if len(members) != len(f.children) || !isSupported(parsed.Type) {
		return fmt.Errorf("its Arrow type (%s) is damaged or unsupported; convert or drop the column", parsed.Type.Name())
	}
	stored := make([]arrow.Field, len(members))
	for i := range members {
		child := &f.children[i]
		if err := child.setType(members[i], dictionaries); err != nil {
			return err
		}
		members[i], stored[i] = child.Field, arrow.Field{Type: child.stored}
		f.arrays += 1 + child.arrays
	}
	if id := parsed.Type.ID(); (id == arrow.MAP || id == arrow.RUN_END_ENCODED) && f.children[0].dictionary != nil {
		return damaged("its map entries or run ends have a dictionary")
	}
	f.Type = withFields(parsed.Type, members)
	if m, ok := f.Type.(*arrow.MapType); ok {
		f.children[0].Type = m.Elem() // Arrow renames the pair to key and value
		f.stored = arrow.ListOfField(stored[0])
		f.arrays *= 2
	} else if f.stored == nil || f.Type.ID() != arrow.DECIMAL128 {
		f.stored = withFields(f.Type, stored)
	}
	if f.dictionary != nil {
		return f.useDictionary(dictionaries)
	}
	return nil
}

// isSupported checks the parameters that Arrow takes on trust.
func isSupported(t arrow.DataType) bool {
	switch t := t.(type) {
	case arrow.DecimalType:
		return t.GetScale() >= -maxDecimalScale && t.GetScale() <= maxDecimalScale
	case *arrow.FixedSizeBinaryType:
		return t.ByteWidth >= 0 && t.ByteWidth <= maxNestedValue
	case arrow.UnionType:
		codes := slices.Compact(slices.Sorted(slices.Values(t.TypeCodes())))
		return len(codes) > 0 && len(codes) == t.NumFields()
	}
	return true
}
