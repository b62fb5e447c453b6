package codec

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/ipc"
)

// Encode returns the batch as one whole, uncompressed IPC stream. A slice takes
// along only the strings and dictionary entries that it needs.
func Encode(b *Batch) ([]byte, error) {
	schema, rows, err := encode(b)
	if err != nil {
		return nil, err
	}
	if err := checkMessageSize(len(schema)+rows.size+len(endOfStream), b.Rows()); err != nil {
		return nil, err
	}
	// Join allocates once and does not zero the memory first.
	return bytes.Join(slices.Concat([][]byte{schema}, rows.pieces, [][]byte{[]byte(endOfStream)}), nil), nil
}

// Size returns len(Encode(b)) without copying numbers, or the largest int if the
// batch cannot be laid out.
func (b *Batch) Size() int {
	schema, rows, err := encode(b)
	if err != nil {
		return math.MaxInt
	}
	return len(schema) + rows.size + len(endOfStream)
}

// encoder writes batches of one schema.
type encoder struct {
	schema *arrow.Schema
	writer *ipc.Writer // nil if all columns are flat
	out    collector
}

func newEncoder(fields []arrow.Field) (*encoder, error) {
	e := &encoder{schema: arrow.NewSchema(fields, nil)}
	e.writer = ipc.NewWriterWithPayloadWriter(&e.out, ipc.WithSchema(e.schema))
	if slices.ContainsFunc(fields, func(f arrow.Field) bool { return !isFlat(f.Type) }) {
		return e, nil
	}
	err := e.writer.Close() // writes the schema
	e.writer = nil
	return e, err
}

var encoders cache[*encoder]

func (e *encoder) schemaBytes() int { return len(e.out.schema) }

func (e *encoder) matches(b *Batch) bool {
	if len(b.columns()) != e.schema.NumFields() {
		return false
	}
	for i := range b.columns() {
		c, f := &b.columns()[i], e.schema.Field(i)
		// TypeEqual overlooks some names and flags in nested types.
		sameType := c.dataType() == f.Type || (!isNested(f.Type) && arrow.TypeEqual(c.dataType(), f.Type))
		if c.name != f.Name || !sameType || !slices.Equal(c.metadata.Keys(), f.Metadata.Keys()) || !slices.Equal(c.metadata.Values(), f.Metadata.Values()) {
			return false
		}
	}
	return true
}

// encode returns a batch's schema message, and the messages that follow it.
func encode(b *Batch) (schema []byte, rows output, err error) {
	e, reusable := encoders.take(func(e *encoder) bool { return e.matches(b) })
	if !reusable {
		fields := b.fields()
		if e, err = newEncoder(fields); err != nil {
			return nil, rows, err
		}
		// Arrow's writer leaves out a dictionary that is about equal to its last one.
		reusable = !slices.ContainsFunc(fields, func(f arrow.Field) bool { return hasDictionary(f.Type) })
	}
	if e.writer == nil {
		encoders.put(e)
		rows, err = flatRows(b)
		return e.out.schema, rows, err
	}
	if err := writeRecord(e.writer.Write, e.schema, b); err != nil {
		return nil, output{}, err
	}
	schema, rows = e.out.schema, e.out.output
	e.out = collector{schema: schema}
	if reusable {
		encoders.put(e)
	}
	return schema, rows, nil
}

// writeRecord passes a batch to one of Arrow's writers, in the types of schema.
func writeRecord(write func(arrow.Record) error, schema *arrow.Schema, b *Batch) error {
	arrays := make([]arrow.Array, len(b.columns()))
	for i := range arrays {
		c := &b.columns()[i]
		a, err := concat(schema.Field(i).Type, []rowRange{c.values})
		if err != nil {
			return fmt.Errorf("column %q: %w", c.name, err)
		}
		if a.NullN() == a.Len() && arrow.IsPrimitive(a.DataType().ID()) {
			uncounted := array.NewSliceData(a.Data(), 0, int64(a.Len()))
			a = allNull{array.MakeFromData(uncounted)}
		}
		arrays[i] = a
	}
	return write(array.NewRecord(schema, arrays, int64(b.Rows())))
}

// allNull keeps Arrow's writer from padding the bitmap of a column of nulls to
// 64 bytes, which would add half to one wide row with gaps. The writer pads
// only if the array's data, too, knows that all are null.
type allNull struct{ arrow.Array }

func (a allNull) NullN() int { return a.Len() }

// output is bytes in pieces, most of which are the columns' own memory.
type output struct {
	pieces [][]byte
	size   int
}

// Write keeps p, which Arrow's writer does not change afterwards.
func (o *output) Write(p []byte) (int, error) {
	o.pieces = append(o.pieces, p)
	o.size += len(p)
	return len(p), nil
}

// collector frames the messages of Arrow's writer without copying their bodies.
type collector struct {
	schema []byte
	output
	viewCountBytes int
}

func (*collector) Start() error { return nil }
func (*collector) Close() error { return nil }

// frame puts the marker and the length before a message's metadata, and pads it.
func frame(metadata []byte) []byte {
	size := (len(metadata) + 7) &^ 7
	framed := make([]byte, prefixBytes+size)
	copy(framed, continuation)
	binary.LittleEndian.PutUint32(framed[4:], uint32(size))
	copy(framed[prefixBytes:], metadata)
	return framed
}

func (c *collector) WritePayload(p ipc.Payload) error {
	framed := frame(p.Meta().Bytes())
	if c.schema == nil {
		c.schema = framed
		return nil
	}
	c.dropStaleViewCounts(rootOf(framed[prefixBytes:]))
	_, _ = c.Write(framed)
	return p.SerializeBody(c)
}

// dropStaleViewCounts mends a message of Arrow 17, which starts its counts of view
// buffers with those of the dictionaries before it.
func (c *collector) dropStaleViewCounts(root table) {
	batch := root.child(messageHeader)
	if ipc.MessageType(root.GetByteSlot(messageKind, 0)) == ipc.MessageDictionaryBatch {
		batch = batch.child(dictionaryData)
	}
	counts := batch.list(batchViewCounts, 8)
	if c.viewCountBytes > 0 {
		kept := copy(counts, counts[c.viewCountBytes:])
		batch.MutateUint32(batch.child(batchViewCounts).Pos, uint32(kept/8))
	}
	c.viewCountBytes = len(counts)
}

// encodeSchema returns a schema message, without its framing.
func encodeSchema(fields []arrow.Field) ([]byte, error) {
	var out collector
	if err := ipc.NewWriterWithPayloadWriter(&out, ipc.WithSchema(arrow.NewSchema(fields, nil))).Close(); err != nil {
		return nil, err
	}
	return out.schema[prefixBytes:], nil
}
