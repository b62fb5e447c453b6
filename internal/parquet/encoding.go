package parquet

import (
	"encoding/binary"
	"fmt"

	"github.com/parquet-go/parquet-go/format"
)

// nextValue yields the bytes of a page's next value, or nil if it has no more or
// is damaged. Values are decoded on demand because a few bytes can stand for
// billions of them, which the decoders of parquet-go would allocate at once.
type nextValue func() []byte

var falseTrue = [2][]byte{{0}, {1}}

const oldDictionary = format.PlainDictionary //nolint:staticcheck // older writers use it

// decoder opens a page's values, of which there are at most count.
func (c *columnReader) decoder(encoding format.Encoding, data []byte, count int) (nextValue, error) {
	isBool, isBytes := c.physical == format.Boolean, c.physical == format.ByteArray
	switch {
	case len(data) == 0:
		return func() []byte { return nil }, nil
	case encoding == format.Plain:
		return c.plain(data), nil
	case encoding == oldDictionary || encoding == format.RLEDictionary:
		return c.lookUp(runs{rest: data[1:], width: uint64(data[0])}), nil
	case encoding == format.RLE && isBool:
		bits := runs{rest: cutPrefixed(&data), width: 1}
		return func() []byte {
			if bit, ok := bits.next(); ok && bit < 2 {
				return falseTrue[bit]
			}
			return nil
		}, nil
	case encoding == format.ByteStreamSplit && !isBool && !isBytes && len(data)%c.width == 0:
		joined, n := make([]byte, len(data)), len(data)/c.width
		for part := range c.width {
			for i, b := range data[part*n:][:n] {
				joined[i*c.width+part] = b
			}
		}
		return c.plain(joined), nil
	case encoding == format.DeltaBinaryPacked && (c.physical == format.Int32 || c.physical == format.Int64):
		numbers, err := c.cutDeltas(&data, count, c.width)
		return c.plain(numbers), err
	case encoding == format.DeltaLengthByteArray && isBytes:
		return c.deltaLengths(data, count)
	case encoding == format.DeltaByteArray && (isBytes || c.physical == format.FixedLenByteArray):
		return c.deltaPrefixes(data, count)
	}
	return nil, fmt.Errorf("a page of %s in the encoding %s is damaged or unsupported; write the file again", c.physical, encoding)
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

func cutPrefixed(data *[]byte) []byte {
	if size := cut(data, 4); size != nil {
		return cut(data, uint64(binary.LittleEndian.Uint32(size)))
	}
	return nil
}

func (c *columnReader) plain(data []byte) nextValue {
	switch c.physical {
	case format.ByteArray:
		return func() []byte { return cutPrefixed(&data) }
	case format.Boolean:
		i := -1
		return func() []byte {
			if i++; i/8 >= len(data) {
				return nil
			}
			return falseTrue[data[i/8]>>(i%8)&1]
		}
	}
	return func() []byte { return cut(&data, uint64(c.width)) }
}

func (c *columnReader) lookUp(indices runs) nextValue {
	return func() []byte {
		if i, ok := indices.next(); ok && i < uint64(len(c.dictionary)) {
			return c.dictionary[i]
		}
		return nil
	}
}

// bitsAt reads a little-endian number of up to 64 bits.
func bitsAt(data []byte, at, width uint64) uint64 {
	if width <= 56 && at/8+8 <= uint64(len(data)) {
		return binary.LittleEndian.Uint64(data[at/8:]) >> (at % 8) & (1<<width - 1)
	}
	var word [9]byte
	copy(word[:], data[at/8:])
	return (binary.LittleEndian.Uint64(word[:])>>(at%8) | uint64(word[8])<<(64-at%8)) & (1<<width - 1)
}

// runs decodes Parquet's mix of repeated and bit-packed numbers.
type runs struct {
	rest, packed           []byte
	width, left, value, at uint64
}

func (r *runs) next() (uint64, bool) {
	for r.left == 0 {
		head, n := binary.Uvarint(r.rest)
		if n <= 0 || head >= 1<<33 || r.width > 32 {
			return 0, false
		}
		r.rest, r.left, r.packed, r.at = r.rest[n:], head>>1, nil, 0
		if head&1 == 1 {
			// Some writers leave the padding off the last run.
			r.packed = cut(&r.rest, min(r.left*r.width, uint64(len(r.rest))))
			r.left *= 8
		} else if value := cut(&r.rest, (r.width+7)/8); value != nil {
			r.value = bitsAt(value, 0, 64)
		} else {
			return 0, false
		}
	}
	r.left--
	if r.packed == nil {
		return r.value, true
	}
	if r.at += r.width; r.at > 8*uint64(len(r.packed)) {
		return 0, false
	}
	return bitsAt(r.packed, r.at-r.width, r.width), true
}

// cutDeltas takes up to limit delta-packed integers from the front of data, and
// returns them in size bytes each.
func (c *columnReader) cutDeltas(data *[]byte, limit, size int) ([]byte, error) {
	const maxBlock = 1 << 24
	w := walker{rest: *data}
	block, parts, count, value := w.uvarint(), w.uvarint(), w.uvarint(), w.varint()
	if w.err != nil || block == 0 || block > maxBlock || parts == 0 || parts > block || block%(8*parts) != 0 || count > uint64(limit) {
		return nil, damaged("a page of differences has a wrong header")
	}
	total := int64(count) * int64(size)
	if err := c.page.charge(total); err != nil {
		return nil, err
	}
	out := make([]byte, 0, total+8)
	add := func() { out = binary.LittleEndian.AppendUint64(out, uint64(value))[:len(out)+size] }
	if count > 0 {
		add()
		count--
	}
	for count > 0 && w.err == nil {
		least := w.varint()
		for _, width := range w.take(parts) {
			if count == 0 {
				break
			}
			n, bits := min(count, block/parts), uint64(width)
			packed := w.take(min(block/parts*bits/8, uint64(len(w.rest))))
			if bits > 64 || n*bits > 8*uint64(len(packed)) {
				return nil, errShortPage
			}
			for i := range n {
				value += least + int64(bitsAt(packed, i*bits, bits))
				add()
			}
			count -= n
		}
	}
	if w.err != nil {
		return nil, errShortPage
	}
	*data = w.rest
	return out, nil
}

func (c *columnReader) deltaLengths(data []byte, count int) (nextValue, error) {
	lengths, err := c.cutDeltas(&data, count, 4)
	return func() []byte {
		if size := cut(&lengths, 4); size != nil {
			return cut(&data, uint64(binary.LittleEndian.Uint32(size)))
		}
		return nil
	}, err
}

func (c *columnReader) deltaPrefixes(data []byte, count int) (nextValue, error) {
	prefixes, err := c.cutDeltas(&data, count, 4)
	if err != nil {
		return nil, err
	}
	nextSuffix, err := c.deltaLengths(data, count)
	last := []byte{}
	return func() []byte {
		prefix, suffix := cut(&prefixes, 4), nextSuffix()
		if prefix == nil || suffix == nil {
			return nil
		}
		shared := uint64(binary.LittleEndian.Uint32(prefix))
		if shared > uint64(len(last)) {
			return nil
		}
		if last = append(last[:shared:shared], suffix...); c.width > 0 && len(last) != c.width {
			return nil
		}
		return last
	}, err
}
