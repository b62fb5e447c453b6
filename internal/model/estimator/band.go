package estimator

import (
	"cmp"
	"context"
	"encoding/binary"
	"time"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/numerics"
)

// ForBand returns the regression whose interval is a confidence band for the curve.
func (r Regression) ForBand(share float64) Regression {
	r.Outputs, r.Quantiles = numerics.Outputs{Interval: share, OfMean: true}, nil
	return r
}

// Banded adds to a regression the band of a second fit on the same samples, whose Regression is from ForBand.
func Banded(fit, band Learner) Learner { return banded{fit, band} }

type banded struct {
	Learner
	band Learner
}

func (m banded) Results() column.Fields {
	return append(m.Learner.Results(), column.Named(column.BandLower, column.BandUpper)...)
}

func (m banded) Cost() time.Duration { return m.Learner.Cost() + m.band.Cost() }

func (m banded) Answer(ctx context.Context, queries *codec.Batch) ([]codec.Column, error) {
	columns, err := m.Learner.Answer(ctx, queries)
	bounds, failed := m.band.Answer(ctx, queries)
	if err = cmp.Or(err, failed); err != nil {
		return nil, err
	}
	last := len(bounds) - 1
	return append(columns, bounds[last-1].Renamed(string(column.BandLower)), bounds[last].Renamed(string(column.BandUpper))), nil
}

func (m banded) Learn(ctx context.Context, samples numerics.Samples) (Learner, error) {
	fit, err := m.Learner.Learn(ctx, samples)
	band, failed := m.band.Learn(ctx, samples)
	return banded{fit, band}, cmp.Or(err, failed)
}

// MarshalBinary gives the band's fit after its length, and then the main one.
func (m banded) MarshalBinary() ([]byte, error) {
	fit, err := m.Learner.MarshalBinary()
	band, failed := m.band.MarshalBinary()
	return append(append(binary.LittleEndian.AppendUint64(nil, uint64(len(band))), band...), fit...), cmp.Or(err, failed)
}
