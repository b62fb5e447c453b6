package table

import (
	"cmp"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/table/parquet"
)

// Format is a file format, spelled as the --format flag spells it.
type Format string

// The formats that can be read and written.
const (
	CSV     Format = "csv"
	TSV     Format = "tsv"
	JSONL   Format = "jsonl"
	Arrow   Format = "arrow"
	Parquet Format = "parquet"
)

const outputChoices = "csv, tsv, jsonl, arrow or parquet"

// formats maps flag values and extensions to formats.
var formats = map[string]Format{
	"csv": CSV, "tsv": TSV, "tab": TSV, "txt": TSV, "jsonl": JSONL, "ndjson": JSONL,
	"arrow": Arrow, "feather": Arrow, "ipc": Arrow, "parquet": Parquet, "pq": Parquet,
}

// FormatOf chooses an output format by flag, else by the extension of path.
// A path with no extension, such as "" or "-", gives CSV.
func FormatOf(path, flag string) (Format, error) {
	name := cmp.Or(strings.ToLower(flag), extension(path), string(CSV))
	if f, ok := formats[name]; ok {
		return f, nil
	} else if flag != "" {
		return "", fmt.Errorf("the format %q is not supported; use %s", flag, outputChoices)
	}
	return "", fmt.Errorf("cannot write %s as a .%s file; end its name in %s, or give --format", path, name, outputChoices)
}

// Appendable reports whether a file can be cut after any batch and continued.
func (f Format) Appendable() bool { return f == CSV || f == TSV || f == JSONL }

func extension(path string) string {
	return strings.ToLower(strings.TrimPrefix(filepath.Ext(path), "."))
}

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
	if _, keyed := w.encoder.(*jsonEncoder); !keyed && w.names != nil && !slices.Equal(names, w.names) {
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
