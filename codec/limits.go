package codec

import (
	"fmt"
	"math"

	"github.com/apache/arrow/go/v17/arrow"
)

// Limits on all input. docs/arrow.md states them.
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
func (u *usage) expand(size int64, l limits) error {
	allowed := min(l.expansion, freeExpansion+expansionRatio*u.present)
	if size < 0 || size > allowed-u.expanded {
		return fmt.Errorf("%d bytes would expand to more than the %d MiB allowed; use smaller batches or no compression", u.present, allowed>>20)
	}
	u.expanded += size
	return nil
}

// weigh bounds the bytes of a vector's largest value, and of all its values, once
// shared parts are written out. Sharing at each level of nesting multiplies them,
// so they are floats, which cannot wrap round.
func weigh(v *vector) (largest, total float64) {
	rows := float64(v.length)
	switch v.typ.ID() {
	case arrow.STRING, arrow.BINARY, arrow.LARGE_STRING, arrow.LARGE_BINARY, arrow.STRING_VIEW, arrow.BINARY_VIEW:
		for i := range v.length {
			if !v.masked(i) {
				size := float64(len(v.bytes(i)))
				largest, total = max(largest, size), total+size
			}
		}
		return largest + 1, total + rows
	case arrow.LIST, arrow.LARGE_LIST, arrow.MAP, arrow.FIXED_SIZE_LIST, arrow.LIST_VIEW, arrow.LARGE_LIST_VIEW:
		item, items := weigh(&v.children[0])
		for i := range v.length {
			from, to := v.span(i)
			size := min(float64(to-from)*item, items)
			largest, total = max(largest, size), total+size
		}
		if id := v.typ.ID(); id != arrow.LIST_VIEW && id != arrow.LARGE_LIST_VIEW {
			total = min(total, items)
		}
		return largest + 1, total + rows
	case arrow.STRUCT:
		for f := range v.children {
			one, all := weigh(&v.children[f])
			name := float64(len(v.typ.(*arrow.StructType).Field(f).Name))
			largest, total = largest+name+one, total+name*rows+all
		}
		return largest + 1, total + rows
	}
	largest = float64(max(1, width(v.typ)))
	for i := range v.children {
		one, _ := weigh(&v.children[i])
		largest = max(largest, one)
	}
	return largest, rows * largest
}
