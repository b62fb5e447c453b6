package codec

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"unsafe"

	"github.com/apache/arrow/go/v17/arrow"
)

// loader turns one record batch into vectors that point into its body. The first
// failure is kept in err, and later reads yield nothing.
type loader struct {
	reader                      *Reader
	message                     *message
	rows                        int64
	nodes, buffers, viewBuffers []byte // the metadata not yet used
	compression                 table
	unclaimed                   int64 // bytes of the body; buffers may not share them
	err                         error
}

func newLoader(r *Reader, m *message, batch table) (*loader, error) {
	r.usage.present += m.size()
	l := &loader{
		reader: r, message: m, unclaimed: int64(len(m.body)),
		rows:        batch.integer(batchLength, 8, 0),
		nodes:       batch.list(batchNodes, pairBytes),
		buffers:     batch.list(batchBuffers, pairBytes),
		viewBuffers: batch.list(batchViewBuffers, 8),
		compression: batch.child(batchCompression),
	}
	return l, batch.err
}

func (l *loader) fail(err error) {
	if l.err == nil {
		l.err = err
	}
}

func (l *loader) expand(size int64) { l.fail(l.reader.usage.expand(size, l.reader.limits)) }

func (l *loader) column(f *field) (vector, error) {
	v := l.load(f)
	if int64(v.length) != l.rows {
		l.fail(damaged("it has %d rows in a batch of %d", v.length, l.rows))
	}
	return v, l.err
}

func (l *loader) finish() error {
	if len(l.nodes)+len(l.buffers) > 0 {
		return damaged("the batch holds more than its schema describes")
	}
	return l.message.header.err
}

// pop takes the next number from a list in the metadata.
func (l *loader) pop(list *[]byte) int64 {
	if len(*list) < 8 {
		l.fail(damaged("the batch holds less than its schema describes"))
		return 0
	}
	n := int64(binary.LittleEndian.Uint64(*list))
	*list = (*list)[8:]
	return n
}

// buffer takes the next buffer, which must hold at least need bytes.
func (l *loader) buffer(need int64) []byte {
	offset, size := l.pop(&l.buffers), l.pop(&l.buffers)
	if offset < 0 || size < 0 || size > l.unclaimed || offset > int64(len(l.message.body))-size {
		l.fail(damaged("a buffer lies outside the batch"))
	}
	if l.err != nil {
		return nil
	}
	l.unclaimed -= size
	b := l.message.body[offset : offset+size : offset+size]
	if l.compression.present() && size > 0 {
		b = l.decompress(b)
	}
	if int64(len(b)) < need {
		l.fail(damaged("a buffer has %d bytes where %d are needed", len(b), need))
	}
	if uintptr(unsafe.Pointer(unsafe.SliceData(b)))%8 != 0 {
		return bytes.Clone(b)
	}
	return b
}

// decompress reads a buffer that starts with its full size, or -1 if it is stored as is.
func (l *loader) decompress(b []byte) []byte {
	size := l.pop(&b)
	if size == -1 {
		return b
	}
	if l.expand(size); l.err != nil || size == 0 {
		return nil
	}
	out := newBuffer(int(size))
	if err := l.reader.decompressor.fill(out, b, l.compression.integer(0, 1, 0)); err != nil {
		l.fail(damaged("a buffer cannot be decompressed (%v)", err))
	}
	return out
}

func (l *loader) load(f *field) vector {
	rows, nulls := l.pop(&l.nodes), l.pop(&l.nodes)
	if rows < 0 || rows > l.reader.limits.rows {
		l.fail(fmt.Errorf("it claims %d values, and the limit is %d; use smaller batches", rows, l.reader.limits.rows))
	}
	if l.err != nil {
		return vector{}
	}
	v := vector{typ: f.Type, length: int(rows)}
	l.loadValidity(&v, nulls)
	l.loadValues(&v, f)
	if len(f.children) > 0 {
		v.children = make([]vector, len(f.children))
		for i := range f.children {
			v.children[i] = l.load(&f.children[i])
		}
	}
	if f.dictionary != nil && l.err == nil && f.dictionary.usage.present == 0 && v.nulls() < v.length {
		l.fail(errors.New("its dictionary does not come before its rows, as in files from Polars; read it from a regular file, not a pipe, or write an IPC stream"))
	}
	if f.dictionary != nil && l.err == nil {
		v.children, l.err = l.reader.current(f.dictionary)
	}
	if l.err == nil {
		l.err = l.validate(&v)
	}
	return v
}

func isUnion(t arrow.DataType) bool {
	return t.ID() == arrow.SPARSE_UNION || t.ID() == arrow.DENSE_UNION
}

func hasBitmap(t arrow.DataType) bool {
	return t.ID() != arrow.NULL && t.ID() != arrow.RUN_END_ENCODED && !isUnion(t)
}

func (l *loader) loadValidity(v *vector, nulls int64) {
	switch {
	case v.typ.ID() == arrow.NULL:
		return
	case hasBitmap(v.typ) && nulls != 0:
		v.valid = l.buffer(int64(bitmapBytes(v.length)))
	case hasBitmap(v.typ), isUnion(v.typ) && l.message.version == version4:
		l.pop(&l.buffers)
		l.pop(&l.buffers)
	}
	if l.err == nil && int64(v.nulls()) != nulls {
		l.fail(damaged("it claims %d nulls but marks %d", nulls, v.nulls()))
	}
}

func (l *loader) loadValues(v *vector, f *field) {
	rows, w := int64(v.length), int64(width(v.typ))
	offsetBytes := (rows + min(rows, 1)) * w // with no rows, even the first offset may be left out
	switch v.typ.ID() {
	case arrow.NULL, arrow.STRUCT, arrow.FIXED_SIZE_LIST, arrow.RUN_END_ENCODED:
	case arrow.BOOL:
		v.data = l.buffer(int64(bitmapBytes(v.length)))
		return
	case arrow.STRING, arrow.BINARY, arrow.LARGE_STRING, arrow.LARGE_BINARY:
		v.data = l.buffer(offsetBytes)
		v.extra = [][]byte{l.buffer(0)}
	case arrow.LIST, arrow.LARGE_LIST, arrow.MAP:
		v.data = l.buffer(offsetBytes)
	case arrow.LIST_VIEW, arrow.LARGE_LIST_VIEW:
		v.data = l.buffer(rows * w)
		v.extra = [][]byte{l.buffer(rows * w)}
	case arrow.DENSE_UNION:
		v.data = l.buffer(rows)
		v.extra = [][]byte{l.buffer(rows * 4)}
	case arrow.STRING_VIEW, arrow.BINARY_VIEW:
		v.data = l.buffer(rows * w)
		for n := l.pop(&l.viewBuffers); n != 0 && l.err == nil; n-- {
			v.extra = append(v.extra, l.buffer(0))
		}
	default:
		if f.narrowBytes != 0 {
			v.data = l.widenDecimals(v.length, f.narrowBytes)
		} else {
			v.data = l.buffer(rows * w)
		}
	}
	if w == 0 {
		// These rows take no bytes here, but each becomes a float64 in use.
		l.expand(8 * rows)
	}
}

func (l *loader) widenDecimals(rows, narrowBytes int) []byte {
	narrow := l.buffer(int64(rows) * int64(narrowBytes))
	if l.expand(16 * int64(rows)); l.err != nil {
		return nil
	}
	wide := make([]int64, 2*rows)
	for i := range rows {
		x := signedAt(narrow, narrowBytes, i)
		wide[2*i], wide[2*i+1] = x, x>>63
	}
	return bytesOf(wide)
}
