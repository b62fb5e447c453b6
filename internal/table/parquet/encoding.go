package parquet

import (
	"encoding/binary"
	"fmt"
	"math"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"
)

// valueIterator returns the bytes of a page's next value, or nil if the page has
// no more or is damaged.
type valueIterator func() []byte

const plainDictionary = format.PlainDictionary //nolint:staticcheck // older writers use it

var falseTrue = [][]byte{{0}, {1}}

func (c *columnReader) decode(encoding format.Encoding, data []byte) (valueIterator, error) {
	isBool, isBytes := c.physical == format.Boolean, c.physical == format.ByteArray
	switch {
	case encoding == format.Plain || len(data) == 0:
		return c.plain(data), nil
	case encoding == plainDictionary || encoding == format.RLEDictionary:
		return lookUp(c.dictionary, runs{data: data[1:], width: uint64(data[0])}), nil
	case encoding == format.RLE && isBool:
		return lookUp(falseTrue, runs{data: cutPrefixed(&data), width: 1}), nil
	case encoding == format.ByteStreamSplit && !isBool && !isBytes:
		if joined, err := parquet.ByteStreamSplit.DecodeFixedLenByteArray(nil, data, c.width); err == nil {
			return c.plain(joined), nil
		}
	case encoding == format.DeltaBinaryPacked && (c.physical == format.Int32 || c.physical == format.Int64):
		numbers, err := c.cutDeltas(&data)
		plain, _ := parquet.Plain.EncodeInt64(nil, numbers)
		return func() []byte {
			number := cut(&plain, 8)
			return cut(&number, uint64(c.width))
		}, err
	case encoding == format.DeltaLengthByteArray && isBytes:
		return c.deltaStrings(data, false)
	case encoding == format.DeltaByteArray && (isBytes || c.physical == format.FixedLenByteArray):
		return c.deltaStrings(data, true)
	}
	return nil, fmt.Errorf("a page of %s in the encoding %s is damaged or unsupported; write the file again", c.physical, encoding)
}

func (c *columnReader) plain(data []byte) valueIterator {
	switch c.physical {
	case format.ByteArray:
		return func() []byte { return cutPrefixed(&data) }
	case format.Boolean:
		return lookUp(falseTrue, runs{packed: data, width: 1, left: math.MaxUint64})
	}
	c.plainValues = data
	return func() []byte { return cut(&c.plainValues, uint64(c.width)) }
}

func lookUp(dictionary [][]byte, indices runs) valueIterator {
	return func() []byte {
		if i := indices.next(); i < uint64(len(dictionary)) {
			return dictionary[i]
		}
		return nil
	}
}

// invalid is larger than any level, index or length.
const invalid = math.MaxUint64

// runs decodes the RLE encoding one number at a time. parquet-go expands a whole
// page at once, and six bytes can stand for two billion numbers.
type runs struct {
	data         []byte // the runs not yet opened
	width        uint64 // bits in a number
	left         uint64 // numbers in the open run
	repeated     uint64 // its number, if packed is nil
	packed       []byte
	packedOffset uint64 // in bits
}

// next returns invalid if the data has ended or is damaged.
func (r *runs) next() uint64 {
	for r.left == 0 {
		header := cutUvarint(&r.data)
		if header >= 1<<33 || r.width > 32 {
			return invalid
		}
		r.left, r.packed, r.packedOffset = header>>1, nil, 0
		if header&1 == 1 {
			// Some writers leave the padding off the last run.
			r.packed = cut(&r.data, min(r.left*r.width, uint64(len(r.data))))
			r.left *= 8
		} else if value := cut(&r.data, (r.width+7)/8); value != nil {
			r.repeated = littleEndian(value)
		} else {
			return invalid
		}
	}
	r.left--
	if r.packed == nil {
		return r.repeated
	}
	at := r.packedOffset
	r.packedOffset += r.width
	if r.packedOffset > 8*uint64(len(r.packed)) {
		return invalid
	}
	return littleEndian(r.packed[at/8:]) >> (at % 8) & (1<<r.width - 1)
}

// cutDeltas decodes the delta-packed integers at the front of data. It measures
// their blocks first, because parquet-go trusts the count and pads a short block.
func (c *columnReader) cutDeltas(data *[]byte) ([]int64, error) {
	encoded := *data
	blockSize, miniblocks, count := cutUvarint(data), cutUvarint(data), cutUvarint(data)
	cutUvarint(data) // the first value
	if blockSize > 1<<24 || miniblocks == 0 || miniblocks > blockSize || count > uint64(c.left) {
		return nil, damaged("a page of differences has a wrong header")
	}
	if err := c.memory.reserve(&c.pageBytes, 8*int64(count)); err != nil {
		return nil, err
	}
	miniblockSize := blockSize / miniblocks
	for seen := uint64(1); seen < count; {
		cutUvarint(data) // the block's least delta
		widths := cut(data, miniblocks)
		if widths == nil {
			return nil, errShortPage
		}
		for ; len(widths) > 0 && seen < count; widths = widths[1:] {
			width := uint64(widths[0])
			packed := cut(data, min(miniblockSize*width/8, uint64(len(*data))))
			if width > 64 || min(miniblockSize, count-seen)*width > 8*uint64(len(packed)) {
				return nil, errShortPage
			}
			seen += miniblockSize
		}
	}
	numbers, err := parquet.DeltaBinaryPacked.DecodeInt64(nil, encoded)
	if err != nil {
		return nil, damaged("a page of differences is unreadable (%v)", err)
	}
	return numbers, nil
}

// deltaStrings builds one string at a time, because shared prefixes can make a
// page's strings far larger than the page.
func (c *columnReader) deltaStrings(data []byte, sharePrefixes bool) (valueIterator, error) {
	prefixes, err := c.cutDeltas(&data)
	lengths := prefixes
	if !sharePrefixes {
		prefixes = make([]int64, len(lengths))
	} else if err == nil {
		lengths, err = c.cutDeltas(&data)
	}
	value := []byte{}
	return func() []byte {
		if len(prefixes) == 0 || len(lengths) == 0 {
			return nil
		}
		prefix, suffix := uint64(uint32(prefixes[0])), cut(&data, uint64(uint32(lengths[0])))
		prefixes, lengths = prefixes[1:], lengths[1:]
		if suffix == nil || prefix > uint64(len(value)) || c.width > 0 && int(prefix)+len(suffix) != c.width {
			return nil
		}
		value = append(value[:prefix:prefix], suffix...)
		return value
	}, err
}

// cut takes size bytes from the front of data, or returns nil.
func cut(data *[]byte, size uint64) []byte {
	if size > uint64(len(*data)) {
		return nil
	}
	front := (*data)[:size]
	*data = (*data)[size:]
	return front
}

// cutPrefixed takes a 32-bit length and that many bytes, or returns nil.
func cutPrefixed(data *[]byte) []byte {
	if size := cut(data, 4); size != nil {
		return cut(data, uint64(binary.LittleEndian.Uint32(size)))
	}
	return nil
}

// cutUvarint takes a varint, or returns invalid.
func cutUvarint(data *[]byte) uint64 {
	value, size := binary.Uvarint(*data)
	if size <= 0 {
		return invalid
	}
	*data = (*data)[size:]
	return value
}

// littleEndian reads up to eight bytes as a number.
func littleEndian(data []byte) uint64 {
	if len(data) < 8 {
		var padded [8]byte
		copy(padded[:], data)
		data = padded[:]
	}
	return binary.LittleEndian.Uint64(data)
}
