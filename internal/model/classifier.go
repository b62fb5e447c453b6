package model

import (
	"context"
	"encoding/binary"
	"errors"
	"time"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/classify"
	"github.com/kernflow/kernflow/numerics"
)

// classifying is a kernel PCA whose scores feed a classifier.
type classifying struct {
	kpca
	classifier *classify.Model
}

// WithClassifier returns a KPCA model that also classifies, and the number of samples that had no label to learn from.
func (m *Model) WithClassifier(ctx context.Context, samples SampleStream, config classify.Config) (_ *Model, unlabelled int, err error) {
	fit := classifying{kpca: m.fitted.(kpca)}
	scores, labels := numerics.Matrix{Cols: fit.Components()}, []string(nil)
	err = samples(func(set *SampleSet) error {
		x, names := set.Labelled()
		p, err := fit.Project(ctx, x)
		if err == nil {
			scores.Rows, scores.Data, labels = scores.Rows+x.Rows, append(scores.Data, p.Scores.Data...), append(labels, names...)
		}
		return err
	})
	if err != nil {
		return nil, 0, err
	}
	spec := m.Spec
	var numbers []int
	if spec.Classes, numbers, err = classify.Number(labels); err != nil {
		return nil, 0, err
	}
	if fit.classifier, err = classify.Fit(ctx, scores, numbers, len(spec.Classes), config); err != nil {
		return nil, 0, err
	}
	return &Model{Spec: spec, fitted: fit}, fit.Samples() - scores.Rows, nil
}

func (m classifying) results(spec Spec) []string { return append(m.kpca.results(spec), "class") }

func (m classifying) answer(ctx context.Context, spec Spec, x numerics.Matrix) ([]codec.Column, error) {
	p, err := m.Project(ctx, x)
	if err != nil {
		return nil, err
	}
	classes, err := m.classifier.Predict(ctx, p.Scores)
	if err != nil {
		return nil, err
	}
	names, answered := make([]string, x.Rows), make([]bool, x.Rows)
	for i, class := range classes {
		if answered[i] = class >= 0; answered[i] {
			names[i] = spec.Classes[class]
		}
	}
	return append(m.columns(spec, p), codec.Strings("class", names, answered)), nil
}

func (m classifying) Cost() time.Duration {
	return m.kpca.Cost() + time.Duration(m.classifier.Operations()/10)
}

func (m classifying) describe(spec Spec, r *Report) {
	m.kpca.describe(spec, r)
	c := m.classifier.Config()
	switch r.set("classifier", c.Kind); {
	case c.Kind == classify.KNN:
		r.set("neighbors", c.Neighbors)
	case c.Kind == classify.SVM && c.Linear:
		r.set("svm-c", c.C)
		r.set("svm-kernel", "linear")
	case c.Kind == classify.SVM:
		r.set("svm-c", c.C)
		r.set("svm-gamma", c.Gamma)
	}
}

// MarshalBinary gives the length of the KPCA's state, that state, and the classifier's.
func (m classifying) MarshalBinary() ([]byte, error) {
	first, err := m.kpca.MarshalBinary()
	if err != nil {
		return nil, err
	}
	second, err := m.classifier.MarshalBinary()
	return append(append(binary.LittleEndian.AppendUint64(nil, uint64(len(first))), first...), second...), err
}

func restoreClassifying(spec Spec, state []byte) (fit classifying, err error) {
	if len(state) < 8 || binary.LittleEndian.Uint64(state) > uint64(len(state)-8) {
		return fit, errors.New("the stored classifier is cut short")
	}
	end := 8 + binary.LittleEndian.Uint64(state)
	if fit.KPCA, err = numerics.UnmarshalKPCA(state[8:end]); err != nil {
		return fit, err
	}
	if fit.classifier, err = classify.Unmarshal(state[end:]); err != nil {
		return fit, err
	}
	if fit.classifier.Inputs() != fit.Components() || fit.classifier.Classes() != len(spec.Classes) {
		return fit, errors.New("the stored classifier does not suit the components")
	}
	return fit, nil
}
