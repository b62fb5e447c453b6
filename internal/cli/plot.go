package cli

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/kernflow/kernflow/internal/chart"
	"github.com/kernflow/kernflow/internal/durable"
)

type plotFlag struct {
	Plot string `placeholder:"FILE" help:"Also draw the results, in a .png or .svg file."`
}

// plotFile is a picture that takes its name only when it is complete. It is nil without --plot.
type plotFile struct {
	file   *durable.File
	format chart.Format
	name   string
}

// createPlot takes the command's other files, which the picture must not replace.
func (f plotFlag) createPlot(others ...string) (*plotFile, error) {
	if f.Plot == "" {
		return nil, nil
	}
	format, err := chart.FormatOf(f.Plot)
	if err != nil {
		return nil, usagef("--plot %v", err)
	}
	for _, other := range others {
		if sameFile(f.Plot, other) || filepath.Base(f.Plot) == filepath.Base(other) && sameFolder(f.Plot, other) {
			return nil, usagef("--plot would overwrite %s; choose another name", other)
		}
	}
	file, err := durable.Create(f.Plot)
	if err != nil {
		return nil, usagef("--plot: %v", err)
	}
	return &plotFile{file, format, f.Plot}, nil
}

func sameFolder(a, b string) bool {
	first, err := os.Stat(filepath.Dir(a))
	second, missing := os.Stat(filepath.Dir(b))
	return err == nil && missing == nil && os.SameFile(first, second)
}

func (p *plotFile) write(figure chart.Figure) error {
	if err := figure.Write(p.file, p.format); err != nil {
		return fmt.Errorf("cannot write %s: %w", p.name, err)
	}
	return p.file.Commit()
}

func (p *plotFile) discard() {
	if p != nil {
		p.file.Discard()
	}
}

var rowAxis = chart.Axis{Label: "row", Whole: true}

// shown says how many rows a cloud stands for.
func shown(c *chart.Cloud, noun string) string {
	if drawn := int64(len(c.Points())); drawn < c.Seen() {
		return count(drawn) + " of " + plural(c.Seen(), noun)
	}
	return plural(c.Seen(), noun)
}
