package parquet

import (
	"fmt"
	"math"
	"reflect"
	"strings"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/kernflow/kernflow/codec"
)

// storage says how a column of a batch becomes a column of the file.
type storage struct {
	element format.SchemaElement
	raw     string // the type, as codec.Raw names it; empty if it is not flat
	asText  bool
	convert conversion
}

var units = map[string]format.TimeUnit{"s": millis, "ms": millis, "us": micros, "ns": nanos}

func storageFor(name, raw string) storage {
	s := storage{raw: raw, element: format.SchemaElement{Name: name, RepetitionType: thrift.New(format.Optional)}}
	family, detail, _ := strings.Cut(strings.TrimSuffix(raw, "]"), "[")
	unit, _, zoned := strings.Cut(detail, ",")
	if unit == "s" && family != "duration" {
		s.convert = secondsToMillis
	}
	switch family {
	case "null":
		s.store(format.Int32, &format.NullType{})
	case "bool":
		s.store(format.Boolean, nil)
	case "int32":
		s.store(format.Int32, nil)
	case "int64", "duration":
		s.store(format.Int64, nil)
	case "int8", "uint8":
		s.storeNarrow(8, family == "int8")
	case "int16", "uint16":
		s.storeNarrow(16, family == "int16")
	case "uint32":
		s.store(format.Int32, &format.IntType{BitWidth: 32})
	case "uint64":
		s.store(format.Int64, &format.IntType{BitWidth: 64})
	case "float16":
		s.store(format.FixedLenByteArray, &format.Float16Type{})
		s.element.TypeLength.Set(2)
	case "float32":
		s.store(format.Float, nil)
	case "float64":
		s.store(format.Double, nil)
	case "binary":
		s.store(format.ByteArray, nil)
	case "date64":
		s.convert = millisToDays
		fallthrough
	case "date32":
		s.store(format.Int32, &format.DateType{})
	case "time32":
		s.store(format.Int32, &format.TimeType{Unit: units[unit]})
	case "time64":
		s.store(format.Int64, &format.TimeType{Unit: units[unit]})
	case "timestamp":
		s.store(format.Int64, &format.TimestampType{Unit: units[unit], IsAdjustedToUTC: zoned})
	default:
		if !s.storeDecimal() {
			s.store(format.ByteArray, &format.StringType{})
			s.asText = raw != "utf8"
		}
	}
	return s
}

func (s *storage) store(physical format.Type, logical format.LogicalTypeValue) {
	s.element.Type.Set(physical)
	s.element.LogicalType.Value = logical
	for converted, same := range convertedTypes {
		if reflect.DeepEqual(same, logical) {
			s.element.ConvertedType.Set(converted)
		}
	}
}

func (s *storage) storeNarrow(bits int8, signed bool) {
	s.store(format.Int32, &format.IntType{BitWidth: bits, IsSigned: signed})
	s.convert = resized(4, signed)
}

// storeDecimal reports whether the type is a decimal that Parquet allows.
func (s *storage) storeDecimal() bool {
	var d format.DecimalType
	_, numbers, _ := strings.Cut(s.raw, "(")
	if _, err := fmt.Sscanf(numbers, "%d, %d", &d.Precision, &d.Scale); err != nil || d.Scale < 0 || d.Scale > d.Precision {
		return false
	}
	size := int(math.Ceil((float64(d.Precision)*math.Log2(10) + 1) / 8))
	s.store(format.FixedLenByteArray, &d)
	s.element.TypeLength.Set(int32(size))
	s.element.ConvertedType.Set(deprecated.Decimal)
	s.element.Precision.Set(d.Precision)
	s.element.Scale.Set(d.Scale)
	s.convert = toDecimal(size)
	return true
}

// values returns a column's values as the file stores them, nil for a null.
func (s *storage) values(c codec.Column) ([][]byte, error) {
	raw, values := c.Raw()
	if c.Name() != s.element.Name || raw != s.raw {
		return nil, fmt.Errorf("its type is %s, where the first batch has %q (%s); give every batch the same columns", c.Type(), s.element.Name, s.raw)
	}
	if s.asText {
		values = make([][]byte, c.Len())
		for i := range values {
			if !c.IsNull(i) {
				values[i] = c.AppendText([]byte{}, i)
			}
		}
	}
	return values, s.convert.apply(values)
}

// arrowType is the type that a reader should give the column.
func (s *storage) arrowType() string {
	t := physicalTypes[s.element.Type.V]
	t.annotate(s.element.LogicalType.Value)
	if _, zone, zoned := strings.Cut(s.raw, ", tz="); zoned {
		return strings.TrimSuffix(t.raw, "UTC]") + zone
	}
	if strings.HasPrefix(s.raw, "duration") {
		return s.raw
	}
	return t.raw
}
