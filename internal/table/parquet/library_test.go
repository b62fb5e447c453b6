package parquet

import (
	"encoding/binary"
	"testing"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding"
)

// These tests show why pages are not left to parquet-go. If one fails, the library
// has been mended, and the matching code here can go.

func TestParquetGoExpandsARunWhateverItsLength(t *testing.T) {
	const count = 1 << 24 // it accepts 128 times as many
	page := append(binary.AppendUvarint([]byte{1}, count<<1), 0)
	indices, err := parquet.RLEDictionary.DecodeInt32(nil, page)
	if err != nil || len(indices) != count {
		t.Errorf("%d bytes gave %d indices and the error %v", len(page), len(indices), err)
	}
}

func TestParquetGoInventsTheMissingValuesOfAPage(t *testing.T) {
	column := parquet.Int64Type.NewDictionary(0, 2, parquet.Int64Type.NewValues(make([]byte, 16), nil)).Type()
	onlyOne := encoding.Int32Values([]int32{1})
	values := make([]parquet.Value, 100)
	if n, _ := column.NewPage(0, len(values), onlyOne).Values().ReadValues(values); n != len(values) {
		t.Errorf("a page with one value of 100 gave %d", n)
	}
}
