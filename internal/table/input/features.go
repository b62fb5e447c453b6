package input

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/kernflow/kernflow/internal/base/setting"
	"github.com/kernflow/kernflow/internal/model"
	"github.com/kernflow/kernflow/internal/table"
)

// uses notes the setting that names each column of a table.
type uses map[int]setting.Name

// add checks that the columns exist, and have no other use.
func (u uses) add(r *table.Reader, use setting.Name, names ...string) error {
	for _, name := range names {
		i, err := r.Find(name)
		switch {
		case name == "" && use != "features":
			continue
		case err != nil:
			return err
		case u[i] != "" && use == "features":
			return setting.Invalidf("column %q is in {features}, and %s names it already; use it once", name, u[i])
		case u[i] != "":
			return setting.Invalidf("%s and %s both name column %q", u[i], use, name)
		}
		u[i] = use
	}
	return nil
}

// otherUses returns the columns that are no features, unless they are named as such too.
func otherUses(r *table.Reader, spec *model.Spec) (uses, error) {
	u := uses{}
	if s := spec.Series; s != nil && !slices.Contains(spec.Features, s.Time) {
		if err := u.add(r, "time", s.Time); err != nil {
			return nil, err
		}
	}
	if s := spec.Series; s != nil {
		for i, c := range r.Columns() {
			if s.IsQuality(c.Name) {
				u[i] = "quality"
			} else if s.TimeOfDay != "" && strings.EqualFold(c.Name, s.TimeOfDay) {
				u[i] = "time"
			}
		}
	}
	for _, name := range spec.OtherTargets {
		if i, err := r.Find(name); err == nil { // its labels may be in another table
			u[i] = "target"
		}
	}
	return u, cmp.Or(u.add(r, "by", spec.By), u.add(r, "target", spec.Target), u.add(r, "weight", spec.Weight), u.add(r, "label", spec.Label), u.add(r, "near", spec.Near...))
}

// chooseFeatures checks that the table has the spec's columns. Categories become features, and named text columns become categories.
// Of the columns that have no use and are not called id, it guesses that each of numbers is a feature if none is named,
// and each of text if the categories are automatic. Package kinds then judges the guesses by the whole column.
func chooseFeatures(r *table.Reader, spec *model.Spec) error {
	others, err := otherUses(r, spec)
	if err != nil {
		return err
	}
	auto, named := isAuto(spec), len(spec.Features) > 0
	if auto {
		spec.Categories = slices.DeleteFunc(slices.Clone(spec.Categories), func(name string) bool { return name == model.AutoCategories })
	}
	categories, features := maps.Clone(others), maps.Clone(others)
	maps.DeleteFunc(features, func(_ int, use setting.Name) bool { return use == "near" })
	if err := cmp.Or(features.add(r, "features", spec.Features...), categories.add(r, "categories", spec.Categories...)); err != nil {
		return err
	}
	spec.Features, spec.Categories, spec.Near = slices.Clone(spec.Features), nil, slices.Clone(spec.Near)
	periodic, err := findPeriodic(r, spec)
	if err != nil {
		return err
	}
	guess := func(name string) {
		spec.Features, spec.Guessed = append(spec.Features, name), append(spec.Guessed, name)
	}
	var dates []string
	hasAmounts := named
	for i, c := range r.Columns() {
		isText := (c.Text || c.Flag) && !c.Numeric && !c.Time && !c.Quoted
		switch at, _ := r.Find(c.Name); {
		case periodic[i] != "" && features[i] == "":
			spec.Features, hasAmounts = append(spec.Features, periodic[i]), true
		case others[i] != "":
		case features[i] != "":
			if auto && c.Flag {
				categories[i] = "categories"
			}
		case categories[i] != "":
			spec.Features = append(spec.Features, c.Name)
		case strings.EqualFold(c.Name, "id"):
		case isText && auto && at == i && c.Name != "":
			guess(c.Name)
			categories[i] = "categories"
		case named:
		case isText:
			spec.LeaveOut(c.Name, model.Text)
		case (c.Numeric || c.Quoted) && (!c.Time || spec.Method != model.Monitor):
			guess(c.Name)
			hasAmounts = true
		case c.Time:
			dates = append(dates, c.Name)
		}
	}
	if !hasAmounts && dates != nil && spec.Predicts() { // the target is a curve in time
		spec.Features = append(spec.Features, dates[0])
	}
	periods := spec.Periodic
	if periods != nil {
		spec.Periodic = map[string]float64{}
	}
	for _, name := range spec.Features {
		i, _ := r.Find(name)
		if own := periodic[i]; own != "" { // under the feature's spelling
			spec.Periodic[name] = periods[own]
		} else if others[i] != "" { // Find ignores case, so this is spelled as the feature is
			spec.Near[slices.IndexFunc(spec.Near, func(near string) bool { j, _ := r.Find(near); return j == i })] = name
		} else if categories[i] != "" || named && !spec.Resolved && r.Columns()[i].Text {
			spec.Categories = append(spec.Categories, name)
		}
	}
	if len(spec.Features) == 0 {
		return setting.Errorf("%s has no numeric column to use as a feature; check the file, or name the columns with {features}", r.Name())
	}
	spec.Resolved = true
	return nil
}

// findPeriodic returns the names of the periodic features, by their columns.
func findPeriodic(r *table.Reader, spec *model.Spec) (map[int]string, error) {
	names := map[int]string{}
	for _, name := range slices.Sorted(maps.Keys(spec.Periodic)) {
		i, err := r.Find(name)
		if err != nil {
			return nil, err
		}
		names[i] = name
	}
	return names, nil
}

func isAuto(spec *model.Spec) bool {
	return !spec.Resolved && slices.Contains(spec.Categories, model.AutoCategories)
}
