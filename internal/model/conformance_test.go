package model

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/internal/model/drift"
	"github.com/kernflow/kernflow/numerics"
)

// features says which layers a stack has.
type features struct{ lwlr, window, rules, encoding, groups, correction, guard, frozen, when, periodic, explain, counts, targets bool }

func (f features) String() string {
	var names []string
	for field, value := range reflect.ValueOf(f).Fields() {
		if value.Bool() {
			names = append(names, field.Name)
		}
	}
	return cmp.Or(strings.Join(names, "+"), "plain")
}

// everyStack returns each combination of layers. The estimators take turns.
func everyStack() (all []features) {
	for bits := range 1 << 6 {
		has := func(bit int) bool { return bits>>bit&1 == 1 }
		all = append(all, features{bits%3 == 0, bits%5 < 2, has(0), has(1), has(2), has(3), has(4), has(5), bits%7 < 3, bits%11 < 4, bits%13 < 5, bits%9 == 3, bits%17 < 4})
	}
	return all
}

// plantRows has a category c, a group g, y a little off the plane, and a count z.
func plantRows(seed uint64, n int) *codec.Batch {
	rows := with(curvedRows(seed, n), "g", func(i int) float64 { return float64(i % 2) })
	y := column.Floats(rows, "y")
	rows = with(rows, "z", func(i int) float64 { return math.Round(y[i] * y[i]) })
	return withText(rows, "c", func(i int) string { return []string{"u", "v", "w"}[i%3] })
}

func (f features) fit(t *testing.T) *Model {
	m := f.fitOne(t, map[bool]string{false: "y", true: "z"}[f.counts])
	if f.targets {
		m = Together([]*Model{m, f.fitOne(t, map[bool]string{false: "z", true: "y"}[f.counts])})
	}
	if f.frozen {
		m = m.Frozen()
	}
	return m
}

func (f features) fitOne(t *testing.T, target string) *Model {
	spec := Spec{Method: OLS, Features: []string{"a", "b"}, Target: target, Interval: 0.9, Band: 0.9, Keep: KeepNone, Explain: f.explain}
	if f.periodic {
		spec.Periodic, spec.Slopes = map[string]float64{"a": 3}, true
	}
	if f.counts && target == "z" {
		spec.Family = numerics.Poisson
	}
	if f.lwlr {
		spec.Method = LWLR
	}
	if f.when {
		spec.When = target + " < 1e6 && (b < 0.3 || b > 0.4)"
	}
	if f.rules {
		spec.Rules.Missing = []string{"-999"}
	}
	if f.encoding {
		spec.Features, spec.Categories, spec.Impute = []string{"a", "b", "c"}, []string{"c"}, true
	}
	if f.correction {
		spec.Correction = &drift.Correction{Share: 0.6, Rate: 0.2, Delay: 4}
	}
	one := func(seed uint64) *Model {
		history := plantRows(seed, 40)
		m := regression(t, spec, history, map[bool]int{true: 30}[f.window])
		if f.guard {
			m = m.Guarding(column.Floats(history, target))
		}
		if set := NewSampleSet(spec); f.explain && set.Add(history) == nil {
			m = m.Explaining(must(set.Cases(0, set.X.Rows)))
		}
		return m
	}
	m := one(1)
	if f.groups {
		m = grouped(m, one(2))
	}
	return m
}

// liveRows has wild labels, gaps and, for a stack with rules, codes.
func (f features) liveRows(random *rand.Rand, n int) *codec.Batch {
	rows := plantRows(random.Uint64(), n)
	y, a := column.Floats(rows, "y"), column.Floats(rows, "a")
	rows = with(rows, "y", func(i int) float64 { return y[i] + map[int]float64{0: 500, 1: 3, 2: math.NaN()}[random.IntN(12)] })
	rows = with(rows, "a", func(i int) float64 {
		if i%17 == 0 {
			return map[bool]float64{true: -999, false: math.NaN()}[f.rules]
		}
		return a[i]
	})
	if !f.guard && random.IntN(2) == 0 { // as from a series
		return numbered(rows, 0, 9)
	}
	return rows
}

func allAnswers(t *testing.T, m *Model, queries *codec.Batch) (all []float64) {
	t.Helper()
	answered := must(m.Answer(t.Context(), queries))
	for _, field := range m.Results() {
		if field.Role == column.Similar {
			for _, names := range (column.Rows{Batch: answered, Fields: column.Fields{field}}).Labels(field.Role) {
				all = append(all, float64(crc32.ChecksumIEEE([]byte(names))))
			}
		} else if field.Role != column.Status {
			all = append(all, column.Floats(answered, field.Name)...)
		}
	}
	return all
}

