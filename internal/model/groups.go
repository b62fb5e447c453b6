package model

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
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

// groups is the layer that has a model for each value of the column By, and gives each row to its own.
type groups struct {
	spec *Spec
	// names are sorted, and models are in their order.
	names     []string
	models    []*Model
	spellings column.Spellings
	// fields has the results of any group. They can differ, as in the number of components.
	fields column.Fields
}

func newGroups(spec Spec, models map[string]*Model) groups {
	g := groups{spec: &spec, names: slices.Sorted(maps.Keys(models))}
	g.spellings = column.Stored(g.names)
	for _, name := range g.names {
		g.models = append(g.models, models[name])
		if own := models[name].layers.results(); len(own) > len(g.fields) {
			g.fields = own
		}
	}
	known := column.NameSet(g.fields.Names())
	for _, m := range g.models {
		for _, field := range m.layers.results() {
			if !known[field.Name] {
				g.fields, known[field.Name] = append(g.fields, field), true
			}
		}
	}
	return g
}

// GroupNames returns the groups that have a model, sorted.
func (m *Model) GroupNames() []string {
	if all, ok := m.layers.(targets); ok {
		return all.groupNames()
	}
	g, _ := m.layers.(groups)
	return slices.Clone(g.names)
}

// Group returns a group's model, or nil.
func (m *Model) Group(name string) *Model {
	g, _ := m.layers.(groups)
	if at, found := slices.BinarySearch(g.names, g.spellings.Find(name)); found {
		return g.models[at]
	}
	return nil
}

func (g groups) answer(ctx context.Context, queries *codec.Batch) ([]codec.Column, error) {
	inputs, err := column.Select(queries, append(g.spec.Inputs(), g.spec.By))
	if err != nil {
		return nil, err
	}
	parts, err := column.GroupBy(inputs, g.spec.By, g.spellings.Find)
	if err != nil {
		return nil, err
	}
	// The first answer has no rows, and gives the columns their types.
	answers, failures := make([]*codec.Batch, len(parts)+1), make([]error, len(parts))
	if answers[0], err = g.answerGroup(ctx, column.Group{Name: g.names[0], Rows: inputs.Slice(0, 0)}); err != nil {
		return nil, err
	}
	err = parallel.For(ctx, len(parts), 1, func(i, _ int) { answers[i+1], failures[i] = g.answerGroup(ctx, parts[i]) })
	if err = cmp.Or(err, cmp.Or(failures...)); err != nil {
		return nil, err
	}
	stacked, err := column.Stack(g.fields.Names(), answers...)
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

func (g groups) answerGroup(ctx context.Context, part column.Group) (*codec.Batch, error) {
	status := numerics.UnknownGroup
	if at, found := slices.BinarySearch(g.names, part.Name); found {
		columns, err := g.models[at].layers.answer(ctx, part.Rows)
		if err != nil {
			return nil, err
		}
		return codec.NewBatch(columns...)
	} else if part.Name == "" {
		status = numerics.InvalidInput
	}
	return codec.NewBatch(codec.Strings(string(column.Status), slices.Repeat([]string{status.String()}, len(part.From)), nil))
}

func (g groups) learns() bool { return g.models[0].Learns() }

func (g groups) learn(ctx context.Context, s samples) (layer, update, error) {
	parts, err := column.GroupBy(s.Batch, g.spec.By, g.spellings.Find)
	if err != nil {
		return nil, update{}, err
	}
	g.models = slices.Clone(g.models)
	var updates []update
	var names, warnings []string
	rows := 0
	for _, part := range parts {
		at, found := slices.BinarySearch(g.names, part.Name)
		if !found {
			if part.Name != "" {
				warnings = append(warnings, g.spell(part.Name)+" is unknown, so its samples were not learned")
			}
			continue
		}
		next, done, err := g.models[at].layers.learn(ctx, samples{Batch: part.Rows})
		if err != nil {
			return nil, update{}, fmt.Errorf("%s: %w", g.spell(part.Name), err)
		} else if done.warning != "" {
			warnings = append(warnings, g.spell(part.Name)+": "+done.warning)
		}
		g.set(at, next)
		updates, names, rows = append(updates, done), append(names, part.Name), rows+done.rows
	}
	// Each group gets a share of the scores that is in proportion to its samples.
	scores := func(ctx context.Context, n int) (all []Score, err error) {
		for i, done := range updates {
			own, err := done.score(ctx, int(math.Ceil(float64(min(n, rows))*float64(done.rows)/float64(max(rows, 1)))))
			if err != nil {
				return nil, err
			}
			for _, score := range own {
				score.Group = names[i]
				all = append(all, score)
			}
		}
		return all, nil
	}
	return g, update{rows, words.SomeOf(warnings), scores}, nil
}

// set changes g.models, which must be a copy.
func (g groups) set(at int, layers layer) {
	g.models[at] = new(*g.models[at])
	g.models[at].layers = layers
}

func (g groups) spell(name string) string { return fmt.Sprintf("%s %.60q", g.spec.By, name) }

func (g groups) snapshot(s *state) error {
	for i, m := range g.models {
		own := state{Name: g.names[i]}
		if err := m.layers.snapshot(&own); err != nil {
			return err
		} else if !own.isEmpty() {
			s.Groups = append(s.Groups, own)
		}
	}
	return nil
}

func (g groups) restore(ctx context.Context, s state) (layer, error) {
	if s.samples.Batch != nil { // they are from a model with other groups, or none
		restored, _, err := g.learn(ctx, s.samples)
		return restored, err
	}
	g.models = slices.Clone(g.models)
	for _, own := range s.Groups {
		if at, found := slices.BinarySearch(g.names, g.spellings.Find(own.Name)); found {
			restored, err := g.models[at].layers.restore(ctx, own)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", g.spell(own.Name), err)
			}
			g.set(at, restored)
		}
	}
	return g, nil
}

func (g groups) results() column.Fields { return slices.Clone(g.fields) }

func (g groups) cost() (most time.Duration) {
	for _, m := range g.models {
		most = max(most, m.Cost())
	}
	return most
}

func (g groups) describe(r *Report) {
	for i, m := range g.models {
		report := m.Report()
		own := report.Report
		r.learnedRows += report.learnedRows
		if i == 0 {
			r.Settings, r.Window, r.CouldInterpolate = slices.Clone(own.Settings), own.Window, own.CouldInterpolate
		}
		r.Settings = slices.DeleteFunc(r.Settings, func(s estimator.Setting) bool {
			return !slices.ContainsFunc(own.Settings, func(other estimator.Setting) bool { return reflect.DeepEqual(s, other) })
		})
		r.Samples, r.Groups = r.Samples+own.Samples, append(r.Groups, GroupReport{g.names[i], own})
	}
}

func (g groups) store(p *parts) {
	p.groups = make(map[string]*Model, len(g.names))
	for i, name := range g.names {
		p.groups[name] = g.models[i]
	}
}
