package cli

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
	"github.com/kballard/go-shellquote"

	"github.com/kernflow/kernflow/internal/base/setting"
	"github.com/kernflow/kernflow/internal/base/words"
	"github.com/kernflow/kernflow/internal/cli/program"
	"github.com/kernflow/kernflow/internal/compute/memory"
	"github.com/kernflow/kernflow/internal/fit"
	"github.com/kernflow/kernflow/internal/fit/study"
	"github.com/kernflow/kernflow/internal/fit/training"
	"github.com/kernflow/kernflow/internal/model"
	"github.com/kernflow/kernflow/internal/model/recipe"
	"github.com/kernflow/kernflow/internal/report/plot"
	"github.com/kernflow/kernflow/internal/table/input"
	"github.com/kernflow/kernflow/numerics"
)

type studyCmd struct {
	recipe.Sampling
	input.Format
	Label    string `required:"" placeholder:"COLUMN" help:"Column with each row's class."`
	Protocol string `enum:"nested,paper" default:"nested" placeholder:"nested|paper" help:"nested (default) learns and chooses inside the training folds. paper reduces all rows first and reports the best grid point, which is optimistic."`
	Folds    int    `default:"5" placeholder:"N" help:"Folds of cross-validation (default 5)."`
	Repeats  int    `default:"3" placeholder:"N" help:"Times to repeat it with other folds (default 3)."`
	Seed     uint64 `default:"1" placeholder:"N" help:"Seed of the folds (default 1)."`
	jsonFlag
	plotFlag

	Kernel     []numerics.Kernel `group:"Grid" enum:"none,linear,gaussian,exponential,pseudo-cauchy,polynomial,tanh" placeholder:"NAME" help:"Kernels to compare; none is no reduction. Default: all."`
	Gamma      []study.Gamma     `group:"Grid" placeholder:"G" help:"Numbers, or multiples of the kernel's default such as 4x. Default: 1x; also 0.25x and 4x for kernels of distance, and 1 for pseudo-cauchy."`
	Power      []float64         `nonzero:"" group:"Grid" placeholder:"P" help:"For pseudo-cauchy (default 1)."`
	Degree     []int             `nonzero:"" group:"Grid" placeholder:"N" help:"For polynomial (default 2,3)."`
	Coef0      []float64         `group:"Grid" name:"coef0" placeholder:"C" help:"For polynomial (default 1) and tanh (default 1,-0.1)."`
	Components []int             `nonzero:"" group:"Grid" placeholder:"N" help:"Counts of components (default 2,3,5,7,10,15,20,30)."`

	Classifier []string `enum:"svm,knn,nb" default:"svm,knn,nb" placeholder:"NAME" help:"Classifiers to compare: svm, knn, nb. Default: all."`
	recipe.Classifying
}

func (*studyCmd) Help() string {
	return `Examples:

	kernflow study --samples genes.csv --label label
	kernflow study --samples genes.csv --label label --protocol paper --kernel pseudo-cauchy --gamma 1`
}

func (c *studyCmd) config() (study.Config, error) {
	config := study.Config{
		Grid:  study.Grid{Kernels: study.Distinct(c.Kernel), Gammas: c.Gamma, Powers: c.Power, Coef0s: c.Coef0, Degrees: c.Degree, Counts: c.Components},
		Scale: numerics.Scale(c.Scale), Paper: c.Protocol == "paper", Folds: c.Folds, Repeats: c.Repeats, Seed: c.Seed,
	}
	for _, kind := range study.Distinct(c.Classifier) {
		config.Classifiers = append(config.Classifiers, c.ConfigFor(kind))
	}
	if c.Label == "" {
		return config, setting.Invalidf("{label} is empty; name the column with the classes")
	}
	return config, cmp.Or(config.Check(), c.CheckUsedBy(c.Classifier...), c.CheckFor(c.Samples))
}

type studyReport struct {
	*study.Report
	// FeatureNames are the table's columns, so a category is one name however many features it gives.
	FeatureNames []string `json:"features"`
	Categories   []string `json:"categories,omitempty"`
	LeftOut      []string `json:"left_out,omitempty"`
	// Command fits the best model that has a kernel.
	Command string `json:"command,omitempty"`

	spec model.Spec
}

