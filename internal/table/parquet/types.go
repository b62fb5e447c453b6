package parquet

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/kernflow/kernflow/codec"
)

const (
	maxNumberBytes = 32

	// arrowSchemaKey holds what Parquet's own types cannot: zone names and durations.
	arrowSchemaKey = "ARROW:schema"
)

// columnType says how a column of the file becomes a column of a batch.
type columnType struct {
	name     string
	physical format.Type
	width    int    // of a stored value; 0 if it varies
	raw      string // the type, as codec.Raw names it
	convert  conversion
}

var physicalTypes = map[format.Type]columnType{
	format.Boolean:           {width: 1, raw: "bool"},
	format.Int32:             {width: 4, raw: "int32"},
	format.Int64:             {width: 8, raw: "int64"},
	format.Int96:             {width: 12, raw: "timestamp[ns]", convert: fromInt96},
	format.Float:             {width: 4, raw: "float32"},
	format.Double:            {width: 8, raw: "float64"},
	format.ByteArray:         {raw: "binary"},
	format.FixedLenByteArray: {raw: "binary"},
}

var (
	millis = format.TimeUnit{Value: &format.MilliSeconds{}}
	micros = format.TimeUnit{Value: &format.MicroSeconds{}}
	nanos  = format.TimeUnit{Value: &format.NanoSeconds{}}

	units     = map[string]format.TimeUnit{"s": millis, "ms": millis, "us": micros, "ns": nanos}
	unitNames = map[string]string{"MILLIS": "ms", "MICROS": "us", "NANOS": "ns"}
)

// convertedTypes translates the annotations of older writers.
var convertedTypes = map[deprecated.ConvertedType]format.LogicalTypeValue{
	deprecated.List:            &format.ListType{},
	deprecated.Map:             &format.MapType{},
	deprecated.UTF8:            &format.StringType{},
	deprecated.Enum:            &format.EnumType{},
	deprecated.Json:            &format.JsonType{},
	deprecated.Date:            &format.DateType{},
	deprecated.TimeMillis:      &format.TimeType{IsAdjustedToUTC: true, Unit: millis},
	deprecated.TimeMicros:      &format.TimeType{IsAdjustedToUTC: true, Unit: micros},
	deprecated.TimestampMillis: &format.TimestampType{IsAdjustedToUTC: true, Unit: millis},
	deprecated.TimestampMicros: &format.TimestampType{IsAdjustedToUTC: true, Unit: micros},
	deprecated.Uint8:           &format.IntType{BitWidth: 8},
	deprecated.Uint16:          &format.IntType{BitWidth: 16},
	deprecated.Uint32:          &format.IntType{BitWidth: 32},
	deprecated.Uint64:          &format.IntType{BitWidth: 64},
	deprecated.Int8:            &format.IntType{BitWidth: 8, IsSigned: true},
	deprecated.Int16:           &format.IntType{BitWidth: 16, IsSigned: true},
}

// columnTypeOf reports false for a type that is damaged or unsupported.
func columnTypeOf(e *format.SchemaElement) (columnType, bool) {
	t, known := physicalTypes[e.Type.V]
	t.name, t.physical = e.Name, e.Type.V
	if t.physical == format.FixedLenByteArray {
		t.width = int(e.TypeLength.V)
		known = t.width > 0
	}
	if e.ConvertedType.Valid && e.ConvertedType.V == deprecated.Interval && t.width == 12 {
		t.raw, t.convert = "utf8", fromInterval
	}
	known = known && e.Type.Valid && e.RepetitionType.V >= format.Required && e.RepetitionType.V <= format.Repeated && t.annotate(logicalType(e))
	return t, known
}

func logicalType(e *format.SchemaElement) format.LogicalTypeValue {
	switch {
	case e.LogicalType.Value != nil || !e.ConvertedType.Valid:
		return e.LogicalType.Value
	case e.ConvertedType.V == deprecated.Decimal:
		return &format.DecimalType{Precision: e.Precision.V, Scale: e.Scale.V}
	}
	return convertedTypes[e.ConvertedType.V]
}

// annotate applies a logical type, and reports whether it suits the physical one.
func (t *columnType) annotate(logical format.LogicalTypeValue) bool {
	stored := t.raw
	switch l := logical.(type) {
	case *format.NullType:
		t.raw = "null"
	case *format.StringType, *format.EnumType, *format.JsonType:
		t.raw = "utf8"
		return stored == "binary"
	case *format.UUIDType:
		t.raw, t.convert = "utf8", fromUUID
		return t.width == 16
	case *format.Float16Type:
		t.raw = "float16"
		return t.width == 2
	case *format.DateType:
		t.raw = "date32"
		return stored == "int32"
	case *format.IntType:
		t.raw = fmt.Sprintf("int%d", l.BitWidth)
		if !l.IsSigned {
			t.raw = "u" + t.raw
		}
		if l.BitWidth == 8 || l.BitWidth == 16 {
			t.convert = resized(int(l.BitWidth/8), l.IsSigned)
		}
		return stored == fmt.Sprintf("int%d", max(32, l.BitWidth))
	case *format.TimeType:
		t.raw = fmt.Sprintf("time%d[%s]", 8*t.width, unitNames[l.Unit.String()])
		return stored == "int32" || stored == "int64"
	case *format.TimestampType:
		t.raw = "timestamp[" + unitNames[l.Unit.String()]
		if l.IsAdjustedToUTC {
			t.raw += ", tz=UTC"
		}
		t.raw += "]"
		return stored == "int64"
	case *format.DecimalType:
		family, size := "decimal", 16
		if l.Precision > 38 {
			family, size = "decimal256", 32
		}
		t.raw, t.convert = fmt.Sprintf("%s(%d, %d)", family, l.Precision, l.Scale), fromDecimal(size, stored == "binary")
		return stored == "binary" || stored == "int32" || stored == "int64"
	}
	return true
}

