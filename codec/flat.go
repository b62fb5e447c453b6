package codec

import (
	"fmt"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
)

// isFlat reports whether a column holds its own values, in at most two buffers.
func isFlat(t arrow.DataType) bool {
	switch t.(type) {
	case *arrow.DictionaryType, *arrow.NullType:
		return false
	case arrow.FixedWidthDataType, *arrow.StringType:
		return true
	}
	return false
}

// flatRows is the message for some rows of flat columns. Arrow's writer would
// make a dozen allocations for each column, which is most of a wide batch's time.
func flatRows(b *Batch) (output, error) {
	rows, n := b.Rows(), len(b.columns())
	nodes, buffers := make([]int64, 0, 2*n), make([]int64, 0, 4*n)
	out := output{pieces: make([][]byte, 1, 1+n)} // the metadata comes first
	add := func(buffer []byte) {
		buffers = append(buffers, int64(out.size), int64(len(buffer)))
		if len(buffer) > 0 {
			_, _ = out.Write(buffer)
		}
		if padding := -out.size & 7; padding > 0 {
			_, _ = out.Write(make([]byte, padding))
		}
	}
	var whole [1]rowRange
	for i := range b.columns() {
		c := &b.columns()[i]
		typ, parts := c.dataType(), whole[:min(rows, 1)] // an empty array may lack its buffers
		whole[0] = c.values
		bitmap, nulls := concatValidity(parts, rows)
		nodes = append(nodes, int64(rows), int64(nulls))
		add(bitmap)
		if typ.ID() != arrow.STRING {
			add(concatValues(typ, parts, rows))
			continue
		}
		joined, err := concat(typ, parts)
		if err != nil {
			return output{}, fmt.Errorf("column %q: %w", c.name, err)
		}
		text := joined.(*array.String)
		add(arrow.GetBytes(text.ValueOffsets()))
		add(text.ValueBytes())
	}
	out.pieces[0] = frame(batchMetadata(int64(rows), out.size, nodes, buffers, nil))
	out.size += len(out.pieces[0])
	return out, nil
}
