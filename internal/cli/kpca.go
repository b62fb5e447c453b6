package cli

import (
	"math"
	"slices"

	"github.com/kernflow/kernflow/internal/model"
	"github.com/kernflow/kernflow/numerics"
)

type kpcaFlags struct {
	sampleFlags
	Kernel     string   `enum:"gaussian,exponential,pseudo-cauchy,polynomial,tanh,linear" default:"gaussian" placeholder:"NAME" help:"gaussian (default), exponential, pseudo-cauchy, polynomial, tanh or linear."`
	Gamma      *float64 `placeholder:"G" help:"The kernel's scale. Default: from the median distance, or 1/features for polynomial and tanh."`
	Power      *float64 `placeholder:"P" help:"Exponent of the pseudo-cauchy kernel, above 0 and up to 2 (default 1)."`
	Degree     *int     `placeholder:"N" help:"Degree of the polynomial kernel (default 2)."`
	Coef0      *float64 `name:"coef0" placeholder:"C" help:"Constant of the polynomial and tanh kernels (default 1)."`
	Components *int     `xor:"size" placeholder:"N" help:"Components to keep (default 2)."`
	Variance   *float64 `xor:"size" placeholder:"F" help:"Instead keep the fewest components with this share of the variance."`
}

func (f *kpcaFlags) check() error {
	for _, flag := range []struct {
		name    string
		given   bool
		kernels []string
	}{
		{"--gamma", f.Gamma != nil, []string{"gaussian", "exponential", "pseudo-cauchy", "polynomial", "tanh"}},
		{"--power", f.Power != nil, []string{"pseudo-cauchy"}},
		{"--degree", f.Degree != nil, []string{"polynomial"}},
		{"--coef0", f.Coef0 != nil, []string{"polynomial", "tanh"}},
	} {
		if flag.given && !slices.Contains(flag.kernels, f.Kernel) {
			return usagef("the %s kernel would ignore %s; drop it, or use a kernel that takes it (%s)", f.Kernel, flag.name, someOf(flag.kernels))
		}
	}
	switch {
	case f.Gamma != nil && !positive(*f.Gamma):
		return usagef("--gamma is %v; it must be above 0", *f.Gamma)
	case f.Power != nil && !(*f.Power > 0 && *f.Power <= 2):
		return usagef("--power is %v; it must be above 0 and at most 2", *f.Power)
	case f.Degree != nil && *f.Degree < 1:
		return usagef("--degree is %d; it must be at least 1", *f.Degree)
	case f.Coef0 != nil && !(math.Abs(*f.Coef0) <= math.MaxFloat64):
		return usagef("--coef0 is %v; it must be a finite number", *f.Coef0)
	case f.Components != nil && *f.Components < 1:
		return usagef("--components is %d; it must be at least 1", *f.Components)
	case f.Variance != nil && !(*f.Variance > 0 && *f.Variance <= 1):
		return usagef("--variance is %v; it must be a share above 0 and at most 1, such as 0.9", *f.Variance)
	}
	return nil
}

func (f *kpcaFlags) config() numerics.KPCAConfig {
	return numerics.KPCAConfig{
		Scale: numerics.Scale(f.Scale), Kernel: numerics.Kernel(f.Kernel), Gamma: valueOf(f.Gamma), Power: valueOf(f.Power),
		Degree: valueOf(f.Degree), Coef0: f.Coef0, Components: valueOf(f.Components), Variance: valueOf(f.Variance),
	}
}

func (f *kpcaFlags) fit(e *env) (*fit, error) {
	var spec model.Spec
	set, err := f.read(e, &spec)
	if err != nil {
		return nil, err
	}
	m, err := model.FitKPCA(e.ctx, spec, set.X, f.config())
	if err == nil && f.Variance == nil {
		asked := 2
		if f.Components != nil {
			asked = *f.Components
		}
		if kept := len(m.Report().Components); kept < asked {
			e.notice("keeping %s of the %d asked for, as no other eigenvalue is clearly positive", plural(kept, "component"), asked)
		}
	}
	return f.fitted(m, set, err)
}
