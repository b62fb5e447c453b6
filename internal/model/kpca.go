package model

import (
	"context"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/numerics"
)

// FitKPCA fits a kernel PCA.
func FitKPCA(ctx context.Context, spec Spec, samples SampleStream, config numerics.KPCAConfig) (*Model, error) {
	fit, err := numerics.FitKPCAStream(ctx, func(yield func(numerics.Matrix) error) error {
		return samples(func(set *SampleSet) error { return yield(set.X) })
	}, config)
	if err != nil {
		return nil, err
	}
	spec.Method = KPCA
	return &Model{Spec: spec, fitted: kpca{fit}}, nil
}

type kpca struct{ *numerics.KPCA }

// Collapse returns nil unless the model is a kernel PCA whose kernel is too narrow.
func (m *Model) Collapse(ctx context.Context) (collapse *numerics.Collapse, err error) {
	if fit, ok := m.fitted.(kpca); ok {
		collapse, err = fit.Collapse(ctx)
	}
	return collapse, err
}

func (m kpca) results(Spec) []string {
	results := append(numbered("pc", m.Components()), "status")
	if m.Config().Monitor {
		results = append(results, "t2", "spe", "alarm", "suspects")
	}
	return results
}

func (m kpca) answer(ctx context.Context, spec Spec, x numerics.Matrix) ([]codec.Column, error) {
	p, err := m.Project(ctx, x)
	if err != nil {
		return nil, err
	}
	return m.columns(spec, p), nil
}

func (m kpca) columns(spec Spec, p *numerics.Projections) []codec.Column {
	columns := append(matrixColumns(p.Scores, m.results(spec)), statusColumn(p.Status))
	if p.Alarm != nil {
		columns = append(columns, monitorColumns(p, spec.Features)...)
	}
	return columns
}

func monitorColumns(p *numerics.Projections, features []string) []codec.Column {
	answered, suspects := make([]bool, len(p.Status)), make([]string, len(p.Status))
	for i, status := range p.Status {
		answered[i] = status == numerics.OK
		for rank, j := range p.Suspects[i] {
			if rank > 0 {
				suspects[i] += ";"
			}
			suspects[i] += features[j]
		}
	}
	return []codec.Column{
		codec.Floats("t2", p.T2), codec.Floats("spe", p.SPE), codec.Bools("alarm", p.Alarm, answered), codec.Strings("suspects", suspects, p.Alarm),
	}
}

func (m kpca) describe(_ Spec, r *Report) {
	c := m.Config()
	r.set("scale", c.Scale)
	r.set("kernel", c.Kernel)
	if c.Gamma > 0 {
		r.set("gamma", c.Gamma)
	}
	if c.Power > 0 {
		r.set("power", c.Power)
	}
	if c.Degree > 0 {
		r.set("degree", c.Degree)
	}
	if c.Coef0 != nil {
		r.set("coef0", *c.Coef0)
	}
	r.set("components", m.Components())
	if c.Landmarks > 0 {
		r.set("landmarks", c.Landmarks)
	}
	if c.Monitor {
		r.set("confidence", c.Confidence)
		r.Limits = new(m.Limits())
	}
	for _, value := range m.Eigenvalues() {
		component := Component{Eigenvalue: value}
		if m.Trace() > 0 { // tanh's can be negative
			component.Share = value / m.Trace()
		}
		r.Components = append(r.Components, component)
	}
}
