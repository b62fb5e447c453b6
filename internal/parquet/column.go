package parquet

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/parquet-go/parquet-go/format"
)

// columnReader reads one column of a row group, a page at a time.
type columnReader struct {
	columnType
	file        io.ReaderAt
	compression format.CompressionCodec
	at, end     int64 // the bytes of the pages not yet read
	unread      int64 // the rows in those pages

	dictionary    [][]byte
	page, entries account // for the data page and the dictionary
	left          int     // rows in the open page
	levels        runs
	next          nextValue
	surplus       [][]byte // values that were decoded but did not fit the last batch
}

func (c *columnReader) open(p *chunkPlace) {
	c.page.release()
	c.entries.release()
	c.compression, c.at, c.end, c.unread = p.Codec, p.start(), p.start()+p.Size, p.Values
	c.dictionary, c.next, c.levels = nil, nil, runs{}
}

// read appends values until there are rows of them, or they take size bytes.
func (c *columnReader) read(values [][]byte, rows, size int) ([][]byte, error) {
	for _, value := range values {
		size -= len(value)
	}
	for len(values) < rows && (size > 0 || len(values) == 0) {
		for c.left == 0 {
			if err := c.readPage(); err != nil {
				return nil, err
			}
		}
		c.left--
		if c.optional {
			if level, ok := c.levels.next(); !ok || level > 1 {
				return nil, errShortPage
			} else if level == 0 {
				values = append(values, nil)
				continue
			}
		}
		value := c.next()
		if value == nil {
			return nil, damaged("a page lacks a value, or refers to one outside its dictionary")
		}
		values, size = append(values, value), size-len(value)
	}
	return values, nil
}

func (c *columnReader) readHeader() (*format.PageHeader, error) {
	for size := int64(256); ; size *= 16 {
		data, err := readAt(c.file, c.at, min(size, c.end-c.at))
		if err != nil {
			return nil, err
		}
		h := new(format.PageHeader)
		n, err := unmarshal(data, h)
		if err == nil {
			c.at += int64(n)
			return h, nil
		}
		if !errors.Is(err, io.ErrUnexpectedEOF) || size >= min(c.end-c.at, maxHeaderBytes) {
			return nil, damaged("the page header at byte %d is unreadable", c.at)
		}
	}
}

func (c *columnReader) readPage() error {
	h, err := c.readHeader()
	if err != nil {
		return err
	}
	stored, size := int64(h.CompressedPageSize), int64(h.UncompressedPageSize)
	if stored < 0 || size < 0 || stored > c.end-c.at {
		return damaged("the page at byte %d has a wrong size", c.at)
	}
	if max(stored, size) > maxPageBytes {
		return fmt.Errorf("a page of %d bytes is over the limit of %d MiB; write smaller pages", max(stored, size), maxPageBytes>>20)
	}
	c.page.release()
	if err := c.page.charge(size); err != nil {
		return err
	}
	data, err := readAt(c.file, c.at, stored)
	if err != nil {
		return err
	}
	if h.CRC != 0 && uint32(h.CRC) != crc32.ChecksumIEEE(data) {
		return damaged("the page at byte %d fails its checksum", c.at)
	}
	c.at += stored
	switch {
	case h.Type == format.DictionaryPage && h.DictionaryPageHeader.Valid && c.dictionary == nil:
		return c.openDictionary(&h.DictionaryPageHeader.V, data, int(size))
	case h.Type == format.DataPage && h.DataPageHeader.Valid:
		return c.openVersion1(&h.DataPageHeader.V, data, int(size))
	case h.Type == format.DataPageV2 && h.DataPageHeaderV2.Valid:
		return c.openVersion2(&h.DataPageHeaderV2.V, data, int(size))
	}
	return damaged("the page before byte %d has an unexpected type", c.at)
}

func (c *columnReader) openDictionary(h *format.DictionaryPageHeader, data []byte, size int) error {
	const sliceBytes = 24
	if h.NumValues < 0 || int64(h.NumValues) > 8*int64(size) || (h.Encoding != format.Plain && h.Encoding != oldDictionary) {
		return damaged("a dictionary has a wrong length or encoding")
	}
	c.page.release()
	if err := c.entries.charge(int64(size) + sliceBytes*int64(h.NumValues)); err != nil {
		return err
	}
	data, err := decompress(c.compression, data, size)
	if err != nil {
		return err
	}
	next := c.plain(data)
	c.dictionary = make([][]byte, h.NumValues)
	for i := range c.dictionary {
		if c.dictionary[i] = next(); c.dictionary[i] == nil {
			return errShortPage
		}
	}
	return nil
}

func (c *columnReader) openVersion1(h *format.DataPageHeader, data []byte, size int) error {
	data, err := decompress(c.compression, data, size)
	if err != nil {
		return err
	}
	var levels []byte
	if c.optional {
		if h.DefinitionLevelEncoding != format.RLE {
			return fmt.Errorf("its nulls have the unsupported encoding %s; write the file again", h.DefinitionLevelEncoding)
		}
		levels = cutPrefixed(&data)
	}
	return c.openValues(h.Encoding, levels, data, h.NumValues)
}

func (c *columnReader) openVersion2(h *format.DataPageHeaderV2, data []byte, size int) error {
	repeats, levels := cut(&data, uint64(h.RepetitionLevelsByteLength)), cut(&data, uint64(h.DefinitionLevelsByteLength))
	if size -= len(repeats) + len(levels); repeats == nil || levels == nil || size < 0 {
		return errShortPage
	}
	compression := c.compression
	if h.IsCompressed.Valid && !h.IsCompressed.V {
		compression = format.Uncompressed
	}
	data, err := decompress(compression, data, size)
	if err != nil {
		return err
	}
	return c.openValues(h.Encoding, levels, data, h.NumValues)
}

func (c *columnReader) openValues(encoding format.Encoding, levels, data []byte, rows int32) (err error) {
	if rows < 0 || int64(rows) > c.unread {
		return damaged("the pages hold more rows than their row group")
	}
	c.unread -= int64(rows)
	c.left, c.levels = int(rows), runs{rest: levels, width: 1}
	c.next, err = c.decoder(encoding, data, c.left)
	return err
}
