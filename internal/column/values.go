package column

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/numerics"
)

// Numbers returns the named columns of a batch. Nulls are NaN.
func Numbers(b *codec.Batch, names []string) ([][]float64, error) {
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
	columns, err := Numbers(b, names)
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

// Split is the reverse of Gather.
func Split(m numerics.Matrix, names []string) []codec.Column {
	columns := make([]codec.Column, m.Cols)
	for j := range columns {
		values := make([]float64, m.Rows)
		for i := range values {
			values[i] = m.Data[i*m.Cols+j]
		}
		columns[j] = codec.Floats(names[j], values)
	}
	return columns
}

// LabelAt returns a label without the spaces around it, or "" for a missing one.
func LabelAt(labels codec.Column, i int) string {
	label := strings.TrimSpace(string(labels.AppendText(nil, i)))
	if slices.Contains([]string{"NA", "N/A", "n/a", "<NA>", "NaN", "nan", "null", "NULL", "#N/A"}, label) {
		return ""
	}
	return label
}
