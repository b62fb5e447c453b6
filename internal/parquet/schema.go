package parquet

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"

	"github.com/parquet-go/parquet-go/deprecated"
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
	width    int // of a stored value; 0 if it varies
	optional bool
	raw      string // the type, as codec.Raw names it
	convert  conversion
}

// unbounded reports whether a value can be too long to ignore when sizing a batch.
func (t *columnType) unbounded() bool { return t.width == 0 || t.width > maxNumberBytes }

// build overwrites values.
func (t *columnType) build(values [][]byte) (codec.Column, error) {
	if err := t.convert.apply(values); err != nil {
		return codec.Column{}, fmt.Errorf("column %q: %w", t.name, err)
	}
	return codec.Raw(t.name, t.raw, values)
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

	unitNames = map[string]string{"MILLIS": "ms", "MICROS": "us", "NANOS": "ns"}
)

// convertedTypes translates the annotations of older writers.
var convertedTypes = map[deprecated.ConvertedType]format.LogicalTypeValue{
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

func columnTypes(f *footer) ([]columnType, error) {
	if len(f.Schema) < 2 {
		return nil, errors.New("the Parquet file has no columns")
	}
	if err := checkColumnCount(len(f.Schema) - 1); err != nil {
		return nil, err
	}
	types := make([]columnType, len(f.Schema)-1)
	for i := range types {
		e := &f.Schema[i+1]
		if e.NumChildren.V > 0 || e.RepetitionType.V == format.Repeated {
			return nil, fmt.Errorf("column %q is a list, struct or map, which cannot be read from Parquet; flatten or drop it, or use an Arrow file", e.Name)
		}
		t, known := physicalTypes[e.Type.V]
		t.name, t.physical, t.optional = e.Name, e.Type.V, e.RepetitionType.V == format.Optional
		if t.physical == format.FixedLenByteArray {
			t.width = int(e.TypeLength.V)
			known = t.width > 0
		}
		if !known || !e.Type.Valid || (!t.optional && e.RepetitionType.V != format.Required) || !t.annotate(logicalType(e)) {
			return nil, fmt.Errorf("column %q has a Parquet type that is damaged or unsupported; convert or drop it", e.Name)
		}
		types[i] = t
	}
	if stated := int(f.Schema[0].NumChildren.V); stated != len(types) {
		return nil, damaged("the schema states %d columns but holds %d", stated, len(types))
	}
	refine(types, f.Metadata)
	return types, nil
}

func checkColumnCount(columns int) error {
	if columns > maxColumns {
		return fmt.Errorf("%d columns are over the limit of %d for Parquet; keep fewer", columns, maxColumns)
	}
	return nil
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
		if t.raw = fmt.Sprintf("int%d", l.BitWidth); !l.IsSigned {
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
		if t.raw = "timestamp[" + unitNames[l.Unit.String()]; l.IsAdjustedToUTC {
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

// refine takes zone names and durations from the Arrow schema that pyarrow and
// Polars store. The values are right without it, so an unreadable one is ignored.
func refine(types []columnType, metadata []keyValue) {
	for _, pair := range metadata {
		if pair.Key != arrowSchemaKey {
			continue
		}
		schema, _ := base64.StdEncoding.DecodeString(pair.Value)
		r, err := codec.NewReader(bytes.NewReader(schema))
		if err != nil {
			return
		}
		for i, c := range r.Empty().Columns() {
			if i >= len(types) || types[i].name != c.Name() {
				return
			}
			t := &types[i]
			original, _ := c.Raw()
			if _, zone, zoned := strings.Cut(original, ", tz="); zoned && strings.HasSuffix(t.raw, "tz=UTC]") {
				t.raw = strings.TrimSuffix(t.raw, "UTC]") + zone
			} else if t.raw == "int64" && strings.HasPrefix(original, "duration") {
				t.raw = original
			}
		}
		return
	}
}
