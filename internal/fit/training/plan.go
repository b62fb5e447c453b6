package training

import (
	"cmp"

	"github.com/kernflow/kernflow/internal/fit"
	"github.com/kernflow/kernflow/internal/model/recipe"
	"github.com/kernflow/kernflow/internal/table/input"
)

// Plan returns the fit that users' settings ask for, once it has checked them.
func Plan(settings recipe.Settings, format input.Format) (Training, error) {
	config, err := fit.Plan(settings)
	in := settings.Inputs()
	reading := input.Reading{Gaps: in.Gaps, Format: format}
	t := Training{Config: config, Samples: reading.Source(in.Samples), Labels: reading.Source(in.Labels), Calibration: reading.Source(in.Calibration)}
	t.Samples.Options.Classes = in.Classes
	return t, cmp.Or(t.Check(), err)
}

// Source returns another table, such as the queries, to be read in the same way as the samples.
func (t Training) Source(path string) input.Source {
	source := t.Samples
	if path != source.Path {
		source.Path, source.Options.Classes, source.Options.Content = path, "", nil
	}
	return source
}
