package parquet

import (
	"bytes"
	"encoding/binary"
	"slices"
	"testing"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/base/effort"
)

func withFooter(footer []byte) []byte {
	return slices.Concat([]byte(magic), footer, binary.LittleEndian.AppendUint32(nil, uint32(len(footer))), []byte(magic))
}

func TestRefusals(t *testing.T) {
	flipped := writeAll(t, must(codec.NewBatch(codec.Strings("s", []string{"needle"}, nil))))
	flipped[bytes.Index(flipped, []byte("needle"))]++
	for words, data := range map[string][]byte{
		`two columns are named "x"`:     fixture("duplicate.parquet"),
		"the lists of one row are over": fixture("huge_list.parquet"),
		"would expand to more than":     fixture("bomb.parquet"),
		"9999-12-31 is outside":         fixture("far_int96.parquet"),
		"fails its checksum":            flipped,
		"too short":                     nil,
		"cut short":                     fixture("types.parquet")[:1000],
		"encrypted":                     []byte("PARE\x00\x00\x00\x00PARE"),
		"the footer claims":             []byte("PAR1\xff\xff\xff\x7fPAR1"),
		"lists more than":               withFooter([]byte("\x29\xfc\xff\xff\xff\xff\x07")),
		"nested too deeply":             withFooter(bytes.Repeat([]byte{0x1c}, 1000)),
		"over the limit of 262144 for":  withFooter(must(thrift.Marshal(compact, &footer{Schema: make([]format.SchemaElement, maxColumns+2)}))),
	} {
		_, err := readAll(data)
		wantError(t, err, words)
	}
}

// exercise checks that whatever is read survives being written.
func exercise(t *testing.T, data []byte) {
	r, err := NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return
	}
	// A valid file of a few bytes can hold billions of nulls.
	for range 4 {
		b, err := r.Next()
		if err != nil {
			return
		}
		var out bytes.Buffer
		b = b.Slice(0, min(b.Rows(), 8))
		if w := NewWriter(&out); w.Write(b) == nil && w.Close() == nil {
			same(t, b, readJoined(out.Bytes()), false)
		}
	}
}

func TestNoChangedBytePanics(t *testing.T) {
	for _, name := range []string{"pages_delta.parquet", "frame_polars.parquet", "nested.parquet"} {
		data := fixture(name)
		refused := 0
		for i := 0; i < len(data); i += effort.Stride() {
			data[i] ^= 0x55
			if _, err := readAll(data); err != nil {
				refused++
			}
			data[i] ^= 0x55
		}
		if refused == 0 {
			t.Errorf("no change to %s was noticed", name)
		}
	}
}

func FuzzReader(f *testing.F) {
	for _, name := range []string{
		"types", "types_v2", "int96", "uuid", "frame_polars", "nested", "nested_v2",
		"pages_none", "pages_delta", "pages_v2", "pages_gzip", "pages_brotli", "pages_zstd", "pages_lz4",
	} {
		f.Add(fixture(name + ".parquet"))
	}
	f.Fuzz(exercise)
}
