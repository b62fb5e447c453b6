package mapping

import (
	"cmp"
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/kernflow/kernflow/internal/compute/parallel"
	"github.com/kernflow/kernflow/numerics/internal/data"
)

// Table is what maps are learned from. Its features must be scaled.
type Table struct {
	data.Samples
	// Categories marks the features whose values only name levels. It may be shorter than a row.
	Categories []bool
	// Groups has a number below 2²⁴ for each row. Rows of one group would give each other away, and are never each other's peers.
	Groups []int
	// Smooth asks for curves with few bends, whose slopes mean something.
	Smooth bool
	// Variance is the mean one that the rows are to have along an axis.
	Variance float64
	// Family, if set, makes the additive prediction one on the scale of its link, and the training one on its loss.
	Family data.Family
}

// Fold has the rows that one map is trained on, and any others that tell when to stop.
type Fold struct{ Train, Test []int }

const (
	// A curve has piecesRate·√rows straight pieces, within these bounds.
	piecesRate, leastPieces, mostPieces, smoothPieces = 0.3, 3, 48, 12
	// Training takes a step for each rowsPerStep, within these bounds, unless the held-out loss stops it.
	rowsPerStep, shortest, longest = 6, 300, 1000
	// It also stops if it has not gained leastGain on the additive prediction after patience steps, as on a table that is mostly noise.
	patience, leastGain = 160, 0.02
)

// problem is what the trainers share.
type problem struct {
	basis *basis
	loss  loss
	// y has the targets, without a family in units of their deviation, and the weights have the mean 1.
	y, weights, groups []float32
	unit, variance     float64
	mostSteps          int
	// family is nil without one.
	family *deviance
}

func newProblem(table Table) *problem {
	n := table.X.Rows
	pieces := int(min(max(piecesRate*math.Sqrt(float64(n)), leastPieces), mostPieces))
	if table.Smooth {
		pieces = min(pieces, smoothPieces)
	}
	p := &problem{basis: newBasis(table.X, table.Categories, pieces), loss: squaredError{}, variance: table.Variance, mostSteps: min(max(n/rowsPerStep, shortest), longest)}
	mean, deviation := stat.PopMeanStdDev(table.Y, table.Weights)
	meanWeight := 1.0
	if table.Weights != nil {
		meanWeight = stat.Mean(table.Weights, nil)
	}
	if p.unit = deviation; !(deviation > 0 && deviation < math.MaxFloat64) {
		return nil
	}
	if f := table.Family; f != "" {
		usual := f.Link(mean, float64(n))
		p.family, p.unit = &deviance{f, usual, f.Variance(usual)}, 1
		p.loss = p.family
	}
	for i, y := range table.Y {
		if p.family == nil { // only a row of next to no weight can lie further out than the limit
			y = min(max((y-mean)/deviation, -1e6), 1e6)
		}
		p.y = append(p.y, float32(y))
		p.weights, p.groups = append(p.weights, float32(table.Weight(i)/meanWeight)), append(p.groups, float32(table.Groups[i]))
	}
	return p
}

// Training is the outcome of cross-validation: a map for each fold, and how to train more.
type Training struct {
	// Judged has each fold's map, which has not seen its test rows.
	Judged []*Map

	*problem
	ridge, steps int
}

// Learn trains a map for each fold, side by side, and stops all where their held-out loss is least. It returns nil if the
// target is constant or ctx ends. The maps depend only on the arguments and the set of vector kernels.
func Learn(ctx context.Context, table Table, folds []Fold) *Training {
	p := newProblem(table)
	if p == nil {
		return nil
	}
	r, team := &Training{problem: p}, make(team, len(folds))
	solutions, spreads := make([]additives, len(folds)), make([]Point, len(folds))
	for i, fold := range folds {
		team[i] = p.newTrainer(fold, i)
	}
	if !team.each(ctx, func(i int, t *trainer) {
		solutions[i] = t.fitAdditive()
		spreads[i], _ = t.losses(solutions[i], t.test)
	}) {
		return nil
	}
	for i := range spreads[1:] {
		spreads[0].add(1, &spreads[i+1])
	}
	r.ridge = floats.MinIdx(spreads[0][:])
	for i, t := range team {
		t.start(solutions[i], r.ridge)
	}
	best, losses, least, done := make([][]weight, len(folds)), make([]float64, len(folds)), math.Inf(1), 0
	for first := 0.0; done < p.mostSteps && done <= r.steps+min(r.steps/2+30, 150); {
		done = min(done+min(max(done/3, 10), 100), p.mostSteps)
		if !team.each(ctx, func(i int, t *trainer) {
			t.stepTo(ctx, done)
			losses[i] = t.heldOutLoss()
		}) {
			return nil
		}
		// A later map that is as good is the better one among more peers.
		if loss := floats.Sum(losses); loss < 1.01*least || r.steps == 0 {
			least, r.steps = min(least, loss), done
			for i, t := range team {
				best[i] = slices.Clone(t.average)
			}
		}
		if first = cmp.Or(first, least); done >= patience && least > (1-leastGain)*first {
			break
		}
	}
	for i, t := range team {
		r.Judged = append(r.Judged, t.result(best[i]))
	}
	return r
}

// Again trains count maps on the given rows, for as long as the folds found best. It returns nil if ctx ends.
func (r *Training) Again(ctx context.Context, rows []int, count int) []*Map {
	team, maps := make(team, count), make([]*Map, count)
	for i := range team {
		team[i] = r.newTrainer(Fold{Train: rows}, i)
	}
	additive := team[0].fitAdditive()
	if !team.each(ctx, func(i int, t *trainer) {
		t.start(additive, r.ridge)
		t.stepTo(ctx, r.steps)
		maps[i] = t.result(t.average)
	}) {
		return nil
	}
	return maps
}

// team is trainers that work side by side. Each keeps to one core, so the number of cores changes no result.
type team []*trainer

func (all team) each(ctx context.Context, work func(i int, t *trainer)) (finished bool) {
	return parallel.For(ctx, len(all), 1, func(i, _ int) { work(i, all[i]) }) == nil
}
