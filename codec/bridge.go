package codec

import (
	"bufio"
	"bytes"
	"io"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/ipc"
	"github.com/apache/arrow/go/v17/arrow/memory"
)

// This file joins flat columns to Arrow's unguarded reader and writer.

func (v vector) array() arrow.Array {
	buffers := []*memory.Buffer{nil, memory.NewBufferBytes(v.data)}
	if v.valid != nil {
		buffers[0] = memory.NewBufferBytes(v.valid)
	}
	for _, b := range v.extra {
		buffers = append(buffers, memory.NewBufferBytes(b))
	}
	return array.MakeFromData(array.NewData(v.typ, v.length, buffers, nil, v.nulls(), v.offset))
}

func fromArray(a arrow.Array) vector {
	v := vector{typ: a.DataType(), length: a.Len(), offset: a.Data().Offset()}
	all := make([][]byte, max(2, len(a.Data().Buffers())))
	for i, b := range a.Data().Buffers() {
		if b != nil && b.Len() > 0 {
			all[i] = b.Bytes()
		}
	}
	v.valid, v.data, v.extra = all[0], all[1], all[2:]
	return v
}

// Concat joins batches with the same columns.
func Concat(batches ...*Batch) (*Batch, error) {
	out := batches[0].Columns()
	for i := range out {
		var parts []arrow.Array
		for _, b := range batches {
			if err := sameColumns(batches[0], b); err != nil {
				return nil, err
			}
			parts = append(parts, b.columns[i].values.array())
		}
		joined, err := array.Concatenate(parts, memory.DefaultAllocator)
		if err != nil {
			return nil, err
		}
		out[i].values = fromArray(joined)
	}
	return NewBatch(out...)
}

// Size returns the length of Encode(b).
func (b *Batch) Size() int {
	data, _ := Encode(b)
	return len(data)
}

// Encode returns one whole IPC stream.
func Encode(b *Batch) ([]byte, error) {
	var out bytes.Buffer
	w := NewStreamWriter(&out)
	if err := w.Write(b); err != nil {
		return nil, err
	}
	err := w.Close()
	return out.Bytes(), err
}

// Decode reads one whole IPC stream.
func Decode(data []byte) (*Batch, error) {
	r, err := NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	batches := []*Batch{r.Empty()}
	for {
		b, err := r.Next()
		if err == io.EOF {
			return Concat(batches...)
		} else if err != nil {
			return nil, err
		}
		batches = append(batches, b)
	}
}

// Reader reads an IPC stream or file.
type Reader struct{ r *ipc.Reader }

// NewReader reads the columns.
func NewReader(r io.Reader) (*Reader, error) {
	in := bufio.NewReader(r)
	if magic, _ := in.Peek(8); bytes.HasPrefix(magic, []byte("ARROW1")) {
		_, _ = in.Discard(8)
	}
	reader, err := ipc.NewReader(in)
	return &Reader{reader}, err
}

// Empty returns the columns, with no rows.
func (r *Reader) Empty() *Batch {
	b := &Batch{}
	for _, f := range r.r.Schema().Fields() {
		b.columns = append(b.columns, Column{name: f.Name, values: fromArray(array.NewBuilder(memory.DefaultAllocator, f.Type).NewArray())})
	}
	return b
}

// Next returns the next batch, or io.EOF.
func (r *Reader) Next() (*Batch, error) {
	record, err := r.r.Read()
	if err != nil {
		return nil, err
	}
	b := r.Empty()
	for i, a := range record.Columns() {
		b.columns[i].values = fromArray(a)
	}
	return b, nil
}

// Writer writes an IPC stream or file.
type Writer struct {
	out  *position
	file bool
	w    interface {
		Write(arrow.Record) error
		Close() error
	}
}

type position struct {
	w io.Writer
	n int64
}

func (p *position) Write(b []byte) (int, error)    { p.n += int64(len(b)); return p.w.Write(b) }
func (p *position) Seek(int64, int) (int64, error) { return p.n, nil }

// NewFileWriter writes the IPC file format.
func NewFileWriter(w io.Writer) *Writer { return &Writer{out: &position{w: w}, file: true} }

// NewStreamWriter writes the IPC stream format.
func NewStreamWriter(w io.Writer) *Writer { return &Writer{out: &position{w: w}} }

// Write adds a batch.
func (w *Writer) Write(b *Batch) (err error) {
	var fields []arrow.Field
	var arrays []arrow.Array
	for _, c := range b.columns {
		fields = append(fields, arrow.Field{Name: c.name, Type: c.values.typ, Nullable: true})
		arrays = append(arrays, c.values.array())
	}
	schema := arrow.NewSchema(fields, nil)
	if w.w == nil && w.file {
		if w.w, err = ipc.NewFileWriter(w.out, ipc.WithSchema(schema)); err != nil {
			return err
		}
	} else if w.w == nil {
		w.w = ipc.NewWriter(w.out, ipc.WithSchema(schema))
	}
	return w.w.Write(array.NewRecord(schema, arrays, int64(b.Rows())))
}

// Close ends the output.
func (w *Writer) Close() error {
	if w.w == nil {
		return io.ErrUnexpectedEOF
	}
	return w.w.Close()
}
