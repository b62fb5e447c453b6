package estimator

import (
	"context"
	"time"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/model/classify"
	"github.com/kernflow/kernflow/internal/model/column"
)

// Classifier gives each row one of the classes.
func Classifier(features, classes []string, fit *classify.Model) Estimator {
	return classifier{fit, features, classes}
}

type classifier struct {
	*classify.Model
	features, classes []string
}

func (classifier) Results() column.Fields { return column.Named(column.Class) }

func (m classifier) Answer(ctx context.Context, queries *codec.Batch) ([]codec.Column, error) {
	x, err := column.Gather(queries, m.features)
	if err != nil {
		return nil, err
	}
	classes, err := m.Predict(ctx, x)
	if err != nil {
		return nil, err
	}
	names, answered := make([]string, x.Rows), make([]bool, x.Rows)
	for i, class := range classes {
		if class >= 0 {
			names[i], answered[i] = m.classes[class], true
		}
	}
	return []codec.Column{codec.Strings(string(column.Class), names, answered)}, nil
}

func (m classifier) Cost() time.Duration { return time.Duration(m.Operations() / 10) }

func (m classifier) Describe(r *Report) {
	c := m.Config()
	r.set("classifier", c.Kind)
	switch {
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
