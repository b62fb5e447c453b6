package input

import (
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"

	"github.com/kernflow/kernflow/internal/base/feedback"
	"github.com/kernflow/kernflow/internal/base/setting"
	"github.com/kernflow/kernflow/internal/base/words"
	"github.com/kernflow/kernflow/internal/model"
	"github.com/kernflow/kernflow/internal/model/transform"
	"github.com/kernflow/kernflow/internal/table"
)

// identifier matches names like "sensor_id" and "rowID".
var identifier = regexp.MustCompile(`(?i)^(.*[ ._-])?(id|index|row|serial)$|(?-i:[a-z]I[dD])$`)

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
	return u, cmp.Or(u.add(r, "by", spec.By), u.add(r, "target", spec.Target), u.add(r, "weight", spec.Weight), u.add(r, "label", spec.Label), u.add(r, "near", spec.Near...))
}

// chooseFeatures checks that the table has the spec's columns. If the spec names no features, it takes every numeric column
// that has no other use and is not called id, but for a monitor no dates. Categories become features, and named text columns become categories.
func chooseFeatures(r *table.Reader, spec *model.Spec, to feedback.Reporter) error {
	others, err := otherUses(r, spec)
	if err != nil {
		return err
	}
	categories, features := maps.Clone(others), maps.Clone(others)
	maps.DeleteFunc(features, func(_ int, use setting.Name) bool { return use == "near" })
	if err := cmp.Or(features.add(r, "features", spec.Features...), categories.add(r, "categories", spec.Categories...)); err != nil {
		return err
	}
	named := len(spec.Features) > 0
	spec.Features, spec.Categories, spec.Near = slices.Clone(spec.Features), nil, slices.Clone(spec.Near)
	var quoted []string
	for i, c := range r.Columns() {
		switch unused := features[i] == "" && others[i] == ""; {
		case unused && (categories[i] != "" || !named && c.Numeric && (!c.Time || spec.Method != model.Monitor) && !strings.EqualFold(c.Name, "id")):
			spec.Features = append(spec.Features, c.Name)
		case unused && !named && c.Quoted && !strings.EqualFold(c.Name, "id"):
			quoted = append(quoted, c.Name)
		case unused && !named && (c.Text || c.Flag):
			spec.LeftOut = append(spec.LeftOut, c.Name)
		}
	}
	if quoted != nil {
		to.Noticef("%s stores these columns' numbers as text, so they are features only if named in {features}: %s", r.Name(), words.SomeOf(quoted))
	}
	for _, name := range spec.Features {
		i, _ := r.Find(name)
		if others[i] != "" { // Find ignores case, so this is spelled as the feature is
			spec.Near[slices.IndexFunc(spec.Near, func(near string) bool { j, _ := r.Find(near); return j == i })] = name
		} else if categories[i] != "" || named && r.Columns()[i].Text && !spec.Resolved {
			spec.Categories = append(spec.Categories, name)
		}
	}
	if len(spec.Features) == 0 {
		return setting.Errorf("%s has no numeric column to use as a feature; check the file, or name the columns with {features}", r.Name())
	}
	if ids := slices.DeleteFunc(slices.Clone(spec.Features), func(name string) bool { return named || !identifier.MatchString(name) }); len(ids) > 0 {
		to.Noticef("features that look like identifiers: %s; to leave them out, name the others in {features}", words.SomeOf(ids))
	}
	spec.Resolved = true
	return nil
}

func isAuto(spec *model.Spec) bool {
	return !spec.Resolved && slices.Contains(spec.Categories, model.AutoCategories)
}

// findCategories replaces auto in the spec's categories by the columns of words or flags that have few levels in the first rows.
func (s Source) findCategories(ctx context.Context, spec *model.Spec) error {
	// A column is a category if its levels have two rows each on average.
	const maxRows, maxLevels = 100_000, 100
	r, err := s.Open(ctx, feedback.Discard)
	if err != nil {
		return err
	}
	defer r.Close()
	others, err := otherUses(r, spec)
	spec.Categories = slices.DeleteFunc(slices.Clone(spec.Categories), func(name string) bool { return name == model.AutoCategories })
	err = cmp.Or(err, others.add(r, "categories", spec.Categories...))
	for _, name := range spec.Features {
		if i, missing := r.Find(name); missing == nil && r.Columns()[i].Quoted {
			others[i] = "features" // it is read as numbers, however few they are
		}
	}
	var fields []table.Field
	var names []string
	for i, c := range r.Columns() {
		if at, _ := r.Find(c.Name); !c.Numeric && !c.Time && others[i] == "" && at == i && !strings.EqualFold(c.Name, "id") {
			fields, names = append(fields, table.Field{Column: i, Name: c.Name, Level: true}), append(names, c.Name)
		}
	}
	if err != nil || names == nil {
		return err
	}
	r.Select(fields)
	levels, filled, rows := transform.NewLevels(names), make([]int, len(names)), 0
	for rows < maxRows {
		batch, err := r.Next(ctx, maxRows-rows)
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		columns, _ := levels.Numbers(batch, names) // categories always have numbers
		for j, numbers := range columns {
			filled[j] += len(numbers) - floats.Count(math.IsNaN, numbers)
		}
		rows += batch.Rows()
	}
	for j, name := range names {
		// Without imputing, a column that is mostly empty, such as one of remarks, would cost most of the rows.
		if count := len(levels.Of(name)); count >= 2 && count <= min(maxLevels, filled[j]/2) && (spec.Impute || 2*filled[j] > rows) {
			spec.Categories = append(spec.Categories, name)
		}
	}
	return nil
}
