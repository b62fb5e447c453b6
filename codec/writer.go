package codec

import (
	"bufio"
	"errors"
	"io"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/ipc"
)

// Writer writes batches as an uncompressed IPC stream or file. It is not safe for
// concurrent use.
type Writer struct {
	out     countingWriter
	isFile  bool
	closed  bool
	first   *Batch          // the columns, with no rows
	schema  *arrow.Schema   // of a file
	file    *ipc.FileWriter // nil for a stream
	lookups []int           // the columns of a file that hold dictionaries
}

const (
	writeBufferBytes = 64 << 10
	lookupBytes      = 64 << 20 // the most that one record batch of a file gains from dictionaries
)

// NewStreamWriter writes the IPC stream format to w.
func NewStreamWriter(w io.Writer) *Writer {
	return &Writer{out: countingWriter{buffer: bufio.NewWriterSize(w, writeBufferBytes)}}
}

// NewFileWriter writes the IPC file format (Feather version 2) to w, which need
// not seek. That format cannot replace a dictionary, so dictionary columns are
// written as their values.
func NewFileWriter(w io.Writer) *Writer {
	writer := NewStreamWriter(w)
	writer.isFile = true
	return writer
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
		if err := w.writeRows(b.Slice(from, min(from+step, b.Rows()))); err != nil {
			return err
		}
	}
	return w.out.buffer.Flush()
}

func (w *Writer) start(b *Batch) (err error) {
	fields := b.fields()
	w.first = emptyBatch(fields) // not a slice of b, which would keep its memory
	if !w.isFile {
		schema, _, err := encode(w.first)
		w.out.put(schema)
		return err
	}
	for i, f := range fields {
		if hasDictionary(f.Type) {
			fields[i] = withoutDictionaries(f)
			w.lookups = append(w.lookups, i)
		}
	}
	w.schema = arrow.NewSchema(fields, nil)
	w.file, err = ipc.NewFileWriter(&w.out, ipc.WithSchema(w.schema))
	return err
}

func (w *Writer) writeRows(b *Batch) error {
	if w.isFile {
		return writeRecord(w.file.Write, w.schema, b)
	}
	_, rows, err := encode(b)
	w.out.put(rows.pieces...)
	return err
}

// rowsPerBatch bounds the memory that looking up dictionaries takes.
func (w *Writer) rowsPerBatch(b *Batch) int {
	if w.lookups == nil {
		return b.Rows()
	}
	rowBytes := 0.0
	for _, i := range w.lookups {
		largest, _ := expandedSize(b.columns()[i].values.array)
		rowBytes += largest
	}
	return max(1, int(lookupBytes/rowBytes))
}

// Close ends the stream or file. It does not close the underlying writer.
func (w *Writer) Close() error {
	if w.first == nil {
		return errors.New("the Arrow output has no columns; write a batch first, even one with no rows")
	}
	// Arrow 17 leaves the marker out of a file, whose header it writes with the first rows.
	if !w.closed && w.out.written > 0 {
		w.out.put([]byte(endOfStream))
	}
	w.closed = true
	if w.isFile {
		if err := w.file.Close(); err != nil {
			return err
		}
	}
	return w.out.buffer.Flush()
}

// countingWriter answers the only seek of Arrow's file writer: for its position.
type countingWriter struct {
	buffer  *bufio.Writer // keeps the first error, which Flush reports
	written int64
}

func (c *countingWriter) put(pieces ...[]byte) {
	for _, piece := range pieces {
		_, _ = c.buffer.Write(piece)
		c.written += int64(len(piece))
	}
}

func (c *countingWriter) Write(p []byte) (int, error) {
	c.put(p)
	return len(p), nil
}

func (c *countingWriter) Seek(int64, int) (int64, error) { return c.written, nil }