func (c *studyCmd) Run(e *program.Env) error {
	config, err := c.config()
	if err != nil {
		return err
	}
	picture, err := plot.Create(c.Plot, c.Samples)
	if err != nil {
		return err
	}
	defer picture.Discard()
	memory.PrepareHeap()
	settings := recipe.KPCA{Sampling: c.Sampling, Label: c.Label}
	t, err := training.Plan(settings, c.Format)
	if err != nil {
		return err
	}
	source, spec := t.Samples, t.Spec
	samples, err := training.ReadSamples(e.Ctx, source, &spec, e.Reporter)
	if err != nil {
		return err
	}
	encoding, err := fit.Encoding(spec, samples.Stream)
	if err != nil {
		return err
	}
	samples = samples.Encoded(spec, encoding)
	report := studyReport{FeatureNames: spec.Features, Categories: spec.Categories, LeftOut: slices.Concat(spec.LeftOut[model.Text], spec.LeftOut[model.Counter], spec.LeftOut[model.MostlyEmpty]), spec: spec}
	if report.Report, err = study.Compare(e.Ctx, samples, c.Label, config, e.Reporter); err != nil {
		return fmt.Errorf("%s: %w", source.Name(), err)
	}
	if best := report.Best; best != nil {
		settings.Kernel, settings.KernelShape = string(best.Kernel), chosenBy(*best)
		settings.Classifier, settings.Classifying = best.Classifier, c.Only(best.Classifier)
		flags := fitMethod[recipe.KPCA]{Settings: settings, Format: c.Format, Out: "best.kfm"}
		report.Command = "kernflow fit kpca " + shellquote.Join(flagWords(&flags)...)
	}
	if err := c.print(e, report, report.print); err != nil || picture == nil {
		return err
	}
	return picture.Write(plot.Study(report.Report))
}

func chosenBy(r study.Result) recipe.KernelShape {
	return recipe.KernelShape{Components: r.Components, Gamma: r.Gamma, Power: r.Power, Degree: r.Degree, Coef0: r.Coef0}
}

func (r studyReport) print(g grid) {
	g.Row(fmt.Sprintf("%s of %s in %d classes (the largest is %.1f%%); %d x %d folds, protocol %s",
		words.Plural(r.Rows, "row"), words.Plural(r.Features, "feature"), len(r.Classes), r.LargestShare(), r.Repeats, r.Folds, r.Protocol))
	g.columns(r.spec)
	g.Row()
	g.Row("KERNEL", "CLASSIFIER", "ACCURACY", "SD", "SETTINGS")
	for _, result := range r.Results {
		g.Row(result.Kernel, result.Classifier, fmt.Sprintf("%.1f%%", 100*result.Accuracy), fmt.Sprintf("%.1f", 100*result.AccuracySD), strings.Join(flagWords(new(chosenBy(result))), " "))
	}
	g.Row()
	for _, note := range r.Notes {
		g.Row(note)
	}
	if r.Command != "" {
		g.Row("To fit the best model with a kernel:")
		g.Row(r.Command)
	}
}

// flagWords spells a pointer to a struct of flags as a command line, without those that have their defaults.
func flagWords(flags any) (args []string) {
	for _, flag := range kong.Must(flags, kong.NoDefaultHelp()).Model.Flags {
		if flag.Target.IsZero() {
			continue
		}
		switch value := reflect.Indirect(flag.Target).Interface().(type) {
		case bool:
			args = append(args, map[bool]string{true: "--", false: "--no-"}[value]+flag.Name)
		case float64:
			args = append(args, "--"+flag.Name, fmt.Sprintf("%.6g", value))
		case []string:
			args = append(args, "--"+flag.Name, kong.JoinEscaped(value, ','))
		default:
			if text := fmt.Sprint(value); text != flag.Default {
				args = append(args, "--"+flag.Name, text)
			}
		}
	}
	return args
}
