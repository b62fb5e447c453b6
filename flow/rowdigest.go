package flow

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/bits"

	"github.com/cespare/xxhash/v2"

	"github.com/kernflow/kernflow/codec"
)

// inputDigests identify the first rows of an input, however they were cut into batches.
type inputDigests struct {
	// Doublings joins the digests of the first 1, 2, 4, ... rows, so that another input is soon told from this one.
	Doublings string `json:"doublings,omitempty"`
	// Last is the digest of all rows, and BeforeLast of all but one.
	BeforeLast string `json:"before_last,omitempty"`
	Last       string `json:"last,omitempty"`
}

const digestLength = 16

// rowHasher digests rows in order. It can be copied.
type rowHasher struct {
	inputDigests
	hash xxhash.Digest
	rows uint64
}

func newRowHasher() rowHasher { return rowHasher{hash: *xxhash.New()} }

func (h *rowHasher) add(b *codec.Batch) {
	columns := b.Columns()
	// A number counts by its value, because the type that a reader chooses can depend on how much it saw.
	numbers := make([][]float64, len(columns))
	for j, c := range columns {
		if c.Kind() == codec.KindFloat || c.Kind() == codec.KindInt {
			numbers[j], _ = c.Floats() // or else as text
		}
	}
	var row []byte
	for i := range b.Rows() {
		row = row[:0]
		for j, c := range columns {
			if numbers[j] != nil && math.Abs(numbers[j][i]) < 1<<53 {
				row = binary.LittleEndian.AppendUint64(row, math.Float64bits(numbers[j][i]))
			} else {
				start := len(row)
				row = c.AppendText(row, i)
				row = binary.LittleEndian.AppendUint32(row, uint32(len(row)-start))
			}
		}
		_, _ = h.hash.Write(row)
		h.rows++
		if doubled := bits.OnesCount64(h.rows) == 1; doubled || i >= b.Rows()-2 {
			h.BeforeLast, h.Last = h.Last, fmt.Sprintf("%0*x", digestLength, h.hash.Sum64())
			if doubled {
				h.Doublings += h.Last
			}
		}
	}
}

// matchingRows returns how many first rows are known to be the same in two inputs, and whether later ones are known to differ.
func (d inputDigests) matchingRows(other inputDigests) (rows uint64, differ bool) {
	for at := 0; at+digestLength <= min(len(d.Doublings), len(other.Doublings)); at += digestLength {
		if d.Doublings[at:][:digestLength] != other.Doublings[at:][:digestLength] {
			return rows, true
		}
		rows = max(1, 2*rows)
	}
	return rows, false
}
