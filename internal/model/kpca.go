package model

import (
	"context"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/numerics"
)

// FitKPCA fits a kernel PCA.
func FitKPCA(ctx context.Context, spec Spec, x numerics.Matrix, config numerics.KPCAConfig) (*Model, error) {
	fit, err := numerics.FitKPCA(ctx, x, config)
	if err != nil {
		return nil, err
	}
	spec.Method = KPCA
	return &Model{spec, kpca{fit}}, nil
}

type kpca struct{ *numerics.KPCA }

func (m kpca) results(Spec) []string { return append(numbered("pc", m.Components()), "status") }

func (m kpca) answer(ctx context.Context, spec Spec, x numerics.Matrix) ([]codec.Column, error) {
	p, err := m.Project(ctx, x)
	if err != nil {
		return nil, err
	}
	return append(matrixColumns(p.Scores, m.results(spec)), statusColumn(p.Status)), nil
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
	for _, value := range m.Eigenvalues() {
		component := Component{Eigenvalue: value}
		if m.Trace() > 0 { // tanh's can be negative
			component.Share = value / m.Trace()
		}
		r.Components = append(r.Components, component)
	}
}
