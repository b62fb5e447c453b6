package table

import (
	"fmt"
	"io"
	"slices"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/parquet"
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
	names   []string // of the first batch
	err     error    // after a failure, nothing more is written
}

// NewWriter writes format f to w, which need not seek.
func NewWriter(w io.Writer, f Format, o WriteOptions) *Writer {
	switch f {
	case Arrow:
		return &Writer{encoder: codec.NewFileWriter(w)}
	case Parquet:
		return &Writer{encoder: parquet.NewWriter(w)}
	case JSONL:
		return &Writer{encoder: &jsonEncoder{to: w}}
	case TSV:
		return &Writer{encoder: &textEncoder{to: w, delimiter: '\t', options: o}}
	case CSV:
		return &Writer{encoder: &textEncoder{to: w, delimiter: ',', options: o}}
	}
	return &Writer{err: fmt.Errorf("the format %q cannot be written; use %s", f, outputChoices)}
}

// Write adds rows. The first batch, which may have none, gives the header. An
// Appendable format has handed on all its bytes when Write returns.
func (w *Writer) Write(b *codec.Batch) error {
	if w.err != nil {
		return w.err
	}
	var names []string
	for _, c := range b.Columns() {
		names = append(names, c.Name())
	}
	if w.names != nil && !slices.Equal(names, w.names) {
		w.err = fmt.Errorf("rows with the columns %s cannot join a table with the columns %s; write them to another file", listNames(names), listNames(w.names))
	} else {
		w.names, w.err = names, w.encoder.Write(b)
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
