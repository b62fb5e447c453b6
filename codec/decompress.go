package codec

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"unsafe"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

const uncompressed, compressionLZ4, compressionZstd = -1, 0, 1

// unpack checks that a message's buffers lie in its body. If they are compressed
// or unaligned, it moves them to a new body. Arrow would decompress them without
// a limit on the zstd window, and without checking sizes or checksums.
func (r *Reader) unpack(m *message) error {
	total, unclaimed := int64(0), int64(len(m.body)) // buffers may not share bytes
	smallest := int64(0)
	if m.compression != uncompressed {
		smallest = 8
	}
	if m.compression == uncompressed && !isAligned(m.body) {
		m.body = bytes.Clone(m.body) // as after a message's headers; unlike a new body, a clone is not zeroed first
	}
	inPlace := m.compression == uncompressed && isAligned(m.body)
	for entry := range slices.Chunk(m.buffers, pairBytes) {
		offset, size := readPair(entry)
		if size == 0 {
			continue
		}
		if offset < 0 || size < smallest || size > unclaimed || offset > int64(len(m.body))-size {
			return damaged("a buffer lies outside the batch")
		}
		unclaimed -= size
		inPlace = inPlace && offset%8 == 0
		_, size, compressed := m.content(entry)
		if compressed {
			if err := r.expand(size); err != nil {
				return err
			}
		}
		total += (size + 7) &^ 7
	}
	if inPlace {
		return nil
	}
	body, buffers, at := alignedBytes(int(total)), make([]byte, 0, len(m.buffers)), int64(0)
	for entry := range slices.Chunk(m.buffers, pairBytes) {
		content, size, compressed := m.content(entry)
		if !compressed {
			copy(body[at:at+size], content)
		} else if err := r.decompressor.fill(body[at:at+size], content, m.compression); err != nil {
			return damaged("a buffer cannot be decompressed (%v)", err)
		}
		buffers = binary.LittleEndian.AppendUint64(buffers, uint64(at))
		buffers = binary.LittleEndian.AppendUint64(buffers, uint64(size))
		at += (size + 7) &^ 7
	}
	m.body, m.buffers = body, buffers
	return nil
}

func isAligned(b []byte) bool { return uintptr(unsafe.Pointer(unsafe.SliceData(b)))%8 == 0 }

func readPair(b []byte) (int64, int64) {
	return int64(binary.LittleEndian.Uint64(b)), int64(binary.LittleEndian.Uint64(b[8:]))
}

// content returns a buffer and its full size. In a compressed batch, each buffer
// starts with that size, or with -1 if it is stored as it is.
func (m *message) content(entry []byte) (content []byte, size int64, compressed bool) {
	offset, size := readPair(entry)
	if size == 0 {
		return nil, 0, false
	}
	content = m.body[offset : offset+size]
	if m.compression == uncompressed {
		return content, size, false
	}
	full := int64(binary.LittleEndian.Uint64(content))
	if full == -1 {
		return content[8:], size - 8, false
	}
	return content[8:], full, full != 0
}

// alignedBytes returns zeroed bytes that can hold any kind of number.
func alignedBytes(size int) []byte { return arrow.GetBytes(make([]uint64, (size+7)/8))[:size] }

// DecodeAll uses its output as the window, and the cap limit stops it at the
// size that the batch stated, so a frame's header cannot make it allocate.
var zstdDecoder = sync.OnceValues(func() (*zstd.Decoder, error) {
	return zstd.NewReader(nil, zstd.WithDecoderMaxWindow(maxZstdWindow), zstd.WithDecodeAllCapLimit(true))
})

var errWrongSize = errors.New("it does not have its stated size")

type decompressor struct {
	lz4 *lz4.Reader
}

// fill decompresses src, which must yield exactly len(dst) bytes.
func (d *decompressor) fill(dst, src []byte, method int64) error {
	switch method {
	case compressionLZ4:
		if d.lz4 == nil {
			d.lz4 = lz4.NewReader(nil)
		}
		d.lz4.Reset(bytes.NewReader(src))
		if _, err := io.ReadFull(d.lz4, dst); err != nil {
			return err
		}
		// Reading to the end also verifies the frame's checksum.
		if n, err := d.lz4.Read(make([]byte, 1)); n > 0 || err == nil {
			return errWrongSize
		} else if !errors.Is(err, io.EOF) {
			return err
		}
		return nil
	case compressionZstd:
		decoder, err := zstdDecoder()
		if err != nil {
			return err
		}
		out, err := decoder.DecodeAll(src, dst[:0:len(dst)])
		if err != nil {
			return err
		}
		if len(out) != len(dst) {
			return errWrongSize
		}
		if &out[0] != &dst[0] {
			copy(dst, out)
		}
		return nil
	}
	return fmt.Errorf("method %d is unknown", method)
}
