package codec

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"testing"
	"testing/iotest"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/kernflow/kernflow/internal/base/effort"
)

// exercise does all that callers do with a batch, and checks that its values
// survive. Tiny input may stand for millions of rows, so it takes the last few.
func exercise(t testing.TB, b *Batch) {
	t.Helper()
	b = b.Slice(max(0, b.Rows()-200), b.Rows())
	for _, c := range b.Columns() {
		if numbers, err := c.Floats(); err == nil && len(numbers) != b.Rows() {
			t.Fatalf("%q has %d numbers in %d rows", c.Name(), len(numbers), b.Rows())
		}
	}
	want := cells(b)
	data := must(Encode(b))
	if b.Size() != len(data) {
		t.Fatalf("Size is %d, Encode wrote %d", b.Size(), len(data))
	}
	sameCells(t, want, must(Decode(data)))
	sameCells(t, want, must(readAll(writeAll(t, NewFileWriter, b))))
	joined, err := Concat(b.Slice(0, b.Rows()/2), b.Slice(b.Rows()/2, b.Rows()))
	if !errors.Is(err, errOverflow) {
		sameCells(t, want, must(joined, err))
	}
}

// samples returns small streams that between them have every type and feature.
func samples() [][]byte {
	all := [][]byte{fixture("small_zstd.arrows"), fixture("deltas.arrows")}
	for _, c := range must(Decode(fixture("types.arrows"))).Columns() {
		all = append(all, must(Encode(must(NewBatch(c)))))
	}
	return all
}

func corrupt(t *testing.T, data []byte, read func([]byte) (*Batch, error), masks ...byte) {
	t.Helper()
	for at := 0; at < len(data); at += effort.Stride() {
		for _, mask := range masks {
			changed := slices.Clone(data)
			changed[at] ^= mask
			if b, err := read(changed); err == nil {
				exercise(t, b)
			}
		}
	}
}

func TestEveryByteOfEveryTypeCorrupted(t *testing.T) {
	for _, data := range samples() {
		corrupt(t, data, Decode, 0x01, 0xff)
	}
	corrupt(t, fixture("small_lz4.feather"), readAll, 0x01, 0xff)
}

func TestEveryValueOfEveryByte(t *testing.T) {
	data := must(Encode(must(NewBatch(Strings("s", []string{"ab", "", "c"}, []bool{true, false, true})))))
	for at := range data {
		for mask := 1; mask < 256; mask++ {
			changed := slices.Clone(data)
			changed[at] ^= byte(mask)
			if b, err := Decode(changed); err == nil {
				equal(t, b.Rows(), len(cells(b)[b.columns()[0].name]))
			}
		}
	}
}

func TestEveryTruncationIsAnError(t *testing.T) {
	for _, data := range append(samples(), fixture("small_lz4.feather"), fixture("polars.feather"), fixture("polars_categories.feather")) {
		for size := range data {
			if _, err := Decode(data[:size]); err == nil {
				t.Fatalf("Decode accepted %d of %d bytes", size, len(data))
			}
			if _, err := readAll(data[:size]); err == nil || errors.Is(err, io.EOF) {
				t.Fatalf("Reader gave %v for %d of %d bytes", err, size, len(data))
			}
		}
	}
}

// forged encodes one column from its buffers, which may break any rule.
func forged(typ arrow.DataType, nodes []int64, buffers ...[]byte) []byte {
	var body []byte
	var places, viewCounts []int64
	for _, b := range buffers {
		places = append(places, int64(len(body)), int64(len(b)))
		body = append(append(body, b...), make([]byte, -len(b)&7)...)
	}
	if typ == arrow.BinaryTypes.StringView {
		viewCounts = []int64{int64(len(buffers) - 2)}
	}
	schema := must(encodeSchema([]arrow.Field{{Name: "x", Type: typ}}))
	return slices.Concat(framed(schema), framed(batchMetadata(nodes[0], len(body), nodes, places, viewCounts)), body, []byte(endOfStream))
}

func framed(metadata []byte) []byte {
	padding := make([]byte, -len(metadata)&7)
	return slices.Concat(binary.LittleEndian.AppendUint32([]byte(continuation), uint32(len(metadata)+len(padding))), metadata, padding)
}

