package input

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/kernflow/kernflow/internal/column"
	"github.com/kernflow/kernflow/internal/feedback"
	"github.com/kernflow/kernflow/internal/model"
	"github.com/kernflow/kernflow/internal/setting"
	"github.com/kernflow/kernflow/internal/table"
	"github.com/kernflow/kernflow/internal/words"
)

// identifier matches names like "sensor_id" and "rowID".
var identifier = regexp.MustCompile(`(?i)^(.*[ ._-])?(id|index|row|serial)$|(?-i:[a-z]I[dD])$`)

// ChooseFeatures checks that the table has the spec's columns. If the spec names no features,
// it takes every numeric column that has no other use and is not called id.
func ChooseFeatures(r *table.Reader, spec *model.Spec, to feedback.Reporter) error {
	usedBy := map[int]string{}
	for _, use := range [][2]string{{"--target", spec.Target}, {"--weight", spec.Weight}, {"--label", spec.Label}} {
		flag, name := use[0], use[1]
		if name == "" {
			continue
		}
		i, err := r.Find(name)
		if err != nil {
			return err
		} else if usedBy[i] != "" {
			return setting.Invalidf("%s and %s both name column %q", usedBy[i], flag, name)
		}
		usedBy[i] = flag
	}
	for _, name := range spec.Features {
		i, err := r.Find(name)
		if err != nil {
			return err
		} else if usedBy[i] != "" {
			return setting.Invalidf("column %q is in --features, and %s names it already; use it once", name, usedBy[i])
		}
		usedBy[i] = "--features"
	}
	if len(spec.Features) > 0 {
		return nil
	}
	for i, c := range r.Columns() {
		if c.Numeric && usedBy[i] == "" && !strings.EqualFold(c.Name, "id") {
			spec.Features = append(spec.Features, c.Name)
		}
	}
	if len(spec.Features) == 0 {
		return fmt.Errorf("%s has no numeric column to use as a feature; check the file, or name the columns with --features", r.Name())
	}
	if ids := slices.DeleteFunc(slices.Clone(spec.Features), func(name string) bool { return !identifier.MatchString(name) }); len(ids) > 0 {
		to.Noticef("features that look like identifiers: %s; to leave them out, name the others in --features", words.SomeOf(ids))
	}
	return nil
}

// NumberFields finds columns that are to be read as numbers, under the given names.
func NumberFields(r *table.Reader, names []string) ([]table.Field, error) {
	fields, usedFor := make([]table.Field, len(names)), map[int]string{}
	for j, name := range names {
		i, err := r.Find(name)
		if err != nil {
			return nil, err
		}
		if other, twice := usedFor[i]; twice {
			return nil, fmt.Errorf("%s has one column for both %q and %q, and each needs its own", r.Name(), other, name)
		}
		fields[j], usedFor[i] = table.Field{Column: i, Name: name, Number: true}, name
	}
	return fields, nil
}

// SelectSamples makes the reader give the columns that a spec learns from.
func SelectSamples(r *table.Reader, spec model.Spec) error {
	fields, err := NumberFields(r, spec.SampleColumns())
	if err != nil {
		return ReadError{err}
	}
	fields[len(fields)-1].Weight = spec.Weight != ""
	if spec.Label != "" {
		i, err := r.Find(spec.Label)
		if err != nil {
			return ReadError{err}
		}
		fields = append(fields, table.Field{Column: i, Name: spec.Label})
	}
	r.Select(fields)
	return nil
}

// Queries is a table whose reader gives a model's features as numbers, and the columns that pass through as they are.
type Queries struct {
	*table.Reader
	// Added lists the columns from Add.
	Added  column.Fields
	fields []table.Field
}

// SelectQueries keeps the file's order of columns. keep is as in [model.Spec].
func SelectQueries(r *table.Reader, features, results []string, keep string, to feedback.Reporter) (*Queries, error) {
	fields, err := NumberFields(r, features)
	if err != nil {
		return nil, err
	}
	if keep != model.KeepNone {
		isFeature := map[int]bool{}
		for _, field := range fields {
			isFeature[field.Column] = true
		}
		var passed []string
		for i, c := range r.Columns() {
			if !isFeature[i] {
				fields = append(fields, table.Field{Column: i, Name: c.Name})
			}
			if !isFeature[i] || keep == model.KeepAll {
				passed = append(passed, c.Name)
			}
		}
		for i, name := range column.PassedNames(passed, results) {
			if name != passed[i] {
				to.Noticef("column %q is named like a result, and passes through as %q", passed[i], name)
			}
		}
		slices.SortFunc(fields, func(a, b table.Field) int { return a.Column - b.Column })
	}
	r.Select(fields)
	return &Queries{Reader: r, fields: fields}, nil
}

// Add reads a column once more, for the stages after the workers: as it is for a label, and otherwise
// as numbers. It reports whether the table has such a column. A role is added only once.
func (q *Queries) Add(name string, role column.Role) bool {
	i, err := q.Find(name)
	if name == "" || err != nil {
		return false
	} else if len(q.Added.Names(role)) > 0 {
		return true
	}
	// Find ignores letter case, so it can give the feature "Y" for the target "y".
	isFeature := slices.ContainsFunc(q.fields, func(f table.Field) bool { return f.Column == i && f.Number && !f.Lenient })
	if role == column.Target && (isFeature || !q.Columns()[i].Numeric) {
		return false
	}
	as := "query_" + string(role)
	for slices.ContainsFunc(q.fields, func(f table.Field) bool { return f.Name == as }) {
		as += "_"
	}
	q.Added = append(q.Added, column.Field{Name: as, Role: role})
	q.fields = append(q.fields, table.Field{Column: i, Name: as, Number: role != column.Label, Lenient: role != column.Label})
	q.Select(q.fields)
	return true
}
