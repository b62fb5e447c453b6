package fit

import (
	"fmt"
	"slices"
	"time"

	"github.com/kernflow/kernflow/internal/model"
	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/internal/model/estimator"
	"github.com/kernflow/kernflow/internal/model/recipe"
	"github.com/kernflow/kernflow/numerics"
)

// Plan turns users' settings into the config of a fit, which stores them as its recipe. The caller checks the config.
func Plan(settings recipe.Settings) (c Config, err error) {
	switch s := settings.(type) {
	case recipe.OLS:
		c = planOLS(s)
	case recipe.LWLR:
		c = planLWLR(s)
	case recipe.KPCA:
		c, err = planKPCA(s), s.CheckUsedBy(s.Classifier)
	case recipe.Monitor:
		c = planMonitor(s)
	default:
		return c, fmt.Errorf("there is no plan for settings of type %T", settings)
	}
	c.Method, c.Rules, c.Recipe = settings.Method(), column.Rules{Missing: settings.Inputs().Missing, NotMissing: settings.Inputs().NotMissing}, recipe.Of(settings)
	if err == nil {
		c.Periodic, err = settings.Periods()
	}
	return c, err
}

// noCategories, among the categories, keeps a regression from finding its own.
const noCategories = "none"

func planSampling(s recipe.Sampling) Config {
	categories := slices.DeleteFunc(slices.Clone(s.Categories), func(name string) bool { return name == noCategories })
	return Config{Spec: model.Spec{Features: slices.Clone(s.Features), Categories: categories, Impute: s.Impute != nil && *s.Impute}}
}

func (c *Config) planSeries(s recipe.Series) {
	c.By, c.AutoLags, c.When, c.Join.Settle = s.By, s.Lags.Auto, s.When, time.Duration(s.Settle)
	c.Join.Time, c.Join.Tags, c.Join.Every, c.Join.Hold, c.Join.Lags = s.Time, s.Tags, time.Duration(s.Every), time.Duration(s.Hold), s.Lags.Rows
	c.Join.Timezone, c.Join.Quality, c.Join.Lateness = s.Timezone, s.Quality, time.Duration(s.Lateness)
}

func planOLS(s recipe.OLS) Config {
	c := planSampling(s.Sampling)
	c.planSeries(s.Series)
	c.Target, c.Weight, c.Interval, c.Slopes, c.Band, c.Keep = s.Target, s.Weight, s.Interval, s.Slopes, s.Band, s.Kept()
	c.Explain = s.Explain
	c.Quantiles = slices.Sorted(slices.Values(s.Quantiles))
	c.Bias, c.Join.Delay, c.Join.Recent, c.Join.Wait = s.Bias, s.Delay.Rows, s.RecentLabels, time.Duration(s.LabelWait)
	if s.Delay.Time != 0 {
		c.Join.Delay, c.Join.DelayTime = 1, time.Duration(s.Delay.Time)
	}
	// A long table's tags of text are mostly events, which few rows would have.
	if len(s.Features) == 0 && s.Tags == nil && !slices.Contains(s.Categories, noCategories) {
		c.Categories = append(c.Categories, model.AutoCategories)
	}
	// In a series a gap means that a sensor has stopped, which an answer must not hide.
	if s.Impute == nil {
		c.Impute = !c.Join.Ordered() && !c.AutoLags
	}
	c.OLS = numerics.OLSConfig{Scale: numerics.Scale(s.Scale), Window: s.Window}
	return c
}

func planLWLR(s recipe.LWLR) Config {
	c := planOLS(s.OLS)
	c.Metric, c.Near, c.Diagnostics = s.Metric, slices.Clone(s.Near), s.Diagnostics
	c.Tune = numerics.TuneConfig{Validation: numerics.Validation(s.CV), KeepRidge: s.Ridge != nil}
	c.LWLR = numerics.LWLRConfig{
		Scale: numerics.Scale(s.Scale), Window: s.Window, Kernel: numerics.Weighting(s.Kernel), Family: numerics.Family(s.Family),
		Bandwidth: s.Bandwidth, Neighbors: s.Neighbors, Span: s.Span, Robust: s.Robust, Exact: s.Exact, Tolerance: s.Tolerance,
	}
	if s.Degree != nil {
		c.LWLR.Degree = estimator.Degrees[*s.Degree]
	}
	if s.Ridge != nil {
		c.LWLR.Ridge = *s.Ridge
	}
	// In a series, a column with so many levels names batches or days, which do not come again.
	c.ManyLevels = c.learnsMetric() && !c.Join.Ordered() && !c.AutoLags
	return c
}

func planKPCA(s recipe.KPCA) Config {
	c := planSampling(s.Sampling)
	c.planSeries(s.Series)
	c.Label, c.Keep, c.Classifier = s.Label, s.Kept(), s.ConfigFor(s.Classifier)
	if c.Alarms = s.Monitor; s.Kernel == "rbf" { // scikit-learn's name
		s.Kernel = "gaussian"
	}
	c.KPCA = numerics.KPCAConfig{
		Scale: numerics.Scale(s.Scale), Kernel: numerics.Kernel(s.Kernel), Gamma: s.Gamma, Power: s.Power, Degree: s.Degree, Coef0: s.Coef0,
		Components: s.Components, Variance: s.Variance, Landmarks: s.Landmarks, Reconstruct: s.Reconstruct, Monitor: s.Monitor, Confidence: s.Confidence,
	}
	return c
}

func planMonitor(s recipe.Monitor) Config {
	c := planSampling(recipe.Sampling{Features: s.Features, Impute: new(true)})
	c.planSeries(s.Series)
	if c.Keep = s.Kept(); len(s.Features) == 0 && s.Tags == nil {
		c.Categories = append(c.Categories, model.AutoCategories)
	}
	c.Monitor = numerics.MonitorConfig{Confidence: s.Confidence, Smoothing: s.Smoothing, ClearAfter: s.ClearAfter}
	return c
}