func TestRefusals(t *testing.T) {
	good := must(Encode(floatBatch(1, 1000)))
	open := good[:len(good)-len(endOfStream)]
	hugeBody := bytes.Replace(good, binary.LittleEndian.AppendUint64(nil, 8000), binary.LittleEndian.AppendUint64(nil, 1<<29), 1)
	views := func(count int, header ...int32) []byte {
		return forged(arrow.BinaryTypes.StringView, []int64{int64(count), 0}, nil, bytes.Repeat(arrow.GetBytes(header), count), make([]byte, 1<<16))
	}
	for _, c := range []struct {
		name, words string
		data        []byte
	}{
		{"text", "not an Arrow schema", []byte("hello world")},
		{"nothing", "too short", nil},
		{"old feather", "version 1", []byte("FEA1\x00\x00\x00\x00")},
		{"no end marker", "cut short", open},
		{"second stream", "one stream", slices.Concat(good, good)},
		{"second schema", "one stream", slices.Concat(open, good)},
		{"huge metadata", "cut short", []byte(continuation + "\x00\x00\x00\x03")},
		{"huge body", "cut short", hugeBody},
		{"2^40 nulls", "the limit is", fixture("null_bomb.arrows")},
		{"2^24 nulls", "would expand", forged(arrow.Null, []int64{1 << 24, 1 << 24})},
		{"zstd bomb", "would expand", fixture("zstd_bomb.arrows")},
		{"deep nesting", "nested more than 32", fixture("deep.arrows")},
		{"shared lists", "one nested value", fixture("list_bomb.arrows")},
		{"shared strings", "would expand", views(1<<13, 1<<16, 0, 0, 0)},
		{"view buffer", "string 1 is out of range", views(1, 20, 0, 1, 0)},
		{"view offset", "string 1 is out of range", views(1, 20, 0, 0, 1<<16-19)},
		{"short buffer", "8 bytes where 16", forged(arrow.PrimitiveTypes.Float64, []int64{2, 0}, nil, make([]byte, 8))},
		{"offsets", `column "x": the offset of value 1`, forged(arrow.BinaryTypes.String, []int64{1, 0}, nil, arrow.GetBytes([]int32{0, 2}), []byte("a"))},
		{"index", "entry 1 of a dictionary that has 1", arrowStream(coded(fromJSON(arrow.BinaryTypes.String, `["a"]`), "[1]"))},
	} {
		t.Run(c.name, func(t *testing.T) {
			for _, read := range []func([]byte) (*Batch, error){Decode, readAll} {
				var err error
				if size := bytesAllocated(func() { _, err = read(c.data) }); size > 2<<20 {
					t.Errorf("allocated %d bytes", size)
				}
				wantError(t, err, c.words)
			}
		})
	}
	_, err := Decode(fixture("small_lz4.feather"))
	wantError(t, err, "stream format")
}

func TestZstdFrameCannotExceedItsStatedSize(t *testing.T) {
	const magic, oneByteBlock = "\x28\xb5\x2f\xfd", "\x09\x00\x00x"
	var d decompressor
	equal(t, nil, d.fill(make([]byte, 1), []byte(magic+"\x00\x00"+oneByteBlock), compressionZstd))
	for name, frame := range map[string]string{
		"1 TiB window":  magic + "\x00\xf0" + oneByteBlock,
		"2 GiB content": magic + "\x80\x50\x00\x00\x00\x80" + oneByteBlock,
		"endless runs":  magic + "\x00\x50" + string(bytes.Repeat([]byte("\x02\x00\x10x"), 10_000)) + oneByteBlock,
	} {
		var err error
		if size := bytesAllocated(func() { err = d.fill(make([]byte, 1), []byte(frame), compressionZstd) }); err == nil || size > 2<<20 {
			t.Errorf("%s: error %v after allocating %d bytes", name, err, size)
		}
	}
}

func TestReaderKeepsItsInputsError(t *testing.T) {
	data, broken := must(Encode(floatBatch(1, 100))), errors.New("disk failed")
	r := must(NewReader(io.MultiReader(bytes.NewReader(data[:len(data)-100]), iotest.ErrReader(broken))))
	for range 2 {
		if _, err := r.Next(); !errors.Is(err, broken) {
			t.Fatalf("got %v", err)
		}
	}
}

func FuzzDecode(f *testing.F) {
	for _, data := range append(samples(), fixture("small_lz4.feather"), fixture("polars.feather"), fixture("polars_categories.feather")) {
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, read := range []func([]byte) (*Batch, error){Decode, readAll} {
			if b, err := read(data); err == nil {
				exercise(t, b)
			}
		}
	})
}
