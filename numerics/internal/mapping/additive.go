package mapping

import (
	"math"

	"github.com/kernflow/kernflow/internal/compute/vec"
)

// ridges are tried for the first additive prediction, in rows' worth. Each takes one coordinate, so all are solved at once.
var ridges = weight{0.1, 1, 3, 10, 30, 100, 300, 1000, 10000}

// additives has a prediction for each ridge. Their intercepts are 0 without a family, as a local fit takes up any constant.
type additives struct {
	weights    []weight
	intercepts weight
}

// fitAdditive solves the ridge regressions of the target on the basis. For a family it repeats that, as Newton's method.
func (t *trainer) fitAdditive() additives {
	const mostRows, newtonSteps = 8192, 6
	rows, fit := t.train[:min(len(t.train), mostRows)], additives{weights: make([]weight, t.basis.weights)}
	points, w := make([]vec.Point, len(rows)), working{rows, make([]weight, len(rows)), make([]weight, len(rows))}
	for range newtonSteps {
		t.place(points, fit.weights, rows)
		for i, row := range rows {
			for k := range ridges {
				target, weight := t.loss.nearby(t.y[row], fit.intercepts[k]+points[i][k])
				w.targets[i][k], w.weights[i][k] = target, weight*t.weights[row]
			}
		}
		if t.solve(fit.weights, w); t.family == nil {
			break
		}
		w.residuals(t, points, fit.weights)
		fit.intercepts = w.mean(points)
	}
	return fit
}

// working is a least-squares problem for each ridge.
type working struct {
	rows             []int32
	targets, weights []weight
}

func (w working) residuals(t *trainer, points []vec.Point, solution []weight) {
	t.place(points, solution, w.rows)
	for i := range points {
		for k, target := range &w.targets[i] {
			points[i][k] = target - points[i][k]
		}
	}
}

func (w working) mean(points []vec.Point) (mean weight) {
	var total weight
	for i := range points {
		for k, weight := range &w.weights[i] {
			mean[k], total[k] = mean[k]+weight*points[i][k], total[k]+weight
		}
	}
	for k := range mean {
		mean[k] /= total[k] + 1e-30
	}
	return mean
}

// solve improves a solution by conjugate gradients.
func (t *trainer) solve(solution []weight, w working) {
	// Another round of iterations follows while the last took leastGain off the error, as it does where there is little noise.
	const round, mostRounds, leastGain = 20, 15, 0.1
	rows, n := w.rows, t.basis.weights
	points := make([]vec.Point, len(rows))
	// back centres and weighs the points, and takes them to the weights.
	back := func(dst []weight) {
		mean := w.mean(points)
		for i := range points {
			for k, weight := range &w.weights[i] {
				points[i][k] = weight * (points[i][k] - mean[k])
			}
		}
		clear(t.table)
		t.basis.places.Spread(points, t.table, rows)
		t.basis.contract(dst, t.table)
	}
	dot := func(a, b []weight) (sums weight) {
		for i := range a {
			for k := range sums {
				sums[k] += a[i][k] * b[i][k]
			}
		}
		return sums
	}
	residual, direction, product := make([]weight, n), make([]weight, n), make([]weight, n)
	w.residuals(t, points, solution)
	back(residual)
	for i := range residual {
		for k, ridge := range ridges {
			residual[i][k] -= ridge * solution[i][k]
		}
	}
	copy(direction, residual)
	squares := dot(residual, residual)
	for iteration, before := 0, math.Inf(1); iteration < round*mostRounds; iteration++ {
		if iteration%round == 0 {
			left, _ := t.losses(additives{weights: solution}, rows)
			if !(left[0] < (1-leastGain)*before) || t.family != nil && iteration > 0 {
				break
			}
			before = left[0]
		}
		t.place(points, direction, rows)
		back(product)
		for i := range product {
			for k, ridge := range ridges {
				product[i][k] += ridge * direction[i][k]
			}
		}
		curvature := dot(direction, product)
		for k := range ridges {
			if !(curvature[k] > 1e-12) {
				continue
			}
			step, next := squares[k]/curvature[k], float32(0)
			for i := range solution {
				solution[i][k] += step * direction[i][k]
				residual[i][k] -= step * product[i][k]
				next += residual[i][k] * residual[i][k]
			}
			for i := range direction {
				direction[i][k] = residual[i][k] + next/squares[k]*direction[i][k]
			}
			squares[k] = next
		}
	}
}

// losses returns that of each additive prediction on some rows, and their total weight. Without a family, it is the squared error about its mean.
func (t *trainer) losses(solutions additives, rows []int32) (squares Point, total float64) {
	var sums Point
	points := make([]vec.Point, len(rows))
	t.place(points, solutions.weights, rows)
	for i, row := range rows {
		w := float64(t.weights[row])
		total += w
		for k := range sums {
			if t.family != nil {
				loss, _ := t.loss.at(t.y[row], solutions.intercepts[k]+points[i][k])
				squares[k] += w * float64(loss)
				continue
			}
			e := float64(t.y[row] - points[i][k])
			sums[k], squares[k] = sums[k]+w*e, squares[k]+w*e*e
		}
	}
	for k, sum := range sums {
		squares[k] = max(squares[k]-sum*sum/math.Max(total, 1e-300), 0)
	}
	return squares, total
}
