package study

import (
	"cmp"

	"github.com/kernflow/kernflow/internal/setting"
	"github.com/kernflow/kernflow/numerics"
)

// Check finds the settings that are wrong whatever the samples.
func (c Config) Check() error {
	switch {
	case c.Folds < 2 || c.Folds > 50 || c.Repeats < 1 || c.Repeats > 1000:
		return setting.Invalidf("{folds} must be from 2 to 50, and {repeats} from 1 to 1,000")
	case len(c.Classifiers) == 0:
		return setting.Invalidf("{classifier} is empty; name svm, knn or nb")
	}
	var errs []error
	for _, classifier := range c.Classifiers {
		errs = append(errs, classifier.Check())
	}
	for _, gamma := range c.Gammas {
		errs = append(errs, c.checkValue(numerics.KPCAConfig{Gamma: gamma.Value}))
	}
	for _, power := range c.Powers {
		errs = append(errs, c.checkValue(numerics.KPCAConfig{Power: power}))
	}
	for _, coef0 := range c.Coef0s {
		errs = append(errs, c.checkValue(numerics.KPCAConfig{Coef0: &coef0}))
	}
	for _, degree := range c.Degrees {
		errs = append(errs, c.checkValue(numerics.KPCAConfig{Degree: degree}))
	}
	for _, count := range c.Counts {
		errs = append(errs, c.checkValue(numerics.KPCAConfig{Components: count}))
	}
	return cmp.Or(errs...)
}

// checkValue accepts a value of the grid if one of its kernels does.
func (g Grid) checkValue(value numerics.KPCAConfig) error {
	var first error
	for _, kernel := range g.withDefaults().Kernels {
		if kernel == None {
			continue
		}
		value.Kernel = kernel
		err := value.Check()
		if err == nil {
			return nil
		}
		first = cmp.Or(first, err)
	}
	return cmp.Or(first, setting.Invalidf("the kernel none would ignore {components} and the other settings of kernels; drop them, or add a kernel"))
}
