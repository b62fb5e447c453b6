package mapping

import (
	"math"

	"github.com/kernflow/kernflow/internal/compute/vec"
)

// ridges are tried for the first additive prediction, in rows' worth. Each takes one coordinate, so all are solved at once.
var ridges = weight{0.1, 1, 3, 10, 30, 100, 300, 1000, 10000}

// fitAdditive solves the ridge regressions of the target on the basis, by conjugate gradients.
func (t *trainer) fitAdditive() []weight {
	// Another round of iterations follows while the last took leastGain off the error, as it does where there is little noise.
	const round, mostRounds, leastGain, mostRows = 20, 15, 0.1, 8192
	rows, n := t.train[:min(len(t.train), mostRows)], t.basis.weights
	points := make([]vec.Point, len(rows))
	// back centres and weighs the points, and takes them to the weights.
	back := func(dst []weight) {
		var mean weight
		total := float32(1e-30)
		for i, row := range rows {
			w := t.weights[row]
			total += w
			for k := range mean {
				mean[k] += w * points[i][k]
			}
		}
		for k := range mean {
			mean[k] /= total
		}
		for i, row := range rows {
			w := t.weights[row]
			for k := range mean {
				points[i][k] = w * (points[i][k] - mean[k])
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
	for i, row := range rows {
		for k := range ridges {
			points[i][k] = t.y[row]
		}
	}
	solution, residual, direction, product := make([]weight, n), make([]weight, n), make([]weight, n), make([]weight, n)
	back(residual)
	copy(direction, residual)
	squares := dot(residual, residual)
	for iteration, before := 0, math.Inf(1); iteration < round*mostRounds; iteration++ {
		if iteration%round == 0 {
			left, _ := t.spreads(solution, rows)
			if !(left[0] < (1-leastGain)*before) {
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
	return solution
}

// spreads returns the variance of each additive prediction's errors on some rows, times their total weight, and that weight.
func (t *trainer) spreads(solutions []weight, rows []int32) (squares Point, total float64) {
	var sums Point
	points := make([]vec.Point, len(rows))
	t.place(points, solutions, rows)
	for i, row := range rows {
		w := float64(t.weights[row])
		total += w
		for k := range sums {
			e := float64(t.y[row] - points[i][k])
			sums[k], squares[k] = sums[k]+w*e, squares[k]+w*e*e
		}
	}
	for k, sum := range sums {
		squares[k] = max(squares[k]-sum*sum/math.Max(total, 1e-300), 0)
	}
	return squares, total
}
