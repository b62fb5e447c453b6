package model

import (
	"fmt"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/numerics"
)

// numbers returns the named columns of a batch. Nulls are NaN.
func numbers(b *codec.Batch, names []string) ([][]float64, error) {
	byName := map[string]codec.Column{}
	for _, c := range b.Columns() {
		byName[c.Name()] = c
	}
	columns := make([][]float64, len(names))
	for j, name := range names {
		c, ok := byName[name]
		if !ok {
			return nil, fmt.Errorf("the batch has no column %q, which the model needs", name)
		}
		var err error
		if columns[j], err = c.Floats(); err != nil {
			return nil, err
		}
	}
	return columns, nil
}

// Gather copies the named columns of a batch into rows. Nulls are NaN.
func Gather(b *codec.Batch, names []string) (numerics.Matrix, error) {
	columns, err := numbers(b, names)
	if err != nil {
		return numerics.Matrix{}, err
	}
	m := numerics.Matrix{Rows: b.Rows(), Cols: len(names), Data: make([]float64, b.Rows()*len(names))}
	// Runs of rows keep the writes in cache.
	for from := 0; from < m.Rows; from += 64 {
		for j, column := range columns {
			for i, v := range column[from:min(from+64, m.Rows)] {
				m.Data[(from+i)*m.Cols+j] = v
			}
		}
	}
	return m, nil
}
