package estimator

import (
	"context"
	"fmt"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/numerics"
)

// KPCA gives the scores of a kernel PCA, and its alarms if it monitors.
func KPCA(features []string, fit *numerics.KPCA) Estimator { return kpca{fit, features} }

type kpca struct {
	*numerics.KPCA
	features []string
}

func (m kpca) Results() (fields column.Fields) {
	for i := range m.Components() {
		fields = append(fields, column.Field{Name: fmt.Sprint("pc", i+1), Role: column.Score})
	}
	fields = append(fields, column.Named(column.Status)...)
	if m.Config().Monitor {
		fields = append(fields, column.Named(column.T2, column.SPE, column.Alarm, column.Suspects)...)
	}
	for j := 0; j < len(m.features) && m.Config().Reconstruct; j++ {
		fields = append(fields, column.Field{Name: "expected_" + m.features[j], Role: column.Expected})
	}
	return fields
}

func (m kpca) Answer(ctx context.Context, queries *codec.Batch) ([]codec.Column, error) {
	x, err := column.Gather(queries, m.features)
	if err != nil {
		return nil, err
	}
	p, err := m.Project(ctx, x)
	if err != nil {
		return nil, err
	}
	columns := append(column.Split(p.Scores, m.Results().Names(column.Score)), statusColumn(p.Status))
	if p.Alarm != nil {
		columns = append(columns, monitorColumns(p, m.features)...)
	}
	return append(columns, column.Split(p.Expected, m.Results().Names(column.Expected))...), nil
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
		floats(column.T2, p.T2), floats(column.SPE, p.SPE),
		codec.Bools(string(column.Alarm), p.Alarm, answered), codec.Strings(string(column.Suspects), suspects, p.Alarm),
	}
}

func (m kpca) Describe(r *Report) {
	c := m.Config()
	r.Samples = m.Samples()
	r.set("scale", c.Scale)
	r.set("kernel", c.Kernel)
	setIfUsed(r, "gamma", c.Gamma)
	setIfUsed(r, "power", c.Power)
	setIfUsed(r, "degree", c.Degree)
	if c.Coef0 != nil {
		r.set("coef0", *c.Coef0)
	}
	r.set("components", m.Components())
	setIfUsed(r, "landmarks", c.Landmarks)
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
