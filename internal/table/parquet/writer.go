package parquet

import (
	"bufio"
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/kernflow/kernflow/codec"
)

const (
	groupBytes    = 32 << 20
	minChunkBytes = 2 << 10  // or a wide file would be mostly footer
	stepValues    = 1 << 20  // a row group can end after this many of a batch's values
	stepBytes     = 16 << 10 // a page can end after this many bytes
)

var errLongFooter = fmt.Errorf("the Parquet footer would be over the limit of %d MiB; write fewer rows or columns, or an Arrow file", maxFooterBytes>>20)

// Writer writes batches as a Parquet file, holding one row group in memory. It
// is not safe for concurrent use.
//
// A writer of parquet-go takes at most 65,535 columns, and over 15 KiB for each.
// So it is given one column at a time, and the footer is put together here.
type Writer struct {
	out       *bufio.Writer
	offset    int64
	columns   []columnWriter
	footer    footer
	groupRows int64 // buffered
	err       error

	encoders map[[2]int32]*parquet.GenericWriter[any] // by physical type and length
	encoded  bytes.Buffer
	values   []parquet.Value
}

// columnWriter buffers one column of a row group.
type columnWriter struct {
	storedType
	name, raw string // raw is the type as codec.Raw names it, or empty
	asText    bool
	buffer    []byte // for each value a varint of its length plus one, or 0 for a null, then its bytes
}

// NewWriter writes to w, which need not seek.
func NewWriter(w io.Writer) *Writer {
	return &Writer{out: bufio.NewWriterSize(w, 64<<10), encoders: map[[2]int32]*parquet.GenericWriter[any]{}}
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
	step := min(maxBatchRows, max(minBatchRows, stepValues/count))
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
		w.columns = append(w.columns, columnWriter{storedType: stored, name: c.Name(), raw: raw, asText: !known})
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
		buffered += len(w.columns[i].buffer)
	}
	w.groupRows += int64(b.Rows())
	if buffered < max(groupBytes, minChunkBytes*len(w.columns)) {
		return nil
	}
	return w.endGroup()
}

func (c *columnWriter) add(column codec.Column) error {
	raw, values := column.Raw()
	if column.Name() != c.name || raw != c.raw {
		return fmt.Errorf("its type is %s, where the first batch has %q (%s); give every batch the same columns", column.Type(), c.name, c.raw)
	}
	if c.asText {
		values = make([][]byte, column.Len())
		for i := range values {
			if !column.IsNull(i) {
				values[i] = column.AppendText([]byte{}, i)
			}
		}
	}
	if err := c.convert.apply(values); err != nil {
		return err
	}
	for _, value := range values {
		if cap(c.buffer)-len(c.buffer) <= len(value) {
			c.buffer = slices.Grow(c.buffer, len(c.buffer)) // append would grow it by only a quarter
		}
		switch {
		case len(value) > maxValueBytes:
			return fmt.Errorf("a value of %d bytes is over the limit of %d MiB for Parquet", len(value), maxValueBytes>>20)
		case value == nil:
			c.buffer = append(c.buffer, 0)
		default:
			c.buffer = append(binary.AppendUvarint(c.buffer, uint64(len(value)+1)), value...)
		}
	}
	return nil
}

func (w *Writer) endGroup() error {
	if w.groupRows == 0 {
		return nil
	}
	group := rowGroup{Chunks: make([]chunk, len(w.columns)), Rows: w.groupRows}
	for i := range w.columns {
		if err := w.writeChunk(&w.columns[i], &group.Chunks[i].Meta); err != nil {
			return fmt.Errorf("column %q: %w", w.columns[i].name, err)
		}
		group.Size += group.Chunks[i].Meta.UncompressedSize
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

var encodings = []format.Encoding{format.Plain, format.RLE}

// writeChunk has parquet-go write the buffer as a file of one column, and copies the pages from it.
func (w *Writer) writeChunk(c *columnWriter, meta *chunkMetadata) error {
	encoder := w.encoderFor(c.storedType)
	for rest := c.buffer; len(rest) > 0; {
		values := w.values[:0]
		for stop := max(len(rest)-stepBytes, 0); len(rest) > stop; {
			values = append(values, parquet.Value{})
			if size := cutUvarint(&rest); size > 0 {
				setValue(&values[len(values)-1], c.physical, cut(&rest, size-1))
			}
		}
		w.values = values
		if _, err := encoder.ColumnWriters()[0].WriteRowValues(values); err != nil {
			return err
		}
	}
	c.buffer = c.buffer[:0]
	if err := encoder.Close(); err != nil {
		return err
	}
	m := &encoder.File().Metadata().RowGroups[0].Columns[0].MetaData
	*meta = chunkMetadata{
		Type: m.Type, Encodings: encodings, Path: []string{c.name}, Codec: m.Codec, Values: m.NumValues,
		UncompressedSize: m.TotalUncompressedSize, Size: m.TotalCompressedSize, DataOffset: w.offset,
	}
	meta.Statistics.Nulls = m.Statistics.NullCount
	w.put(w.encoded.Bytes()[m.DataPageOffset:][:m.TotalCompressedSize])
	return nil
}

// setValue works in place, which is several times faster than Kind.Value and Value.Level.
func setValue(v *parquet.Value, physical format.Type, data []byte) {
	switch physical {
	case format.Boolean:
		*v = parquet.BooleanValue(data[0] != 0)
	case format.Int32:
		*v = parquet.Int32Value(int32(binary.LittleEndian.Uint32(data)))
	case format.Int64:
		*v = parquet.Int64Value(int64(binary.LittleEndian.Uint64(data)))
	case format.Float:
		*v = parquet.FloatValue(math.Float32frombits(binary.LittleEndian.Uint32(data)))
	case format.Double:
		*v = parquet.DoubleValue(math.Float64frombits(binary.LittleEndian.Uint64(data)))
	case format.ByteArray:
		*v = parquet.ByteArrayValue(data)
	default:
		*v = parquet.FixedLenByteArrayValue(data)
	}
	v.SetDefinitionLevel(1)
}

var leafTypes = map[format.Type]parquet.Type{
	format.Boolean: parquet.BooleanType, format.Int32: parquet.Int32Type, format.Int64: parquet.Int64Type,
	format.Float: parquet.FloatType, format.Double: parquet.DoubleType, format.ByteArray: parquet.ByteArrayType,
}

// encoderFor returns a writer of one such column into the emptied w.encoded.
func (w *Writer) encoderFor(t storedType) *parquet.GenericWriter[any] {
	key := [2]int32{int32(t.physical), t.length}
	if w.encoders[key] == nil {
		leaf := leafTypes[t.physical]
		if t.length > 0 {
			leaf = parquet.FixedLenByteArrayType(int(t.length))
		}
		schema := parquet.NewSchema("", parquet.Group{"c": parquet.Optional(parquet.Leaf(leaf))})
		// Plain pages of version 1 are what every reader takes.
		w.encoders[key] = parquet.NewGenericWriter[any](nil, schema, parquet.DefaultEncoding(&parquet.Plain), parquet.DataPageVersion(1),
			parquet.Compression(&parquet.Snappy), parquet.DataPageStatistics(false), parquet.SkipPageBounds("c"), parquet.WriteBufferSize(-1))
	}
	w.encoded.Reset()
	w.encoders[key].Reset(&w.encoded)
	return w.encoders[key]
}
