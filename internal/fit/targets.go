package fit

import (
	"context"
	"slices"
	"strings"

	"github.com/kernflow/kernflow/internal/base/feedback"
	"github.com/kernflow/kernflow/internal/base/setting"
	"github.com/kernflow/kernflow/internal/model"
)

// ByTarget returns a config for each of the targets that commas part. isColumn is asked if the name could be one column's, which then wins.
func (c Config) ByTarget(isColumn func(name string) bool) (configs []Config, err error) {
	if !strings.Contains(c.Target, ",") || isColumn(c.Target) {
		return []Config{c}, nil
	}
	names := strings.Split(strings.ReplaceAll(c.Target, `\,`, "\x00"), ",")
	for i, name := range names {
		names[i] = strings.ReplaceAll(strings.TrimSpace(name), "\x00", ",")
		if names[i] == "" || slices.Contains(names[:i], names[i]) {
			return nil, setting.Invalidf("{target} is %q; name each column once, as in a,b", c.Target)
		} else if slices.Contains(c.Features, names[i]) {
			return nil, setting.Invalidf("column %q is in {features}, and {target} names it already; use it once", names[i])
		}
	}
	for _, name := range names {
		own := c
		own.Target, own.OtherTargets = name, slices.DeleteFunc(slices.Clone(names), func(other string) bool { return other == name })
		if err := own.Check(); err != nil {
			return nil, err
		}
		configs = append(configs, own)
	}
	return configs, nil
}

// Each fits a model for each config, and makes one of them. A notice that several give is passed on once.
func Each(configs []Config, to feedback.Reporter, fit func(Config, feedback.Reporter) (*Result, error)) (*Result, error) {
	if len(configs) == 1 {
		return fit(configs[0], to)
	}
	to, all := to.EachOnce(), &Result{}
	var models []*model.Model
	for _, c := range configs {
		own, err := fit(c, to)
		if err != nil {
			return nil, err
		}
		own.Whole = nil
		all.parts, models = append(all.parts, own), append(models, own.Model)
	}
	all.Model = model.Together(models)
	return all, nil
}

// Parts returns the result for each target. For one or none, that is the result itself.
func (r *Result) Parts() (parts []*Result) {
	if r.Targets == nil {
		return []*Result{r}
	} else if r.parts != nil {
		return r.parts
	}
	for _, m := range r.ByTarget() {
		parts = append(parts, &Result{Model: m})
	}
	return parts
}

// refitEach changes the targets that prove better. The errors are those of the first of them, or else of the last that had a proof.
func refitEach(ctx context.Context, pushed, live []*model.Model) (all Refitted, err error) {
	for i := range pushed {
		own, err := Refit(ctx, pushed[i], live[i])
		if err != nil {
			return all, err
		} else if own.Model != nil {
			pushed[i] = own.Model
		}
		if all.Model == nil && own.Labels > 0 {
			all = own
		}
	}
	if all.Model != nil {
		all.Model = model.Together(pushed)
	}
	return all, nil
}
