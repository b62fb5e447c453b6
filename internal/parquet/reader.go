// Package parquet reads and writes Parquet files as batches.
package parquet

import (
	"errors"
	"io"

	"github.com/kernflow/kernflow/codec"
)

// Reader reads a Parquet file.
type Reader struct{}

// NewReader reads the footer.
func NewReader(io.ReaderAt, int64) (*Reader, error) { return nil, errors.ErrUnsupported }

// Empty returns the columns, with no rows.
func (*Reader) Empty() *codec.Batch { return nil }

// Next returns the next rows.
func (*Reader) Next() (*codec.Batch, error) { return nil, errors.ErrUnsupported }

// Writer writes a Parquet file.
type Writer struct{}

// NewWriter writes to w.
func NewWriter(io.Writer) *Writer { return &Writer{} }

// Write adds a batch.
func (*Writer) Write(*codec.Batch) error { return errors.ErrUnsupported }

// Close writes the footer.
func (*Writer) Close() error { return errors.ErrUnsupported }
