package cli

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/kernflow/kernflow/internal/classify"
	"github.com/kernflow/kernflow/internal/model"
	"github.com/kernflow/kernflow/internal/study"
	"github.com/kernflow/kernflow/numerics"
)

type studyCmd struct {
	sampleFlags
	Label    string `required:"" placeholder:"COLUMN" help:"Column with each row's class."`
	Protocol string `enum:"nested,paper" default:"nested" placeholder:"nested|paper" help:"nested (default) learns and chooses inside the training folds. paper reduces all rows first and reports the best grid point, which is optimistic."`
	Folds    int    `default:"5" placeholder:"N" help:"Folds of cross-validation (default 5)."`
	Repeats  int    `default:"3" placeholder:"N" help:"Times to repeat it with other folds (default 3)."`
	Seed     uint64 `default:"1" placeholder:"N" help:"Seed of the folds (default 1)."`
	jsonFlag
	plotFlag

	Kernel     []numerics.Kernel `group:"Grid" enum:"none,linear,gaussian,exponential,pseudo-cauchy,polynomial,tanh" placeholder:"NAME" help:"Kernels to compare; none is no reduction. Default: all."`
	Gamma      []study.Gamma     `group:"Grid" placeholder:"G" help:"Numbers, or multiples of the kernel's default such as 4x. Default: 1x; also 0.25x and 4x for kernels of distance, and 1 for pseudo-cauchy."`
	Power      []float64         `group:"Grid" placeholder:"P" help:"For pseudo-cauchy (default 1)."`
	Degree     []int             `group:"Grid" placeholder:"N" help:"For polynomial (default 2,3)."`
	Coef0      []float64         `group:"Grid" name:"coef0" placeholder:"C" help:"For polynomial (default 1) and tanh (default 1,-0.1)."`
	Components []int             `group:"Grid" placeholder:"N" help:"Counts of components (default 2,3,5,7,10,15,20,30)."`

	Classifier []string `enum:"svm,knn,nb" default:"svm,knn,nb" placeholder:"NAME" help:"Classifiers to compare: svm, knn, nb. Default: all."`
	classifierFlags
}

func (*studyCmd) Help() string {
	return `Examples:

	kernflow study --samples genes.csv --label label
	kernflow study --samples genes.csv --label label --protocol paper --kernel pseudo-cauchy --gamma 1`
}

func (c *studyCmd) check() error {
	switch {
	case c.Label == "":
		return usagef("--label is empty; name the column with the classes")
	case c.Folds < 2 || c.Folds > 50 || c.Repeats < 1 || c.Repeats > 1000:
		return usagef("--folds must be from 2 to 50, and --repeats from 1 to 1,000")
	case len(c.Classifier) == 0:
		return usagef("--classifier is empty; name svm, knn or nb")
	case len(c.Components) > 0 && slices.Equal(c.Kernel, []numerics.Kernel{study.None}):
		return usagef("the kernel none would ignore --components; drop one of the two")
	}
	gammas := make([]float64, len(c.Gamma))
	for i, gamma := range c.Gamma {
		gammas[i] = gamma.Value
	}
	return cmp.Or(checkKernelValues(c.Kernel, gammas, c.Power, c.Coef0, c.Degree, c.Components), c.checkFor(c.Classifier...))
}

func (c *studyCmd) Run(e *env) error {
	if err := c.check(); err != nil {
		return err
	}
	plot, err := c.createPlot(c.Samples)
	if err != nil {
		return err
	}
	defer plot.discard()
	spec := model.Spec{Label: c.Label}
	set, err := c.read(e, &spec)
	if err != nil {
		return err
	}
	x, labels := set.Labelled()
	report := studyReport{Protocol: c.Protocol, Folds: c.Folds, Repeats: c.Repeats, Seed: c.Seed, Rows: x.Rows, Features: x.Cols}
	if set.Dropped > 0 || x.Rows < set.X.Rows {
		e.notice("leaving out %s with a missing feature and %s with no label", plural(set.Dropped, "row"), plural(set.X.Rows-x.Rows, "row"))
	}
	names, numbers, err := classify.Number(labels)
	if err == nil {
		report.Classes, err = c.countClasses(e, names, numbers)
	}
	if err == nil {
		report.Results, err = c.compare(e, x, numbers)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", fileName(c.Samples), err)
	}
	c.conclude(&report)
	if c.JSON {
		err = printJSON(e.stdout, report)
	} else {
		err = report.print(e.stdout)
	}
	if err != nil || plot == nil {
		return err
	}
	return plot.write(report.figure())
}

func (c *studyCmd) countClasses(e *env, names []string, numbers []int) (map[string]int, error) {
	if len(names) == len(numbers) {
		return nil, fmt.Errorf("every row has its own label, so none can be predicted; check that %q holds classes", c.Label)
	}
	sizes := map[string]int{}
	for _, class := range numbers {
		sizes[names[class]]++
	}
	for _, name := range names {
		if size := sizes[name]; size == 1 {
			e.notice("class %q has 1 row, which can never be predicted and counts as an error", name)
		} else if size < c.Folds {
			e.notice("class %q has %d rows, so some of the %d folds test none of it", name, size, c.Folds)
		}
	}
	return sizes, nil
}

func (c *studyCmd) compare(e *env, x numerics.Matrix, labels []int) ([]study.Result, error) {
	bar := newBar(e, -1, "folds", true)
	defer func() { _ = bar.Finish() }()
	config := study.Config{
		Grid:  study.Grid{Kernels: distinct(c.Kernel), Gammas: c.Gamma, Powers: c.Power, Coef0s: c.Coef0, Degrees: c.Degree, Counts: c.Components},
		Scale: numerics.Scale(c.Scale), Paper: c.Protocol == "paper", Folds: c.Folds, Repeats: c.Repeats, Seed: c.Seed,
		Progress: func(done, all int) {
			bar.ChangeMax(all)
			_ = bar.Set(done)
		},
		Skipped: func(kernel numerics.Kernel, why error) {
			e.notice("leaving out a setting of the %s kernel: %v", kernel, why)
		},
	}
	for _, kind := range distinct(c.Classifier) {
		config.Classifiers = append(config.Classifiers, c.configFor(kind))
	}
	return study.Run(e.ctx, x, labels, config)
}

func distinct[T comparable](values []T) (first []T) {
	for _, v := range values {
		if !slices.Contains(first, v) {
			first = append(first, v)
		}
	}
	return first
}
