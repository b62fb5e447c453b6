package codec

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/bitutil"
	"github.com/apache/arrow/go/v17/arrow/ipc"
	flatbuffers "github.com/google/flatbuffers/go"
)

// batchGuard checks the sizes that a record batch states, which Arrow trusts.
// The first failure is kept in err, and later reads yield nothing.
type batchGuard struct {
	reader *Reader
	rest   message // its lists lose each number as it is checked
	err    error

	nodes, buffers, viewCounts []int64 // what has passed
	contents                   [][]byte
}

// guard checks a batch, and gives out a plain form of it: uncompressed, aligned,
// and with every buffer cut to the size that its rows need.
func (r *Reader) guard(fields []field, m *message, out *feed) error {
	g := batchGuard{reader: r, rest: *m}
	if err := r.unpack(&g.rest); err != nil {
		return err
	}
	g.nodes = make([]int64, 0, len(m.nodes)/8)
	g.buffers = make([]int64, 0, len(m.buffers)/8)
	g.contents = make([][]byte, 0, len(fields))
	for i := range fields {
		if rows := g.field(&fields[i]); rows != m.rows {
			g.fail(damaged("it has %d rows in a batch of %d", rows, m.rows))
		}
		if g.err != nil {
			return fmt.Errorf("column %q: %w", fields[i].Name, g.err)
		}
	}
	if len(g.rest.nodes)+len(g.rest.buffers) > 0 {
		return damaged("the batch holds more than its schema describes")
	}
	*out = feed{metadata: batchMetadata(m.rows, len(g.rest.body), g.nodes, g.buffers, g.viewCounts), body: g.rest.body, buffers: g.contents}
	return nil
}

func (g *batchGuard) fail(err error) {
	if g.err == nil {
		g.err = err
	}
}

// pop takes the next number from a list in the metadata.
func (g *batchGuard) pop(list *[]byte) int64 {
	if len(*list) < 8 {
		g.fail(damaged("the batch holds less than its schema describes"))
		return 0
	}
	n := int64(binary.LittleEndian.Uint64(*list))
	*list = (*list)[8:]
	return n
}

const wholeBuffer = -1

// buffer passes the first need bytes of the next buffer.
func (g *batchGuard) buffer(need int64) []byte {
	offset, size := g.pop(&g.rest.buffers), g.pop(&g.rest.buffers)
	if need == wholeBuffer {
		need = size
	}
	if size < need {
		g.fail(damaged("a buffer has %d bytes where %d are needed", size, need))
	}
	g.buffers = append(g.buffers, offset, need)
	if g.err != nil || need == 0 {
		return nil
	}
	content := g.rest.body[offset : offset+need : offset+need]
	g.contents = append(g.contents, content)
	return content
}

// field checks a field and those nested in it, and returns its length.
func (g *batchGuard) field(f *field) int64 {
	rows, nulls := g.pop(&g.rest.nodes), g.pop(&g.rest.nodes)
	if rows < 0 || rows > g.reader.limits.rows {
		g.fail(fmt.Errorf("it claims %d values, and the limit is %d; use smaller batches", rows, g.reader.limits.rows))
	}
	if g.err != nil {
		return 0
	}
	g.nodes = append(g.nodes, rows, nulls)
	g.validity(f.stored.ID(), rows, nulls)
	size, needed := int64(width(f.stored)), int64(0)
	offsetBytes := (rows + min(rows, 1)) * size // with no rows, even the first offset may be left out
	var offsets []byte
	switch f.stored.ID() {
	case arrow.NULL, arrow.RUN_END_ENCODED:
	case arrow.STRUCT:
		needed = rows
	case arrow.FIXED_SIZE_LIST:
		needed = rows * int64(f.stored.(*arrow.FixedSizeListType).Len())
	case arrow.BOOL:
		g.buffer(bitutil.BytesForBits(rows))
	case arrow.STRING, arrow.BINARY, arrow.LARGE_STRING, arrow.LARGE_BINARY:
		offsets = g.buffer(offsetBytes)
		g.offsets(offsets, size, int64(len(g.buffer(wholeBuffer))))
	case arrow.LIST, arrow.LARGE_LIST:
		offsets = g.buffer(offsetBytes)
	case arrow.LIST_VIEW, arrow.LARGE_LIST_VIEW:
		g.buffer(rows * size)
		g.buffer(rows * size)
	case arrow.SPARSE_UNION:
		g.buffer(rows)
		needed = rows
	case arrow.DENSE_UNION:
		g.buffer(rows)
		g.buffer(rows * 4)
	case arrow.STRING_VIEW, arrow.BINARY_VIEW:
		g.buffer(rows * size)
		count := g.pop(&g.rest.viewCounts)
		g.viewCounts = append(g.viewCounts, count)
		for ; count != 0 && g.err == nil; count-- {
			g.buffer(wholeBuffer)
		}
	default:
		g.buffer(rows * size)
	}
	if size == 0 && f.stored.ID() != arrow.BOOL {
		// These rows take no bytes here, but each becomes a float64 in use.
		g.fail(g.reader.expand(8 * rows))
	}
	for i := range f.children {
		have := g.field(&f.children[i])
		if have < needed {
			g.fail(damaged("a nested field has %d values where %d are needed", have, needed))
		}
		g.offsets(offsets, size, have)
	}
	return rows
}

