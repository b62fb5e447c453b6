// Package config reads a plant's file. Its keys are the settings of fit, model push, ingest and sink,
// which it takes from their structs; only those of [Wiring] and a source's from are its own.
package config

import (
	"slices"

	"github.com/kernflow/kernflow/internal/base/setting"
	"github.com/kernflow/kernflow/internal/base/words"
	"github.com/kernflow/kernflow/internal/connector/remote"
	"github.com/kernflow/kernflow/internal/fit/training"
	"github.com/kernflow/kernflow/internal/model/recipe"
	"github.com/kernflow/kernflow/internal/service/ingest"
	"github.com/kernflow/kernflow/internal/service/push"
	"github.com/kernflow/kernflow/internal/service/sink"
	"github.com/kernflow/kernflow/internal/table/input"
)

// Plant is a file that has passed its checks. Its paths are relative to the working directory.
type Plant struct {
	Sources map[string]Source
	// Models are in the file's order.
	Models []Model
	// Absent is the error for the first file that is to be read and does not exist. It may yet appear.
	Absent error
}

// Source is where rows come from.
type Source struct {
	From string `required:"" help:"A table, or a URL to subscribe to: mqtt://HOST/TOPIC, mqtts://HOST/TOPIC or nats://HOST/SUBJECT."`
	ingest.Settings
	// Address is that of a subscription.
	Address remote.Address `kong:"-"`
}

// IsSubscription tells a URL from a path.
func (s Source) IsSubscription() bool { return words.IsURL(s.From) }

// Ends reports whether the source is a file that is not followed.
func (s Source) Ends() bool { return !s.Follow && !s.IsSubscription() }

// Wiring has the keys of a model that are no flags.
type Wiring struct {
	Method string           `enum:"lwlr,ols,kpca,monitor" xor:"origin" help:"What to fit. The flags of kernflow fit METHOD are further keys."`
	File   string           `xor:"origin" help:"A fitted model, in place of a method and its settings."`
	From   []string         `help:"The sources of its queries or readings."`
	Learn  []string         `help:"The sources of its samples or labels."`
	Refit  setting.Duration `nonzero:"" help:"Fit it again this often, such as 7d, and when its live error stays high. The new fit takes over only if it is better."`
	Events []string         `sep:"none" help:"Where its alarms, warnings and changes go: files, or URLs of mqtt://, nats:// or https://."`
}

// keyTo lists a model's destinations.
var keyTo = setting.Info{Name: "to", Help: "Where its results go: files or URLs, or maps with the flags of sink."}

// Model is one model, with all that leads to it and from it.
type Model struct {
	Name string
	Wiring
	// Recipe is nil for a model from a File. Format says how its tables are read.
	Recipe recipe.Settings
	Format input.Format
	Push   push.Settings
	To     []Destination
}

// Training plans the fit of a model that has a Recipe.
func (m Model) Training() (training.Training, error) { return training.Plan(m.Recipe, m.Format) }

// Inputs has the paths of the files that the model is made of.
func (m Model) Inputs() []string {
	paths := []string{m.File}
	if m.Recipe != nil {
		in := m.Recipe.Inputs()
		paths = []string{in.Samples, in.Classes, in.Labels, in.Calibration}
	}
	return slices.DeleteFunc(paths, func(path string) bool { return path == "" })
}

// Destination is a sink. It always has a Name.
type Destination struct {
	sink.Settings
	// Title is what messages call it. It holds no secret.
	Title string
}

// Used lists the sources that some model takes, each once.
func (p *Plant) Used() (names []string) {
	for _, m := range p.Models {
		names = slices.Concat(names, m.Learn, m.From)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Ends reports whether the plant has sources, and all of them end.
func (p *Plant) Ends() bool {
	used := p.Used()
	return len(used) > 0 && !slices.ContainsFunc(used, func(name string) bool { return !p.Sources[name].Ends() })
}

var methods = []recipe.Settings{recipe.LWLR{}, recipe.OLS{}, recipe.KPCA{}, recipe.Monitor{}}

// pushKeys leaves out the broker, which is the same for the whole plant.
func pushKeys() []setting.Info {
	return slices.DeleteFunc(setting.Describe(push.Settings{}), func(key setting.Info) bool { return key.Group == "Broker" })
}

// modelKeys lists the keys of a model of some method, or for nil, of one from a file.
func modelKeys(method recipe.Settings) []setting.Info {
	keys := append(setting.Describe(Wiring{}), keyTo)
	if method != nil {
		keys = slices.Concat(keys, setting.Describe(method), setting.Describe(input.Format{}))
	}
	return append(keys, pushKeys()...)
}
