// Package codec holds Batch, a table of named columns, and its wire format: one
// whole Arrow IPC stream per message.
//
// Batches and columns are immutable, and safe for concurrent use. No Arrow type
// is exported, so the Arrow library can change without breaking callers.
//
// Bad data gives an error. A caller's mistake panics: a row out of range, or
// validity flags of the wrong length.
package codec

import (
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
)

// Batch is some rows, stored as columns of equal length with distinct names.
type Batch struct {
	// matrix, if not nil, has the first columns, and stored the others.
	matrix *matrix
	stored []Column
}

var errNoColumns = errors.New("a batch needs at least one column")

func duplicateName(name string) error {
	return fmt.Errorf("two columns are named %q; rename one", name)
}

// NewBatch joins at least one column into a batch.
func NewBatch(columns ...Column) (*Batch, error) {
	if len(columns) == 0 {
		return nil, errNoColumns
	}
	seen := make(map[string]bool, len(columns))
	for _, c := range columns {
		if c.values.array == nil {
			return nil, errors.New("a batch cannot hold the zero Column")
		}
		if seen[c.Name()] {
			return nil, duplicateName(c.Name())
		}
		seen[c.Name()] = true
		if c.Len() != columns[0].Len() {
			return nil, fmt.Errorf("column %q has %d rows but column %q has %d", c.Name(), c.Len(), columns[0].Name(), columns[0].Len())
		}
	}
	return &Batch{stored: slices.Clone(columns)}, nil
}

// Rows returns the number of rows.
func (b *Batch) Rows() int {
	if m := b.matrix; m != nil {
		return len(m.values) / len(m.names)
	}
	return b.stored[0].Len()
}

// Columns returns the columns in order.
func (b *Batch) Columns() []Column { return slices.Clone(b.columns()) }

// Column finds a column by its exact name.
func (b *Batch) Column(name string) (Column, bool) {
	columns := b.stored
	if b.matrix != nil && slices.Contains(b.matrix.names, name) {
		columns = b.columns()
	}
	for _, c := range columns {
		if c.Name() == name {
			return c, true
		}
	}
	return Column{}, false
}

// Slice returns rows [from, to) without copying them.
func (b *Batch) Slice(from, to int) *Batch {
	if from < 0 || from > to || to > b.Rows() {
		panic(fmt.Sprintf("codec: rows [%d, %d) of a batch with %d rows", from, to, b.Rows()))
	}
	columns := slices.Clone(b.stored)
	for i := range columns {
		v := &columns[i].values
		v.from, v.to = v.from+from, v.from+to
	}
	if m := b.matrix; m != nil {
		n := len(m.names)
		return withMatrix(m.names, m.values[from*n:to*n:to*n], columns)
	}
	return &Batch{stored: columns}
}

// Take returns a batch of the given rows, in that order.
func (b *Batch) Take(rows []int) (*Batch, error) {
	if slices.ContainsFunc(rows, func(row int) bool { return row < 0 || row >= b.Rows() }) {
		panic(fmt.Sprintf("codec: a row to take is not among the %d of the batch", b.Rows()))
	}
	columns, parts := slices.Clone(b.columns()), []rowRange{}
	for i, c := range columns {
		if typ := c.dataType(); len(rows) > 0 && arrow.IsPrimitive(typ.ID()) && width(typ) == 8 && !c.values.hasNulls() { // most columns are spared a range for each row
			all, taken := arrow.GetData[uint64](fixedBytes(c.values)), make([]uint64, len(rows))
			for j, row := range rows {
				taken[j] = all[row]
			}
			columns[i].values = newColumn(c.name, typ, len(rows), nil, arrow.GetBytes(taken)).values
			continue
		}
		parts = slices.Grow(parts[:0], len(rows))
		for _, row := range rows {
			parts = appendRange(parts, rowRange{c.values.array, c.values.from + row, c.values.from + row + 1})
		}
		taken, err := concat(c.dataType(), parts)
		if err != nil {
			return nil, fmt.Errorf("column %q: %w", c.name, err)
		}
		columns[i].values = allRows(taken)
	}
	return &Batch{stored: columns}, nil
}

func (b *Batch) fields() []arrow.Field {
	fields := make([]arrow.Field, len(b.columns()))
	for i := range fields {
		c := &b.columns()[i]
		fields[i] = arrow.Field{Name: c.name, Type: c.dataType(), Nullable: true, Metadata: c.metadata}
	}
	return fields
}

func emptyBatch(fields []arrow.Field) *Batch {
	columns := make([]Column, len(fields))
	var empty arrow.Array
	for i, f := range fields {
		if empty == nil || empty.DataType() != f.Type {
			empty, _ = concat(f.Type, nil) // only rows can make it fail
		}
		columns[i] = Column{name: f.Name, metadata: f.Metadata, values: allRows(empty)}
	}
	return &Batch{stored: columns}
}

// sameColumns explains the first difference in names or types, if there is one.
func sameColumns(first, later *Batch) error {
	if len(first.columns()) != len(later.columns()) {
		return fmt.Errorf("a batch has %d columns but the first has %d; give every batch the same columns", len(later.columns()), len(first.columns()))
	}
	for i := range first.columns() {
		want, got := &first.columns()[i], &later.columns()[i]
		if want.name != got.name || (want.dataType() != got.dataType() && !arrow.TypeEqual(want.dataType(), got.dataType())) {
			return fmt.Errorf("column %d is %q (%s) in one batch but %q (%s) in the first; give every batch the same columns", i+1, got.name, got.Type(), want.name, want.Type())
		}
	}
	return nil
}
