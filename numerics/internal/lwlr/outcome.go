package lwlr

import (
	"context"
	"math"
	"sort"

	"gonum.org/v1/gonum/mathext"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/kernflow/kernflow/internal/compute/vec"
	"github.com/kernflow/kernflow/numerics/internal/data"
)

// answerOutcomes is Answer for a family. It takes the fit from the link's scale to the target's.
func (m *Model) answerOutcomes(ctx context.Context, queries data.Matrix, want data.Outputs, shares []float64) (*data.Predictions, error) {
	asked, family := want, m.config.Family
	if asked.Dispersion = want.Interval > 0 || len(shares) > 0; asked.Dispersion {
		asked.Interval, asked.OfMean = 0.5, false
	}
	out, err := m.Predict(ctx, queries, asked)
	if err == nil && m.config.supported() {
		err = m.judge(ctx, queries, out)
	}
	if err != nil {
		return nil, err
	}
	for range shares {
		out.Quantiles = append(out.Quantiles, make([]float64, queries.Rows))
	}
	z, most := distuv.UnitNormal.Quantile((1+want.Interval)/2), m.mostLink()
	for i, link := range out.Value {
		link = min(link, most)
		mean, variance := family.Mean(link), family.Variance(link)
		out.Value[i] = mean
		if want.Slopes {
			vec.Affine(out.Slopes.Row(i), variance, 0)
		}
		if !asked.Dispersion {
			continue
		}
		// The estimate is as sure as a plain mean of so many targets.
		count := max(1/(out.StdError[i]*out.StdError[i]*variance), 1e-9)
		out.StdError[i] = math.Sqrt(variance / count)
		next := counts{mean, mean*out.Dispersion[i] + variance/count}
		for k, share := range shares {
			out.Quantiles[k][i] = next.quantile(share)
		}
		if family == data.Binomial || want.OfMean {
			out.Lower[i], out.Upper[i] = scoreInterval(family, mean, count, z)
		} else if want.Interval > 0 {
			out.Lower[i], out.Upper[i] = min(next.quantile((1-want.Interval)/2), mean), max(next.quantile((1+want.Interval)/2), mean)
		}
	}
	if want.Interval == 0 {
		out.StdError, out.Lower, out.Upper = nil, nil, nil
	}
	return out, ctx.Err()
}

// mostLink holds a tuned model's counts near those of its samples.
func (m *Model) mostLink() float64 {
	if _, high := m.TargetRange(); m.config.Family == data.Poisson && m.config.Clamp {
		return math.Log((1 + targetMargin) * max(high, 1))
	}
	return math.Inf(1)
}

// scoreInterval holds the means from which an estimate lies within z deviations (Wilson, 1927). Unlike one
// about the link, it has a sound width where no sample nearby had the event.
func scoreInterval(family data.Family, mean, count, z float64) (lower, upper float64) {
	added := z * z / count
	if family == data.Poisson {
		upper = mean + added/2 + math.Sqrt(added*(mean+added/4))
		return mean * mean / upper, upper
	}
	middle, half := (mean+added/2)/(1+added), math.Sqrt(added*(mean*(1-mean)+added/4))/(1+added)
	return min(max(middle-half, 0), mean), max(min(middle+half, 1), mean)
}

// counts is the negative binomial distribution, which becomes Poisson's as its variance falls to its mean.
type counts struct{ mean, variance float64 }

func (c counts) quantile(share float64) float64 {
	// Beyond nearlyNormal, a gamma distribution is as good, and the exact sums converge slowly.
	const nearlyNormal = 1e4
	switch {
	case !(c.variance <= math.MaxFloat64):
		return math.NaN()
	case c.mean > nearlyNormal:
		return math.Round(distuv.Gamma{Alpha: c.mean * c.mean / c.variance, Beta: c.mean / c.variance}.Quantile(share))
	}
	most := min(c.mean+math.Sqrt(c.variance*share/(1-share)), 1e15) // by Cantelli's inequality
	return float64(sort.Search(int(most)+1, func(k int) bool { return c.upTo(float64(k)) >= share }))
}

func (c counts) upTo(k float64) float64 {
	if !(c.variance > (1+1e-4)*c.mean) {
		return mathext.GammaIncRegComp(k+1, max(c.mean, 1e-300))
	}
	return mathext.RegIncBeta(max(c.mean*c.mean/(c.variance-c.mean), 1e-300), k+1, c.mean/c.variance)
}
