package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/kernflow/kernflow/internal/base/words"
)

// grid prints cells in aligned columns.
type grid struct{ *tabwriter.Writer }

func newGrid(w io.Writer) grid { return grid{tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)} }

func (g grid) row(cells ...any) {
	text := make([]string, len(cells))
	for i, cell := range cells {
		text[i] = words.Printable(fmt.Sprint(cell))
	}
	fmt.Fprintln(g, strings.Join(text, "\t"))
}

type jsonFlag struct {
	JSON bool `name:"json" help:"Print JSON instead of a table."`
}

// print writes a value as JSON, or else calls table.
func (f jsonFlag) print(e *env, value any, table func(grid)) error {
	if f.JSON {
		encoder := json.NewEncoder(e.stdout)
		encoder.SetIndent("", "  ")
		return encoder.Encode(value)
	}
	g := newGrid(e.stdout)
	table(g)
	return g.Flush()
}
