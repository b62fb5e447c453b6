package codec

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

const compressionLZ4, compressionZstd = 0, 1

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
