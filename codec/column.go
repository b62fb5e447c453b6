package codec

import (
	"fmt"

	"github.com/apache/arrow/go/v17/arrow"
)

// Column is a named sequence of values, any of which may be null.
type Column struct {
	name     string
	metadata arrow.Metadata // carries extension types through
	values   rowRange
}

// Kind is a family of column types.
type Kind int

// The kinds of column. Dictionaries and run-end columns have their values' kind.
const (
	KindFloat Kind = iota // floats and decimals
	KindInt
	KindText
	KindBool
	KindTime // dates and timestamps
	KindOther
)

// Name returns the column's name.
func (c Column) Name() string { return c.name }

// Len returns the number of values.
func (c Column) Len() int { return c.values.rows() }

// Renamed returns the same values under another name.
func (c Column) Renamed(name string) Column {
	c.name = name
	return c
}

// Type returns Arrow's name for the column's type.
func (c Column) Type() string { return c.dataType().String() }

// Kind returns the family of the column's type.
func (c Column) Kind() Kind {
	if c.period() != "" {
		return KindOther
	}
	return kindOf(valueType(c.dataType()))
}

// IsNull reports whether value i is missing.
func (c Column) IsNull(i int) bool {
	a, _ := c.value(i)
	return a == nil
}

func (c *Column) dataType() arrow.DataType { return c.values.array.DataType() }

// value returns the array and row that hold value i. The array is nil for a null.
func (c *Column) value(i int) (arrow.Array, int) {
	if uint(i) >= uint(c.values.rows()) {
		panic(fmt.Sprintf("codec: row %d of a column with %d rows", i, c.values.rows()))
	}
	return resolve(c.values.array, c.values.from+i)
}

func kindOf(t arrow.DataType) Kind {
	switch t.ID() {
	case arrow.FLOAT16, arrow.FLOAT32, arrow.FLOAT64, arrow.DECIMAL128, arrow.DECIMAL256:
		return KindFloat
	case arrow.INT8, arrow.INT16, arrow.INT32, arrow.INT64, arrow.UINT8, arrow.UINT16, arrow.UINT32, arrow.UINT64:
		return KindInt
	case arrow.STRING, arrow.LARGE_STRING, arrow.STRING_VIEW:
		return KindText
	case arrow.BOOL:
		return KindBool
	case arrow.DATE32, arrow.DATE64, arrow.TIMESTAMP:
		return KindTime
	}
	return KindOther
}
