package model

import (
	"slices"

	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/internal/model/drift"
	"github.com/kernflow/kernflow/internal/model/estimator"
	"github.com/kernflow/kernflow/internal/model/recipe"
	"github.com/kernflow/kernflow/internal/model/transform"
	"github.com/kernflow/kernflow/internal/series"
	"github.com/kernflow/kernflow/numerics"
)

// The methods.
const (
	LWLR    = "lwlr"
	OLS     = "ols"
	KPCA    = "kpca"
	Monitor = "monitor"
)

// The values of Spec.Keep, beside "" for all columns but the inputs.
const (
	KeepAll  = "all"
	KeepNone = "none"
)

// AutoCategories stands, among a spec's Categories, for each text column with few levels. Reading the samples replaces it.
const AutoCategories = "auto"

// The reasons in Spec.LeftOut.
const (
	Text        = "text"
	Counter     = "numbers the rows"
	MostlyEmpty = "mostly empty"
	Total       = "like a clock or a total"
)

// Spec names a model's columns, and says what its results hold.
type Spec struct {
	Method   string   `json:"method"`
	Features []string `json:"features"`
	// Categories are those of the features that have levels in place of numbers.
	Categories []string `json:"categories,omitempty"`
	// Near, if set, are the columns of LWLR's distance. They may be features too.
	Near []string `json:"near,omitempty"`
	// Periodic has the period of each column that goes round.
	Periodic map[string]float64 `json:"periodic,omitempty"`
	// Sources has the column that each lag and recent label comes from, if the model is periodic or explains itself.
	Sources map[string]string `json:"sources,omitempty"`
	// Impute fills the gaps in a row, which would otherwise be dropped or have no answer.
	Impute bool   `json:"impute,omitempty"`
	Target string `json:"target,omitempty"`
	Weight string `json:"weight,omitempty"`
	// Targets is set if there are several, of which Target is the first. Each has a spec of its own, in which OtherTargets are no features.
	Targets      []string `json:"targets,omitempty"`
	OtherTargets []string `json:"-"`
	// Family is empty for the Gaussian.
	Family numerics.Family `json:"family,omitempty"`
	// Label names the column of classes, and Classes lists them if the model classifies.
	Label       string    `json:"label,omitempty"`
	Classes     []string  `json:"classes,omitempty"`
	Keep        string    `json:"keep,omitempty"`
	Slopes      bool      `json:"slopes,omitempty"`
	Interval    float64   `json:"interval,omitempty"`
	Band        float64   `json:"band,omitempty"`
	Quantiles   []float64 `json:"quantiles,omitempty"`
	Diagnostics bool      `json:"diagnostics,omitempty"`
	Explain     bool      `json:"explain,omitempty"`
	// FittedCases, if above 0, says that only so many of the stored cases are the fit's. The others were live samples.
	FittedCases int `json:"fitted_cases,omitempty"`
	// By names the column whose every value has a model of its own.
	By string `json:"by,omitempty"`
	// When, if set, is the expression that holds for the rows which count.
	When string `json:"when,omitempty"`
	// Series, if set, says how rows are made of readings. The features that it derives are among Features.
	Series *series.Config `json:"series,omitempty"`
	// Correction, if set, makes the model follow its errors, and take corrected labels.
	Correction *drift.Correction `json:"correction,omitempty"`
	// Rules say which cells of the model's columns are gaps.
	Rules column.Rules `json:"rules,omitzero"`
	// Recipe has the settings that the model was fitted with. The files of older releases have none.
	Recipe *recipe.Recipe `json:"recipe,omitempty"`
	// FrozenRMSE is the error that the fit measured for the model as it stands, without learning further labels, or 0.
	FrozenRMSE float64 `json:"frozen_rmse,omitempty"`
	// IsFrozen says that samples no longer change the fit. [Model.Frozen] sets it.
	IsFrozen bool `json:"frozen,omitempty"`
	// LiveSamples counts those that the model had learned when it was pulled from a broker.
	LiveSamples int `json:"live_samples,omitempty"`
	// Refits counts those that led to this model. Holds is how many live samples it then keeps, beyond its window, or HoldsAll.
	Refits int `json:"refits,omitempty"`
	Holds  int `json:"holds,omitempty"`
	// Resolved says that the features and categories have been settled on one table, so another cannot change them.
	Resolved bool `json:"-"`
	// Guessed are the features that nobody named. They stay only if their cells bear it out.
	Guessed []string `json:"-"`
	// ManyLevels says that the fit can learn from a guessed category with hundreds of levels.
	ManyLevels bool `json:"-"`
	// Alarms says that the model is a KPCA with limits, which a guessed feature that only rises is sure to cross.
	Alarms bool `json:"-"`
	// LeftOut has the columns that the default choice of features passed over, by the reason.
	LeftOut map[string][]string `json:"left_out,omitempty"`

	// labelRanges has the range that each group's guard starts from, or is nil if the model has no guard layer.
	labelRanges map[string]drift.Range
}

