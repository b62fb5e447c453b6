// Package fit turns settings and samples into a model. It chooses what the settings leave open.
package fit

import (
	"cmp"
	"slices"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/base/setting"
	"github.com/kernflow/kernflow/internal/model"
	"github.com/kernflow/kernflow/internal/model/classify"
	"github.com/kernflow/kernflow/internal/series"
	"github.com/kernflow/kernflow/numerics"
)

// The values of Config.Metric.
const (
	LearnMetric = "learn"
	NoMetric    = "none"
)

// Config holds every setting of a fit, and can be stored as JSON. Only the part of its Method counts.
type Config struct {
	model.Spec
	// LWLR is tuned, as Tune says, if it has no width.
	LWLR numerics.LWLRConfig `json:"lwlr,omitzero"`
	Tune numerics.TuneConfig `json:"tune,omitzero"`
	// Metric is LearnMetric, NoMetric, or empty to learn one whenever the width is tuned.
	Metric  string                 `json:"metric,omitempty"`
	OLS     numerics.OLSConfig     `json:"ols,omitzero"`
	KPCA    numerics.KPCAConfig    `json:"kpca,omitzero"`
	Monitor numerics.MonitorConfig `json:"monitor,omitzero"`
	// Classifier, if it has a Kind, learns the Label from the KPCA's scores.
	Classifier classify.Config `json:"classifier,omitzero"`
	// Join says how rows are made of readings. Its columns come from the spec.
	Join series.Config `json:"join,omitzero"`
	// AutoLags chooses the lags, and unless they are given, the recent labels. Bias chooses a correction by recent errors.
	AutoLags bool `json:"auto_lags,omitempty"`
	Bias     bool `json:"bias,omitempty"`
	// Frozen says that the model will learn no live samples, and is to be chosen for that.
	Frozen bool `json:"frozen,omitempty"`
	// Use tells how tuning should hold out samples, if the settings do not.
	Use Use `json:"-"`
	// familyKnown says that the spec has its family, which is then not chosen again for a part of the samples.
	familyKnown bool
	// searched says that LWLR's settings come from a replay, perhaps of larger groups.
	searched bool
	// pending counts the newest samples whose labels a backtest has yet to give. They count for what is chosen, as in any fit.
	pending int
	// calibration, if not nil, holds the normal rows that set a monitor's limits.
	calibration *model.SampleSet
	// sampleTimes and calibrationTimes, if not nil, have the time of each of a monitor's rows, for its notices.
	sampleTimes, calibrationTimes *codec.Column
}

// ReadsTwice reports whether the fit goes through its samples several times, so as never to hold them all.
func (c Config) ReadsTwice() bool { return c.Method == model.KPCA && c.KPCA.Landmarks > 0 }

// NeedsHistory reports whether the fit takes readings, of which a Joiner makes the samples.
func (c Config) NeedsHistory() bool { return c.By != "" || c.followsErrors() }

func (c Config) followsErrors() bool { return c.Join.Ordered() || c.AutoLags || c.Bias }

// Tunes reports whether LWLR's width or metric is chosen from the samples.
func (c Config) Tunes() bool {
	return c.Method == model.LWLR && (!c.hasWidth() || c.Metric == LearnMetric)
}

func (c Config) learnsMetric() bool {
	return c.Metric == LearnMetric || c.Metric == "" && len(c.Near) == 0 && !c.hasWidth()
}

func (c Config) hasWidth() bool {
	return c.LWLR.Bandwidth != 0 || c.LWLR.Neighbors != 0 || c.LWLR.Span != 0
}

// Check finds the settings that are wrong whatever the samples, so that they show before any is read.
// Each method checks its own ranges, and this adds the rules between the parts.
func (c Config) Check() error {
	return cmp.Or(c.checkMethod(), c.checkPeriods(), c.Join.Check(), c.checkSeries(), c.WithColumns(c.Join).ConditionSource().Check())
}

func (c Config) checkPeriods() error {
	for _, name := range slices.Concat(c.Near, c.Categories, []string{c.Target, c.Weight, c.By, c.Label}) {
		if c.Periodic[name] > 0 {
			return setting.Invalidf("{periodic} is for features that are amounts, and %q has another use", name)
		}
	}
	return nil
}

func (c Config) checkSeries() error {
	switch {
	case !c.Predicts() && c.AutoLags:
		return setting.Invalidf("{lags} auto needs a target to judge them by; give the lags, such as 1,2")
	case c.Label != "" && !c.Join.ByLine():
		return setting.Invalidf("{label} needs one line for each row, so it cannot go with {tags} or {every}")
	case c.LWLR.Robust > 0 && (c.Bias || c.AutoLags || c.Join.Recent > 0):
		return setting.Invalidf("a {robust} model takes no live labels, which {bias}, {recent-labels} and {lags} auto need; drop one of them")
	}
	return nil
}

func (c Config) checkMethod() error {
	switch {
	case c.Method == model.Monitor:
		return c.Monitor.Check()
	case c.Method == model.KPCA && c.Classifier.Kind == "":
		return c.KPCA.Check()
	case c.Method == model.KPCA && c.Label == "":
		return setting.Invalidf("{classifier} needs {label}, the column with the classes")
	case c.Method == model.KPCA:
		return cmp.Or(c.KPCA.Check(), c.Classifier.Check())
	case c.Target == "":
		return setting.Invalidf("{target} is empty; name the column to predict")
	case !(c.Band >= 0 && c.Band < 1):
		return setting.Invalidf("{band} is %v; it must be a share above 0 and below 1, such as 0.95", c.Band)
	case numerics.CheckQuantiles(c.Quantiles) != nil:
		return numerics.CheckQuantiles(c.Quantiles)
	case c.Method == model.OLS:
		return cmp.Or(c.OLS.Check(), c.Regression(nil).Outputs.Check())
	case c.LWLR.Degree == numerics.Constant && c.Slopes:
		return setting.Invalidf("{degree} 0 fits no slopes; drop {slopes}, or use degree 1 or 2")
	case c.LWLR.Degree == numerics.Constant && c.LWLR.Ridge > 0:
		return setting.Invalidf("{degree} 0 has no slopes for {ridge} to act on; drop one of the two")
	case c.Metric == LearnMetric && len(c.Near) > 0:
		return setting.Invalidf("{near} sets the distance, so there is no {metric} to learn; drop one of the two")
	case c.LWLR.Window > 1 && c.LWLR.Neighbors > c.LWLR.Window:
		return setting.Invalidf("{neighbors} %d is more than {window} %d holds", c.LWLR.Neighbors, c.LWLR.Window)
	}
	return cmp.Or(c.LWLR.Check(), c.Tune.Check(), c.Regression(nil).Outputs.Check())
}
