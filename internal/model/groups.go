package model

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/base/words"
	"github.com/kernflow/kernflow/internal/compute/parallel"
	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/internal/model/estimator"
	"github.com/kernflow/kernflow/numerics"
)

// groups holds a model for each name, in the order of the names. It never changes.
type groups struct {
	names  []string
	models []*Model
	// results has those of any group. They can differ, as in the number of components.
	results column.Fields
}

// Grouped puts together at least one model of the same columns, each for the rows that have its name in the column spec.By.
func Grouped(spec Spec, models map[string]*Model) *Model {
	g := &groups{}
	for name := range models {
		g.names = append(g.names, name)
	}
	slices.Sort(g.names)
	for _, name := range g.names {
		g.models = append(g.models, models[name])
	}
	g.results = slices.MaxFunc(g.models, func(a, b *Model) int { return len(a.computed()) - len(b.computed()) }).computed()
	known := column.NameSet(g.results.Names())
	for _, m := range g.models {
		for _, field := range m.computed() {
			if !known[field.Name] {
				g.results, known[field.Name] = append(g.results, field), true
			}
		}
	}
	return &Model{Spec: spec, groups: g}
}

// Group returns a group's model, or nil.
func (m *Model) Group(name string) *Model {
	if at, found := slices.BinarySearch(m.groups.names, name); found {
		return m.groups.models[at]
	}
	return nil
}

func (g *groups) each(change func(*Model) *Model) *groups {
	changed := &groups{g.names, make([]*Model, len(g.models)), g.results}
	for i, m := range g.models {
		changed.models[i] = change(m)
	}
	return changed
}

func (g *groups) cost() time.Duration {
	return slices.MaxFunc(g.models, func(a, b *Model) int { return cmp.Compare(a.Cost(), b.Cost()) }).Cost()
}

// GroupReport describes one group's model.
type GroupReport struct {
	Name string `json:"name"`
	estimator.Report
}

func (g *groups) describe(r *Report) {
	for i, m := range g.models {
		own := m.Report().Report
		if i == 0 {
			r.Settings, r.Window, r.CouldInterpolate = slices.Clone(own.Settings), own.Window, own.CouldInterpolate
		}
		r.Settings = slices.DeleteFunc(r.Settings, func(s estimator.Setting) bool {
			return !slices.ContainsFunc(own.Settings, func(other estimator.Setting) bool { return reflect.DeepEqual(s, other) })
		})
		r.Samples, r.Groups = r.Samples+own.Samples, append(r.Groups, GroupReport{g.names[i], own})
	}
}

// state has each group's name and model file, after their lengths.
func (g *groups) state() (state []byte, err error) {
	for i, m := range g.models {
		file, err := m.Encode()
		if err != nil {
			return nil, err
		}
		state = appendPart(appendPart(state, []byte(g.names[i])), file)
	}
	return state, nil
}

func restoreGroups(state []byte) (*groups, error) {
	models := map[string]*Model{}
	for len(state) > 0 {
		name := string(cutPart(&state))
		m, err := decode(cutPart(&state), false)
		if err != nil {
			return nil, fmt.Errorf("its group %.60q %w", name, err)
		}
		models[name] = m
	}
	if len(models) == 0 {
		return nil, errors.New("it has no groups")
	}
	return Grouped(Spec{}, models).groups, nil
}

func (m *Model) answerGroups(ctx context.Context, queries *codec.Batch) ([]codec.Column, error) {
	inputs, err := column.Select(queries, append(m.Inputs(), m.By))
	if err != nil {
		return nil, err
	}
	parts, err := column.GroupBy(inputs, m.By)
	if err != nil {
		return nil, err
	}
	// The first answer has no rows, and gives the columns their types.
	answers, failures := make([]*codec.Batch, len(parts)+1), make([]error, len(parts))
	if answers[0], err = m.groups.noAnswers(ctx, inputs.Slice(0, 0)); err != nil {
		return nil, err
	}
	err = parallel.For(ctx, len(parts), 1, func(i, _ int) { answers[i+1], failures[i] = m.answerGroup(ctx, parts[i]) })
	if err = cmp.Or(err, cmp.Or(failures...)); err != nil {
		return nil, err
	}
	stacked, err := column.Stack(m.groups.results.Names(), answers...)
	if err != nil {
		return nil, err
	}
	places, at := make([]int, queries.Rows()), 0
	for _, part := range parts {
		for _, row := range part.From {
			places[row], at = at, at+1
		}
	}
	if stacked, err = stacked.Take(places); err != nil {
		return nil, err
	}
	return stacked.Columns(), nil
}

func (g *groups) noAnswers(ctx context.Context, noQueries *codec.Batch) (*codec.Batch, error) {
	columns, err := g.models[0].answer(ctx, noQueries)
	if err != nil {
		return nil, err
	}
	return codec.NewBatch(columns...)
}

func (m *Model) answerGroup(ctx context.Context, part column.Group) (*codec.Batch, error) {
	group, status := m.Group(part.Name), numerics.UnknownGroup
	if part.Name == "" {
		status = numerics.InvalidInput
	} else if group != nil {
		columns, err := group.answer(ctx, part.Rows)
		if err != nil {
			return nil, err
		}
		return codec.NewBatch(columns...)
	}
	return codec.NewBatch(codec.Strings(string(column.Status), slices.Repeat([]string{status.String()}, len(part.From)), nil))
}

func (m *Model) learnGroups(ctx context.Context, samples *codec.Batch) (rows int, err error) {
	parts, err := column.GroupBy(samples, m.By)
	if err != nil {
		return 0, err
	}
	m.groups = &groups{m.groups.names, slices.Clone(m.groups.models), m.groups.results}
	var remarks []string
	for _, part := range parts {
		at, found := slices.BinarySearch(m.groups.names, part.Name)
		if !found {
			if part.Name != "" {
				remarks = append(remarks, fmt.Sprintf("%s %.60q is unknown, so its samples were not learned", m.By, part.Name))
			}
			continue
		}
		next, taken, err := m.groups.models[at].Learn(ctx, part.Rows)
		if err != nil {
			return 0, fmt.Errorf("%s %.60q: %w", m.By, part.Name, err)
		} else if next.remark != "" {
			remarks = append(remarks, fmt.Sprintf("%s %.60q: %s", m.By, part.Name, next.remark))
		}
		m.groups.models[at], m.lesson.groups, rows = next, append(m.lesson.groups, next), rows+taken
	}
	m.remark = words.SomeOf(remarks)
	return rows, nil
}

func (m *Model) learnedByGroups() (*codec.Batch, error) {
	var parts []*codec.Batch
	var names []string
	for i, group := range m.groups.models {
		rows, err := group.Learned()
		if err == nil && rows != nil {
			rows, err = codec.NewBatch(append(rows.Columns(), codec.Strings(m.By, slices.Repeat(m.groups.names[i:i+1], rows.Rows()), nil))...)
		}
		if err != nil {
			return nil, err
		} else if rows == nil {
			continue
		}
		parts = append(parts, rows)
		if len(rows.Columns()) > len(names) {
			names = column.Names(rows.Columns())
		}
	}
	if parts == nil {
		return nil, nil
	}
	return column.Stack(names, parts...)
}
