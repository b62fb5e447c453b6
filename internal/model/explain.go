package model

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/internal/model/estimator"
	"github.com/kernflow/kernflow/internal/model/transform"
	"github.com/kernflow/kernflow/internal/series"
	"github.com/kernflow/kernflow/numerics"
)

// explained is the layer that gives the reasons for a prediction: each column's effect, and the most similar samples.
//
// The effects are Shapley values, from some paths (Štrumbelj and Kononenko, 2014). A path goes from a typical sample to the query, and
// changes one column at a time. So whatever the model, the changes add up to the prediction less the mean one of those samples.
type explained struct {
	layer
	spec     *Spec
	encoding *transform.Encoding
	// estimator is the one in the layers inside.
	estimator estimator.Learner
	// stored has the samples of the fit, with their names. fitted makes cases and paths of them when it is first called.
	stored *codec.Batch
	fitted func() (explanation, error)
	// live has the samples that were learned since. If there are any, all has them after the fitted cases.
	live      sampleLog
	liveNames runs[string]
	all       *cases
	// learned counts them, with those that have left the window.
	learned int
}

// explanation is what the samples of a fit give.
type explanation struct {
	cases
	// starts has a row for each path, and orders the order in which it changes the causes.
	starts numerics.Matrix
	orders [][]int
}

// causes returns the columns that have an effect, and for each, the estimator's columns that come from it.
func (e explained) causes() (names []string, places [][]int) {
	sources := slices.Clone(e.spec.Near)
	for _, feature := range e.spec.Features {
		count := max(e.encoding.Width(feature), 1)
		if e.spec.Period(feature) > 0 {
			count++
		}
		sources = append(sources, slices.Repeat([]string{e.spec.SourceOf(feature)}, count)...)
	}
	at := map[string]int{}
	for j, source := range sources {
		if _, known := at[source]; !known {
			at[source], names, places = len(names), append(names, source), append(places, nil)
		}
		places[at[source]] = append(places[at[source]], j)
	}
	return names, places
}

// paths is how many a query takes. A plane needs only the one from the mean.
func (e explained) paths() int {
	const predictions, least, most = 128, 4, 16
	causes, _ := e.causes()
	if e.spec.Method == OLS {
		return 1
	}
	return min(max(predictions/len(causes), least), most) / 2 * 2
}

func newExplained(inner layer, p *parts) explained {
	e := explained{layer: inner, spec: &p.Spec, encoding: p.encoding, stored: p.cases}
	learner, _ := p.estimator.(estimator.Learner)
	e.estimator, e.fitted = learner, sync.OnceValues(func() (x explanation, err error) {
		set := NewSampleSet(*e.spec)
		if e.stored == nil || set.Add(e.stored) != nil || set.X.Rows == 0 {
			return x, errors.New("the stored cases are damaged")
		}
		var rows numerics.Matrix
		x.cases, rows, err = cases{index: learner.NewCases(), window: learner.Window()}.with(context.Background(), set, e.encoding)
		if n := e.spec.FittedCases; n > 0 && n < rows.Rows { // so that a model that was pulled explains as it did live
			rows.Rows, rows.Data = n, rows.Data[:n*rows.Cols]
		}
		if e.spec.Method == OLS {
			x.starts = meanRow(rows)
		} else {
			x.starts = typicalRows(rows, set.Y, min(e.paths(), rows.Rows))
		}
		causes, _ := e.causes()
		for random := rand.New(rand.NewPCG(1, 1)); len(x.orders) < x.starts.Rows; {
			order := random.Perm(len(causes))
			back := slices.Clone(order) // with its reverse, an order shares out any two columns' joint effect evenly
			slices.Reverse(back)
			x.orders = append(x.orders, order, back)
		}
		return x, err
	})
	return e
}

// current returns the fit's explanation, with the cases that were learned since.
func (e explained) current() (explanation, error) {
	x, err := e.fitted()
	if e.all != nil {
		x.cases = *e.all
	}
	return x, err
}

func meanRow(rows numerics.Matrix) numerics.Matrix {
	mean := numerics.Matrix{Rows: 1, Cols: rows.Cols, Data: make([]float64, rows.Cols)}
	for at, v := range rows.Data {
		mean.Data[at%rows.Cols] += v / float64(rows.Rows)
	}
	return mean
}

// Explaining returns the model with the samples that its explanations rest on, which come from [SampleSet.Cases]. It must have no groups.
func (m *Model) Explaining(cases *codec.Batch) *Model {
	return m.rebuilt(func(p *parts) { p.cases = cases })
}

// Cases returns the samples that the model's explanations rest on, or nil.
func (m *Model) Cases() *codec.Batch { return m.parts().cases }

func (e explained) results() column.Fields {
	fields := append(e.layer.results(), column.Named(column.Baseline)...)
	causes, _ := e.causes()
	for _, name := range causes {
		fields = append(fields, column.Field{Name: "effect_" + name, Role: column.Effect})
	}
	return append(fields, column.Named(column.Similar)...)
}

func (e explained) cost() time.Duration {
	causes, _ := e.causes()
	return e.layer.cost() + time.Duration(e.paths()*len(causes))*e.estimator.Cost()
}

