package codec

import (
	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
)

// Column is a named sequence of values, any of which may be null.
type Column struct {
	field  arrow.Field
	values arrow.Array
}

// Name returns the column's name.
func (c Column) Name() string { return c.field.Name }

// Len returns the number of values.
func (c Column) Len() int { return c.values.Len() }

// Renamed returns the same values under another name.
func (c Column) Renamed(name string) Column {
	c.field.Name = name
	return c
}

func (c Column) slice(from, to int) Column {
	c.values = array.NewSlice(c.values, int64(from), int64(to))
	return c
}
