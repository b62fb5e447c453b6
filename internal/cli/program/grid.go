package program

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/kernflow/kernflow/internal/base/words"
)

// Grid prints cells in aligned columns.
type Grid struct{ *tabwriter.Writer }

// NewGrid returns a grid that writes when it is flushed.
func NewGrid(w io.Writer) Grid { return Grid{tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)} }

// Row adds a line, with any control characters made visible.
func (g Grid) Row(cells ...any) {
	text := make([]string, len(cells))
	for i, cell := range cells {
		text[i] = words.Printable(fmt.Sprint(cell))
	}
	fmt.Fprintln(g, strings.Join(text, "\t"))
}
