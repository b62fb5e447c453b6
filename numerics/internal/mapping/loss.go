package mapping

import "github.com/kernflow/kernflow/numerics/internal/data"

// loss is all that training knows of the target's kind. A prediction is the additive part plus a mean of the peers' residuals.
type loss interface {
	// residual is what a row with target y would add to its additive prediction, and fall is how fast that falls as the prediction rises.
	residual(y, additive float32) (value, fall float32)
	// at returns the loss of a prediction, and its derivative up to a constant factor.
	at(y, prediction float32) (value, slope float32)
	// nearby returns the target and the weight of the squared error that the loss is like, near a prediction.
	nearby(y, prediction float32) (target, weight float32)
}

type squaredError struct{}

func (squaredError) residual(y, additive float32) (value, fall float32) { return y - additive, 1 }

func (squaredError) at(y, prediction float32) (value, slope float32) {
	return (prediction - y) * (prediction - y), prediction - y
}

func (squaredError) nearby(y, _ float32) (target, weight float32) { return y, 1 }

// deviance is a family's loss, for predictions on the scale of its link.
type deviance struct {
	family data.Family
	// usual is the link of the mean target, and variance is a target's there.
	usual, variance float64
}

// mostLink keeps a mean within float32.
const mostLink = 20

func (d deviance) link(prediction float32) float64 {
	return d.usual + float64(min(max(prediction, -mostLink), mostLink))
}

// residual is not divided by the row's own variance alone, as the surprise of one sure row would then outweigh all its peers.
func (d deviance) residual(y, additive float32) (value, fall float32) {
	link := d.link(additive)
	mean, own := d.family.Mean(link), d.family.Variance(link)
	unit := d.variance
	if d.family == data.Poisson {
		unit = max(unit, own, float64(y)/4)
	}
	return float32((float64(y) - mean) / unit), float32(max(own/unit, 1e-3))
}

func (d deviance) at(y, prediction float32) (value, slope float32) {
	link := d.link(prediction)
	return float32(d.family.Loss(float64(y), link)), float32((d.family.Mean(link) - float64(y)) / d.variance)
}

func (d deviance) nearby(y, prediction float32) (target, weight float32) {
	const longestStep = 8
	link := d.link(prediction)
	miss := float64(y) - d.family.Mean(link)
	variance := max(d.family.Variance(link), miss/longestStep, -miss/longestStep, 1e-9*d.variance)
	return prediction + float32(miss/variance), float32(variance / d.variance)
}
