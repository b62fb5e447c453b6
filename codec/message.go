package codec

import "github.com/apache/arrow/go/v17/arrow/ipc"

// message is one framed part of a stream.
type message struct {
	kind           ipc.MessageType
	version        ipc.MetadataVersion
	metadata, body []byte

	// Of a record batch or a dictionary:
	rows, compression          int64
	nodes, buffers, viewCounts []byte // lists of int64s
	dictionaryID               int64
	isDelta                    bool
}

func (m *message) size() int64 { return int64(prefixBytes + len(m.metadata) + len(m.body)) }

func parseMessage(metadata []byte) (m *message, bodyBytes int64, err error) {
	defer recoverMetadata(&err)
	root := rootOf(metadata)
	m = &message{metadata: metadata, compression: uncompressed}
	m.kind = ipc.MessageType(root.GetByteSlot(messageKind, 0))
	m.version = ipc.MetadataVersion(root.GetInt16Slot(messageVersion, 0))
	switch header := root.child(messageHeader); m.kind {
	case ipc.MessageDictionaryBatch:
		m.dictionaryID = header.GetInt64Slot(dictionaryID, 0)
		m.isDelta = header.GetBoolSlot(dictionaryIsDelta, false)
		m.parseBatch(header.child(dictionaryData))
	case ipc.MessageRecordBatch:
		m.parseBatch(header)
	}
	return m, root.GetInt64Slot(messageBodyLength, 0), nil
}

func (m *message) parseBatch(batch table) {
	m.rows = batch.GetInt64Slot(batchLength, 0)
	m.nodes = batch.list(batchNodes, pairBytes)
	m.buffers = batch.list(batchBuffers, pairBytes)
	m.viewCounts = batch.list(batchViewCounts, 8)
	if batch.has(batchCompression) {
		m.compression = int64(batch.child(batchCompression).GetByteSlot(compressionCodec, 0))
	}
}
