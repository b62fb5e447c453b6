package fit

import (
	"cmp"
	"context"
	"errors"
	"math"

	"gonum.org/v1/gonum/stat"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/base/feedback"
	"github.com/kernflow/kernflow/internal/model"
	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/numerics"
)

// A refitted model takes over the live samples at its push, like any other, so that none is lost and a rollback has them too.
// Its file must therefore not count them as well. Either it has only the history's part of its window,
// or its window is so short that the live samples push all of the file's out.

const (
	// LeastLive is how many live samples a refit needs: a third each to fit, to choose the window, and to prove the outcome.
	LeastLive = 3 * leastProof
	// The proof takes a fifth of them, within these bounds.
	leastProof, mostProof = 20, 200
	shortestWindow        = 20
	// A model is better if its squared error is at most this share of the other's, and its gain is so many standard errors.
	betterShare, betterBy = 0.94, 2
)

// Refitted is the outcome of a refit.
type Refitted struct {
	// Model is nil unless it proved better.
	Model *model.Model
	// Before and After are the RMSE of the present model and of the new one, on the newest Labels. Those are 0 if there are too few.
	Before, After float64
	Labels        int
}

// Refit fits a regression's recipe again on the samples that it holds. pushed is the model of its file, and live the same with what it has learned.
// It keeps the features and lags, and unless the recipe has a window, chooses one. Each group has its own proof, and changes only if it passes.
func Refit(ctx context.Context, pushed, live *model.Model) (r Refitted, err error) {
	if !pushed.Learns() || pushed.IsFrozen {
		return r, errors.New("it takes no live labels to be fitted on")
	}
	if pushed.Targets != nil {
		return refitEach(ctx, pushed.ByTarget(), live.ByTarget())
	}
	c, err := refitConfig(pushed)
	if err != nil {
		return r, err
	}
	names, models := pushed.GroupNames(), map[string]*model.Model{}
	if pushed.By == "" {
		names = []string{""}
	}
	var before, tried, chosen []float64
	better := false
	for _, name := range names {
		models[name] = cmp.Or(pushed.Group(name), pushed)
		p, err := c.prove(ctx, models[name], cmp.Or(live.Group(name), live))
		if err != nil {
			return r, err
		}
		if before, tried = append(before, p.before...), append(tried, p.after...); p.isBetter() {
			models[name], better, chosen = p.model, true, append(chosen, p.after...)
		} else {
			chosen = append(chosen, p.before...)
		}
	}
	if r = (Refitted{Before: rmse(before), After: rmse(tried), Labels: len(before)}); !better {
		return r, nil
	}
	if r.Model, r.After = models[""], rmse(chosen); pushed.By != "" {
		spec := pushed.Spec
		spec.Refits, spec.LiveSamples, spec.FrozenRMSE = spec.Refits+1, 0, 0
		r.Model = model.Grouped(spec, models).Promising(r.After)
	}
	return r, nil
}

func refitConfig(m *model.Model) (c Config, err error) {
	if m.Recipe == nil {
		return c, errors.New("its file does not have the settings that it was fitted with; fit it once more, and push that")
	}
	settings, err := m.Recipe.With(map[string]any{"samples": "-"})
	if err == nil {
		c, err = Plan(settings)
	}
	if c.Join = m.JoinConfig(); c.followsErrors() {
		c.Tune.Validation = cmp.Or(c.Tune.Validation, numerics.Forward)
	}
	return c, err
}

// proof has two models' errors on the same labels. after is the new model's.
type proof struct {
	model         *model.Model
	before, after []float64
}

// isBetter wants a lower error, and a gain from row to row that is more than chance.
func (p proof) isBetter() bool {
	var gains []float64
	var before, after float64
	usual := math.Pow(rmse(p.after), 2)
	for i, miss := range p.before {
		if !math.IsNaN(miss) { // to leave a row unanswered that had an answer makes the sums NaN
			was, is := miss*miss, p.after[i]*p.after[i]
			// A gain is bounded, or a few wild errors of the old model would make all others look like chance.
			gains, before, after = append(gains, (was-is)/cmp.Or(was+is+usual, 1)), before+was, after+is
		}
	}
	if len(gains) < leastProof {
		return false
	}
	// Errors that follow each other are alike, so they prove less than their number says.
	mean, deviation := stat.MeanStdDev(gains, nil)
	alike := min(max(stat.Correlation(gains[1:], gains[:len(gains)-1], nil), 0), 0.8)
	standardError := deviation * math.Sqrt((1+alike)/(1-alike)/float64(len(gains)))
	return after < betterShare*before && !(mean <= betterBy*standardError)
}

