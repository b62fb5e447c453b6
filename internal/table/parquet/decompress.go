package parquet

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go/format"
	"github.com/pierrec/lz4/v4"
)

var zstdDecoder = sync.OnceValues(func() (*zstd.Decoder, error) {
	return zstd.NewReader(nil, zstd.WithDecoderMaxWindow(maxPageBytes), zstd.WithDecodeAllCapLimit(true))
})

var errWrongSize = errors.New("it does not have its stated size")

// decompress yields exactly size bytes. The codecs of parquet-go are not used,
// because they grow their output without limit.
func (c *columnReader) decompress(method format.CompressionCodec, src []byte, size int) (out []byte, err error) {
	if method == format.Uncompressed || len(src) == 0 {
		method, out = format.Uncompressed, src
	} else {
		c.decoded = reuse(c.decoded, size)
		out = c.decoded[:size:size]
	}
	switch method {
	case format.Uncompressed:
	case format.Snappy:
		if stated, _ := snappy.DecodedLen(src); stated != size {
			err = errWrongSize
		} else {
			out, err = snappy.Decode(out, src)
		}
	case format.Zstd:
		var decoder *zstd.Decoder
		decoder, err = zstdDecoder()
		if err == nil {
			out, err = decoder.DecodeAll(src, out[:0])
		}
	case format.Lz4Raw:
		var n int
		n, err = lz4.UncompressBlock(src, out)
		out = out[:max(n, 0)]
	case format.Gzip:
		var r *gzip.Reader
		r, err = gzip.NewReader(bytes.NewReader(src))
		if err == nil {
			err = readExactly(r, out)
		}
	case format.Brotli:
		err = readExactly(brotli.NewReader(bytes.NewReader(src)), out)
	default:
		return nil, fmt.Errorf("its compression, %s, is not supported; write it with snappy or zstd", method)
	}
	if err == nil && len(out) != size {
		err = errWrongSize
	}
	if err != nil {
		return nil, damaged("a page cannot be decompressed (%v)", err)
	}
	return out, nil
}

func readExactly(r io.Reader, out []byte) error {
	if _, err := io.ReadFull(r, out); err != nil {
		return err
	}
	// Reading to the end also verifies a checksum.
	if n, err := io.CopyN(io.Discard, r, 1); n > 0 {
		return errWrongSize
	} else if !errors.Is(err, io.EOF) {
		return err
	}
	return nil
}
