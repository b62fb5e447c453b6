// Package parquet reads and writes Parquet files as batches.
//
// It takes the file's structures and their Thrift coding from parquet-go, but
// handles pages itself, so that no stated size is allocated unchecked.
package parquet

import (
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/kernflow/kernflow/codec"
)

const (
	batchBytes   = 4 << 20
	maxBatchRows = 1 << 16
	minBatchRows = 32 // or a wide batch would be mostly overhead
)

// Reader reads a Parquet file in batches of a few megabytes. It is not safe for
// concurrent use.
type Reader struct {
	columns   []*columnReader
	groups    []rowGroup // those not yet opened
	left      int64      // rows in the open one
	batchRows int
	textBytes int // a batch's allowance for each column of strings
	scratch   [][]byte
	empty     *codec.Batch
	err       error
}

// NewReader reads the columns' names and types from the file's footer.
func NewReader(r io.ReaderAt, size int64) (*Reader, error) {
	f, err := readFooter(r, size)
	if err != nil {
		return nil, err
	}
	types, err := columnTypes(f)
	if err != nil {
		return nil, err
	}
	reader := &Reader{groups: f.Groups}
	memory := &budget{allowed: min(maxExpansion, freeExpansion+expansionRatio*min(size, maxExpansion))}
	empty, rowBytes, texts := make([]codec.Column, len(types)), 0, 0
	for i, t := range types {
		reader.columns = append(reader.columns, &columnReader{columnType: t, file: r, page: account{budget: memory}, entries: account{budget: memory}})
		if empty[i], err = t.build(nil); err != nil {
			return nil, err
		}
		if rowBytes += min(max(8, t.width), maxNumberBytes); t.unbounded() {
			texts++
		}
	}
	if reader.empty, err = codec.NewBatch(empty...); err != nil {
		return nil, err
	}
	if err := f.checkGroups(reader.columns, size); err != nil {
		return nil, err
	}
	reader.batchRows = min(maxBatchRows, max(minBatchRows, batchBytes/rowBytes))
	reader.textBytes = max(16*minBatchRows, batchBytes/max(1, texts))
	return reader, nil
}

// Empty returns the columns, with no rows.
func (r *Reader) Empty() *codec.Batch { return r.empty }

// Next returns the next rows, which stay valid after later calls, or io.EOF at
// the end. After an error, every call returns it again.
func (r *Reader) Next() (b *codec.Batch, err error) {
	if r.err == nil {
		b, r.err = r.read()
	}
	return b, r.err
}

func (r *Reader) read() (*codec.Batch, error) {
	for r.left == 0 {
		if len(r.groups) == 0 {
			return nil, io.EOF
		}
		for i, c := range r.columns {
			c.open(&r.groups[0].Chunks[i].Place)
		}
		r.left, r.groups = r.groups[0].Rows, r.groups[1:]
	}
	// Strings go first, because their lengths decide how many rows fit.
	rows := int(min(r.left, int64(r.batchRows)))
	var err error
	for _, c := range r.columns {
		if c.unbounded() {
			if c.surplus, err = c.read(c.surplus, rows, r.textBytes); err != nil {
				return nil, fmt.Errorf("column %q: %w", c.name, err)
			}
			rows = min(rows, len(c.surplus))
		}
	}
	columns := make([]codec.Column, len(r.columns))
	for i, c := range r.columns {
		if len(c.surplus) > 0 {
			r.scratch = append(r.scratch[:0], c.surplus[:rows]...)
			c.surplus = slices.Delete(c.surplus, 0, rows)
		} else if r.scratch, err = c.read(r.scratch[:0], rows, math.MaxInt); err != nil {
			return nil, fmt.Errorf("column %q: %w", c.name, err)
		}
		if columns[i], err = c.build(r.scratch); err != nil {
			return nil, err
		}
	}
	r.left -= int64(rows)
	return codec.NewBatch(columns...)
}
