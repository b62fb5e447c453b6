package mapping

// loss is all that training knows of the target's kind. A prediction is the additive part plus a mean of the peers' residuals.
type loss interface {
	// residual is what a row with target y would add to its additive prediction.
	residual(y, additive float32) float32
	// at returns the loss of a prediction, and its derivative up to a constant factor.
	at(y, prediction float32) (value, slope float32)
}

type squaredError struct{}

func (squaredError) residual(y, additive float32) float32 { return y - additive }

func (squaredError) at(y, prediction float32) (value, slope float32) {
	return (prediction - y) * (prediction - y), prediction - y
}
