package data

import (
	"fmt"
	"math"
)

// Family is the distribution of a target about its mean. The empty one is the Gaussian, and has no use for these methods.
type Family string

// The families that are fitted by likelihood.
const (
	Binomial Family = "binomial"
	Poisson  Family = "poisson"
)

// MostLink bounds a value on the link's scale, so that the square of its exponential is finite.
const MostLink = 300

// mostCount keeps the sums of a Poisson fit finite.
const mostCount = 1e15

// CheckTargets finds a target that the family cannot have.
func (f Family) CheckTargets(targets []float64) error {
	for i := 0; i < len(targets) && f != ""; i++ {
		if y := targets[i]; f == Binomial && y != 0 && y != 1 {
			return fmt.Errorf("a binomial target has only two classes, 0 and 1 or two words, and sample %d has %v", i+1, y)
		} else if !(y >= 0 && y <= mostCount) {
			return fmt.Errorf("a Poisson target is a count, from 0 to %g, and sample %d has %v", mostCount, i+1, y)
		}
	}
	return nil
}

// Link returns the logit or the logarithm of a mean of so many targets. Half an event more keeps that finite.
func (f Family) Link(mean, count float64) float64 {
	if f == Binomial {
		return math.Log((mean*count + 0.5) / ((1-mean)*count + 0.5))
	}
	return math.Log(max(mean, 0.5/count))
}

// Mean is the inverse of the link.
func (f Family) Mean(link float64) float64 {
	if f == Binomial {
		return 1 / (1 + math.Exp(-max(link, -MostLink)))
	}
	return math.Exp(min(link, MostLink))
}

// Variance is that of a target, and also the derivative of its mean by the link.
func (f Family) Variance(link float64) float64 {
	if f == Binomial {
		return f.Mean(link) * f.Mean(-link)
	}
	return f.Mean(link)
}

// Loss is half the deviance of one target. For the binomial, that is the log loss.
func (f Family) Loss(y, link float64) float64 {
	switch {
	case f == Binomial:
		return math.Log1p(math.Exp(-math.Abs(link))) + max(link, 0) - y*link
	case y == 0:
		return f.Mean(link)
	}
	return f.Mean(link) - y + y*(math.Log(y)-link)
}
