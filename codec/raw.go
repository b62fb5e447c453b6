package codec

import (
	"fmt"
	"math"
	"strings"
	"sync"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
)

// Raw makes a column of any flat type from a copy of each value's bytes, for
// readers of other binary formats. A nil value is null. Numbers, decimals and
// times are little-endian, as in Arrow, and a bool is one byte.
//
// The type is named as Column.Type names it: null, bool, int8 to uint64, float16
// to float64, utf8, binary, date32, date64, or like time32[ms], time64[ns],
// duration[s], timestamp[ns], timestamp[us, tz=UTC], decimal(9, 2) and
// decimal256(40, 2). A period of pandas, stored as int64, is like period[M].
func Raw(name, typ string, values [][]byte) (Column, error) {
	if unit, ok := strings.CutPrefix(typ, "period["); ok {
		c, err := Raw(name, "int64", values)
		c.metadata = periodMetadata(strings.TrimSuffix(unit, "]"))
		return c, err
	}
	t := parseRawType(typ)
	if t == nil {
		return Column{}, fmt.Errorf("column %q cannot have the type %q", name, typ)
	}
	variable, size := arrow.IsBaseBinary(t.ID()), max(1, width(t))
	valid, total := make([]bool, len(values)), 0
	for i, value := range values {
		valid[i] = value != nil
		total += len(value)
		if valid[i] && (t.ID() == arrow.NULL || (!variable && len(value) != size)) {
			return Column{}, fmt.Errorf("column %q of type %s cannot hold a value of %d bytes", name, typ, len(value))
		}
	}
	switch {
	case t.ID() == arrow.NULL:
		return Column{name: name, values: allRows(array.NewNull(len(values)))}, nil
	case variable && total > math.MaxInt32:
		return Column{}, fmt.Errorf("column %q holds more than 2 GiB; use smaller batches", name)
	case variable:
		return newColumn(name, t, len(values), valid, packStrings(values, total, size)...), nil
	case t.ID() == arrow.BOOL:
		flags := make([]bool, len(values))
		for i, value := range values {
			flags[i] = valid[i] && value[0] != 0
		}
		return Bools(name, flags, valid), nil
	}
	data := alignedBytes(len(values) * size)
	for i, value := range values {
		copy(data[i*size:], value)
	}
	return newColumn(name, t, len(values), valid, data), nil
}

// Packed is like the function Raw for a type of fixed size other than bool, and keeps data. That has the
// values side by side, nulls too, and must be aligned to their size. valid is as for Ints.
func Packed(name, typ string, data []byte, valid []bool) (Column, error) {
	t := parseRawType(typ)
	if t == nil || arrow.IsBaseBinary(t.ID()) || width(t) < 1 || len(data)%width(t) != 0 {
		return Column{}, fmt.Errorf("column %q cannot have the type %q in %d bytes", name, typ, len(data))
	}
	return newColumn(name, t, len(data)/width(t), valid, data), nil
}

// Raw returns the type and values in the form that the function Raw takes, or ""
// and nil if the type is not flat. Dictionaries and runs give their values, and
// every string or binary type is utf8 or binary. The caller must not change the bytes.
func (c Column) Raw() (typ string, values [][]byte) {
	t := valueType(c.dataType())
	switch t.ID() {
	case arrow.LARGE_STRING, arrow.STRING_VIEW:
		t = arrow.BinaryTypes.String
	case arrow.LARGE_BINARY, arrow.BINARY_VIEW, arrow.FIXED_SIZE_BINARY:
		t = arrow.BinaryTypes.Binary
	}
	typ = t.String()
	if parseRawType(typ) == nil {
		return "", nil
	} else if unit := c.period(); unit != "" {
		typ = "period[" + unit + "]"
	}
	values = make([][]byte, c.Len())
	switch a := c.values.array.(type) { // the commonest columns need no look at each value's type
	case *array.Float64, *array.Int64:
		if !c.values.hasNulls() && len(values) > 0 {
			for i, all := 0, fixedBytes(c.values); i < len(values); i++ {
				values[i] = all[8*i:][:8]
			}
			return typ, values
		}
	case *array.String:
		if !c.values.hasNulls() && len(values) > 0 {
			offsets, all := a.ValueOffsets()[c.values.from:], a.Data().Buffers()[2]
			for i := range values {
				if values[i] = []byte{}; offsets[i] < offsets[i+1] {
					values[i] = all.Bytes()[offsets[i]:offsets[i+1]]
				}
			}
			return typ, values
		}
	}
	falseTrue := []byte{0, 1}
	for i := range values {
		switch a, row := c.value(i); {
		case a == nil:
		case t.ID() == arrow.BOOL:
			values[i] = falseTrue[int(floatAt(a, row)):][:1]
		default:
			values[i] = bytesAt(a, row)
			if values[i] == nil {
				values[i] = []byte{}
			}
		}
	}
	return typ, values
}

var rawTypes = sync.OnceValue(func() map[string]arrow.DataType {
	p, w := &arrow.PrimitiveTypes, &arrow.FixedWidthTypes
	types := map[string]arrow.DataType{}
	for _, t := range []arrow.DataType{
		arrow.Null, w.Boolean, arrow.BinaryTypes.String, arrow.BinaryTypes.Binary,
		p.Int8, p.Int16, p.Int32, p.Int64, p.Uint8, p.Uint16, p.Uint32, p.Uint64, w.Float16, p.Float32, p.Float64,
		w.Date32, w.Date64, w.Time32s, w.Time32ms, w.Time64us, w.Time64ns,
	} {
		types[t.String()] = t
	}
	for _, unit := range arrow.TimeUnitValues {
		for _, t := range []arrow.DataType{&arrow.TimestampType{Unit: unit}, &arrow.DurationType{Unit: unit}} {
			types[t.String()] = t
		}
	}
	return types
})

// parseRawType returns nil for a name that Raw does not take.
func parseRawType(name string) arrow.DataType {
	if t := rawTypes()[name]; t != nil {
		return t
	}
	if head, zone, found := strings.Cut(name, ", tz="); found {
		if t, ok := rawTypes()[head+"]"].(*arrow.TimestampType); ok && len(zone) > 1 && strings.HasSuffix(zone, "]") {
			return &arrow.TimestampType{Unit: t.Unit, TimeZone: zone[:len(zone)-1]}
		}
		return nil
	}
	var precision, scale int32
	family, numbers, _ := strings.Cut(name, "(")
	if _, err := fmt.Sscanf(numbers, "%d, %d)", &precision, &scale); err != nil || precision < 1 || max(scale, -scale) > maxDecimalScale || scale == math.MinInt32 {
		return nil
	}
	switch {
	case family == "decimal" && precision <= 38:
		return &arrow.Decimal128Type{Precision: precision, Scale: scale}
	case family == "decimal256" && precision <= 76:
		return &arrow.Decimal256Type{Precision: precision, Scale: scale}
	}
	return nil
}
