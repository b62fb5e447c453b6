package table

import (
	"fmt"
	"path/filepath"
	"strings"
)

// Format is a file format, spelled as the --format flag spells it.
type Format string

// The formats that can be read and written.
const (
	CSV   Format = "csv"
	TSV   Format = "tsv"
	Arrow Format = "arrow"
)

const formatChoices = "csv, tsv or arrow"

// formats maps flag values and extensions to formats.
var formats = map[string]Format{
	"csv": CSV, "tsv": TSV, "tab": TSV, "txt": TSV,
	"arrow": Arrow, "feather": Arrow, "ipc": Arrow,
}

// FormatOf chooses an output format by flag, else by the extension of path.
// A path with no extension, such as "" or "-", gives CSV.
func FormatOf(path, flag string) (Format, error) {
	if flag != "" {
		return formatNamed(flag)
	}
	name := extension(path)
	if name == "" {
		return CSV, nil
	}
	if f, ok := formats[name]; ok {
		return f, nil
	}
	return "", fmt.Errorf("cannot write %s as a .%s file; end its name in .csv, .tsv or .arrow, or give --format", path, name)
}

// Appendable reports whether a file can be cut after any batch and continued.
func (f Format) Appendable() bool { return f == CSV || f == TSV }

func formatNamed(name string) (Format, error) {
	if f, ok := formats[strings.ToLower(name)]; ok {
		return f, nil
	}
	return "", fmt.Errorf("the format %q is not supported; use %s", name, formatChoices)
}

func extension(path string) string {
	return strings.ToLower(strings.TrimPrefix(filepath.Ext(path), "."))
}
