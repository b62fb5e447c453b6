package codec

import (
	"fmt"
	"io"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/ipc"
	"github.com/apache/arrow/go/v17/arrow/memory"
)

// decoder is Arrow's reader for one schema.
type decoder struct {
	fields []field
	reader *ipc.Reader
	feed   *feed
	schema string // the message that it came from, if it can serve another with the same
}

var decoders cache[*decoder]

func (d *decoder) schemaBytes() int { return len(d.schema) }

func newDecoder(fields []field, schema []byte) (*decoder, error) {
	f := &feed{metadata: schema}
	reader, err := ipc.NewReaderFromMessageReader(f, ipc.WithAllocator(f))
	if err != nil {
		return nil, damaged("a column's type is unreadable (%v)", err)
	}
	return &decoder{fields: fields, reader: reader, feed: f}, nil
}

// decoderFor returns a decoder of the fields' stored types.
func decoderFor(fields []field) (*decoder, error) {
	stored := make([]arrow.Field, len(fields))
	for i := range fields {
		stored[i].Type = fields[i].stored
	}
	schema, err := encodeSchema(stored)
	if err != nil {
		return nil, err
	}
	return newDecoder(fields, schema)
}

// decode checks a record batch, has Arrow read it, and checks its values.
func (r *Reader) decode(d *decoder, m *message) ([]Column, error) {
	r.usage.present += m.size()
	if err := r.guard(d.fields, m, d.feed); err != nil {
		return nil, err
	}
	record, err := d.reader.Read()
	if record == nil {
		return nil, damaged("the batch is unreadable (%v)", err)
	}
	record.Retain()
	_, _ = d.reader.Read() // finds no message, and lets go of the record
	columns := make([]Column, len(d.fields))
	for i, a := range record.Columns() {
		f := &d.fields[i]
		if a, err = r.restoreColumn(f, a); err != nil {
			return nil, fmt.Errorf("column %q: %w", f.Name, err)
		}
		columns[i] = Column{name: f.Name, metadata: f.Metadata, values: allRows(a)}
	}
	return columns, nil
}

// feed gives Arrow's reader one checked message at a time, and is its allocator.
type feed struct {
	metadata, body []byte
	buffers        [][]byte // the parts of body that Arrow will ask for, in order
}

func (f *feed) Message() (*ipc.Message, error) {
	if f.metadata == nil {
		f.buffers = nil
		return nil, io.EOF
	}
	m := ipc.NewMessage(memory.NewBufferBytes(f.metadata), memory.NewBufferBytes(f.body))
	f.metadata, f.body = nil, nil
	return m, nil
}

// Allocate returns the very bytes that Arrow is about to copy. So nothing is
// allocated, and Go skips the copy of a slice onto itself.
func (f *feed) Allocate(size int) []byte {
	next := f.buffers[0]
	if size != (len(next)+63)&^63 {
		panic("an unexpected allocation") // Arrow's reader returns it as an error
	}
	f.buffers = f.buffers[1:]
	return next
}

func (*feed) Reallocate(int, []byte) []byte { panic("an unexpected allocation") }
func (*feed) Free([]byte)                   {}
func (*feed) Retain()                       {}
func (*feed) Release()                      {}