func (g *batchGuard) validity(id arrow.Type, rows, nulls int64) {
	marked := int64(0)
	switch {
	case id == arrow.NULL:
		return
	case id == arrow.RUN_END_ENCODED:
	case arrow.IsUnion(id):
		if g.rest.version == ipc.MetadataV4 { // which still gave unions a bitmap
			g.pop(&g.rest.buffers)
			g.pop(&g.rest.buffers)
		}
	case nulls == 0:
		g.buffer(0)
	default:
		if bitmap := g.buffer(bitutil.BytesForBits(rows)); bitmap != nil {
			marked = rows - int64(bitutil.CountSetBits(bitmap, 0, int(rows)))
		}
	}
	if marked != nulls {
		g.fail(damaged("it claims %d nulls but marks %d", nulls, marked))
	}
}

func (g *batchGuard) offsets(offsets []byte, size, limit int64) {
	if size == 4 {
		g.fail(checkOffsets(arrow.GetData[int32](offsets), limit))
	} else {
		g.fail(checkOffsets(arrow.GetData[int64](offsets), limit))
	}
}

func checkOffsets[T int32 | int64](offsets []T, limit int64) error {
	var previous T
	for i, offset := range offsets {
		if offset < previous || int64(offset) > limit {
			return damaged("the offset of value %d is out of range", max(i, 1))
		}
		previous = offset
	}
	return nil
}

// batchMetadata describes an uncompressed record batch.
func batchMetadata(rows int64, bodyBytes int, nodes, buffers, viewCounts []int64) []byte {
	const tableBytes = 192
	b := flatbuffers.NewBuilder(tableBytes + 8*(len(nodes)+len(buffers)+len(viewCounts)))
	vector := func(words []int64, perItem int) flatbuffers.UOffsetT {
		b.StartVector(8, len(words), 8)
		for _, word := range slices.Backward(words) {
			b.PlaceInt64(word)
		}
		return b.EndVector(len(words) / perItem)
	}
	nodeList, bufferList, countList := vector(nodes, 2), vector(buffers, 2), flatbuffers.UOffsetT(0)
	if len(viewCounts) > 0 {
		countList = vector(viewCounts, 1)
	}
	b.StartObject(slotNumber(batchViewCounts) + 1)
	b.PrependInt64Slot(slotNumber(batchLength), rows, 0)
	b.PrependUOffsetTSlot(slotNumber(batchNodes), nodeList, 0)
	b.PrependUOffsetTSlot(slotNumber(batchBuffers), bufferList, 0)
	b.PrependUOffsetTSlot(slotNumber(batchViewCounts), countList, 0)
	header := b.EndObject()
	b.StartObject(slotNumber(messageBodyLength) + 1)
	b.PrependInt64Slot(slotNumber(messageBodyLength), int64(bodyBytes), 0)
	b.PrependUOffsetTSlot(slotNumber(messageHeader), header, 0)
	b.PrependInt16Slot(slotNumber(messageVersion), int16(ipc.MetadataV5), 0)
	b.PrependByteSlot(slotNumber(messageKind), byte(ipc.MessageRecordBatch), 0)
	b.Finish(b.EndObject())
	return b.FinishedBytes()
}

func slotNumber(slot int) int { return slot/2 - flatbuffers.VtableMetadataFields }
