package classify

import (
	"errors"
	"math"
	"slices"

	"github.com/kernflow/kernflow/internal/record"
)

type settings struct {
	Config
	Ends []int `json:"ends"`
}

// MarshalBinary stores the settings, the standardisation and what was learned.
func (m *Model) MarshalBinary() ([]byte, error) {
	var points []float64
	for j := range m.points.inputs {
		points = append(points, m.points.column(j)...)
	}
	return record.Encode(settings{m.config, m.ends},
		record.Arrays{"centre": m.centre, "scale": m.scale, "points": points, "weights": m.weights, "offsets": m.offsets})
}

// Unmarshal restores a model from the bytes of MarshalBinary.
func Unmarshal(data []byte) (*Model, error) {
	var s settings
	arrays, err := record.Decode(data, &s)
	if err != nil {
		return nil, err
	}
	m := &Model{classes: len(s.Ends), ends: s.Ends, centre: arrays["centre"], scale: arrays["scale"], weights: arrays["weights"], offsets: arrays["offsets"]}
	damaged, inputs, points := errors.New("the stored classifier is damaged"), len(m.centre), arrays["points"]
	if inputs == 0 || len(m.scale) != inputs || m.classes == 0 || m.classes > maxClasses || !slices.IsSorted(m.ends) || m.ends[0] < 0 ||
		len(points)%inputs != 0 || len(points)/inputs != m.ends[m.classes-1] ||
		slices.ContainsFunc(slices.Concat(m.centre, m.scale, points, m.weights, m.offsets), func(v float64) bool { return !(math.Abs(v) <= math.MaxFloat64) }) {
		return nil, damaged
	}
	if m.config, err = s.resolved(inputs); err != nil {
		return nil, err
	}
	count := len(points) / inputs
	sizes := map[string][2]int{SVM: {count * (m.classes - 1), m.classes * (m.classes - 1) / 2}, NaiveBayes: {2 * inputs * m.classes, m.classes}}
	if sizes[s.Kind] != [2]int{len(m.weights), len(m.offsets)} || s.Kind == KNN && count == 0 {
		return nil, damaged
	}
	m.points = newPoints(count, inputs)
	for j := range inputs {
		copy(m.points.column(j), points[j*count:])
	}
	return m, nil
}
