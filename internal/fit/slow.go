package fit

import (
	"context"
	"runtime"
	"time"

	"github.com/kernflow/kernflow/internal/base/feedback"
	"github.com/kernflow/kernflow/internal/base/words"
	"github.com/kernflow/kernflow/internal/model/estimator"
	"github.com/kernflow/kernflow/numerics"
)

// WarnIfSlow gives a notice if so many answers would take this machine minutes, and a tolerance would spare most of them.
func WarnIfSlow(r estimator.Report, cost time.Duration, answers int64, to feedback.Reporter) bool {
	minutes := cost.Minutes() * float64(answers) / float64(runtime.GOMAXPROCS(0))
	slow := r.CouldInterpolate && minutes >= 1.5
	if slow {
		to.Noticef("exact fits with so wide a kernel will take roughly %s on this machine; a model fitted with {tolerance} 0.001 interpolates between far fewer",
			words.Plural(int(minutes+0.5), "minute"))
	}
	return slow
}

// warnOfSlowRounds comes before a robust fit, which answers at every sample in each round.
func warnOfSlowRounds(ctx context.Context, r estimator.Regression, samples numerics.Samples, config numerics.LWLRConfig, to feedback.Reporter) {
	rounds := config.Robust
	if rounds == 0 || samples.X.Cols < 2 || samples.X.Cols > 3 {
		return
	}
	config.Robust, config.HoldOut = 0, ""
	if plain, err := numerics.FitLWLR(ctx, samples, config); err == nil { // the robust fit reports any error
		var report estimator.Report
		r.LWLR(plain).Describe(&report)
		WarnIfSlow(report, plain.Cost(), int64(rounds*plain.Samples()), to)
	}
}
