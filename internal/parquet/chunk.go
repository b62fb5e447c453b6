package parquet

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"

	"github.com/klauspost/compress/snappy"
	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

const pageBytes = 256 << 10

// chunkWriter gathers one column of a row group as compressed pages.
type chunkWriter struct {
	storage
	levels, data []byte // the open page: 1 for each value and 0 for each null, and the values
	present      int    // values in the open page
	pages        [][]byte

	nulls, stored, expanded int64
}

// add returns the bytes that the values take before compression.
func (c *chunkWriter) add(values [][]byte) (size int, err error) {
	for _, value := range values {
		size += 1 + len(value)
		if len(value) > maxPageBytes/2 {
			return 0, fmt.Errorf("a value of %d bytes is over the limit of %d MiB for Parquet", len(value), maxPageBytes>>21)
		}
		if value == nil {
			c.levels = append(c.levels, 0)
			c.nulls++
		} else {
			c.addValue(value)
		}
		if len(c.data)+len(c.levels) >= pageBytes {
			if err := c.endPage(); err != nil {
				return 0, err
			}
		}
	}
	return size, nil
}

func (c *chunkWriter) addValue(value []byte) {
	switch c.element.Type.V {
	case format.Boolean:
		if c.present%8 == 0 {
			c.data = append(c.data, 0)
		}
		c.data[c.present/8] |= value[0] << (c.present % 8)
	case format.ByteArray:
		c.data = append(binary.LittleEndian.AppendUint32(c.data, uint32(len(value))), value...)
	default:
		c.data = append(c.data, value...)
	}
	c.levels = append(c.levels, 1)
	c.present++
}

func (c *chunkWriter) endPage() error {
	if len(c.levels) == 0 {
		return nil
	}
	levels, err := (&rle.Encoding{BitWidth: 1}).EncodeLevels(nil, c.levels)
	if err != nil {
		return err
	}
	body := binary.LittleEndian.AppendUint32(make([]byte, 0, 4+len(levels)+len(c.data)), uint32(len(levels)))
	body = append(append(body, levels...), c.data...)
	compressed := snappy.Encode(nil, body)
	header, err := marshal(&format.PageHeader{
		Type:                 format.DataPage,
		UncompressedPageSize: int32(len(body)),
		CompressedPageSize:   int32(len(compressed)),
		CRC:                  int32(crc32.ChecksumIEEE(compressed)),
		DataPageHeader: thrift.New(format.DataPageHeader{
			NumValues:               int32(len(c.levels)),
			Encoding:                format.Plain,
			DefinitionLevelEncoding: format.RLE,
			RepetitionLevelEncoding: format.RLE,
			Statistics:              format.Statistics{NullCount: int64(len(c.levels) - c.present)},
		}),
	})
	c.pages = append(c.pages, append(header, compressed...))
	c.stored += int64(len(header) + len(compressed))
	c.expanded += int64(len(header) + len(body))
	c.levels, c.data, c.present = c.levels[:0], c.data[:0], 0
	return err
}

// describe returns the footer's entry for the finished pages.
func (c *chunkWriter) describe(offset, rows int64) format.ColumnChunk {
	return format.ColumnChunk{MetaData: format.ColumnMetaData{
		Type:                  c.element.Type.V,
		Encoding:              []format.Encoding{format.Plain, format.RLE},
		PathInSchema:          []string{c.element.Name},
		Codec:                 format.Snappy,
		NumValues:             rows,
		TotalUncompressedSize: c.expanded,
		TotalCompressedSize:   c.stored,
		DataPageOffset:        offset,
		Statistics:            format.Statistics{NullCount: c.nulls},
	}}
}
