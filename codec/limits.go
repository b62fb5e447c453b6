package codec

import (
	"fmt"
	"math"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
)

// Limits on all input. docs/reference/arrow.md states them.
const (
	maxFields        = 1 << 18 // columns and the fields nested in them
	maxDepth         = 32
	maxMetadataBytes = 64 << 20
	maxNestedValue   = 64 << 20 // one list or struct, with shared parts written out
	maxDecimalScale  = 76
	maxZstdWindow    = 128 << 20

	// Input may expand to freeExpansion plus expansionRatio times its size.
	freeExpansion  = 64 << 20
	expansionRatio = 1024
)

// limits holds what differs between a message and a file.
type limits struct {
	bytes, rows, expansion int64
	perBatch               bool // the caller drops each batch, so each is measured alone
}

var (
	messageLimits = limits{bytes: 1 << 30, rows: 1 << 24, expansion: 256 << 20}
	fileLimits    = limits{bytes: min(64<<30, math.MaxInt), rows: math.MaxInt32, expansion: min(16<<30, math.MaxInt), perBatch: true}
)

// usage compares the bytes that arrived with the memory they stand for.
type usage struct{ present, expanded int64 }

func (u usage) plus(o usage) usage  { return usage{u.present + o.present, u.expanded + o.expanded} }
func (u usage) minus(o usage) usage { return usage{u.present - o.present, u.expanded - o.expanded} }

// expand accounts for memory that no input bytes back, before it is allocated.
func (r *Reader) expand(size int64) error {
	allowed := min(r.limits.expansion, freeExpansion+expansionRatio*r.usage.present)
	if size < 0 || size > allowed-r.usage.expanded {
		return fmt.Errorf("%d bytes would expand to more than the %d MiB allowed; use smaller batches or no compression", r.usage.present, allowed>>20)
	}
	r.usage.expanded += size
	return nil
}

// expandedSize bounds the bytes of an array's largest value, and of all its values,
// once shared parts are written out. Sharing at each level of nesting multiplies
// them, so they are floats, which cannot wrap round.
func expandedSize(a arrow.Array) (largest, total float64) {
	rows := float64(a.Len())
	switch a := a.(type) {
	case array.BinaryLike, array.ViewLike:
		eachValue([]rowRange{allRows(a)}, func(_ int, a arrow.Array, i int) {
			size := float64(len(bytesAt(a, i)))
			largest, total = max(largest, size), total+size
		})
		return largest + 1, total + rows
	case array.ListLike:
		item, items := expandedSize(a.ListValues())
		for i := range a.Len() {
			from, to := a.ValueOffsets(i)
			size := min(float64(to-from)*item, items)
			largest, total = max(largest, size), total+size
		}
		if id := a.DataType().ID(); id != arrow.LIST_VIEW && id != arrow.LARGE_LIST_VIEW {
			total = min(total, items)
		}
		return largest + 1, total + rows
	case *array.Struct:
		for i, f := range fieldsIn(a.DataType()) {
			one, all := expandedSize(a.Field(i))
			name := float64(len(f.Name))
			largest, total = largest+name+one, total+name*rows+all
		}
		return largest + 1, total + rows
	}
	largest = float64(max(1, width(a.DataType())))
	for _, child := range childrenOf(a) {
		one, _ := expandedSize(child)
		largest = max(largest, one)
	}
	return largest, rows * largest
}
