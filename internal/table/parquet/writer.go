package parquet

import (
	"bufio"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/kernflow/kernflow/codec"
)

const (
	groupBytes    = 32 << 20
	minChunkBytes = 2 << 10 // or a wide file would be mostly footer
	stepValues    = 1 << 20 // a row group can end after this many of a batch's values
	stepRows      = 4096    // so that a step stays in the cache
)

var errLongFooter = fmt.Errorf("the Parquet footer would be over the limit of %d MiB; write fewer rows or columns, or an Arrow file", maxFooterBytes>>20)

// Writer writes batches as a Parquet file, holding one row group in memory. It
// is not safe for concurrent use.
//
// The writer of parquet-go is not used: it takes at most 65,535 columns and
// over 15 KiB for each, and boxes every value.
type Writer struct {
	out       *bufio.Writer
	offset    int64
	columns   []columnWriter
	scratch   pageScratch
	footer    footer
	groupRows int64 // buffered
	err       error
}

// NewWriter writes to w, which need not seek.
func NewWriter(w io.Writer) *Writer {
	return &Writer{out: bufio.NewWriterSize(w, 64<<10)}
}

// Write adds a batch. The first, which may have no rows, sets the columns.
// After an error, every call returns it again.
func (w *Writer) Write(b *codec.Batch) error {
	if w.err == nil && w.columns == nil {
		w.err = w.begin(b.Slice(0, 0).Columns())
	}
	count := len(b.Columns())
	if w.err == nil && count != len(w.columns) {
		w.err = fmt.Errorf("a batch has %d columns but the first has %d; give every batch the same columns", count, len(w.columns))
	}
	step := min(stepRows, max(minBatchRows, stepValues/count))
	for from := 0; from < b.Rows() && w.err == nil; from += step {
		w.err = w.add(b.Slice(from, min(from+step, b.Rows())))
	}
	return w.err
}

// Close writes the last rows and the footer. It does not close the underlying writer.
func (w *Writer) Close() error {
	if w.err != nil {
		return w.err
	}
	w.err = errors.New("the Parquet writer is closed")
	if w.columns == nil {
		return errors.New("a Parquet file needs columns; write a batch before closing")
	}
	if err := w.endGroup(); err != nil {
		return err
	}
	footer, err := thrift.Marshal(compact, &w.footer)
	if err != nil {
		return err
	}
	if len(footer) > maxFooterBytes {
		return errLongFooter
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

// begin sets the schema from columns that have no rows.
func (w *Writer) begin(columns []codec.Column) error {
	if err := checkColumnCount(len(columns)); err != nil {
		return err
	}
	w.put([]byte(magic))
	w.footer = footer{Version: 1, CreatedBy: "kernflow", Schema: []format.SchemaElement{{Name: "schema", NumChildren: thrift.New(int32(len(columns)))}}}
	needsArrowSchema := false
	for i, c := range columns {
		raw, _ := c.Raw()
		stored, known := storedTypeOf(raw)
		if !known {
			stored = storedTypes["utf8"]
		}
		element := stored.element(c.Name())
		w.columns = append(w.columns, columnWriter{storedType: stored, name: c.Name(), raw: raw, asText: !known, scratch: &w.scratch})
		w.footer.Schema = append(w.footer.Schema, element)

		// The Arrow schema has the types that a reader should end up with.
		read, _ := columnTypeOf(&element)
		read.refine(raw)
		needsArrowSchema = needsArrowSchema || strings.HasPrefix(raw, "duration") || strings.Contains(raw, "tz=")
		var err error
		if columns[i], err = codec.Raw(c.Name(), read.raw, nil); err != nil {
			return err
		}
	}
	if !needsArrowSchema {
		return nil
	}
	empty, err := codec.NewBatch(columns...)
	if err != nil {
		return err
	}
	stream, err := codec.Encode(empty)
	if err != nil {
		return err
	}
	schema := stream[:8+binary.LittleEndian.Uint32(stream[4:])] // the first message
	w.footer.Metadata = []keyValue{{Key: arrowSchemaKey, Value: base64.StdEncoding.EncodeToString(schema)}}
	return nil
}

func (w *Writer) add(b *codec.Batch) error {
	buffered := 0
	for i, c := range b.Columns() {
		if err := w.columns[i].add(c); err != nil {
			return fmt.Errorf("column %q: %w", c.Name(), err)
		}
		buffered += w.columns[i].size()
	}
	w.groupRows += int64(b.Rows())
	if buffered < max(groupBytes, minChunkBytes*len(w.columns)) {
		return nil
	}
	return w.endGroup()
}

func (w *Writer) endGroup() error {
	if w.groupRows == 0 {
		return nil
	}
	group := rowGroup{Chunks: make([]chunk, len(w.columns)), Rows: w.groupRows}
	for i := range w.columns {
		pages, meta, err := w.columns[i].endChunk(w.offset)
		if err != nil {
			return fmt.Errorf("column %q: %w", w.columns[i].name, err)
		}
		for _, page := range pages {
			w.put(page)
		}
		group.Chunks[i].Meta, group.Size = meta, group.Size+meta.UncompressedSize
	}
	w.footer.Groups = append(w.footer.Groups, group)
	w.footer.Rows += w.groupRows
	w.groupRows = 0
	const minEntryBytes = 32 // to fail early; Close has the exact size
	if minEntryBytes*len(w.columns)*len(w.footer.Groups) > maxFooterBytes {
		return errLongFooter
	}
	return w.out.Flush()
}
