package lsq

import (
	"context"
	"math"
	"slices"

	"github.com/kernflow/kernflow/internal/compute/vec"
	"github.com/kernflow/kernflow/numerics/internal/data"
)

// PLS is a regression by partial least squares.
type PLS struct {
	// Directions has a row for each component. The samples' scores along them are uncorrelated, with variance 1.
	Directions data.Matrix
	// means and slopes are each score's mean, and its effect on the target.
	means, slopes []float64
	targetMean    float64
}

// FitPLS finds up to limit components, and fewer if they leave nothing to explain.
func FitPLS(ctx context.Context, s data.Samples, limit int) *PLS {
	n, p := s.X.Rows, &PLS{Directions: data.Matrix{Cols: s.X.Cols}}
	weights, weighted, total := make([]float64, n), make([]float64, n), 0.0
	for i := range n {
		weights[i], total = s.Weight(i), total+s.Weight(i)
	}
	vec.Affine(weights, 1/total, 0)
	covariance := func(a, b []float64) float64 {
		vec.Product(weighted, weights, a)
		return vec.Dot(weighted, b)
	}
	p.targetMean = vec.Dot(weights, s.Y)
	residuals := slices.Clone(s.Y)
	vec.SubScalar(residuals, residuals, p.targetMean)
	var scores [][]float64
	for floor := 1e-20 * covariance(residuals, residuals); len(scores) < limit && covariance(residuals, residuals) > floor && ctx.Err() == nil; {
		direction, score := make([]float64, s.X.Cols), make([]float64, n)
		for i := range n {
			vec.AddScaled(direction, weights[i]*residuals[i], s.X.Row(i))
		}
		for i := range n {
			score[i] = vec.Dot(direction, s.X.Row(i))
		}
		mean := vec.Dot(weights, score)
		vec.SubScalar(score, score, mean)
		before := covariance(score, score)
		for k, earlier := range scores {
			overlap := covariance(score, earlier)
			vec.AddScaled(score, -overlap, earlier)
			vec.AddScaled(direction, -overlap, p.Directions.Row(k))
			mean -= overlap * p.means[k]
		}
		variance := covariance(score, score)
		if !(variance > 1e-12*before) {
			break
		}
		scale := 1 / math.Sqrt(variance)
		vec.Affine(score, scale, 0)
		vec.Affine(direction, scale, 0)
		slope := covariance(score, residuals)
		vec.AddScaled(residuals, -slope, score)
		scores, p.means, p.slopes = append(scores, score), append(p.means, mean*scale), append(p.slopes, slope)
		p.Directions.Rows, p.Directions.Data = len(scores), append(p.Directions.Data, direction...)
	}
	return p
}

// Values writes the predictions from the first 1, 2, … len(dst) components.
func (p *PLS) Values(dst, row []float64) {
	value := p.targetMean
	for k := range dst {
		if k < len(p.slopes) {
			value += p.slopes[k] * (vec.Dot(p.Directions.Row(k), row) - p.means[k])
		}
		dst[k] = value
	}
}
