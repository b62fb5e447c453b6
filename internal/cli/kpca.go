package cli

import (
	"cmp"
	"math"
	"slices"

	"github.com/kernflow/kernflow/internal/model"
	"github.com/kernflow/kernflow/numerics"
)

type kpcaFlags struct {
	sampleFlags
	keepFlag
	Kernel     string   `enum:"gaussian,exponential,pseudo-cauchy,polynomial,tanh,linear" default:"gaussian" placeholder:"NAME" help:"gaussian (default), exponential, pseudo-cauchy, polynomial, tanh or linear."`
	Gamma      *float64 `placeholder:"G" help:"The kernel's scale. Default: from the median distance, or 1/features for polynomial and tanh."`
	Power      *float64 `placeholder:"P" help:"Exponent of the pseudo-cauchy kernel, above 0 and up to 2 (default 1)."`
	Degree     *int     `placeholder:"N" help:"Degree of the polynomial kernel (default 2)."`
	Coef0      *float64 `name:"coef0" placeholder:"C" help:"Constant of the polynomial and tanh kernels (default 1)."`
	Components *int     `xor:"size" placeholder:"N" help:"Components to keep (default 2)."`
	Variance   *float64 `xor:"size" placeholder:"F" help:"Instead keep the fewest components with this share of the variance."`
	Landmarks  *int     `placeholder:"M" help:"Approximate through M of the samples, such as 1000, in memory that does not grow with the rest."`

	Monitor    bool     `group:"Monitoring" help:"Add t2, spe, alarm and suspects."`
	Calibrate  string   `group:"Monitoring" placeholder:"FILE" help:"Normal rows that set the limits. Default: held-out blocks of the samples."`
	Confidence *float64 `group:"Monitoring" placeholder:"F" help:"Share of normal rows within each limit (default 0.99)."`

	Label      string `placeholder:"COLUMN" help:"Column with each row's class. It is no feature."`
	Classifier string `enum:",svm,knn,nb" default:"" placeholder:"svm|knn|nb" help:"Learn --label from the scores, and add class."`
	classifierFlags
}

// checkKernelValues takes the values given for each flag. No kernels means all.
func checkKernelValues(kernels []numerics.Kernel, gammas, powers, coef0s []float64, degrees, counts []int) error {
	for _, flag := range []struct {
		name    string
		given   int
		kernels []string
	}{
		{"--gamma", len(gammas), []string{"gaussian", "exponential", "pseudo-cauchy", "polynomial", "tanh"}},
		{"--power", len(powers), []string{"pseudo-cauchy"}},
		{"--degree", len(degrees), []string{"polynomial"}},
		{"--coef0", len(coef0s), []string{"polynomial", "tanh"}},
	} {
		takes := func(k numerics.Kernel) bool { return slices.Contains(flag.kernels, string(k)) }
		if flag.given > 0 && len(kernels) > 0 && !slices.ContainsFunc(kernels, takes) {
			return usagef("the %s kernel would ignore %s; drop it, or use a kernel that takes it (%s)", kernels[0], flag.name, someOf(flag.kernels))
		}
	}
	return cmp.Or(
		checkEach("--gamma", gammas, "above 0", positive),
		checkEach("--power", powers, "above 0 and at most 2", func(p float64) bool { return p > 0 && p <= 2 }),
		checkEach("--coef0", coef0s, "a finite number", func(c float64) bool { return math.Abs(c) <= math.MaxFloat64 }),
		checkEach("--degree", degrees, "at least 1", func(n int) bool { return n >= 1 }),
		checkEach("--components", counts, "at least 1", func(n int) bool { return n >= 1 }))
}

func checkEach[T any](flag string, values []T, rule string, follows func(T) bool) error {
	for _, v := range values {
		if !follows(v) {
			return usagef("%s is %v; it must be %s", flag, v, rule)
		}
	}
	return nil
}

// given lists a flag's value, if it has one.
func given[T any](flag *T) []T {
	if flag == nil {
		return nil
	}
	return []T{*flag}
}

