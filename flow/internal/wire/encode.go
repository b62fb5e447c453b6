package wire

import (
	"fmt"

	"github.com/kernflow/kernflow/codec"
)

// MaxBatchRows bounds the rows of one message.
const MaxBatchRows = 1 << 16

// PreferredMessageBytes keeps memory and latency low where the broker would take more.
const PreferredMessageBytes = 1<<20 - HeaderRoom

// EncodePrefix encodes as many of the first rows as fit in the preferred bytes, or at most in limit, and returns their number.
func EncodePrefix(rows *codec.Batch, preferred, limit int) (payload []byte, n int, err error) {
	n, size := rows.Rows(), rows.Size()
	if limit > preferred && size > preferred {
		// The schema of a very wide table needs the room.
		limit = min(limit, max(preferred, 8*rows.Slice(0, min(n, 1)).Size()))
	}
	for front := rows; ; size = front.Size() {
		if size <= limit || n <= 1 {
			if payload, err = codec.Encode(front); err != nil || len(payload) <= limit {
				return payload, n, err
			}
			size = len(payload)
		}
		if n <= 1 {
			return nil, 0, fmt.Errorf("a single row of %d columns takes %d bytes, and a message holds %d; raise the broker's max_payload or the stream's size",
				len(rows.Columns()), size, limit)
		}
		// Equal shares, so that no sliver is left over.
		shares := size/limit + 1
		n = (n + shares - 1) / shares
		front = rows.Slice(0, n)
	}
}

// EncodeParts encodes all rows, as one payload or more.
func EncodeParts(rows *codec.Batch, limit int) (parts [][]byte, err error) {
	for {
		payload, n, err := EncodePrefix(rows, PreferredMessageBytes, limit)
		if err != nil {
			return nil, err
		}
		parts = append(parts, payload)
		if n == rows.Rows() {
			return parts, nil
		}
		rows = rows.Slice(n, rows.Rows())
	}
}
