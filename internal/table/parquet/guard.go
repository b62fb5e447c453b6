package parquet

import (
	"errors"
	"fmt"
	"io"

	"github.com/parquet-go/parquet-go/encoding/thrift"
)

// Limits on input. docs/reference/parquet.md states them.
const (
	maxColumns     = 1 << 18
	maxListItems   = 1 << 20 // row groups, or any other list in the metadata
	maxDepth       = 64      // of the schema, and of Thrift values
	maxMapDepth    = 6       // a deeper map is read as a list of pairs, as Arrow's work doubles with each level
	maxFooterBytes = 256 << 20
	maxHeaderBytes = 16 << 20
	maxPageBytes   = 256 << 20
	maxValueBytes  = 128 << 20 // one written value, or the lists of one row that is read

	// The open pages may take freeExpansion plus expansionRatio times the file's size.
	freeExpansion  = 128 << 20
	expansionRatio = 1024
	maxExpansion   = 16 << 30
)

var (
	errShortPage = damaged("a page holds fewer values than it states")
	errLongList  = fmt.Errorf("the Parquet metadata lists more than %d columns or row groups; write fewer", maxListItems)
)

// damaged describes input that contradicts itself.
func damaged(format string, args ...any) error {
	return fmt.Errorf("%s, so the Parquet file is damaged; write or copy it again", fmt.Sprintf(format, args...))
}

func checkColumnCount(columns int) error {
	if columns > maxColumns {
		return fmt.Errorf("%d columns are over the limit of %d for Parquet; keep fewer", columns, maxColumns)
	}
	return nil
}

// budget counts the memory that the open pages of all columns take.
type budget struct{ used, limit int64 }

// reserve adds size to the budget and to *held. Call it before allocating.
func (b *budget) reserve(held *int64, size int64) error {
	if size > b.limit-b.used {
		return fmt.Errorf("the pages would expand to more than the %d MiB allowed for a file of this size; write smaller pages or row groups", b.limit>>20)
	}
	b.used += size
	*held += size
	return nil
}

func (b *budget) release(held *int64) {
	b.used -= *held
	*held = 0
}

var compact = new(thrift.CompactProtocol)

// unmarshal decodes the struct at the start of data, and returns its size.
// parquet-go allocates whatever length a list claims and recurses without limit,
// so the bytes are checked first.
func unmarshal(data []byte, into any) (int, error) {
	r := compact.NewReaderFromBytes(data)
	if err := skipThrift(r, thrift.STRUCT, 0); errors.Is(err, io.EOF) {
		return 0, io.ErrUnexpectedEOF
	} else if err != nil {
		return 0, err
	}
	return r.BytesRead(), thrift.Unmarshal(compact, data[:r.BytesRead()], into)
}

func skipThrift(r thrift.Reader, t thrift.Type, depth int) (err error) {
	if depth > maxDepth {
		return errors.New("it is nested too deeply")
	}
	switch t {
	case thrift.TRUE, thrift.FALSE, thrift.I8:
		_, err = r.ReadInt8()
	case thrift.I16, thrift.I32, thrift.I64:
		_, err = r.ReadInt64()
	case thrift.DOUBLE:
		_, err = r.ReadFloat64()
	case thrift.BINARY:
		_, err = r.ReadBytes()
	case thrift.LIST:
		list, err := r.ReadList()
		if list.Size > maxListItems {
			return errLongList
		}
		for ; list.Size > 0 && err == nil; list.Size-- {
			err = skipThrift(r, list.Type, depth+1)
		}
		return err
	case thrift.STRUCT:
		for {
			field, err := r.ReadField()
			if err != nil || field.Type == thrift.STOP {
				return err
			}
			if field.Type == thrift.TRUE || field.Type == thrift.FALSE {
				continue // the type is the value
			}
			if err := skipThrift(r, field.Type, depth+1); err != nil {
				return err
			}
		}
	default:
		err = fmt.Errorf("it has a value of type %d", t)
	}
	return err
}
