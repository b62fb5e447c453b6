// Package codec holds Batch, a table of named columns, and its wire format: one
// whole Arrow IPC stream per message.
//
// Batches and columns are immutable, and safe for concurrent use. No Arrow type
// is exported, so the Arrow library can change without breaking callers.
package codec

import (
	"fmt"
	"slices"
)

// Batch is some rows, stored as columns of equal length with distinct names.
type Batch struct {
	columns []Column
}

// NewBatch joins at least one column into a batch.
func NewBatch(columns ...Column) (*Batch, error) {
	if len(columns) == 0 {
		return nil, fmt.Errorf("a batch needs at least one column")
	}
	seen := make(map[string]bool, len(columns))
	for _, c := range columns {
		if c.values == nil {
			return nil, fmt.Errorf("a batch cannot hold the zero Column")
		}
		if seen[c.Name()] {
			return nil, fmt.Errorf("two columns are named %q; rename one", c.Name())
		}
		seen[c.Name()] = true
		if c.Len() != columns[0].Len() {
			return nil, fmt.Errorf("column %q has %d rows but column %q has %d", c.Name(), c.Len(), columns[0].Name(), columns[0].Len())
		}
	}
	return &Batch{columns: slices.Clone(columns)}, nil
}

// Rows returns the number of rows.
func (b *Batch) Rows() int { return b.columns[0].Len() }

// Columns returns the columns in order.
func (b *Batch) Columns() []Column { return slices.Clone(b.columns) }

// Column finds a column by its exact name.
func (b *Batch) Column(name string) (Column, bool) {
	for _, c := range b.columns {
		if c.Name() == name {
			return c, true
		}
	}
	return Column{}, false
}

// Slice returns rows [from, to) without copying them.
func (b *Batch) Slice(from, to int) *Batch {
	columns := make([]Column, len(b.columns))
	for i, c := range b.columns {
		columns[i] = c.slice(from, to)
	}
	return &Batch{columns: columns}
}