// rmse passes over the rows without an answer.
func rmse(errs []float64) float64 {
	var squares, n float64
	for _, e := range errs {
		if !math.IsNaN(e) {
			squares, n = squares+e*e, n+1
		}
	}
	return math.Sqrt(squares / max(n, 1))
}

// refit is one group's, up to some of its live samples.
type refit struct {
	Config
	old *model.Model
	// history is nil if it does not lead up to the live samples.
	history, live *codec.Batch
}

// prove returns the zero proof for a model with too few live samples.
func (c Config) prove(ctx context.Context, pushed, live *model.Model) (p proof, err error) {
	r := refit{Config: c, old: pushed, history: pushed.History()}
	if r.live, err = live.Live(); err != nil || r.live == nil || r.live.Rows() < LeastLive {
		return p, err
	}
	n, window := r.live.Rows(), pushed.Report().Window
	r.Spec, r.LWLR.Family, r.familyKnown = pushed.Spec, pushed.Family, true
	r.Refits, r.LiveSamples, r.FrozenRMSE, r.Correction = r.Refits+1, 0, 0, nil
	if r.Holds != model.HoldsAll { // a short window is not to cost the next refit, or a rollback, their samples
		r.Holds = cmp.Or(max(window, r.Holds), model.HoldsAll)
	}
	if n >= pushed.MostHeld() || r.Holds != model.HoldsAll && n >= r.Holds {
		r.history = nil
	}
	step := min(max(n/5, leastProof), mostProof)
	if window, err = r.chooseWindow(ctx, n-2*step, n-step); err != nil {
		return p, err
	} else if p.model, p.after, err = r.try(ctx, window, n-step, n); err != nil {
		return p, err
	}
	p.model = p.model.Promising(rmse(p.after))
	p.before, err = pushed.Rehearse(ctx, r.live.Slice(0, n-step), r.live.Slice(n-step, n))
	return p, err
}

// chooseWindow tries ever shorter ones on the live samples between two places. 0 stands for all.
func (r refit) chooseWindow(ctx context.Context, from, to int) (best int, err error) {
	if r.OLS.Window > 0 {
		return r.OLS.Window, nil
	}
	all, least := from, math.Inf(1)
	if r.history != nil {
		all += r.history.Rows()
	}
	all = min(all, r.MostHeld())
	for window, next := 0, all/2; ; window, next = next, next/2 {
		// A window may be too short for the recipe.
		if _, errs, failed := r.try(ctx, window, from, to); failed != nil {
			err = cmp.Or(err, failed)
		} else if squared := math.Pow(rmse(errs), 2); squared < worthwhile*least {
			best, least = window, squared
		}
		if next < shortestWindow || ctx.Err() != nil {
			break
		}
	}
	if !math.IsInf(least, 0) {
		err = nil
	}
	return best, cmp.Or(ctx.Err(), err)
}

// try fits a model on the samples before a live one, and returns its errors from there on.
func (r refit) try(ctx context.Context, window, from, to int) (*model.Model, []float64, error) {
	c, earlier := r.Config, r.live.Slice(0, from)
	rows, older := earlier, 0
	if r.history != nil {
		older = min(r.history.Rows(), cmp.Or(window, math.MaxInt32)-from)
	}
	switch {
	case older < shortestWindow:
		window = min(cmp.Or(window, r.MostHeld()), r.live.Rows())
		rows = earlier.Slice(max(from-min(window, r.MostHeld()), 0), from)
	case c.Method == model.OLS: // it has nothing to choose
		rows = r.history.Slice(r.history.Rows()-older, r.history.Rows())
	default:
		var err error
		if rows, err = column.Stack(c.SampleColumns(), r.history.Slice(r.history.Rows()-older, r.history.Rows()), earlier); err != nil {
			return nil, nil, err
		}
		c.pending = from
	}
	c.LWLR.Window, c.OLS.Window = window, window
	fitted, err := fitRows(ctx, c, Data{Rows: InMemory(rows)}, feedback.Discard)
	if err != nil {
		return nil, nil, err
	}
	m := fitted.WithCorrection(r.old.Correction).WithHistory(r.old.History())
	if c.Explain { // the history has no names
		m = m.Explaining(r.old.Cases())
	}
	if !c.Join.Ordered() {
		m = m.Guarding(append(column.Floats(rows, c.Target)[:rows.Rows():rows.Rows()], column.Floats(r.live, c.Target)...))
	}
	errs, err := m.Rehearse(ctx, earlier, r.live.Slice(from, to))
	return m, errs, err
}
