package cli

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/kernflow/kernflow/internal/base/setting"
	"github.com/kernflow/kernflow/internal/base/words"
	"github.com/kernflow/kernflow/internal/fit"
	"github.com/kernflow/kernflow/internal/fit/kinds"
	"github.com/kernflow/kernflow/internal/local"
	"github.com/kernflow/kernflow/internal/model"
	"github.com/kernflow/kernflow/internal/model/drift"
	"github.com/kernflow/kernflow/internal/model/estimator"
	"github.com/kernflow/kernflow/internal/model/recipe"
	"github.com/kernflow/kernflow/internal/series"
	"github.com/kernflow/kernflow/numerics"
)

func titleOf(r model.Report) string {
	title := r.Method
	if r.Target != "" {
		title += " of " + strings.Join(r.AllTargets(), ", ")
	}
	title += " on " + words.Plural(r.Samples, "sample")
	if r.By != "" {
		title += fmt.Sprintf(" in %s by %s", words.Plural(len(r.Groups), "group"), r.By)
	}
	return title
}

// fit adds the lines that describe a model.
func (g grid) fit(f *fit.Result) {
	for _, own := range f.Parts() {
		g.fitOfTarget(own)
	}
}

func (g grid) fitOfTarget(f *fit.Result) {
	r := f.Report()
	title := titleOf(r)
	if f.Dropped > 0 {
		title += fmt.Sprintf(" (%s dropped for a missing value)", words.Plural(f.Dropped, "row"))
	}
	if f.Imputed > 0 {
		title += fmt.Sprintf(" (%s with gaps filled)", words.Count(f.Imputed))
	}
	g.Row("model", title)
	if pair := r.Words(); pair != nil {
		g.Row("prediction", fmt.Sprintf("the probability of %q, and not %q", pair[1], pair[0]))
	}
	g.columns(r.Spec)
	if f.Lone != nil {
		g.Row("left out", fmt.Sprintf("%s with a feature far from all others, the first being row %d; to keep such rows, give a width", words.Plural(len(f.Lone), "row"), f.Lone[0]))
	}
	if len(r.Importance) > 0 {
		var ranked []string
		for _, feature := range r.Importance {
			ranked = append(ranked, fmt.Sprintf("%s %.0f%%", feature.Name, 100*feature.Share))
		}
		g.Row("importance", words.SomeOf(ranked))
	}
	g.Row("settings", settingsText(r))
	if text := tuningText(f); text != "" {
		g.Row("tuning", text)
	}
	if c := r.Correction; c != nil && c.Share > 0 {
		g.Row("bias", biasText(*c))
	}
	if len(r.Classes) > 0 {
		g.Row("classes", words.SomeOf(r.Classes))
	}
	if l := r.Limits; l != nil {
		g.Row("limits", fmt.Sprintf("t2 %.6g, spe %.6g, from %s that the fit did not see", l.T2, l.SPE, words.Plural(l.Rows, "row")))
	}
}

// columns adds the lines that say which columns a model uses, and which it could.
func (g grid) columns(spec model.Spec) {
	join := spec.JoinConfig()
	spec.Categories = join.Categories
	g.Row("features", words.SomeOf(join.Features))
	if join.Ordered() {
		g.Row("series", seriesText(join.Settings))
	}
	if spec.When != "" {
		g.Row("when", spec.When)
	}
	if len(spec.Categories) > 0 {
		g.Row("categories", words.SomeOf(spec.Categories))
	}
	for _, name := range join.Features {
		if period := spec.Period(name); period > 0 {
			g.Row("periodic", fmt.Sprintf("%s, every %v", name, period))
		}
	}
	if len(spec.Near) > 0 {
		g.Row("near", words.SomeOf(spec.Near))
	}
	kinds.Summary(spec, setting.Flag, func(heading, text string) { g.Row(heading, text) })
}

func settingsText(r model.Report) string {
	var parts []string
	for _, s := range r.Settings {
		if number, ok := s.Value.(float64); ok {
			s.Value = fmt.Sprintf("%.6g", number)
		}
		parts = append(parts, fmt.Sprint(s.Name, " ", s.Value))
	}
	if r.Impute && r.Method != model.Monitor && (r.Method == model.KPCA || r.Series != nil) { // elsewhere it is the default
		parts = append(parts, "impute")
	}
	if r.Weight != "" {
		parts = append(parts, "weight "+r.Weight)
	}
	if r.Interval > 0 {
		parts = append(parts, fmt.Sprint("interval ", r.Interval))
	}
	if r.Quantiles != nil {
		parts = append(parts, "quantiles "+strings.Trim(strings.ReplaceAll(fmt.Sprint(r.Quantiles), " ", ","), "[]"))
	}
	if r.Band > 0 {
		parts = append(parts, fmt.Sprint("band ", r.Band))
	}
	if r.Window > 0 {
		parts = append(parts, "window "+words.Count(r.Window))
	}
	return strings.Join(parts, ", ")
}

func biasText(c drift.Correction) string {
	if c.Share == 0 {
		return "none, as it gained nothing on the history"
	}
	return fmt.Sprintf("%g of the mean error of about the last %s", c.Share, words.Plural(int(math.Round(1/c.Rate)), "label"))
}

