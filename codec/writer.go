package codec

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"

	"github.com/apache/arrow/go/v17/arrow"
	flatbuffers "github.com/google/flatbuffers/go"
)

// Writer writes batches as an uncompressed IPC stream or file. It is not safe for
// concurrent use.
type Writer struct {
	out    *bufio.Writer // keeps the first write error
	file   bool
	closed bool
	first  *Batch
	fields []arrow.Field
	schema []byte
	offset int64
	blocks []int64 // for the footer: each batch's offset, metadata size and body size
}

const (
	writeBufferBytes = 64 << 10
	lookupBytes      = 64 << 20 // the most that one record batch of a file gains from dictionaries
)

// NewStreamWriter writes the IPC stream format to w.
func NewStreamWriter(w io.Writer) *Writer {
	return &Writer{out: bufio.NewWriterSize(w, writeBufferBytes)}
}

// NewFileWriter writes the IPC file format (Feather version 2) to w, which need
// not seek. That format cannot replace a dictionary, so dictionary columns are
// written as their values.
func NewFileWriter(w io.Writer) *Writer {
	return &Writer{out: bufio.NewWriterSize(w, writeBufferBytes), file: true}
}

// Write adds a batch, and has handed all its bytes on when it returns. The first
// batch, which may have no rows, sets the columns.
func (w *Writer) Write(b *Batch) error {
	if w.closed {
		return errors.New("the Arrow writer is closed")
	}
	if w.first == nil {
		if err := w.start(b); err != nil {
			return err
		}
	}
	if err := sameColumns(w.first, b); err != nil {
		return err
	}
	for from, step := 0, w.rowsPerBatch(b); from < b.Rows(); from += step {
		var out plan
		size, err := out.addBatch(b.Slice(from, min(from+step, b.Rows())), w.fields)
		if err != nil {
			return err
		}
		if w.file {
			w.blocks = append(w.blocks, w.offset, int64(size.metadata), int64(size.body))
		}
		w.put(out.pieces...)
	}
	return w.out.Flush()
}

func (w *Writer) start(b *Batch) (err error) {
	w.fields = fieldsOf(b)
	if w.file {
		for i, f := range w.fields {
			if plain := withoutDictionaries(f.Type); plain != f.Type {
				w.fields[i] = arrow.Field{Name: f.Name, Type: plain, Nullable: true}
			}
		}
	}
	if w.schema, err = encodeSchema(w.fields); err != nil {
		return err
	}
	if w.file {
		w.put([]byte(fileStart))
	}
	w.put(w.schema)
	w.first = &Batch{columns: make([]Column, len(b.columns))}
	for i, c := range b.columns {
		// Names and types only, so that the first batch's memory can be freed.
		w.first.columns[i] = Column{name: c.name, values: vector{typ: c.values.typ}}
	}
	return nil
}

// rowsPerBatch bounds the memory that looking up dictionaries takes.
func (w *Writer) rowsPerBatch(b *Batch) int {
	rowBytes := 0.0
	for i := range b.columns {
		if v := &b.columns[i].values; w.fields[i].Type != w.first.columns[i].values.typ {
			largest, _ := weigh(v)
			rowBytes += largest
		}
	}
	if rowBytes == 0 {
		return b.Rows()
	}
	return max(1, int(lookupBytes/rowBytes))
}

func (w *Writer) put(pieces ...[]byte) {
	for _, piece := range pieces {
		_, _ = w.out.Write(piece) // Flush reports the error
		w.offset += int64(len(piece))
	}
}

// Close ends the stream or file. It does not close the underlying writer.
func (w *Writer) Close() error {
	if w.first == nil {
		return errors.New("the Arrow output has no columns; write a batch first, even one with no rows")
	}
	if !w.closed {
		w.closed = true
		w.put([]byte(endOfStream))
		if w.file {
			footer := w.footer()
			w.put(footer, binary.LittleEndian.AppendUint32(nil, uint32(len(footer))), []byte(fileMagic))
		}
	}
	return w.out.Flush()
}

// footer repeats the schema. A flatbuffer's offsets are relative, so the schema
// message is copied in whole and the footer points to the table inside it.
func (w *Writer) footer() []byte {
	metadata := w.schema[prefixBytes:]
	b := flatbuffers.NewBuilder(len(metadata) + 8*len(w.blocks))
	copied := b.CreateByteVector(metadata) - flatbuffers.SizeUOffsetT
	schema := copied - flatbuffers.UOffsetT((&flatbuffer{data: metadata}).root().child(messageHeader).at)
	batches := structList(b, w.blocks, blockBytes)
	b.StartObject(footerBatches + 1)
	b.PrependUOffsetTSlot(footerSchema, schema, 0)
	b.PrependUOffsetTSlot(footerBatches, batches, 0)
	b.PrependInt16Slot(footerVersion, version5, 0)
	b.Finish(b.EndObject())
	return b.FinishedBytes()
}
