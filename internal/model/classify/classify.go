// Package classify holds the classifiers that follow KPCA: SVM, KNN and Gaussian naive Bayes.
// All standardise their inputs first. Defaults and ties follow scikit-learn.
package classify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/kernflow/kernflow/internal/base/setting"
	"github.com/kernflow/kernflow/internal/compute/alike"
	"github.com/kernflow/kernflow/internal/compute/parallel"
	"github.com/kernflow/kernflow/internal/compute/record"
	"github.com/kernflow/kernflow/internal/compute/vec"
	"github.com/kernflow/kernflow/numerics"
)

// The kinds of classifier.
const (
	SVM        = "svm"
	KNN        = "knn"
	NaiveBayes = "nb"
)

// maxClasses bounds the SVM's pairs of classes.
const maxClasses = 256

// Config holds a classifier's settings. Zero values mean the defaults.
type Config struct {
	Kind string `json:"kind"`
	// Linear, C (default 1) and Gamma (default 1 / inputs) belong to the SVM, whose kernel is otherwise RBF.
	Linear bool    `json:"linear,omitempty"`
	C      float64 `json:"c,omitempty"`
	Gamma  float64 `json:"gamma,omitempty"`
	// Neighbors (default 5) belongs to KNN.
	Neighbors int `json:"neighbors,omitempty"`
}

// Check finds the settings that are wrong whatever the samples.
func (c Config) Check() error {
	switch {
	case c.Kind != SVM && c.Kind != KNN && c.Kind != NaiveBayes:
		return setting.Invalidf("unknown classifier %q; use svm, knn or nb", c.Kind)
	case c.Linear && c.Gamma != 0:
		return setting.Invalidf("the linear SVM would ignore {svm-gamma}; drop one of the two")
	case !(c.C >= 0 && c.C <= 1e12):
		return setting.Invalidf("{svm-c} is %v; it must be above 0 and at most 1e12", c.C)
	case !(c.Gamma >= 0 && c.Gamma <= math.MaxFloat64):
		return setting.Invalidf("{svm-gamma} is %v; it must be above 0", c.Gamma)
	case c.Neighbors < 0:
		return setting.Invalidf("{neighbors} is %d; it must be at least 1", c.Neighbors)
	}
	return nil
}

func (c Config) resolved(inputs int) (Config, error) {
	switch c.Kind {
	case SVM:
		c.C = cmp.Or(c.C, 1)
		if !c.Linear {
			c.Gamma = cmp.Or(c.Gamma, 1/float64(inputs))
		}
	case KNN:
		c.Neighbors = cmp.Or(c.Neighbors, 5)
	}
	return c, c.Check()
}

// Model gives rows a class. It never changes.
type Model struct {
	config  Config
	classes int
	// Inputs are standardised as (x − centre)·scale.
	centre, scale []float64
	// points are the samples of KNN or the support vectors, sorted by class. ends says where each class ends.
	points points
	ends   []int
	// weights has, for the SVM, a row of classes − 1 signed multipliers for each point, and offsets one for each pair.
	// For naive Bayes, weights has each class's means and then its precisions, and offsets its constant.
	weights, offsets []float64
}

// Fit learns from finite rows, whose labels are numbers below classes. A class may have no rows.
func Fit(ctx context.Context, x numerics.Matrix, labels []int, classes int, config Config) (*Model, error) {
	config, err := config.resolved(x.Cols)
	if err != nil {
		return nil, err
	}
	if x.Rows == 0 || classes > maxClasses {
		return nil, fmt.Errorf("a classifier needs labelled rows of at most %d classes, and got %d rows of %d", maxClasses, x.Rows, classes)
	}
	m := &Model{config: config, classes: classes, ends: make([]int, classes), points: newPoints(x.Rows, x.Cols)}
	for _, label := range labels {
		m.ends[label]++
	}
	for class, start := 0, 0; class < classes; class++ {
		m.ends[class], start = start, start+m.ends[class]
	}
	for i, label := range labels {
		for j, v := range x.Row(i) {
			m.points.Data[j*m.points.Stride+m.ends[label]] = v
		}
		m.ends[label]++
	}
	m.standardise()
	switch config.Kind {
	case SVM:
		err = m.fitSVM(ctx)
	case NaiveBayes:
		m.fitBayes()
	}
	return m, err
}