func (f *kpcaFlags) check() error {
	kernel := []numerics.Kernel{numerics.Kernel(f.Kernel)}
	if err := checkKernelValues(kernel, given(f.Gamma), given(f.Power), given(f.Coef0), given(f.Degree), given(f.Components)); err != nil {
		return err
	}
	switch {
	case f.Classifier != "" && f.Label == "":
		return usagef("--classifier needs --label, the column with the classes")
	case f.Variance != nil && !(*f.Variance > 0 && *f.Variance <= 1):
		return usagef("--variance is %v; it must be a share above 0 and at most 1, such as 0.9", *f.Variance)
	case f.Landmarks != nil && (*f.Landmarks < 2 || *f.Landmarks > 10_000):
		return usagef("--landmarks is %d; it must be from 2 to 10,000", *f.Landmarks)
	case !f.Monitor && (f.Calibrate != "" || f.Confidence != nil):
		return usagef("--calibrate and --confidence set the limits of --monitor; add it, or drop them")
	case f.Confidence != nil && !(*f.Confidence > 0 && *f.Confidence < 1):
		return usagef("--confidence is %v; it must be a share above 0 and below 1, such as 0.99", *f.Confidence)
	case f.Kernel == "tanh" && f.Monitor:
		return usagef("the tanh kernel has no SPE, so it cannot --monitor; choose another kernel")
	case f.Kernel == "tanh" && f.Landmarks != nil:
		return usagef("the tanh kernel is indefinite, so it cannot use --landmarks; choose another kernel")
	case f.Calibrate != "" && sameFile(f.Calibrate, f.Samples):
		return usagef("--calibrate is the samples' own file, which would give far too many alarms; give other rows, or drop it")
	}
	return f.checkFor(f.Classifier)
}

func (f *kpcaFlags) inputs() []string { return append(f.sampleFlags.inputs(), f.Calibrate) }

func (f *kpcaFlags) config() numerics.KPCAConfig {
	return numerics.KPCAConfig{
		Scale: numerics.Scale(f.Scale), Kernel: numerics.Kernel(f.Kernel), Gamma: valueOf(f.Gamma), Power: valueOf(f.Power),
		Degree: valueOf(f.Degree), Coef0: f.Coef0, Components: valueOf(f.Components), Variance: valueOf(f.Variance),
		Landmarks: valueOf(f.Landmarks), Monitor: f.Monitor, Confidence: valueOf(f.Confidence),
	}
}

func (f *kpcaFlags) fit(e *env) (*fit, error) {
	spec := model.Spec{Label: f.Label, Keep: f.keep()}
	samples, err := f.stream(e, &spec, f.Landmarks != nil)
	if err != nil {
		return nil, err
	}
	defer samples.close()
	config := f.config()
	if f.Calibrate != "" {
		r, err := f.open(e, f.Calibrate)
		if err != nil {
			return nil, err
		}
		defer r.Close()
		set, err := readSamples(e, r, model.Spec{Features: spec.Features})
		if err != nil {
			return nil, err
		}
		config.Calibration = &set.X
	}
	m, err := model.FitKPCA(e.ctx, spec, samples.each, config)
	if err == nil {
		err = f.advise(e, m)
	}
	if err == nil && f.Classifier != "" {
		var unlabelled int
		if m, unlabelled, err = m.WithClassifier(e.ctx, samples.each, f.configFor(f.Classifier)); unlabelled > 0 {
			e.notice("the classifier leaves out %s with no label", plural(unlabelled, "row"))
		}
	}
	return f.fitted(m, samples.dropped, err)
}

func (f *kpcaFlags) advise(e *env, m *model.Model) error {
	report := m.Report()
	if asked, kept := cmp.Or(valueOf(f.Components), 2), len(report.Components); f.Variance == nil && kept < asked {
		e.notice("keeping %s of the %d asked for, as no other eigenvalue is clearly positive", plural(kept, "component"), asked)
	}
	if l, needed := report.Limits, math.Round(1/(1-cmp.Or(valueOf(f.Confidence), 0.99))); l != nil && float64(l.Rows) < needed {
		e.notice("the limits rest on %s, and this confidence needs at least %.0f; expect more false alarms", plural(l.Rows, "row"), needed)
	}
	collapse, err := m.Collapse(e.ctx)
	if collapse != nil {
		e.notice("the kernel is so narrow that new rows will collapse towards the origin, with about %.0f%% of the samples' scores; try --gamma %.3g",
			100*collapse.Kept, collapse.Gamma)
	}
	return err
}
