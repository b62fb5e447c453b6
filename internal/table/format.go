package table

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"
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
