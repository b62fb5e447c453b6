package parquet

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math/bits"

	"github.com/parquet-go/parquet-go/format"
)

var errNoValue = damaged("a page lacks a value, or refers to one outside its dictionary")

// columnReader reads one leaf column of a row group, a page at a time.
type columnReader struct {
	columnType
	maxRepetition, maxDefinition uint64

	file        io.ReaderAt
	compression format.CompressionCodec
	at, end     int64 // the bytes of the pages not yet read
	unread      int64 // the values in those pages, nulls included

	memory                     *budget
	pageBytes, dictionaryBytes int64 // reserved in memory
	dictionary                 [][]byte

	left                     int // values in the open page, nulls included
	repetitions, definitions runs
	nextValue                valueIterator
	plainValues              []byte // those that nextValue has yet to give, if they are plain and of one size

	// A packed column copies its values out of their pages, so it can use these again.
	packed, dictionaryIsLast bool
	stored, decoded          []byte

	repetition, definition uint64 // the levels of the next value
	peeked                 bool   // they have been decoded
}

func (c *columnReader) open(m *chunkMetadata) {
	c.memory.release(&c.pageBytes)
	c.memory.release(&c.dictionaryBytes)
	c.compression = m.Codec
	c.at = m.start()
	c.end = m.start() + m.Size
	c.unread = m.Values
	c.dictionary = nil
}

// more reports whether the row group has another value.
func (c *columnReader) more() bool { return c.peeked || c.left > 0 || c.unread > 0 }

// peek decodes the levels of the next value.
func (c *columnReader) peek() error {
	if c.peeked {
		return nil
	}
	for c.left == 0 {
		if err := c.readPage(); err != nil {
			return err
		}
	}
	c.left--
	c.peeked = true
	if c.maxRepetition > 0 {
		c.repetition = c.repetitions.next()
	}
	if c.maxDefinition > 0 {
		c.definition = c.definitions.next()
	}
	if c.repetition > c.maxRepetition || c.definition > c.maxDefinition {
		return errShortPage
	}
	return nil
}

// read appends the next count values, with nil for a null.
func (c *columnReader) read(values [][]byte, count int) ([][]byte, error) {
	for range count {
		if err := c.peek(); err != nil {
			return nil, err
		}
		c.peeked = false
		var value []byte
		if c.definition == c.maxDefinition {
			value = c.nextValue()
			if value == nil {
				return nil, errNoValue
			}
		}
		values = append(values, value)
	}
	return values, nil
}

// readHeader tries ever longer reads, because a header does not state its size.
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
	c.memory.release(&c.pageBytes)
	if err := c.memory.reserve(&c.pageBytes, size); err != nil {
		return err
	}
	if !c.packed || c.dictionaryIsLast {
		c.stored, c.decoded = nil, nil
	}
	c.dictionaryIsLast = h.Type == format.DictionaryPage
	if c.stored, err = readInto(reuse(c.stored, int(stored)), c.file, c.at); err != nil {
		return err
	}
	data := c.stored
	if h.CRC != 0 && uint32(h.CRC) != crc32.ChecksumIEEE(data) {
		return damaged("the page at byte %d fails its checksum", c.at)
	}
	c.at += stored
	if h.Type == format.DataPageV2 && h.DataPageHeaderV2.Valid {
		return c.openVersion2(&h.DataPageHeaderV2.V, data, int(size))
	}
	data, err = c.decompress(c.compression, data, int(size))
	switch {
	case err != nil:
		return err
	case h.Type == format.DataPage && h.DataPageHeader.Valid:
		return c.openVersion1(&h.DataPageHeader.V, data)
	case h.Type == format.DictionaryPage && h.DictionaryPageHeader.Valid && c.dictionary == nil:
		return c.openDictionary(&h.DictionaryPageHeader.V, data)
	}
	return damaged("the page before byte %d has an unexpected type", c.at)
}

func (c *columnReader) openDictionary(h *format.DictionaryPageHeader, data []byte) error {
	if h.NumValues < 0 || int(h.NumValues)/8 > len(data) || (h.Encoding != format.Plain && h.Encoding != plainDictionary) {
		return damaged("a dictionary has a wrong length or encoding")
	}
	c.memory.release(&c.pageBytes)
	if err := c.memory.reserve(&c.dictionaryBytes, int64(len(data))+sliceBytes*int64(h.NumValues)); err != nil {
		return err
	}
	next := c.plain(data)
	c.dictionary = make([][]byte, h.NumValues)
	for i := range c.dictionary {
		c.dictionary[i] = next()
		if c.dictionary[i] == nil {
			return errShortPage
		}
	}
	return nil
}

func (c *columnReader) openVersion1(h *format.DataPageHeader, data []byte) error {
	if c.maxRepetition > 0 && h.RepetitionLevelEncoding != format.RLE || c.maxDefinition > 0 && h.DefinitionLevelEncoding != format.RLE {
		return errors.New("its nulls have an unsupported encoding, not RLE; write the file again")
	}
	var repetitions, definitions []byte
	if c.maxRepetition > 0 {
		repetitions = cutPrefixed(&data)
	}
	if c.maxDefinition > 0 {
		definitions = cutPrefixed(&data)
	}
	return c.openValues(h.Encoding, h.NumValues, repetitions, definitions, data)
}

// openVersion2 opens a page whose levels are not compressed.
func (c *columnReader) openVersion2(h *format.DataPageHeaderV2, data []byte, size int) error {
	repetitions := cut(&data, uint64(h.RepetitionLevelsByteLength))
	definitions := cut(&data, uint64(h.DefinitionLevelsByteLength))
	size -= len(repetitions) + len(definitions)
	if repetitions == nil || definitions == nil || size < 0 {
		return errShortPage
	}
	compression := c.compression
	if h.IsCompressed.Valid && !h.IsCompressed.V {
		compression = format.Uncompressed
	}
	data, err := c.decompress(compression, data, size)
	if err != nil {
		return err
	}
	return c.openValues(h.Encoding, h.NumValues, repetitions, definitions, data)
}

func (c *columnReader) openValues(encoding format.Encoding, count int32, repetitions, definitions, data []byte) (err error) {
	if count < 0 || int64(count) > c.unread {
		return damaged("the pages hold more rows than their row group")
	}
	c.unread -= int64(count)
	c.left = int(count)
	c.repetitions = runs{data: repetitions, width: uint64(bits.Len64(c.maxRepetition))}
	c.definitions = runs{data: definitions, width: uint64(bits.Len64(c.maxDefinition))}
	c.plainValues = nil
	c.nextValue, err = c.decode(encoding, data)
	return err
}
