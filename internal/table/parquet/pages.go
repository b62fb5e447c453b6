package parquet

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"math"
	"slices"

	"github.com/klauspost/compress/snappy"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/kernflow/kernflow/codec"
)

// A page ends once it has pageBytes of values, or pageRows.
const pageBytes, pageRows = 256 << 10, 1 << 16

// columnWriter holds one column of a row group, as plain pages of version 1, which every reader takes.
type columnWriter struct {
	storedType
	name, raw string // raw is the type as codec.Raw names it, or empty
	asText    bool
	// The open page has a level for each row, which is 0 for a null, and the other rows' values.
	levels, values []byte
	// pages are the finished ones, and meta counts them.
	pages   [][]byte
	meta    chunkMetadata
	scratch *pageScratch
}

// pageScratch holds a page before and after compression. A file's columns share it.
type pageScratch struct{ page, stored []byte }

// size is that of the row group so far, before compression.
func (c *columnWriter) size() int {
	return int(c.meta.UncompressedSize) + len(c.levels) + len(c.values)
}

func (c *columnWriter) add(column codec.Column) error {
	if c.raw == "float64" && column.Type() == c.raw && column.Name() == c.name { // as most results are
		if numbers, err := column.Floats(); err == nil && !slices.ContainsFunc(numbers, math.IsNaN) {
			return c.addNumbers(numbers)
		}
	}
	raw, values := column.Raw()
	if column.Name() != c.name || raw != c.raw {
		return fmt.Errorf("its type is %s, where the first batch has %q (%s); give every batch the same columns", column.Type(), c.name, c.raw)
	}
	if c.asText {
		values = make([][]byte, column.Len())
		for i := range values {
			if !column.IsNull(i) {
				values[i] = column.AppendText([]byte{}, i)
			}
		}
	}
	if err := c.convert.apply(values); err != nil {
		return err
	}
	for _, value := range values {
		if len(value) > maxValueBytes {
			return fmt.Errorf("a value of %d bytes is over the limit of %d MiB for Parquet", len(value), maxValueBytes>>20)
		} else if len(c.values) >= pageBytes || len(c.levels) >= pageRows {
			if err := c.endPage(); err != nil {
				return err
			}
		}
		if value == nil {
			c.levels = append(c.levels, 0)
			c.meta.Statistics.Nulls++
			continue
		} else if c.physical == format.ByteArray {
			c.values = binary.LittleEndian.AppendUint32(c.values, uint32(len(value)))
		}
		c.levels, c.values = append(c.levels, 1), append(c.values, value...)
	}
	return nil
}

func (c *columnWriter) addNumbers(numbers []float64) (err error) {
	if len(c.values) >= pageBytes {
		err = c.endPage()
	}
	for _, v := range numbers {
		c.levels, c.values = append(c.levels, 1), binary.LittleEndian.AppendUint64(c.values, math.Float64bits(v))
	}
	return err
}

func (c *columnWriter) endPage() error {
	runs := parquet.RLE
	runs.BitWidth = 1
	levels, err := runs.EncodeLevels(nil, c.levels)
	if err != nil {
		return err
	}
	if c.physical == format.Boolean {
		bits := make([]byte, (len(c.values)+7)/8)
		for i, value := range c.values {
			bits[i/8] |= min(value, 1) << (i % 8)
		}
		c.values = bits
	}
	page := append(append(binary.LittleEndian.AppendUint32(c.scratch.page[:0], uint32(len(levels))), levels...), c.values...)
	stored := snappy.Encode(c.scratch.stored[:cap(c.scratch.stored)], page)
	c.scratch.page, c.scratch.stored = page, stored
	header, err := thrift.Marshal(compact, &format.PageHeader{
		Type: format.DataPage, UncompressedPageSize: int32(len(page)), CompressedPageSize: int32(len(stored)), CRC: int32(crc32.ChecksumIEEE(stored)),
		DataPageHeader: thrift.New(format.DataPageHeader{
			NumValues: int32(len(c.levels)), Encoding: format.Plain, DefinitionLevelEncoding: format.RLE, RepetitionLevelEncoding: format.RLE,
		}),
	})
	c.pages = append(c.pages, slices.Concat(header, stored))
	c.meta.Size += int64(len(header) + len(stored))
	c.meta.Values += int64(len(c.levels))
	c.meta.UncompressedSize += int64(len(header) + len(page))
	c.levels, c.values = c.levels[:0], c.values[:0]
	return err
}

// endChunk returns the row group's pages and their description.
func (c *columnWriter) endChunk(offset int64) ([][]byte, chunkMetadata, error) {
	err := c.endPage()
	pages, meta := c.pages, c.meta
	meta.Type, meta.Encodings, meta.Path, meta.Codec = c.physical, []format.Encoding{format.Plain, format.RLE}, []string{c.name}, format.Snappy
	meta.DataOffset = offset
	c.pages, c.meta = nil, chunkMetadata{}
	return pages, meta, err
}
