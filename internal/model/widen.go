package model

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/numerics"
)

// An estimator takes a filled gap for a reading, so its interval knows nothing of what the gap may have held.
// The encoding layer therefore asks again with other values in the gap, and widens the bounds by how far the answers spread.

// bound is a result that is a quantile of new observations. z is that quantile of the normal distribution.
type bound struct {
	at int
	z  float64
}

func boundsOf(fields column.Fields, spec *Spec) (bounds []bound) {
	quantiles := spec.Quantiles
	for at, field := range fields {
		var share float64
		switch field.Role {
		case column.Lower:
			share = (1 - spec.Interval) / 2
		case column.Upper:
			share = (1 + spec.Interval) / 2
		case column.Quantile:
			share, quantiles = quantiles[0], quantiles[1:]
		default:
			continue
		}
		bounds = append(bounds, bound{at, distuv.UnitNormal.Quantile(share)})
	}
	return bounds
}

// deviations returns for each row that of the normal distribution which is nearest to its bounds.
func deviations(results []codec.Column, predictions []float64, bounds []bound) []float64 {
	all, squares := make([]float64, len(predictions)), 0.0
	for _, b := range bounds {
		squares += b.z * b.z
	}
	for _, b := range bounds {
		values, _ := results[b.at].Floats()
		for i, value := range values {
			all[i] += b.z * (value - predictions[i]) / squares
		}
	}
	return all
}

// widen changes the bounds of the rows that have a filled gap or an unseen level.
func (e encoded) widen(ctx context.Context, queries *codec.Batch, statuses []numerics.Status, results []codec.Column) error {
	fields, standIns := e.results(), e.encoding.StandIns()
	bounds := boundsOf(fields, e.spec)
	if bounds == nil || standIns == nil {
		return nil
	}
	var rows []int
	for i, status := range statuses {
		if status != numerics.OK {
			rows = append(rows, i)
		}
	}
	guessed, err := column.Select(queries, e.spec.Inputs())
	if err == nil {
		guessed, err = guessed.Take(rows)
	}
	if err != nil {
		return err
	}
	at := fields.Index(column.Prediction)
	predictions, _ := results[at].Floats()
	squares, counts := make([]float64, len(rows)), make([]float64, len(rows))
	for _, standIn := range standIns {
		inputs, _, err := standIn.Apply(guessed)
		if err != nil {
			return err
		}
		others, err := e.layer.answer(ctx, inputs)
		if err != nil {
			return err
		}
		values, _ := others[at].Floats()
		for i, deviation := range deviations(others, values, bounds) {
			if miss := values[i] - predictions[rows[i]]; !math.IsNaN(miss + deviation) {
				squares[i], counts[i] = squares[i]+miss*miss+deviation*deviation, counts[i]+1
			}
		}
	}
	own := deviations(results, predictions, bounds)
	low, high := e.spec.Family.Range()
	for _, b := range bounds {
		values, _ := results[b.at].Floats()
		values = slices.Clone(values)
		for i, row := range rows {
			// A model that has learned from such gaps may be wide enough already.
			if lacking := math.Sqrt(squares[i]/counts[i]) - max(own[row], 0); lacking > 0 {
				values[row] = min(max(values[row]+b.z*lacking, low), high)
			}
		}
		results[b.at] = codec.Floats(fields[b.at].Name, values)
	}
	return nil
}
