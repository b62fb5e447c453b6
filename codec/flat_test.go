package codec

import (
	"bytes"
	"math"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/ipc"
)

// Each flat type is written alone, as one column of another kind would send the whole batch to Arrow's writer.
func TestFlatColumnsAreWrittenAsArrowWritesThem(t *testing.T) {
	for _, c := range must(Decode(fixture("types.arrows"))).Columns() {
		if !isFlat(c.dataType()) {
			continue
		}
		whole := must(NewBatch(c, c.Renamed("again")))
		for from := range whole.Rows() {
			for to := from; to <= whole.Rows(); to++ {
				part := whole.Slice(from, to)
				var stream bytes.Buffer
				schema := arrow.NewSchema(part.fields(), nil)
				writer := ipc.NewWriter(&stream, ipc.WithSchema(schema))
				equal(t, nil, writeRecord(writer.Write, schema, part))
				equal(t, nil, writer.Close())

				data := must(Encode(part))
				equal(t, len(data), part.Size())
				sameCells(t, cells(part), must(Decode(data)))
				ours, theirs := must(ipc.NewReader(bytes.NewReader(data))), must(ipc.NewReader(&stream))
				equal(t, cells(batchOf(must(theirs.Read()).Column(1))), cells(batchOf(must(ours.Read()).Column(1))))
			}
		}
	}
}

func TestOnlyNaNIsNull(t *testing.T) {
	for at := range 7 {
		values := []float64{math.Inf(1), math.Inf(-1), 2, 3, 4, 5, 6}
		equal(t, false, hasNaN(values))
		clear(values)
		values[at] = math.NaN()
		equal(t, true, hasNaN(values))
	}
}