func (m *Model) standardise() {
	for j := range m.points.inputs {
		column := m.points.column(j)
		mean, variance := moments(column)
		scale := 1.0
		if variance > 0 && !alike.Constant(column) {
			scale = 1 / math.Sqrt(variance)
		}
		vec.SubScalar(column, column, mean)
		vec.Affine(column, scale, 0)
		m.centre, m.scale = append(m.centre, mean), append(m.scale, scale)
	}
}

// moments divides by n. It is exact for equal values.
func moments(x []float64) (mean, variance float64) {
	for _, v := range x {
		mean += v - x[0]
	}
	mean = x[0] + mean/float64(len(x))
	for _, v := range x {
		variance += (v - mean) * (v - mean)
	}
	return mean, variance / float64(len(x))
}

// Config returns the settings, with their defaults filled in.
func (m *Model) Config() Config { return m.config }

// Inputs returns the length of a row.
func (m *Model) Inputs() int { return len(m.centre) }

// Classes returns the number of classes.
func (m *Model) Classes() int { return m.classes }

// Operations estimates the multiplications for one row.
func (m *Model) Operations() int {
	return (m.points.count + m.classes) * (m.Inputs() + 8*m.classes + 16)
}

func (m *Model) span(class int) (from, to int) {
	if class > 0 {
		from = m.ends[class-1]
	}
	return from, m.ends[class]
}

// Predict returns each row's class, or -1 for a row with a NaN.
func (m *Model) Predict(ctx context.Context, x numerics.Matrix) ([]int, error) {
	classes := make([]int, x.Rows)
	return classes, parallel.Chunks(ctx, x.Rows, 256, func() func(from, to int) {
		v := m.newVoter()
		return func(from, to int) {
			for i := from; i < to; i++ {
				classes[i] = v.classOf(x.Row(i))
			}
		}
	})
}

// voter holds one goroutine's scratch space.
type voter struct {
	*Model
	row, votes, pairs, decisions []float64
	nearest                      []int
	// against has the SVM's weights with a row for each slot.
	against []float64
}

func (m *Model) newVoter() *voter {
	return &voter{
		Model: m, row: make([]float64, m.Inputs()), votes: make([]float64, m.classes),
		pairs: make([]float64, m.points.Stride+vec.NearBlock), decisions: make([]float64, len(m.offsets)),
	}
}

func (v *voter) classOf(row []float64) int {
	for j, x := range row {
		v.row[j] = (x - v.centre[j]) * v.scale[j]
		if math.IsNaN(x) {
			return -1
		}
	}
	clear(v.votes)
	switch v.config.Kind {
	case SVM:
		v.voteSVM()
	case KNN:
		v.voteNeighbors()
	default:
		v.voteBayes()
	}
	return slices.Index(v.votes, slices.Max(v.votes))
}

// points are stored input by input, padded to whole vectors.
type points struct {
	vec.Rows
	count, inputs int
}

func newPoints(count, inputs int) points {
	step := vec.Pad(max(count, 1))
	return points{Rows: vec.Rows{Data: make([]float64, step*inputs), Stride: step}, count: count, inputs: inputs}
}

func (p *points) column(j int) []float64 { return p.Data[j*p.Stride:][:p.count] }

func (p *points) pick(which []int) points {
	picked := newPoints(len(which), p.inputs)
	for j := range p.inputs {
		from, to := p.column(j), picked.column(j)
		for i, at := range which {
			to[i] = from[at]
		}
	}
	return picked
}

// Number returns the classes' names in order, and each label's place among them.
func Number(labels []string) (names []string, numbers []int, err error) {
	names = slices.Compact(slices.Sorted(slices.Values(labels)))
	switch {
	case len(names) == 0:
		return nil, nil, errors.New("no complete row has a label")
	case len(names) == 1:
		return nil, nil, fmt.Errorf("every label is %q, and classifying needs at least two classes", names[0])
	case len(names) > maxClasses:
		return nil, nil, fmt.Errorf("the labels name %d classes, and the limit is %d; check that the label column holds classes", len(names), maxClasses)
	}
	numbers = make([]int, len(labels))
	for i, label := range labels {
		numbers[i], _ = slices.BinarySearch(names, label)
	}
	return names, numbers, nil
}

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
