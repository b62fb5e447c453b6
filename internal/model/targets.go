package model

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/base/words"
	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/internal/model/estimator"
	"github.com/kernflow/kernflow/internal/series"
	"github.com/kernflow/kernflow/numerics"
)

// targets is the layer that has a whole model for each of several targets. Each has its own samples, and its name before its results.
type targets []*Model

// Together makes one model of those of several targets, which were fitted with the same settings on the same table.
func Together(models []*Model) *Model {
	spec, joins, isSeries := models[0].Spec, make([]series.Config, len(models)), false
	spec.Features, spec.Categories, spec.Family, spec.Sources, spec.LeftOut = nil, nil, "", nil, nil
	spec.FrozenRMSE, spec.LiveSamples = 0, 0
	for i, m := range models {
		joins[i], isSeries = m.JoinConfig(), isSeries || m.Series != nil
		spec.Features, spec.Categories, spec.Rules = column.Union(spec.Features, m.Features), column.Union(spec.Categories, m.Categories), spec.Rules.With(m.Rules)
		if spec.Targets, spec.Refits = append(spec.Targets, m.Target), max(spec.Refits, m.Refits); m.hasBias() {
			spec.Correction = m.Correction
		}
	}
	if join := series.Together(joins); isSeries {
		spec.Series, spec.Features, spec.Categories = &join, slices.Concat(join.Features, join.Derived()), join.AllCategories()
	}
	return newModel(parts{Spec: spec, targets: models})
}

// AllTargets returns the Targets, or else the one or none that there is.
func (s Spec) AllTargets() []string {
	return series.Config{Target: s.Target, Targets: s.Targets}.AllTargets()
}

// ByTarget returns the model of each target. For one or none, that is the model itself.
func (m *Model) ByTarget() []*Model {
	if all, ok := m.layers.(targets); ok {
		return slices.Clone(all)
	}
	return []*Model{m}
}

// results start with the worst of the targets' statuses.
func (all targets) results() column.Fields {
	fields := column.Named(column.Status)
	for _, m := range all {
		for _, f := range m.layers.results() {
			fields = append(fields, column.Field{Name: m.Target + "_" + f.Name, Role: f.Role, Of: m.Target})
		}
	}
	return fields
}

func (all targets) answer(ctx context.Context, queries *codec.Batch) ([]codec.Column, error) {
	results, worst := make([]codec.Column, 1), make([]numerics.Status, queries.Rows())
	var names []string
	for status := range numerics.ImputedExtrapolated + 1 {
		names = append(names, status.String())
	}
	for _, m := range all {
		own, err := m.layers.answer(ctx, queries)
		if err != nil {
			return nil, err
		}
		numbers, texts := column.Number(own[m.layers.results().Index(column.Status)], column.LabelAt)
		for i, number := range numbers {
			worst[i] = worse(worst[i], numerics.Status(slices.Index(names, texts[number])))
		}
		for _, c := range own {
			results = append(results, c.Renamed(m.Target+"_"+c.Name()))
		}
	}
	results[0] = codec.Words(string(column.Status), names, worst)
	return results, nil
}

// worse puts a missing answer before any doubt about one.
func worse(a, b numerics.Status) numerics.Status {
	order := []numerics.Status{numerics.OK, numerics.Imputed, numerics.UnseenLevel, numerics.RankDeficient, numerics.Extrapolated, numerics.ImputedExtrapolated, numerics.NoSupport, numerics.UnknownGroup, numerics.InvalidInput}
	if slices.Index(order, b) > slices.Index(order, a) {
		return b
	}
	return a
}

func (all targets) learns() bool { return all[0].Learns() }

func (all targets) learn(ctx context.Context, s samples) (layer, update, error) {
	all = slices.Clone(all)
	var taught []*Model
	var warnings []string
	most := 0
	for i, m := range all {
		if _, has := s.Column(m.Target); !has {
			continue
		}
		own, err := series.SamplesOf(s.Batch, m.Target)
		if err != nil {
			return nil, update{}, err
		}
		next, rows, err := m.Learn(ctx, own)
		if err != nil {
			return nil, update{}, fmt.Errorf("%s: %w", m.Target, err)
		} else if next.Warning() != "" {
			warnings = append(warnings, next.Warning())
		}
		all[i], taught, most = next, append(taught, next), max(most, rows)
	}
	if taught == nil {
		return nil, update{}, column.Missing(all[0].Target)
	}
	return all, update{most, words.SomeOf(warnings), func(ctx context.Context, n int) (scores []Score, err error) {
		for _, m := range taught {
			own, err := m.Scores(ctx, n)
			if err != nil {
				return nil, err
			}
			for _, score := range own {
				score.Target = m.Target
				scores = append(scores, score)
			}
		}
		return scores, nil
	}}, nil
}

// targetState is the snapshot of one target's model.
type targetState struct {
	Target   string
	Snapshot []byte
}

func (s state) snapshotOf(target string) []byte {
	if at := slices.IndexFunc(s.Targets, func(own targetState) bool { return own.Target == target }); at >= 0 {
		return s.Targets[at].Snapshot
	}
	return nil
}

func (all targets) snapshot(s *state) error {
	for _, m := range all {
		own, err := m.Snapshot()
		if err != nil {
			return err
		} else if own != nil {
			s.Targets = append(s.Targets, targetState{m.Target, own})
		}
	}
	return nil
}

func (all targets) restore(ctx context.Context, s state) (_ layer, err error) {
	all = slices.Clone(all)
	for i := 0; i < len(all) && err == nil; i++ {
		all[i], err = all[i].Restore(ctx, s.snapshotOf(all[i].Target))
	}
	return all, err
}

// restoreEach is Restore for several targets. The snapshot may be that of a model with just one of them.
func (m *Model) restoreEach(ctx context.Context, from snapshot, stored []byte) (*Model, error) {
	if from.State.Targets == nil {
		from.State = state{Targets: []targetState{{from.Target, stored}}}
	}
	stack, err := m.stack().restore(ctx, from.State)
	if err != nil {
		return nil, err
	}
	return m.after(stack, update{}), nil
}

func (all targets) cost() (sum time.Duration) {
	for _, m := range all {
		sum += m.Cost()
	}
	return sum
}

func (all targets) describe(r *Report) {
	for _, m := range all {
		own := m.Report()
		r.Samples, r.Window, r.learnedRows = max(r.Samples, own.Samples), max(r.Window, own.Window), r.learnedRows+own.learnedRows
		r.Settings, r.ByTarget = estimator.Settings{}, append(r.ByTarget, own)
	}
}

func (all targets) store(p *parts) { p.targets = slices.Clone(all) }

// groupNames returns those that any target has a model for.
func (all targets) groupNames() []string {
	names := map[string]bool{}
	for _, m := range all {
		maps.Copy(names, column.NameSet(m.GroupNames()))
	}
	return slices.Sorted(maps.Keys(names))
}

// marshal appends each target's model file, after its length.
func (all targets) marshal(state []byte) ([]byte, error) {
	for _, m := range all {
		file, err := m.Encode()
		if err != nil {
			return nil, err
		}
		state = appendPart(state, file)
	}
	return state, nil
}

func unmarshalTargets(names []string, state []byte) (all targets, err error) {
	for _, name := range names {
		m, err := decode(cutPart(&state), inTarget)
		if err != nil {
			return nil, fmt.Errorf("its target %.60q %w", name, err)
		} else if m.Target != name {
			return nil, errors.New("its targets are not consistent")
		}
		all = append(all, m)
	}
	if len(all) < 2 {
		return nil, errors.New("it has too few targets")
	}
	return all, nil
}
