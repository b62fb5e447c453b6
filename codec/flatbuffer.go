package codec

import (
	"encoding/binary"
	"fmt"
)

// Slots of the tables in Arrow's Message.fbs, Schema.fbs and File.fbs.
const (
	messageVersion, messageKind, messageHeader, messageBodyLength             = 0, 1, 2, 3
	batchLength, batchNodes, batchBuffers, batchCompression, batchViewBuffers = 0, 1, 2, 3, 4
	dictionaryID, dictionaryData, dictionaryIsDelta                           = 0, 1, 2
	schemaEndianness, schemaFields                                            = 0, 1
	fieldName, fieldNullable, fieldTypeCode, fieldType                        = 0, 1, 2, 3
	fieldDictionary, fieldChildren, fieldMetadata                             = 4, 5, 6
	encodingID, encodingIndexType, encodingOrdered                            = 0, 1, 2
	footerVersion, footerSchema, footerDictionaries, footerBatches            = 0, 1, 2, 3
)

const (
	kindSchema, kindDictionary, kindBatch = 1, 2, 3
	version4, version5                    = 3, 4

	pairBytes  = 16 // a FieldNode or a Buffer: two int64s
	blockBytes = 24 // a batch's entry in a file's footer
)

// damaged describes input that contradicts itself.
func damaged(format string, args ...any) error {
	return fmt.Errorf("%s, so the Arrow data is damaged; write it again", fmt.Sprintf(format, args...))
}

// flatbuffer reads metadata with every access checked, which the flatbuffers
// library does not do. A bad access yields zero and sets err.
type flatbuffer struct {
	data []byte
	err  error
}

func (f *flatbuffer) bytes(at, size int64) []byte {
	if at < 0 || size < 0 || at+size > int64(len(f.data)) {
		if f.err == nil {
			f.err = damaged("the metadata points outside itself")
		}
		return nil
	}
	return f.data[at : at+size]
}

func (f *flatbuffer) unsigned(at, size int64) int64 {
	var word [8]byte
	copy(word[:], f.bytes(at, size))
	return int64(binary.LittleEndian.Uint64(word[:]))
}

func (f *flatbuffer) follow(at int64) table { return table{f, at + f.unsigned(at, 4)} }
func (f *flatbuffer) root() table           { return f.follow(0) }

// table is a place in a flatbuffer. An absent table is at 0, and has only defaults.
type table struct {
	*flatbuffer
	at int64
}

func (t table) present() bool { return t.at != 0 }

// find returns where a slot's value is, or 0.
func (t table) find(slot int64) int64 {
	if !t.present() {
		return 0
	}
	vtable := t.at - int64(int32(t.unsigned(t.at, 4)))
	if entry := 4 + 2*slot; entry < t.unsigned(vtable, 2) {
		if offset := t.unsigned(vtable+entry, 2); offset != 0 {
			return t.at + offset
		}
	}
	return 0
}

// integer reads a signed number of size bytes.
func (t table) integer(slot, size, absent int64) int64 {
	at := t.find(slot)
	if at == 0 {
		return absent
	}
	return t.unsigned(at, size) << (64 - 8*size) >> (64 - 8*size)
}

func (t table) flag(slot int64) bool { return t.integer(slot, 1, 0) != 0 }

func (t table) child(slot int64) table {
	if at := t.find(slot); at != 0 {
		return t.follow(at)
	}
	return table{t.flatbuffer, 0}
}

// list returns the bytes of a vector or string, which must all be present.
func (t table) list(slot, itemBytes int64) []byte {
	list := t.child(slot)
	if !list.present() {
		return nil
	}
	return t.bytes(list.at+4, t.unsigned(list.at, 4)*itemBytes)
}

// tables returns the length of a vector of tables, and a way to reach each.
func (t table) tables(slot int64) (int, func(int) table) {
	first := t.child(slot).at + 4
	return len(t.list(slot, 4)) / 4, func(i int) table { return t.follow(first + 4*int64(i)) }
}