// LeaveOut notes why a column is no feature.
func (s *Spec) LeaveOut(name, reason string) {
	if s.LeftOut == nil {
		s.LeftOut = map[string][]string{}
	}
	s.LeftOut[reason] = append(s.LeftOut[reason], name)
}

// Levels names the columns that hold levels: the categories, and the group.
func (s Spec) Levels() []string {
	if s.By == "" {
		return slices.Clip(s.Categories)
	}
	return slices.Concat(s.Categories, []string{s.By})
}

// Inputs names the columns that queries must have, features first.
func (s Spec) Inputs() []string {
	inputs := slices.Clip(s.Features)
	for _, name := range s.Near {
		if !slices.Contains(s.Features, name) {
			inputs = append(inputs, name)
		}
	}
	return inputs
}

// SampleColumns names the columns that samples must have, inputs first.
func (s Spec) SampleColumns() []string {
	columns := slices.Clip(s.Inputs())
	if s.Target != "" {
		columns = append(columns, s.Target)
	}
	if s.Weight != "" {
		columns = append(columns, s.Weight)
	}
	return columns
}

// Keys names the columns that place a row, and so always pass through: its time and its group.
func (s Spec) Keys() (keys []string) {
	if s.Series != nil && s.Series.Time != "" {
		keys = append(keys, s.Series.Time)
	}
	if s.By != "" {
		keys = append(keys, s.By)
	}
	return keys
}

// KeyFields gives the roles of the columns that place a row, under the names with which they pass through.
func (s Spec) KeyFields(results []string) (fields column.Fields) {
	for i, name := range column.PassedNames(s.Keys(), results) {
		if s.Keys()[i] == s.By {
			fields = append(fields, column.Field{Name: name, Role: column.GroupOf})
			if s.TakesTurns() {
				fields = append(fields, column.Field{Name: name, Role: column.Mode})
			}
		} else {
			fields = append(fields, column.Field{Name: name, Role: column.Time})
		}
	}
	return fields
}

// TakesTurns reports whether the groups are one plant's modes, so that only one has rows at a time.
func (s Spec) TakesTurns() bool { return s.Series != nil && s.Series.ByTag != "" }

// Predicts reports whether the method has a target.
func (s Spec) Predicts() bool { return s.Method != KPCA && s.Method != Monitor }

// TakesMatrix reports whether each row is judged by itself, and is just the features as numbers.
func (s Spec) TakesMatrix() bool {
	return s.Method != Monitor && s.Series == nil && s.By+s.When == "" && !s.Explain && len(s.Categories)+len(s.Near) == 0
}

// NeedsLabels reports whether answers depend on the labels of earlier queries.
func (s Spec) NeedsLabels() bool {
	return s.Series != nil && s.Series.Recent > 0 || s.hasBias()
}

func (s Spec) hasBias() bool { return s.Correction != nil && s.Correction.Share > 0 }

// Encodes reports whether the model starts with a [transform.Encoding]. A monitor has its own way with gaps and states.
func (s Spec) Encodes() bool { return s.Method != Monitor && (s.Impute || len(s.Categories) > 0) }

// Encoded names the features as an estimator sees them. The encoding may be nil.
func (s Spec) Encoded(e *transform.Encoding) []string { return s.OnCircles(s.asNumbers(e)) }

// asNumbers is Encoded with each periodic feature still one column.
func (s Spec) asNumbers(e *transform.Encoding) []string {
	if e == nil {
		return s.Features
	}
	names := e.Outputs()
	return names[:len(names)-(len(s.Inputs())-len(s.Features))]
}

// Regression returns what a regression's estimator needs of the spec.
func (s Spec) Regression(e *transform.Encoding) estimator.Regression {
	return estimator.Regression{
		Features: s.Encoded(e), Near: s.Near, Effects: slices.Concat(s.Categories, e.Flags()),
		Outputs: numerics.Outputs{Slopes: s.Slopes, Interval: s.Interval, Diagnostics: s.Diagnostics}, Quantiles: s.Quantiles,
		OfProbability: s.Family == numerics.Binomial,
	}
}