// refine takes a zone name, a duration or a period from the Arrow type that was written.
func (t *columnType) refine(original string) {
	if _, zone, zoned := strings.Cut(original, ", tz="); zoned && strings.HasSuffix(t.raw, "tz=UTC]") {
		t.raw = strings.TrimSuffix(t.raw, "UTC]") + zone
	} else if t.raw == "int64" && (strings.HasPrefix(original, "duration") || strings.HasPrefix(original, "period")) {
		t.raw = original
	}
}

// applyArrowSchema refines the fields by the Arrow schema that pyarrow and Polars
// store. The values are right without it, so an unreadable one is ignored.
func applyArrowSchema(fields []*field, metadata []keyValue) {
	i := slices.IndexFunc(metadata, func(pair keyValue) bool { return pair.Key == arrowSchemaKey })
	if i < 0 {
		return
	}
	schema, _ := base64.StdEncoding.DecodeString(metadata[i].Value)
	r, err := codec.NewReader(bytes.NewReader(schema))
	if err != nil {
		return
	}
	for i, c := range r.Empty().Columns() {
		if i >= len(fields) || fields[i].name != c.Name() {
			return
		}
		original, _ := c.Raw()
		fields[i].columns[0].refine(original)
	}
}

// storedType says how a column of a batch becomes a column of the file.
type storedType struct {
	physical format.Type
	logical  format.LogicalTypeValue
	convert  conversion
	length   int32 // of a fixed-length byte array
}

var storedTypes = map[string]storedType{
	"null":       {physical: format.Int32, logical: &format.NullType{}},
	"bool":       {physical: format.Boolean},
	"int8":       {physical: format.Int32, logical: &format.IntType{BitWidth: 8, IsSigned: true}, convert: resized(4, true)},
	"int16":      {physical: format.Int32, logical: &format.IntType{BitWidth: 16, IsSigned: true}, convert: resized(4, true)},
	"int32":      {physical: format.Int32},
	"int64":      {physical: format.Int64},
	"uint8":      {physical: format.Int32, logical: &format.IntType{BitWidth: 8}, convert: resized(4, false)},
	"uint16":     {physical: format.Int32, logical: &format.IntType{BitWidth: 16}, convert: resized(4, false)},
	"uint32":     {physical: format.Int32, logical: &format.IntType{BitWidth: 32}},
	"uint64":     {physical: format.Int64, logical: &format.IntType{BitWidth: 64}},
	"float16":    {physical: format.FixedLenByteArray, logical: &format.Float16Type{}, length: 2},
	"float32":    {physical: format.Float},
	"float64":    {physical: format.Double},
	"binary":     {physical: format.ByteArray},
	"utf8":       {physical: format.ByteArray, logical: &format.StringType{}},
	"date32":     {physical: format.Int32, logical: &format.DateType{}},
	"date64":     {physical: format.Int32, logical: &format.DateType{}, convert: millisToDays},
	"time32[s]":  {physical: format.Int32, logical: &format.TimeType{Unit: millis}, convert: secondsToMillis},
	"time32[ms]": {physical: format.Int32, logical: &format.TimeType{Unit: millis}},
	"time64[us]": {physical: format.Int64, logical: &format.TimeType{Unit: micros}},
	"time64[ns]": {physical: format.Int64, logical: &format.TimeType{Unit: nanos}},
}

// storedTypeOf takes a type as codec.Raw names it, and reports false if Parquet has none for it.
func storedTypeOf(raw string) (storedType, bool) {
	switch {
	case strings.HasPrefix(raw, "duration"):
		raw = "int64"
	case strings.HasPrefix(raw, "timestamp"):
		unit, _, zoned := strings.Cut(strings.TrimSuffix(raw[len("timestamp["):], "]"), ",")
		t := storedType{physical: format.Int64, logical: &format.TimestampType{Unit: units[unit], IsAdjustedToUTC: zoned}}
		if unit == "s" {
			t.convert = secondsToMillis
		}
		return t, true
	case strings.HasPrefix(raw, "decimal"):
		var d format.DecimalType
		_, err := fmt.Sscanf(raw[strings.Index(raw, "("):], "(%d, %d", &d.Precision, &d.Scale)
		size := int(math.Ceil((float64(d.Precision)*math.Log2(10) + 1) / 8))
		t := storedType{physical: format.FixedLenByteArray, logical: &d, convert: toDecimal(size), length: int32(size)}
		return t, err == nil && d.Scale >= 0 && d.Scale <= d.Precision
	}
	t, known := storedTypes[raw]
	return t, known
}

// element describes a nullable column of the type, for new and old readers.
func (t storedType) element(name string) format.SchemaElement {
	e := format.SchemaElement{Name: name, Type: thrift.New(t.physical), RepetitionType: thrift.New(format.Optional)}
	e.LogicalType.Value = t.logical
	if t.length > 0 {
		e.TypeLength.Set(t.length)
	}
	if d, ok := t.logical.(*format.DecimalType); ok {
		e.ConvertedType, e.Precision, e.Scale = thrift.New(deprecated.Decimal), thrift.New(d.Precision), thrift.New(d.Scale)
	}
	for converted, logical := range convertedTypes {
		if reflect.DeepEqual(logical, t.logical) {
			e.ConvertedType.Set(converted)
		}
	}
	return e
}