// tuningText is empty if nothing was chosen.
func tuningText(f *fit.Result) string {
	if f.Replayed > 0 {
		return fmt.Sprintf("by time, replaying the history's last %s: %s", words.Plural(f.Replayed, "label"), promiseText(f.Report()))
	} else if r := f.Report(); f.Tuning == nil && r.Promised > 0 {
		return "on rows that the fit did not see: " + promiseText(r)
	} else if f.Tuning == nil {
		return ""
	}
	switch f.Family {
	case numerics.Binomial:
		return fmt.Sprintf("--cv %s on %s: log loss %.4g, against %.4g without features", f.Validation, words.Plural(f.Tuning.Rows, "row"), f.Tuning.Loss, f.Tuning.UsualLoss)
	case numerics.Poisson:
		return fmt.Sprintf("--cv %s on %s: deviance %.4g, against %.4g without features; RMSE %.4g", f.Validation, words.Plural(f.Tuning.Rows, "row"), 2*f.Tuning.Loss, 2*f.Tuning.UsualLoss, f.Tuning.RMSE)
	}
	return fmt.Sprintf("--cv %s on %s: RMSE %.4g, against %.4g for OLS", f.Validation, words.Plural(f.Tuning.Rows, "row"), f.Tuning.RMSE, f.Tuning.OLSRMSE)
}

// promiseText gives both errors of a model that does better when it learns live labels.
func promiseText(r model.Report) string {
	switch r.FrozenRMSE {
	case 0:
		return fmt.Sprintf("RMSE %.4g", r.Promised)
	case r.Promised:
		return fmt.Sprintf("RMSE %.4g without new labels", r.Promised)
	}
	return fmt.Sprintf("RMSE %.4g with new labels, and %.4g without", r.Promised, r.FrozenRMSE)
}

// accuracy adds the lines that compare results with their targets or labels.
func (g grid) accuracy(o *local.Outcome) {
	for _, own := range o.Parts() {
		if o.Fit.Targets == nil {
			g.accuracyOfTarget(own, "")
		} else {
			g.accuracyOfTarget(own, own.Fit.Target+": ")
		}
	}
}

func (g grid) accuracyOfTarget(o *local.Outcome, prefix string) {
	t, caveat := o.Tally, ""
	if o.InSample {
		caveat = "; in-sample, so new rows will do worse"
	}
	if t.Labelled > 0 {
		g.Row("accuracy", fmt.Sprintf("%.1f%% on %s with a label%s", 100*float64(t.Right)/float64(t.Labelled), words.Plural(t.Labelled, "row"), caveat))
	}
	if a := t.Regression; a.Rows > 0 {
		text := fmt.Sprintf("RMSE %.6g", a.RMSE())
		if o.Fit.Family == numerics.Binomial {
			text = fmt.Sprintf("log loss %.6g, ", a.LogLoss()) + text
		} else if !math.IsNaN(a.Correlation()) {
			text += fmt.Sprintf(", correlation %.6f", a.Correlation())
		}
		g.Row("accuracy", prefix+text+", on "+words.Plural(a.Rows, "row")+" with a target"+caveat)
	}
	var parts []string
	if c := t.Intervals; c.Judged > 0 {
		parts = append(parts, fmt.Sprintf("%.1f%% of %s inside", 100*float64(c.Inside)/float64(c.Judged), words.Plural(c.Judged, "target")))
	}
	if c := t.Intervals; c.Null > 0 {
		parts = append(parts, fmt.Sprintf("null on %s, which too few samples support", words.Plural(c.Null, "row")))
	}
	if parts != nil {
		g.Row("intervals", prefix+strings.Join(parts, "; "))
	}
	hasRidge := slices.ContainsFunc(o.Fit.Report().Settings, func(s estimator.Setting) bool { return s.Name == "ridge" && s.Value != 0.0 })
	if hasRidge && 2*t.Statuses[numerics.RankDeficient] > t.Rows {
		g.Row("note", "rank_deficient says that the samples alone do not fix every slope, as when features repeat each other; the ridge does, so these answers are sound")
	}
}

// seriesText lists a series' settings by the names of their flags.
func seriesText(s series.Settings) string {
	var parts []string
	add := func(used bool, name string, value any) {
		if used {
			parts = append(parts, fmt.Sprint(name, " ", value))
		}
	}
	add(s.Time != "", "time", strings.TrimSuffix(s.Time+","+s.TimeOfDay, ","))
	add(s.Tags != nil, "tags", strings.Join(s.Tags, ","))
	add(s.Every > 0, "every", setting.Duration(s.Every))
	add(s.Hold > 0, "hold", setting.Duration(s.Hold))
	add(s.Lags != nil, "lags", recipe.Lags{Rows: s.Lags})
	add(s.Recent > 0, "recent-labels", s.Recent)
	add(s.Delay > 1, "delay", words.Count(s.Delay))
	add(s.DelayTime > 0, "delay", setting.Duration(s.DelayTime))
	add(s.Settle > 0, "settle", setting.Duration(s.Settle))
	add(s.Lateness > 0, "lateness", setting.Duration(s.Lateness))
	add(s.Timezone != "", "timezone", s.Timezone)
	add(s.Quality != "", "quality", s.Quality)
	add(s.Wait > 0, "label-wait", setting.Duration(s.Wait))
	return strings.Join(parts, ", ")
}
