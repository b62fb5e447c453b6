package cli

import (
	"encoding/json"
	"io"

	"github.com/kernflow/kernflow/internal/cli/program"
)

// grid adds the lines that describe models and results.
type grid struct{ program.Grid }

func newGrid(w io.Writer) grid { return grid{program.NewGrid(w)} }

type jsonFlag struct {
	JSON bool `name:"json" help:"Print JSON instead of a table."`
}

// print writes a value as JSON, or else calls table.
func (f jsonFlag) print(e *program.Env, value any, table func(grid)) error {
	if f.JSON {
		encoder := json.NewEncoder(e.Stdout)
		encoder.SetIndent("", "  ")
		return encoder.Encode(value)
	}
	g := newGrid(e.Stdout)
	table(g)
	return g.Flush()
}
