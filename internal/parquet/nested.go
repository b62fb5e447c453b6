package parquet

import (
	"encoding/binary"
	"slices"

	flatbuffers "github.com/google/flatbuffers/go"

	"github.com/kernflow/kernflow/codec"
)

// codec makes a list, struct or map column only from an Arrow IPC stream, so
// buildNested wraps one around the encoded leaves. The slots and codes below are
// from Arrow's Message.fbs and Schema.fbs.

var arrowTypeCodes = map[fieldKind]byte{listField: 12, structField: 13, mapField: 17}

// nestedStream gathers the parts of a stream that has one column.
type nestedStream struct {
	schema         *flatbuffers.Builder
	nodes, buffers []int64 // pairs: length and nulls; offset and length
	body           []byte
}

func buildNested(f *field) (codec.Column, error) {
	s, rows := nestedStream{schema: flatbuffers.NewBuilder(0)}, f.len()
	root, err := s.add(f)
	if err != nil {
		return codec.Column{}, err
	}
	fields := s.schema.CreateVectorOfTables([]flatbuffers.UOffsetT{root})
	s.schema.StartObject(2)
	s.schema.PrependUOffsetTSlot(1, fields, 0)

	batch := flatbuffers.NewBuilder(0)
	nodes, buffers := pairVector(batch, s.nodes), pairVector(batch, s.buffers)
	batch.StartObject(3)
	batch.PrependInt64Slot(0, int64(rows), 0)
	batch.PrependUOffsetTSlot(1, nodes, 0)
	batch.PrependUOffsetTSlot(2, buffers, 0)

	const schemaCode, batchCode, endOfStream = 1, 3, "\xff\xff\xff\xff\x00\x00\x00\x00"
	b, err := codec.Decode(slices.Concat(message(s.schema, schemaCode, 0), message(batch, batchCode, len(s.body)), s.body, []byte(endOfStream)))
	if err != nil {
		return codec.Column{}, err
	}
	return b.Columns()[0], nil
}

// add moves a field's values into the stream, and returns its place in the schema.
func (s *nestedStream) add(f *field) (flatbuffers.UOffsetT, error) {
	if f.kind == leafField {
		return s.addLeaf(f)
	}
	bitmap, nulls := make([]byte, (len(f.valid)+7)/8), len(f.valid)
	for i, valid := range f.valid {
		if valid {
			bitmap[i/8] |= 1 << (i % 8)
			nulls--
		}
	}
	s.nodes = append(s.nodes, int64(len(f.valid)), int64(nulls))
	s.addBuffer(bitmap)
	if f.kind != structField {
		offsets, _ := binary.Append(make([]byte, 4), binary.LittleEndian, f.ends)
		s.addBuffer(offsets)
	}
	f.valid, f.ends = f.valid[:0], f.ends[:0]
	children := make([]flatbuffers.UOffsetT, len(f.children))
	for i, child := range f.children {
		var err error
		if children[i], err = s.add(child); err != nil {
			return 0, err
		}
	}
	b := s.schema
	name, childVector := b.CreateString(f.name), b.CreateVectorOfTables(children)
	b.StartObject(0)
	typ := b.EndObject()
	b.StartObject(6)
	b.PrependUOffsetTSlot(0, name, 0)
	b.PrependBoolSlot(1, true, false) // nullable
	b.PrependByteSlot(2, arrowTypeCodes[f.kind], 0)
	b.PrependUOffsetTSlot(3, typ, 0)
	b.PrependUOffsetTSlot(5, childVector, 0)
	return b.EndObject(), nil
}

// addLeaf encodes a leaf as a stream of its own, and copies its field and buffers from there.
func (s *nestedStream) addLeaf(f *field) (flatbuffers.UOffsetT, error) {
	column, err := f.build()
	if err != nil {
		return 0, err
	}
	stream, err := encodeColumns(column)
	if err != nil {
		return 0, err
	}
	schema, batch := cutMessage(&stream), cutMessage(&stream)
	node := batch.Vector(slot(batch, 1))
	s.nodes = append(s.nodes, batch.GetInt64(node), batch.GetInt64(node+8))
	for i := range batch.VectorLen(slot(batch, 2)) {
		buffer := batch.Vector(slot(batch, 2)) + flatbuffers.UOffsetT(16*i)
		s.addBuffer(stream[batch.GetInt64(buffer):][:batch.GetInt64(buffer+8)])
	}
	// A builder counts offsets back from its end. The 4 bytes are the vector's length.
	return s.schema.CreateByteVector(schema.Bytes) - 4 - schema.Indirect(schema.Vector(slot(schema, 1))), nil
}

func (s *nestedStream) addBuffer(data []byte) {
	s.buffers = append(s.buffers, int64(len(s.body)), int64(len(data)))
	s.body = append(append(s.body, data...), make([]byte, -len(data)&7)...)
}

func pairVector(b *flatbuffers.Builder, numbers []int64) flatbuffers.UOffsetT {
	b.StartVector(16, len(numbers)/2, 8)
	for _, n := range slices.Backward(numbers) {
		b.PrependInt64(n)
	}
	return b.EndVector(len(numbers) / 2)
}

// message ends the builder's open table, and frames it as a message's header.
func message(b *flatbuffers.Builder, code byte, bodyBytes int) []byte {
	const version5 = 4
	header := b.EndObject()
	b.StartObject(4)
	b.PrependInt16Slot(0, version5, 0)
	b.PrependByteSlot(1, code, 0)
	b.PrependUOffsetTSlot(2, header, 0)
	b.PrependInt64Slot(3, int64(bodyBytes), -1) // also pads the message to a multiple of 8 bytes
	b.Finish(b.EndObject())
	data := b.FinishedBytes()
	return slices.Concat([]byte("\xff\xff\xff\xff"), binary.LittleEndian.AppendUint32(nil, uint32(len(data))), data)
}

// cutMessage takes a message from the front of a stream that codec wrote, and returns its header.
func cutMessage(stream *[]byte) (header flatbuffers.Table) {
	cut(stream, 4)
	m := flatbuffers.Table{Bytes: cutPrefixed(stream)}
	m.Pos = m.Indirect(0)
	m.Union(&header, slot(m, 2))
	return header
}

func slot(t flatbuffers.Table, index flatbuffers.VOffsetT) flatbuffers.UOffsetT {
	return flatbuffers.UOffsetT(t.Offset(4 + 2*index))
}

func encodeColumns(columns ...codec.Column) ([]byte, error) {
	b, err := codec.NewBatch(columns...)
	if err != nil {
		return nil, err
	}
	return codec.Encode(b)
}
