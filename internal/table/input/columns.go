package input

import (
	"fmt"
	"slices"

	"github.com/kernflow/kernflow/internal/base/feedback"
	"github.com/kernflow/kernflow/internal/model"
	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/internal/table"
)

// Fields finds columns that are to be read under the given names: as numbers, unless they are categories.
func Fields(r *table.Reader, names, categories []string) ([]table.Field, error) {
	fields, usedFor, isCategory := make([]table.Field, len(names)), map[int]string{}, column.NameSet(categories)
	for j, name := range names {
		i, err := r.Find(name)
		if err != nil {
			return nil, err
		}
		if other, twice := usedFor[i]; twice {
			return nil, fmt.Errorf("%s has one column for both %q and %q, and each needs its own", r.Name(), other, name)
		}
		fields[j], usedFor[i] = table.Field{Column: i, Name: name, Number: !isCategory[name], Level: isCategory[name]}, name
	}
	return fields, nil
}

// SelectSamples makes the reader give the columns that a spec learns from.
func SelectSamples(r *table.Reader, spec model.Spec) error {
	targets := targetsIn(r, spec.AllTargets())
	if targets != nil {
		spec.Target = targets[0]
	}
	fields, err := Fields(r, spec.SampleColumns(), spec.Categories)
	if err != nil {
		return ReadError{err}
	}
	fields[len(fields)-1].Weight = spec.Weight != ""
	s := &selection{r: r, fields: fields}
	for i := 0; i < len(targets) && spec.Targets != nil; i++ {
		s.add(targets[i], table.Field{Name: targets[i], Number: true, Alone: true})
	}
	s.add(spec.Label, table.Field{Name: spec.Label, Level: true})
	s.add(spec.By, table.Field{Name: spec.By, Level: true})
	if spec.Explain {
		s.addID(spec.SampleColumns())
	}
	further, states := spec.Further()
	for _, name := range further {
		s.add(name, table.Field{Name: name, Number: !slices.Contains(states, name), Level: slices.Contains(states, name)})
	}
	if s.err != nil {
		return ReadError{s.err}
	}
	r.Select(s.fields)
	return nil
}

// targetsIn returns those of some targets that a table has, or if it has none, the first, whose absence is then an error.
func targetsIn(r *table.Reader, targets []string) []string {
	if found := slices.DeleteFunc(slices.Clone(targets), func(name string) bool { return !has(r, name) }); len(found) > 0 {
		return found
	}
	return targets[:min(len(targets), 1)]
}

// addID reads the column that names the samples: id, or else the first of times.
func (s *selection) addID(taken []string) {
	if slices.Contains(taken, model.IDColumn) {
		return
	} else if has(s.r, model.IDColumn) {
		s.add(model.IDColumn, table.Field{Name: model.IDColumn})
	} else if times := namesWhere(s.r, func(c table.Column) bool { return c.Time }); times != nil {
		s.add(times[0], table.Field{Name: model.IDColumn})
	}
}

// Queries is a table whose reader gives a model's features as numbers, and the columns that pass through as they are.
type Queries struct {
	*table.Reader
	// Roles lists the result columns that have a role given to Add. Added lists the ones that are read only for their role.
	Roles  column.Fields
	Added  []string
	fields []table.Field
	// results are the names that a column cannot keep when it passes through.
	results []string
	// resampled says that rows are not the table's lines, so no column can pass through.
	resampled bool
}

// SelectQueries keeps the file's order of columns.
func SelectQueries(r *table.Reader, spec model.Spec, results []string, to feedback.Reporter) (*Queries, error) {
	further, states := spec.Further()
	fields, err := Fields(r, slices.Concat(spec.Inputs(), further), slices.Concat(spec.Categories, states))
	if err != nil {
		return nil, err
	}
	if spec.Keep != model.KeepNone {
		isFeature := map[int]bool{}
		columns := r.Columns()
		for j, field := range fields {
			isFeature[field.Column] = true
			fields[j].AsTime = (spec.Keep == model.KeepAll || slices.Contains(further, field.Name)) && field.Number && columns[field.Column].Time
		}
		var passed []string
		for i, c := range columns {
			if !isFeature[i] {
				fields = append(fields, table.Field{Column: i, Name: c.Name})
			}
			if !isFeature[i] || spec.Keep == model.KeepAll {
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
	s := &selection{r: r, fields: fields}
	s.pass(spec.By)
	r.Select(s.fields)
	q := &Queries{Reader: r, fields: s.fields, results: results}
	if spec.Keep == model.KeepNone {
		q.Added = further
	}
	return q, s.err
}

// Add reads a column once more, for the stages after the workers: as it is for a label, and otherwise as numbers.
// A target that passes through as numbers is not read twice. It reports whether the table has such a column. A role is added only once.
func (q *Queries) Add(name string, role column.Role) bool { return q.addOf("", name, role) }

// addOf is Add for a column that belongs to one of several targets.
func (q *Queries) addOf(target, name string, role column.Role) bool {
	i, err := q.Find(name)
	if name == "" || err != nil || q.resampled {
		return false
	} else if len(q.Roles.For(target).Names(role)) > 0 {
		return true
	}
	// Find ignores letter case, so it can give the feature "Y" for the target "y".
	isFeature := slices.ContainsFunc(q.fields, func(f table.Field) bool { return f.Column == i && f.Number && !f.Lenient })
	if role == column.Target && (isFeature || !q.Columns()[i].Numeric && !q.HasOutcomes(i)) {
		return false
	}
	own := table.Field{Column: i, Name: q.Columns()[i].Name}
	if role == column.Target && q.HoldsNumbers(i) && slices.Contains(q.fields, own) && !slices.Contains(q.results, own.Name) {
		q.Roles = append(q.Roles, column.Field{Name: own.Name, Role: role, Of: target})
		return true
	}
	as := "query_" + string(role)
	for slices.ContainsFunc(q.fields, func(f table.Field) bool { return f.Name == as }) {
		as += "_"
	}
	q.Roles, q.Added = append(q.Roles, column.Field{Name: as, Role: role, Of: target}), append(q.Added, as)
	q.fields = append(q.fields, table.Field{Column: i, Name: as, Number: role != column.Label, Lenient: role != column.Label, Level: role == column.Label})
	q.Select(q.fields)
	return true
}
