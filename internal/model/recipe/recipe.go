// Package recipe has the settings of a fit, as users give them.
//
// Each setting is one field of one struct. Its tags give its name, default, choices and help to every front end:
// the command line embeds the structs, and the others fill them with [setting.Fill].
// To add a setting, add a field here and use it in fit.Plan.
package recipe

import (
	"maps"

	"github.com/kernflow/kernflow/internal/base/setting"
)

// Settings is one of [LWLR], [OLS], [KPCA] and [Monitor].
type Settings interface {
	Method() string
	Inputs() Inputs
	Periods() (map[string]float64, error)
}

// Inputs has the paths of the files that a fit reads, and what counts as missing in them. All but Samples may be empty.
type Inputs struct {
	Samples, Classes, Labels, Calibration string
	Gaps
}

// Recipe is all that it takes to fit a model again on other rows. It names no file.
type Recipe struct {
	Method string `json:"method"`
	// Settings are by their names on the command line. What the fit chose for itself is not among them.
	Settings map[string]any `json:"settings"`
}

// Of returns the recipe of some settings.
func Of(s Settings) *Recipe { return &Recipe{Method: s.Method(), Settings: setting.Values(s)} }

// With returns the recipe's settings, with more that add to them or replace them. Between them they must name the samples.
func (r Recipe) With(more map[string]any) (Settings, error) {
	values := map[string]any{}
	maps.Copy(values, r.Settings)
	maps.Copy(values, more)
	switch r.Method {
	case LWLR{}.Method():
		return filled[LWLR](values)
	case OLS{}.Method():
		return filled[OLS](values)
	case KPCA{}.Method():
		return filled[KPCA](values)
	case Monitor{}.Method():
		return filled[Monitor](values)
	}
	return nil, setting.Invalidf("%q is not a method; there are lwlr, ols, kpca and monitor", r.Method)
}

func filled[S Settings](values map[string]any) (Settings, error) {
	var s S
	err := setting.Fill(&s, values)
	return s, err
}