func (e explained) answer(ctx context.Context, queries *codec.Batch) ([]codec.Column, error) {
	results, err := e.layer.answer(ctx, queries)
	if err != nil {
		return nil, err
	}
	x, err := e.current()
	if err != nil {
		return nil, err
	}
	rows, err := column.Gather(queries, slices.Concat(e.spec.Near, e.spec.Encoded(e.encoding)))
	if err != nil {
		return nil, err
	}
	predictions, _ := results[e.layer.results().Index(column.Prediction)].Floats()
	names := e.results().Names(column.Baseline, column.Effect)
	shares := numerics.Matrix{Rows: rows.Rows, Cols: len(names), Data: make([]float64, rows.Rows*len(names))}
	const mostCells = 1 << 20
	for from, step := 0, mostCells/(x.starts.Rows*len(names)*rows.Cols)+1; from < rows.Rows; from += step {
		if err := e.follow(ctx, x, rows, predictions, shares, from, min(from+step, rows.Rows)); err != nil {
			return nil, err
		}
	}
	similar, err := x.similar(ctx, rows)
	return slices.Concat(results, column.Split(shares, names), []codec.Column{similar}), err
}

// follow fills some rows of shares with the baseline and the effects.
func (e explained) follow(ctx context.Context, x explanation, queries numerics.Matrix, predictions []float64, shares numerics.Matrix, from, to int) error {
	_, places := e.causes()
	// The points are the starts, and then for each query, itself and those between on each path.
	points := numerics.Matrix{Cols: queries.Cols, Data: slices.Clone(x.starts.Data)}
	for i := from; i < to; i++ {
		points.Data = append(points.Data, queries.Row(i)...)
		for path := range x.starts.Rows {
			point := slices.Clone(x.starts.Row(path))
			for _, cause := range x.orders[path][:len(places)-1] {
				for _, j := range places[cause] {
					point[j] = queries.Row(i)[j]
				}
				points.Data = append(points.Data, point...)
			}
		}
	}
	points.Rows = len(points.Data) / points.Cols
	values, err := e.estimator.PredictRows(ctx, points)
	if err != nil {
		return err
	}
	starts, values := values[:x.starts.Rows], values[x.starts.Rows:]
	for i := from; i < to; i++ {
		end, effects, paths := values[0], shares.Row(i)[1:], 0.0
		for path, last := range starts {
			between := values[1+path*(len(places)-1):][:len(places)-1]
			if math.IsNaN(last) {
				continue
			}
			for step, cause := range x.orders[path] {
				next := end
				if step < len(between) && !math.IsNaN(between[step]) {
					next = between[step]
				} else if step < len(between) { // where no sample is in reach, the change waits for the next step
					next = last
				}
				effects[cause], last = effects[cause]+next-last, next
			}
			paths++
		}
		// Any bias is the same for all rows, and so belongs to the baseline.
		baseline := predictions[i]
		for k := range effects {
			if effects[k] /= paths; math.IsNaN(end) {
				effects[k] = end
			}
			baseline -= effects[k]
		}
		shares.Row(i)[0], values = baseline, values[1+len(starts)*(len(places)-1):]
	}
	return nil
}

func (e explained) learn(ctx context.Context, s samples) (_ layer, done update, err error) {
	if e.layer, done, err = e.layer.learn(ctx, s); err != nil {
		return nil, done, err
	}
	var first []int // a row whose label is corrected is a case already
	for i, replaces := range column.Floats(s.Batch, series.ReplacesColumn) {
		if replaces != 1 {
			first = append(first, i)
		}
	}
	rows, err := s.Take(first)
	if err == nil {
		err = e.add(ctx, rows)
	}
	return e, done, err
}

// add follows a change to the layers inside, and takes the samples as cases.
func (e *explained) add(ctx context.Context, rows *codec.Batch) error {
	var p parts
	e.layer.store(&p)
	e.estimator, _ = p.estimator.(estimator.Learner)
	x, err := e.current()
	if err != nil || rows == nil || e.spec.IsFrozen {
		return err
	}
	set := NewSampleSet(*e.spec)
	if err := set.Add(rows); err != nil {
		return err
	}
	for i, name := range set.names {
		if e.learned++; name == "" {
			set.names[i] = fmt.Sprint("live-", e.learned)
		}
	}
	all, _, err := x.with(ctx, set, e.encoding)
	limit := e.spec.holds(all.window)
	e.all, e.live, e.liveNames = &all, e.live.with(set, limit), e.liveNames.with(set.names, limit)
	return err
}

func (e explained) liveCases() (*codec.Batch, error) {
	rows, err := e.live.batch(e.spec)
	if err != nil || rows == nil {
		return nil, err
	}
	return withNames(rows, e.liveNames.all())
}

func (e explained) snapshot(s *state) error {
	rows, err := e.liveCases()
	if rows != nil {
		s.Cases, err = codec.Encode(rows)
		s.CaseCount = e.learned
	}
	return errors.Join(err, e.layer.snapshot(s))
}

func (e explained) restore(ctx context.Context, s state) (_ layer, err error) {
	rows := s.samples.Batch // without names, if the snapshot's model did not explain itself
	if e.layer, err = e.layer.restore(ctx, s); err == nil && s.Cases != nil {
		rows, err = codec.Decode(s.Cases)
	}
	if err == nil {
		err = e.add(ctx, rows)
	}
	e.learned = max(e.learned, s.CaseCount)
	return e, err
}

func (e explained) store(p *parts) {
	p.cases = e.stored
	if live, _ := e.liveCases(); live != nil { // batches of its own columns cannot fail
		p.cases, _ = column.Stack(column.Names(live.Columns()), e.stored, live)
		p.FittedCases = cmp.Or(p.FittedCases, e.stored.Rows())
	}
	e.layer.store(p)
}
