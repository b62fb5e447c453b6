package codec

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/ipc"
	flatbuffers "github.com/google/flatbuffers/go"
)

// Encode returns the batch as one whole, uncompressed IPC stream. A slice takes
// along only the strings and dictionary entries that it needs.
func Encode(b *Batch) ([]byte, error) {
	out, err := planStream(b)
	if err != nil {
		return nil, err
	}
	if err := checkMessageSize(out.size, b.Rows()); err != nil {
		return nil, err
	}
	// Join allocates once and does not zero the memory first.
	return bytes.Join(out.pieces, nil), nil
}

// Size returns len(Encode(b)) without copying numbers or plain strings, or the
// largest int if the batch cannot be laid out.
func (b *Batch) Size() int {
	out, err := planStream(b)
	if err != nil {
		return math.MaxInt
	}
	return out.size
}

// plan is output as a list of pieces, most of which are the columns' own memory.
type plan struct {
	pieces [][]byte
	size   int
}

var padding [8]byte

// add appends a piece, padded to a multiple of 8 bytes.
func (p *plan) add(piece []byte) {
	if len(piece) > 0 {
		p.pieces = append(p.pieces, piece)
	}
	pad := -len(piece) & 7
	if pad > 0 {
		p.pieces = append(p.pieces, padding[:pad])
	}
	p.size += len(piece) + pad
}

func planStream(b *Batch) (*plan, error) {
	fields := fieldsOf(b)
	schema, err := encodeSchema(fields)
	if err != nil {
		return nil, err
	}
	out := &plan{}
	out.add(schema)
	if _, err := out.addBatch(b, fields); err != nil {
		return nil, err
	}
	out.add([]byte(endOfStream))
	return out, nil
}

func fieldsOf(b *Batch) []arrow.Field {
	fields := make([]arrow.Field, len(b.columns))
	for i := range fields {
		c := &b.columns[i]
		fields[i] = arrow.Field{Name: c.name, Type: c.values.typ, Nullable: true, Metadata: c.metadata}
	}
	return fields
}

// encodeSchema returns a framed schema message. Arrow numbers its dictionaries
// from 0, in depth-first order.
func encodeSchema(fields []arrow.Field) ([]byte, error) {
	var out bytes.Buffer
	if err := ipc.NewWriter(&out, ipc.WithSchema(arrow.NewSchema(fields, nil))).Close(); err != nil {
		return nil, fmt.Errorf("writing the Arrow schema: %w", err)
	}
	return out.Bytes()[:out.Len()-len(endOfStream)], nil
}

// block is the size of a message's two parts.
type block struct{ metadata, body int }

// addBatch appends a batch's dictionaries and then its record batch, whose size
// it returns. The columns take the types of fields.
func (p *plan) addBatch(b *Batch, fields []arrow.Field) (block, error) {
	e := batchEncoder{out: p, nextID: new(int64)}
	for i := range fields {
		v, err := gather(fields[i].Type, []rowRange{allRows(&b.columns[i].values)})
		if err != nil {
			return block{}, fmt.Errorf("column %q: %w", fields[i].Name, err)
		}
		e.add(&v)
	}
	builder := e.newBuilder()
	return e.emit(builder, kindBatch, e.describe(builder, b.Rows())), nil
}

// batchEncoder lays out gathered vectors as one record batch. Arrow 17's writer
// would send whole dictionaries and view buffers with every slice.
type batchEncoder struct {
	out                         *plan
	nextID                      *int64
	body                        plan
	nodes, buffers, viewBuffers []int64
}

func (e *batchEncoder) addBuffer(b []byte) {
	e.buffers = append(e.buffers, int64(e.body.size), int64(len(b)))
	e.body.add(b)
}

func (e *batchEncoder) add(v *vector) {
	nulls := v.nulls()
	if v.typ.ID() == arrow.NULL {
		nulls = v.length
	}
	e.nodes = append(e.nodes, int64(v.length), int64(nulls))
	if hasBitmap(v.typ) {
		e.addBuffer(v.valid)
	}
	switch v.typ.ID() {
	case arrow.NULL, arrow.STRUCT, arrow.FIXED_SIZE_LIST, arrow.RUN_END_ENCODED:
	case arrow.DICTIONARY:
		e.addBuffer(v.data)
		e.addDictionary(&v.children[0])
		return
	case arrow.STRING_VIEW, arrow.BINARY_VIEW:
		e.viewBuffers = append(e.viewBuffers, int64(len(v.extra)))
		fallthrough
	default:
		e.addBuffer(v.data)
	}
	for _, b := range v.extra {
		e.addBuffer(b)
	}
	for i := range v.children {
		e.add(&v.children[i])
	}
}

func (e *batchEncoder) addDictionary(values *vector) {
	id := *e.nextID
	*e.nextID++
	inner := batchEncoder{out: e.out, nextID: e.nextID}
	inner.add(values)
	b := inner.newBuilder()
	data := inner.describe(b, values.length)
	b.StartObject(dictionaryData + 1)
	b.PrependInt64Slot(dictionaryID, id, 0)
	b.PrependUOffsetTSlot(dictionaryData, data, 0)
	inner.emit(b, kindDictionary, b.EndObject())
}

func (e *batchEncoder) newBuilder() *flatbuffers.Builder {
	const tableBytes = 256
	return flatbuffers.NewBuilder(tableBytes + 8*(len(e.nodes)+len(e.buffers)+len(e.viewBuffers)))
}

// structList writes a vector of structs that are each itemBytes of words.
func structList(b *flatbuffers.Builder, words []int64, itemBytes int) flatbuffers.UOffsetT {
	count := 8 * len(words) / itemBytes
	b.StartVector(itemBytes, count, 8)
	for _, word := range slices.Backward(words) {
		b.PlaceInt64(word)
	}
	return b.EndVector(count)
}

func (e *batchEncoder) describe(b *flatbuffers.Builder, rows int) flatbuffers.UOffsetT {
	nodes, buffers := structList(b, e.nodes, pairBytes), structList(b, e.buffers, pairBytes)
	var viewBuffers flatbuffers.UOffsetT
	if len(e.viewBuffers) > 0 {
		viewBuffers = structList(b, e.viewBuffers, 8)
	}
	b.StartObject(batchViewBuffers + 1)
	b.PrependInt64Slot(batchLength, int64(rows), 0)
	b.PrependUOffsetTSlot(batchNodes, nodes, 0)
	b.PrependUOffsetTSlot(batchBuffers, buffers, 0)
	b.PrependUOffsetTSlot(batchViewBuffers, viewBuffers, 0)
	return b.EndObject()
}

func (e *batchEncoder) emit(b *flatbuffers.Builder, kind byte, header flatbuffers.UOffsetT) block {
	b.StartObject(messageBodyLength + 1)
	b.PrependInt64Slot(messageBodyLength, int64(e.body.size), 0)
	b.PrependUOffsetTSlot(messageHeader, header, 0)
	b.PrependInt16Slot(messageVersion, version5, 0)
	b.PrependByteSlot(messageKind, kind, 0)
	b.Finish(b.EndObject())
	metadata := b.FinishedBytes()
	padded := (len(metadata) + 7) &^ 7
	e.out.add(binary.LittleEndian.AppendUint32([]byte(continuation), uint32(padded)))
	e.out.add(metadata)
	e.out.pieces = append(e.out.pieces, e.body.pieces...)
	e.out.size += e.body.size
	return block{prefixBytes + padded, e.body.size}
}
