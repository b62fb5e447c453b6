package table

import (
	"bytes"
	"strings"
)

// dialect is how a text table is spelled.
type dialect struct {
	delimiter byte
}

func dialectOf(f Format) dialect {
	if f == TSV {
		return dialect{delimiter: '\t'}
	}
	return dialect{delimiter: ','}
}

// guessDialect judges by the first line that is not empty, and reports whether
// text holds all of that line. A tab outweighs a comma, which names often hold,
// unless the tab only pads a comma. The name decides for a single column.
func guessDialect(text []byte, name string) (d dialect, whole bool) {
	format := formats[extension(strings.TrimSuffix(name, ".gz"))]
	var quoted, tabbed bool
	previous := byte(',')
	for _, c := range bytes.TrimLeft(text, "\r\n") {
		switch {
		case c == '"':
			quoted = !quoted && (previous == ',' || previous == '\t' || previous == '"')
		case quoted:
		case c == '\n' || c == '\r':
			return dialectOf(format), true
		case c == ',' && !tabbed:
			format = CSV
		case c == '\t' && (previous != ',' || format != CSV):
			format, tabbed = TSV, true
		}
		previous = c
	}
	return dialectOf(format), false
}
