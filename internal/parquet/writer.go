package parquet

import (
	"bufio"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/kernflow/kernflow/codec"
)

const (
	groupBytes    = 32 << 20
	minChunkBytes = 2 << 10 // or a wide file would be mostly footer
	stepValues    = 1 << 20 // a row group can end after this many of a batch's values
)

var errClosed = errors.New("the Parquet writer is closed")

// Writer writes batches as a Parquet file, holding one row group in memory. It
// is not safe for concurrent use.
type Writer struct {
	out    *bufio.Writer
	offset int64
	chunks []chunkWriter

	groupRows int64
	groupSize int

	rows    int64
	groups  int
	entries []byte // the footer's row groups, already encoded to keep them small
	err     error
}

// NewWriter writes to w, which need not seek.
func NewWriter(w io.Writer) *Writer { return &Writer{out: bufio.NewWriterSize(w, 64<<10)} }

// Write adds a batch. The first, which may have no rows, sets the columns.
// After an error, every call returns it again.
func (w *Writer) Write(b *codec.Batch) error {
	if w.err == nil {
		w.err = w.write(b)
	}
	return w.err
}

// Close writes the last rows and the footer. It does not close the underlying writer.
func (w *Writer) Close() error {
	if w.err != nil {
		return w.err
	}
	w.err = errClosed
	if w.chunks == nil {
		return errors.New("a Parquet file needs columns; write a batch before closing")
	}
	if err := w.endGroup(); err != nil {
		return err
	}
	footer, err := w.footer()
	if err != nil {
		return err
	}
	w.put(footer)
	w.put(append(binary.LittleEndian.AppendUint32(nil, uint32(len(footer))), magic...))
	return w.out.Flush()
}

// put leaves any error for Flush to report.
func (w *Writer) put(data []byte) {
	_, _ = w.out.Write(data)
	w.offset += int64(len(data))
}

func (w *Writer) write(b *codec.Batch) error {
	columns := b.Slice(0, 0).Columns()
	if w.chunks == nil {
		if err := checkColumnCount(len(columns)); err != nil {
			return err
		}
		w.chunks = make([]chunkWriter, len(columns))
		for i, c := range columns {
			raw, _ := c.Raw()
			w.chunks[i].storage = storageFor(c.Name(), raw)
		}
		w.put([]byte(magic))
	}
	if len(columns) != len(w.chunks) {
		return fmt.Errorf("a batch has %d columns but the first has %d; give every batch the same columns", len(columns), len(w.chunks))
	}
	step := min(maxBatchRows, max(minBatchRows, stepValues/len(columns)))
	for from := 0; from < b.Rows(); from += step {
		if err := w.add(b.Slice(from, min(from+step, b.Rows()))); err != nil {
			return err
		}
	}
	return nil
}

func (w *Writer) add(b *codec.Batch) error {
	for i, c := range b.Columns() {
		var size int
		values, err := w.chunks[i].values(c)
		if err == nil {
			size, err = w.chunks[i].add(values)
		}
		if err != nil {
			return fmt.Errorf("column %q: %w", c.Name(), err)
		}
		w.groupSize += size
	}
	if w.groupRows += int64(b.Rows()); w.groupSize < max(groupBytes, minChunkBytes*len(w.chunks)) {
		return nil
	}
	return w.endGroup()
}

func (w *Writer) endGroup() error {
	if w.groupRows == 0 {
		return nil
	}
	// format.RowGroup would also write an ordinal, which has only 16 bits.
	group := struct {
		Chunks []format.ColumnChunk `thrift:"1,required"`
		Size   int64                `thrift:"2,required"`
		Rows   int64                `thrift:"3,required"`
	}{Chunks: make([]format.ColumnChunk, len(w.chunks)), Rows: w.groupRows}
	for i := range w.chunks {
		c := &w.chunks[i]
		if err := c.endPage(); err != nil {
			return err
		}
		group.Chunks[i] = c.describe(w.offset, w.groupRows)
		group.Size += c.expanded
		for _, page := range c.pages {
			w.put(page)
		}
		*c = chunkWriter{storage: c.storage}
	}
	entry, err := marshal(&group)
	if err != nil {
		return err
	}
	w.entries = append(w.entries, entry...)
	w.rows, w.groups, w.groupRows, w.groupSize = w.rows+w.groupRows, w.groups+1, 0, 0
	if len(w.entries) > maxFooterBytes {
		return errLongFooter
	}
	return w.out.Flush()
}

var errLongFooter = fmt.Errorf("the Parquet footer would be over the limit of %d MiB; write fewer rows or columns, or an Arrow file", maxFooterBytes>>20)

// footer encodes every field but the row groups, and appends those as the last.
func (w *Writer) footer() ([]byte, error) {
	head := struct {
		Version   int32                  `thrift:"1,required"`
		Schema    []format.SchemaElement `thrift:"2,required"`
		Rows      int64                  `thrift:"3,required"`
		Metadata  []keyValue             `thrift:"5,optional"`
		CreatedBy string                 `thrift:"6,optional"`
	}{Version: 1, Rows: w.rows, CreatedBy: "kernflow"}
	head.Schema = append(head.Schema, format.SchemaElement{Name: "schema", NumChildren: thrift.New(int32(len(w.chunks)))})
	for i := range w.chunks {
		head.Schema = append(head.Schema, w.chunks[i].element)
	}
	var err error
	if head.Metadata, err = w.arrowSchema(); err != nil {
		return nil, err
	}
	footer, err := marshal(&head)
	if err != nil {
		return nil, err
	}
	const rowGroupsField = 4
	footer = binary.AppendVarint(append(footer[:len(footer)-1], compactList), rowGroupsField)
	footer = binary.AppendUvarint(append(footer, longListMark<<4|compactStruct), uint64(w.groups))
	if footer = append(append(footer, w.entries...), 0); len(footer) > maxFooterBytes {
		return nil, errLongFooter
	}
	return footer, nil
}

// arrowSchema returns the metadata that keeps zone names and durations, if there are any.
func (w *Writer) arrowSchema() ([]keyValue, error) {
	if !slices.ContainsFunc(w.chunks, func(c chunkWriter) bool {
		return strings.HasPrefix(c.raw, "duration") || strings.Contains(c.raw, "tz=")
	}) {
		return nil, nil
	}
	columns := make([]codec.Column, len(w.chunks))
	for i := range columns {
		var err error
		if columns[i], err = codec.Raw(w.chunks[i].element.Name, w.chunks[i].arrowType(), nil); err != nil {
			return nil, err
		}
	}
	empty, err := codec.NewBatch(columns...)
	if err != nil {
		return nil, err
	}
	stream, err := codec.Encode(empty)
	if err != nil {
		return nil, err
	}
	schema := stream[:8+binary.LittleEndian.Uint32(stream[4:])] // the first message
	return []keyValue{{Key: arrowSchemaKey, Value: base64.StdEncoding.EncodeToString(schema)}}, nil
}
