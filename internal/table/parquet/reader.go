// Package parquet reads and writes Parquet files as batches.
//
// parquet-go encodes and decodes the metadata and packed numbers. Its
// file reader is not used, because it allocates whatever a damaged file asks for.
package parquet

import (
	"fmt"
	"io"
	"slices"

	"github.com/kernflow/kernflow/codec"
)

const (
	batchBytes   = 4 << 20
	maxBatchRows = 1 << 16
	minBatchRows = 32 // or a wide batch would be mostly overhead
	sliceBytes   = 24 // a slice header
)

// Reader reads a Parquet file in batches of a few megabytes. It is not safe for
// concurrent use.
type Reader struct {
	fields    []*field
	variable  []*field // those whose values vary in size
	columns   []*columnReader
	groups    []rowGroup // those not yet opened
	left      int64      // rows in the open one
	rows      int64
	batchRows int
	scratch   [][]byte
	empty     *codec.Batch
	err       error
}

// NewReader reads the columns' names and types from the file's footer.
func NewReader(file io.ReaderAt, size int64) (*Reader, error) {
	f, err := readFooter(file, size)
	if err != nil {
		return nil, err
	}
	r := &Reader{groups: f.Groups, rows: f.Rows}
	r.fields, r.columns, err = parseSchema(f)
	if err != nil {
		return nil, err
	}
	memory := &budget{limit: min(maxExpansion, freeExpansion+expansionRatio*min(size, maxExpansion))}
	rowBytes := 0
	for _, c := range r.columns {
		c.file, c.memory = file, memory
		rowBytes += min(max(8, c.width), maxNumberBytes)
	}
	r.batchRows = min(maxBatchRows, max(minBatchRows, batchBytes/rowBytes))
	for _, f := range r.fields {
		if f.isPacked() {
			f.columns[0].packed = true
		}
	}
	r.variable = slices.DeleteFunc(slices.Clone(r.fields), (*field).fixedSize)
	r.empty, err = r.batch(0)
	if err != nil {
		return nil, err
	}
	return r, f.checkGroups(r.columns, size)
}

// Rows returns the length that the file states.
func (r *Reader) Rows() int64 { return r.rows }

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
		if i := slices.IndexFunc(r.columns, (*columnReader).more); i >= 0 {
			return nil, damaged("column %q holds more rows than its row group", r.columns[i].name)
		}
		if len(r.groups) == 0 {
			return nil, io.EOF
		}
		for i, c := range r.columns {
			c.open(&r.groups[0].Chunks[i].Meta)
		}
		r.left, r.groups = r.groups[0].Rows, r.groups[1:]
	}
	// Strings and lists are read first, row by row, because they decide how many rows fit.
	rows, maxRows := 0, int(min(r.left, int64(r.batchRows)))
	for free := max(batchBytes, 64*minBatchRows*len(r.variable)); rows < maxRows && free > 0; rows++ {
		rowBytes := 0
		for _, f := range r.variable {
			if err := f.read(0, 0, &rowBytes); err != nil {
				return nil, fmt.Errorf("column %q: %w", f.name, err)
			}
		}
		free -= rowBytes
	}
	r.left -= int64(rows)
	return r.batch(rows)
}

// batch reads rows of each fixed-size field, and joins them to those of the others.
func (r *Reader) batch(rows int) (*codec.Batch, error) {
	columns := make([]codec.Column, len(r.fields))
	for i, f := range r.fields {
		var err error
		switch {
		case f.isPacked():
			columns[i], err = f.columns[0].readPacked(f.name, rows)
		case f.fixedSize():
			if r.scratch, err = f.columns[0].read(r.scratch[:0], rows); err != nil {
				break
			}
			f.values = r.scratch
			fallthrough
		default:
			columns[i], err = f.build()
		}
		if err != nil {
			return nil, fmt.Errorf("column %q: %w", f.name, err)
		}
	}
	return codec.NewBatch(columns...)
}
