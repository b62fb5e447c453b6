package classify

import "math"

// varianceFloor is added to every variance, so that a class with one value in an input stays usable.
const varianceFloor = 1e-9

func (m *Model) fitBayes() {
	inputs := m.points.inputs
	m.weights, m.offsets = make([]float64, 2*inputs*m.classes), make([]float64, m.classes)
	for class := range m.classes {
		from, to := m.span(class)
		if from == to {
			m.offsets[class] = -math.MaxFloat64
			continue
		}
		means, precisions := m.weights[2*class*inputs:], m.weights[(2*class+1)*inputs:]
		m.offsets[class] = math.Log(float64(to - from))
		for j := range inputs {
			mean, variance := moments(m.points.column(j)[from:to])
			means[j], precisions[j] = mean, 1/(variance+varianceFloor)
			m.offsets[class] += math.Log(precisions[j]) / 2
		}
	}
	m.points, m.ends = newPoints(0, inputs), make([]int, m.classes)
}

// voteBayes gives each class its log posterior, up to a constant.
func (v *voter) voteBayes() {
	inputs := len(v.row)
	for class, offset := range v.offsets {
		means, precisions, sum := v.weights[2*class*inputs:], v.weights[(2*class+1)*inputs:], 0.0
		for j, x := range v.row {
			sum += precisions[j] * (x - means[j]) * (x - means[j])
		}
		v.votes[class] = offset - sum/2
	}
}
