package growing

import (
	"bufio"
	"context"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"math"
	"os"

	"github.com/cespare/xxhash/v2"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/base/feedback"
	"github.com/kernflow/kernflow/internal/table/input"
)

// isRewritten reports whether a file's format gains rows by being written anew, so that its old bytes do not stay at its start.
func isRewritten(file io.ReaderAt) bool {
	head := make([]byte, 256)
	n, _ := file.ReadAt(head, 0)
	return notLines.Match(head[:n]) || string(head[:2]) == "\x1f\x8b"
}

// listedBytes is the length of a line of [Sender.listRows].
const listedBytes = 17

func listedRows(size int64) int64 { return size/listedBytes - 1 }

// listRows writes a temporary text with a digest on each line: of the names, and then of each row. It grows as a log does.
func (s Sender) listRows(ctx context.Context) (_ *io.SectionReader, remove func(), err error) {
	o := &s.Input.Options
	o.From, o.SkipUnits, o.MarkBadRows = io.NewSectionReader(s.rewritten, 0, s.rewritten.Size()), o.SkipUnits || !o.MarkBadRows, true
	r, err := s.Input.Open(ctx, feedback.Discard)
	if err != nil {
		return nil, nil, err
	}
	defer r.Close()
	file, err := os.CreateTemp("", "kernflow-")
	if err != nil {
		return nil, nil, err
	}
	remove = func() { _, _ = file.Close(), os.Remove(file.Name()) }
	list, size := bufio.NewWriterSize(file, 1<<16), int64(0)
	var row, digest []byte
	addLine := func() {
		digest = binary.BigEndian.AppendUint64(digest[:0], xxhash.Sum64(row))
		_, _ = list.Write(append(hex.AppendEncode(list.AvailableBuffer(), digest), '\n')) // Flush reports it
		row, size = row[:0], size+listedBytes
	}
	for _, c := range r.Columns() {
		row = fmt.Appendf(row, "%q", c.Name)
	}
	addLine()
	err = input.EachBatch(ctx, r, 1<<12, func(b *codec.Batch) error {
		columns := b.Columns()
		// A number counts by its value, because a later row can change its column's type.
		numbers := make([][]float64, len(columns))
		for j, c := range columns {
			if c.Kind() == codec.KindFloat || c.Kind() == codec.KindInt {
				numbers[j], _ = c.Floats() // or else as text
			}
		}
		for i := range b.Rows() {
			for j, c := range columns {
				if numbers[j] != nil && math.Abs(numbers[j][i]) < 1<<53 {
					row = binary.LittleEndian.AppendUint64(row, math.Float64bits(numbers[j][i]))
				} else {
					row = append(c.AppendText(row, i), 0)
				}
			}
			addLine()
		}
		return nil
	})
	if err = errors.Join(err, list.Flush()); err != nil {
		remove()
		return nil, nil, err
	}
	return io.NewSectionReader(file, 0, size), remove, nil
}
