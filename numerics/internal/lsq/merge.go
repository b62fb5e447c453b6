package lsq

import (
	"context"
	"math"
	"slices"

	"github.com/kernflow/kernflow/numerics/internal/data"
)

// merged returns the factor of all the parts' samples, about their mean. t is scratch space.
func merged(ctx context.Context, t *QR, parts ...*factor) (*factor, error) {
	f := *parts[0]
	f.Scaling.Centre = slices.Clone(f.Scaling.Centre)
	f.extent = data.Extent{Low: slices.Clone(f.extent.Low), High: slices.Clone(f.extent.High)}
	for _, part := range parts[1:] {
		f.Count, f.nonzero = f.Count+part.Count, f.nonzero+part.nonzero
		f.moveCentre(part, float64(part.Count)/float64(f.Count))
		for j, low := range part.extent.Low {
			f.extent.Low[j], f.extent.High[j] = min(f.extent.Low[j], low), max(f.extent.High[j], part.extent.High[j])
		}
	}
	return &f, f.setR(ctx, t, parts...)
}

// extended is Fit for the samples and those of f together.
func (f *factor) extended(ctx context.Context, t *QR, samples data.Samples) (*Plane, error) {
	all := about(samples, data.StatsOf(samples.X).Centring(f.Scaling.Divisor))
	all.Count, all.nonzero, all.extent = f.Count, f.nonzero, f.extent
	for j, slack := range all.Scaling.Slack {
		if centre := all.Scaling.Centre[j]; math.Abs(f.extent.Low[j]-centre) > slack || math.Abs(f.extent.High[j]-centre) > slack {
			all.Scaling.Slack[j] = 0
		}
	}
	all.moveCentre(f, float64(f.Count)/float64(f.Count+len(samples.Y)))
	if err := all.setR(ctx, t, f); err != nil {
		return nil, err
	}
	return all.add(ctx, t, samples)
}

// constant reports whether feature j counts as its centre in every sample.
func (f *factor) constant(j int) bool { return f.Scaling.Slack != nil && f.Scaling.Slack[j] > 0 }

// moveCentre goes a share of the way to the other's centre, in place.
func (f *factor) moveCentre(other *factor, share float64) {
	f.targetCentre += share * (other.targetCentre - f.targetCentre)
	for j, centre := range other.Scaling.Centre {
		if !f.constant(j) {
			f.Scaling.Centre[j] += share * (centre - f.Scaling.Centre[j])
		}
	}
}

// setR factors the rows of the parts' factors, which stand for their samples, about f's centre.
func (f *factor) setR(ctx context.Context, t *QR, parts ...*factor) error {
	t.Reset()
	row := make([]float64, t.size)
	for from, total := 0, len(parts)*t.size; from < total && ctx.Err() == nil; from += ChunkRows {
		rows := min(ChunkRows, total-from)
		in := t.NextRows(rows)
		for i := range rows {
			f.recentred(row, parts[(from+i)/t.size], (from+i)%t.size)
			for j, v := range row {
				in.Data[j*in.Stride+i] = v
			}
		}
		t.Update(rows)
	}
	f.r = slices.Clone(t.R)
	return ctx.Err()
}

// recentred writes row i of a part's factor, as it is about f's centre. Only the first row has an intercept to shift by.
func (f *factor) recentred(row []float64, part *factor, i int) {
	copy(row, part.r[i*len(row):])
	if i == 0 {
		row[len(row)-1] += row[0] * (part.targetCentre - f.targetCentre)
		for j, centre := range part.Scaling.Centre {
			row[j+1] += row[0] * ((centre - f.Scaling.Centre[j]) / f.Scaling.Divisor[j])
		}
	}
	for j := range f.Scaling.Slack {
		if f.constant(j) {
			row[j+1] = 0
		}
	}
}