// conformAnswers checks the part of the contract that every model has.
func conformAnswers(t *testing.T, m *Model, queries *codec.Batch) {
	t.Helper()
	for _, rows := range []*codec.Batch{queries, queries.Slice(0, 0)} {
		results := must(m.stack().answer(t.Context(), rows))
		if !slices.Equal(column.Names(results), m.Results().Names()) || batch(results...).Rows() != rows.Rows() {
			t.Fatalf("%d queries got %d rows of %v, want %v", rows.Rows(), batch(results...).Rows(), column.Names(results), m.Results())
		}
	}
	loaded := reloaded(m)
	wantClose(t, allAnswers(t, loaded, queries), allAnswers(t, m, queries), 1e-6)
	if !slices.Equal(layersOf(loaded.stack()), layersOf(m.stack())) || loaded.Report().Samples != m.Report().Samples || loaded.Learns() != m.Learns() {
		t.Errorf("the file of %v gives %v", layersOf(m.stack()), layersOf(loaded.stack()))
	}
}

// layersOf names a stack's layers, from the outside in.
func layersOf(l layer) []string {
	names := []string{fmt.Sprintf("%T", l)}
	if g, ok := l.(groups); ok {
		return append(names, layersOf(g.models[0].layers)...)
	} else if all, ok := l.(targets); ok {
		return append(names, layersOf(all[0].layers)...)
	}
	for v := reflect.ValueOf(l); v.Kind() == reflect.Struct && v.Type().Field(0).Anonymous; {
		if v = v.Field(0); v.Kind() == reflect.Interface {
			v = v.Elem()
		}
		names = append(names, v.Type().String())
	}
	return names
}

func TestEveryStackKeepsTheContract(t *testing.T) {
	for seed, f := range everyStack() {
		t.Run(f.String(), func(t *testing.T) {
			random := rand.New(rand.NewPCG(uint64(seed), 3))
			fitted, queries, rows := f.fit(t), f.liveRows(random, 20), f.liveRows(random, 240)
			conformAnswers(t, fitted, queries)
			if stored := must(fitted.Snapshot()); stored != nil {
				t.Errorf("a model that has learned nothing has a snapshot of %d bytes", len(stored))
			}

			// One model sees every batch. The other often starts again from its file and a snapshot.
			before, loaded := allAnswers(t, fitted, queries), reloaded(fitted)
			steady, restarted := fitted, loaded
			for from := 0; from < rows.Rows(); {
				to := min(from+1+random.IntN(40), rows.Rows())
				steady, restarted = taught(t, steady, rows.Slice(from, to)), taught(t, restarted, rows.Slice(from, to))
				if from = to; random.IntN(2) == 0 {
					restarted = must(loaded.Restore(t.Context(), must(restarted.Snapshot())))
				}
			}
			after := allAnswers(t, steady, queries)
			wantClose(t, allAnswers(t, restarted, queries), after, 1e-6)
			wantClose(t, allAnswers(t, taught(t, fitted, rows), queries), after, 1e-6) // the size of the batches does not matter
			wantClose(t, allAnswers(t, fitted, queries), before, 0)
			conformAnswers(t, steady, queries)

			if changed := after[1] != before[1]; changed != (!f.frozen || f.correction) {
				t.Errorf("samples moved an answer from %v to %v", before[1], after[1])
			}
			if restarted.LearnedRows() != steady.LearnedRows() {
				t.Errorf("%d samples are restored, want %d", restarted.LearnedRows(), steady.LearnedRows())
			}
			for _, m := range []*Model{steady, must(loaded.Restore(t.Context(), must(steady.Snapshot())))} {
				if got, want := layersOf(m.stack()), layersOf(fitted.stack()); !slices.Equal(got, want) {
					t.Errorf("the layers have become %v, want %v", got, want)
				}
			}
		})
	}
}

func TestEveryMethodKeepsTheContract(t *testing.T) {
	for _, m := range everyKind(t) {
		for _, m := range []*Model{m, grouped(m, m), m.Frozen()} {
			conformAnswers(t, m, plantRows(5, 10))
			if _, _, err := m.Learn(t.Context(), with(plantRows(6, 10), "w", func(int) float64 { return 1 })); (err == nil) != m.Learns() {
				t.Errorf("%v: Learns is %v, and Learn gives %v", layersOf(m.stack()), m.Learns(), err)
			}
		}
	}
}
