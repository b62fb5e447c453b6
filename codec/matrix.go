package codec

import (
	"fmt"
	"hash/maphash"
	"math/bits"
	"slices"
	"sync"
)

// matrix is a batch's first columns, stored row by row.
type matrix struct {
	names  []string
	values []float64
	// all has the whole batch as columns. Most batches of this kind are never asked for those.
	all func() []Column
}

// FromMatrix makes a batch of float64 columns from values that go row by row, and any more columns after them. NaN is null.
// It keeps names and values, so the caller must not change them afterwards.
// A model whose features are these names, in this order, reads the values in place, however many columns they have.
func FromMatrix(names []string, values []float64, more ...Column) (*Batch, error) {
	if len(names) == 0 {
		return nil, errNoColumns
	} else if len(values)%len(names) != 0 {
		return nil, fmt.Errorf("%d values do not make whole rows of %d columns", len(values), len(names))
	}
	if name, found := repeated(names); found {
		return nil, duplicateName(name)
	}
	if len(more) > 0 {
		if _, err := NewBatch(more...); err != nil {
			return nil, err
		}
	}
	for _, c := range more {
		if slices.Contains(names, c.name) {
			return nil, duplicateName(c.name)
		} else if rows := len(values) / len(names); c.Len() != rows {
			return nil, fmt.Errorf("column %q has %d rows but column %q has %d", c.name, c.Len(), names[0], rows)
		}
	}
	return withMatrix(slices.Clip(names), slices.Clip(values), slices.Clone(more)), nil
}

var nameSeed = maphash.MakeSeed()

// repeated finds a name that comes twice. For a wide table of few rows, a map would take as long as the answers.
func repeated(names []string) (name string, found bool) {
	slots := make([]int32, 1<<bits.Len(uint(2*len(names)))) // each has a name's number from 1
	for j, name := range names {
		at := int(maphash.String(nameSeed, name)) & (len(slots) - 1)
		for ; slots[at] != 0; at = (at + 1) & (len(slots) - 1) {
			if names[slots[at]-1] == name {
				return name, true
			}
		}
		slots[at] = int32(j + 1)
	}
	return "", false
}

func withMatrix(names []string, values []float64, more []Column) *Batch {
	return &Batch{stored: more, matrix: &matrix{names, values, sync.OnceValue(func() []Column {
		// A few rows at a time stay in cache while each column takes its part.
		const block = 64
		n, rows := len(names), len(values)/len(names)
		turned, columns := make([]float64, len(values)), make([]Column, n, n+len(more))
		for from := 0; from < rows; from += block {
			for j := range n {
				for i := from; i < min(from+block, rows); i++ {
					turned[j*rows+i] = values[i*n+j]
				}
			}
		}
		for j, name := range names {
			columns[j] = Floats(name, turned[j*rows:][:rows:rows])
		}
		return append(columns, more...)
	})}}
}

// Matrix returns what [FromMatrix] made the batch of, which the caller must not change. For any other batch, names is nil.
func (b *Batch) Matrix() (names []string, values []float64, more []Column) {
	if b.matrix == nil {
		return nil, nil, nil
	}
	return b.matrix.names, b.matrix.values, slices.Clip(b.stored)
}

// columns returns all columns, which the caller must not change.
func (b *Batch) columns() []Column {
	if b.matrix == nil {
		return b.stored
	}
	return b.matrix.all()
}
