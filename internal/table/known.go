package table

import (
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/model/column"
)

// Known is the numbers of some columns, which an earlier pass has read from all rows of a table under the same options.
type Known struct {
	Names []string
	Rows  int
	// Matrix has the first Width of those columns, row by row, and Target any that follows.
	Matrix, Target []float64
	Width          int
}

// Reuse spares the reader from parsing those numbers again, and from reading at all if nothing else is selected. Call it before the first Next.
func (r *Reader) Reuse(known Known) {
	places := map[int]int{}
	for j, name := range known.Names {
		if i, err := r.Find(name); err == nil {
			places[i] = j
		}
	}
	r.known = &reused{known, places}
}

// KnownRows returns the table's length after Reuse, or as its file states it, and otherwise 0.
func (r *Reader) KnownRows() int64 {
	if r.known != nil {
		return int64(r.known.Rows)
	} else if r.options.Transpose {
		return 0
	}
	return r.in.statedRows
}

// reused also has the place among the names of each column of the file.
type reused struct {
	Known
	places map[int]int
}

func (k *reused) has(f Field) bool {
	_, found := k.places[f.Column]
	return found && f.Number && f.Part == 0
}

// matrixNames returns the names of the first fields if they are the columns of the Matrix, which then need not be taken apart.
func (k *reused) matrixNames(fields []Field) (names []string) {
	if len(fields) < k.Width || slices.ContainsFunc(fields[k.Width:], func(f Field) bool { return k.has(f) && k.places[f.Column] < k.Width }) {
		return nil
	}
	for j, f := range fields[:k.Width] {
		if !k.has(f) || k.places[f.Column] != j {
			return nil
		}
		names = append(names, f.Name)
	}
	return names
}

// next takes the selected columns from the source, or from what is known.
func (r *Reader) next(ctx context.Context, maxRows int) (*codec.Batch, error) {
	k := r.known
	if k == nil {
		return r.source.next(ctx, r.fields, maxRows)
	}
	// Short batches stay in the cache from here to the answer.
	from, rows := int(r.rows), min(maxRows, max(1<<16/len(k.Names), 256))
	if k.Width == 1 { // but a curve's answers sweep through all its samples once for each batch
		rows = maxRows
	}
	var others []codec.Column
	if fields := slices.DeleteFunc(slices.Clone(r.fields), k.has); len(fields) > 0 {
		b, err := r.source.next(ctx, fields, rows)
		if err != nil {
			return nil, err
		} else if others, rows = b.Columns(), b.Rows(); from+rows > k.Rows {
			return nil, fmt.Errorf("%s grew while it was read; use a copy of it", r.in.name)
		}
	} else if rows = min(rows, k.Rows-from); rows == 0 {
		return nil, io.EOF
	}
	matrix, names, numbers := k.Matrix[from*k.Width:(from+rows)*k.Width], k.matrixNames(r.fields), [][]float64(nil)
	if names == nil {
		numbers = column.ToColumns(matrix, rows, k.Width)
	}
	var columns []codec.Column
	for _, f := range r.fields[len(names):] {
		if !k.has(f) {
			columns, others = append(columns, others[0]), others[1:]
		} else if j := k.places[f.Column]; j < k.Width {
			columns = append(columns, codec.Floats(f.Name, numbers[j]))
		} else {
			columns = append(columns, codec.Floats(f.Name, k.Target[from:from+rows]))
		}
	}
	if names != nil {
		return codec.FromMatrix(names, matrix, columns...)
	}
	return codec.NewBatch(columns...)
}
