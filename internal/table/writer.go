package table

import (
	"io"

	"github.com/kernflow/kernflow/codec"
)

// WriteOptions adjusts text output. Other formats ignore it.
type WriteOptions struct {
	OmitHeader bool // for continuing a file
	Verbatim   bool // do not put an apostrophe before text that a spreadsheet would run
}

// encoder writes one format.
type encoder interface {
	Write(b *codec.Batch) error
	Close() error
}

// Writer writes batches that have the same columns as one table.
type Writer struct {
	encoder encoder
	err     error // after a failure, nothing more is written
}

// NewWriter writes format f to w, which need not seek.
func NewWriter(w io.Writer, f Format, o WriteOptions) *Writer {
	f, err := formatNamed(string(f))
	switch {
	case err != nil:
		return &Writer{err: err}
	case f == Arrow:
		return &Writer{encoder: codec.NewFileWriter(w)}
	}
	return &Writer{encoder: &textEncoder{to: w, dialect: dialectOf(f), options: o}}
}

// Write adds rows. The first batch, which may have none, gives the header. An
// Appendable format has handed on all its bytes when Write returns.
func (w *Writer) Write(b *codec.Batch) error {
	if w.err == nil {
		w.err = w.encoder.Write(b)
	}
	return w.err
}

// Close ends the table. It does not close the underlying writer.
func (w *Writer) Close() error {
	if w.err != nil {
		return w.err
	}
	return w.encoder.Close()
}
