package parquet

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/parquet-go/parquet-go/encoding/thrift"
)

var errLongList = fmt.Errorf("the Parquet metadata lists more than %d columns or row groups; write fewer", maxListItems)

// unmarshal decodes the struct at the start of data, and returns its size. The
// library allocates whatever a length claims and recurses without limit, so the
// bytes are walked first.
func unmarshal(data []byte, into any) (int, error) {
	w := walker{rest: data}
	if w.value(compactStruct, 0); w.err != nil {
		return 0, w.err
	}
	size := len(data) - len(w.rest)
	return size, thrift.NewDecoder(new(thrift.CompactProtocol).NewReaderFromBytes(data[:size])).Decode(into)
}

func marshal(value any) ([]byte, error) { return thrift.Marshal(new(thrift.CompactProtocol), value) }

// The type codes of Thrift's compact protocol that Parquet uses.
const (
	compactTrue = iota + 1
	compactFalse
	compactByte
	compactInt16
	compactInt32
	compactInt64
	compactDouble
	compactBinary
	compactList
	compactStruct = 12

	maxThriftDepth = 32
	longListMark   = 15 // in place of a list's length, which then follows
)

// walker steps over compact Thrift. After an error it yields zeros.
type walker struct {
	rest []byte
	err  error
}

func (w *walker) fail(err error) {
	if w.err == nil {
		w.rest, w.err = nil, err
	}
}

func (w *walker) take(size uint64) []byte {
	if size > uint64(len(w.rest)) {
		w.fail(io.ErrUnexpectedEOF)
		return nil
	}
	taken := w.rest[:size]
	w.rest = w.rest[size:]
	return taken
}

func (w *walker) byte() byte {
	if b := w.take(1); b != nil {
		return b[0]
	}
	return 0
}

func (w *walker) uvarint() uint64 {
	x, n := binary.Uvarint(w.rest)
	if n <= 0 {
		w.fail(io.ErrUnexpectedEOF)
		return 0
	}
	w.rest = w.rest[n:]
	return x
}

func (w *walker) varint() int64 {
	x := w.uvarint()
	return int64(x>>1) ^ -int64(x&1)
}

func (w *walker) value(code byte, depth int) {
	if depth > maxThriftDepth {
		w.fail(errors.New("it is nested too deeply"))
		return
	}
	switch code {
	case compactTrue, compactFalse, compactByte:
		w.take(1)
	case compactInt16, compactInt32, compactInt64:
		w.uvarint()
	case compactDouble:
		w.take(8)
	case compactBinary:
		w.take(w.uvarint())
	case compactList:
		head := w.byte()
		count := uint64(head >> 4)
		if count == longListMark {
			count = w.uvarint()
		}
		if count > maxListItems {
			w.fail(errLongList)
		}
		for ; count > 0 && w.err == nil; count-- {
			w.value(head&15, depth+1)
		}
	case compactStruct:
		for head := w.byte(); head != 0; head = w.byte() {
			if head>>4 == 0 {
				w.uvarint()
			}
			// A field's head holds a bool's value.
			if code := head & 15; code != compactTrue && code != compactFalse {
				w.value(code, depth+1)
			}
		}
	default:
		w.fail(fmt.Errorf("it has a value of type %d", code))
	}
}
