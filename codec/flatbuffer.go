package codec

import (
	"fmt"
	"slices"

	flatbuffers "github.com/google/flatbuffers/go"
)

// Slots of the tables in Arrow's Message.fbs, Schema.fbs and File.fbs, as offsets
// into a vtable. Arrow's own accessors are internal to it.
const (
	messageVersion, messageKind, messageHeader, messageBodyLength            = 4, 6, 8, 10
	batchLength, batchNodes, batchBuffers, batchCompression, batchViewCounts = 4, 6, 8, 10, 12
	compressionCodec                                                         = 4
	dictionaryID, dictionaryData, dictionaryIsDelta                          = 4, 6, 8
	schemaEndianness, schemaFields, schemaMetadata                           = 4, 6, 8
	fieldName, fieldNullable, fieldTypeCode, fieldType                       = 4, 6, 8, 10
	fieldDictionary, fieldChildren, fieldMetadata                            = 12, 14, 16
	pairKey, pairValue                                                       = 4, 6
	encodingID, encodingIndexType, encodingOrdered                           = 4, 6, 8
	intBits, intSigned, decimalBits, timestampZone, unionMode                = 4, 6, 8, 6, 4
	footerBatches                                                            = 10
)

// damaged describes input that contradicts itself.
func damaged(format string, args ...any) error {
	return fmt.Errorf("%s, so the Arrow data is damaged; write it again", fmt.Sprintf(format, args...))
}

// recoverMetadata is deferred by whoever reads tables from outside: the flatbuffers
// library panics at an offset that is out of range.
func recoverMetadata(err *error) {
	if recover() != nil {
		*err = damaged("the metadata points outside itself")
	}
}

type table struct{ *flatbuffers.Table }

func rootOf(data []byte) table {
	return table{&flatbuffers.Table{Bytes: slices.Clip(data), Pos: flatbuffers.GetUOffsetT(data)}}
}

func (t table) has(slot flatbuffers.VOffsetT) bool { return t.Offset(slot) != 0 }

// place returns where the value of a slot that is present lies.
func (t table) place(slot flatbuffers.VOffsetT) flatbuffers.UOffsetT {
	return t.Pos + flatbuffers.UOffsetT(t.Offset(slot))
}

func (t table) follow(at flatbuffers.UOffsetT) table {
	return table{&flatbuffers.Table{Bytes: t.Bytes, Pos: t.Indirect(at)}}
}

// child returns the table or vector in a slot, and panics if it is absent.
func (t table) child(slot flatbuffers.VOffsetT) table {
	if !t.has(slot) {
		panic("a required table is absent")
	}
	return t.follow(t.place(slot))
}

// list returns the bytes of a vector or string.
func (t table) list(slot flatbuffers.VOffsetT, itemBytes int64) []byte {
	if !t.has(slot) {
		return nil
	}
	at := t.child(slot).Pos
	return t.Bytes[int64(at)+4:][:int64(t.GetUint32(at))*itemBytes]
}

// count and item read a vector of tables.
func (t table) count(slot flatbuffers.VOffsetT) int { return len(t.list(slot, 4)) / 4 }

func (t table) item(slot flatbuffers.VOffsetT, i int) table {
	return t.follow(t.child(slot).Pos + 4 + 4*flatbuffers.UOffsetT(i))
}
