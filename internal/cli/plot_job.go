package cli

import (
	"math"
	"slices"
	"strings"
	"sync"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/chart"
	"github.com/kernflow/kernflow/internal/model"
	"github.com/kernflow/kernflow/internal/table"
)

// sketch gathers one kind of picture from results, in bounded memory.
type sketch interface {
	// add takes results, and for each row what the picture needs from its query.
	add(results *codec.Batch, queries []plotQuery)
	figure(e *env) (chart.Figure, error)
}

// plotQuery has NaN or "" for what a query lacks.
type plotQuery struct {
	feature, target float64
	label           string
}

// Like targetField, these cannot be the names of a file's columns.
const (
	plotFeature = "\x00plot feature"
	plotTarget  = "\x00plot target"
	plotLabel   = "\x00plot label"
)

// jobPlot draws the results of run or apply. It is nil without --plot, and then does nothing.
type jobPlot struct {
	*plotFile
	// samples, if set, can be read again to lie under a curve.
	samples *sampleFlags
	sketch  sketch
	fields  []table.Field
	// waiting are the queries on their way through the broker. They travel beside it, so that --keep does not matter.
	mu      sync.Mutex
	waiting []plotQuery
}

func (f *jobFlags) createJobPlot(inputs ...string) (*jobPlot, error) {
	file, err := f.createPlot(append(slices.Clip(inputs), f.Out)...)
	if file == nil {
		return nil, err
	}
	return &jobPlot{plotFile: file}, nil
}

func (p *jobPlot) discard() {
	if p != nil {
		p.plotFile.discard()
	}
}

// watch chooses the picture, and adds the fields that it needs.
func (p *jobPlot) watch(m *model.Model, queries *table.Reader, fields []table.Field) []table.Field {
	if p == nil {
		return fields
	}
	keep := func(column int, as string) {
		p.fields = append(p.fields, table.Field{Column: column, Name: as, Number: as != plotLabel, Lenient: as != plotLabel})
	}
	keepTarget := func() {
		if column, found := findTarget(queries, m.Target, fields); found {
			keep(column, plotTarget)
		}
	}
	switch report := m.Report(); {
	case report.Limits != nil:
		p.sketch = &monitorSketch{limits: *report.Limits}
	case m.Method == model.KPCA:
		scores := &scoreSketch{report: report, label: m.Label}
		if m.Label == "" {
			scores.label, scores.guessed = likelyLabel(queries, m.Features), true
		}
		if column, err := queries.Find(scores.label); scores.label != "" && err == nil {
			keep(column, plotLabel)
		} else {
			scores.label = ""
		}
		p.sketch = scores
	case len(m.Features) == 1:
		column, err := queries.Find(m.Features[0])
		if m.Features[0] != "" && err == nil {
			keep(column, plotFeature)
		}
		keepTarget()
		p.sketch = &curveSketch{model: m, samples: p.samples, overTime: err == nil && queries.Columns()[column].Time}
	default:
		keepTarget()
		p.sketch = &predictionSketch{spec: m.Spec}
	}
	return append(fields, p.fields...)
}

// likelyLabel names the column called label, or else the last that holds text.
func likelyLabel(queries *table.Reader, features []string) (name string) {
	for _, c := range queries.Columns() {
		if strings.EqualFold(c.Name, "label") && !slices.Contains(features, c.Name) {
			return c.Name
		} else if !c.Numeric && !strings.EqualFold(c.Name, "id") {
			name = c.Name
		}
	}
	return name
}

// take removes the fields that watch added.
func (p *jobPlot) take(b *codec.Batch) (*codec.Batch, error) {
	if p == nil || len(p.fields) == 0 {
		return b, nil
	}
	features, targets := floatsOf(b, plotFeature), floatsOf(b, plotTarget)
	labels, labelled := b.Column(plotLabel)
	p.mu.Lock()
	defer p.mu.Unlock()
	for i := range b.Rows() {
		query := plotQuery{feature: features[i], target: targets[i]}
		if labelled {
			query.label = model.LabelAt(labels, i)
		}
		p.waiting = append(p.waiting, query)
	}
	columns := b.Columns()
	return codec.NewBatch(columns[:len(columns)-len(p.fields)]...)
}

func (p *jobPlot) add(results *codec.Batch) {
	if p == nil {
		return
	}
	if len(p.fields) == 0 {
		p.sketch.add(results, slices.Repeat([]plotQuery{{feature: math.NaN(), target: math.NaN()}}, results.Rows()))
		return
	}
	p.mu.Lock()
	queries := p.waiting[:results.Rows()]
	p.waiting = p.waiting[results.Rows():]
	p.mu.Unlock()
	p.sketch.add(results, queries)
}

func (p *jobPlot) commit(e *env) error {
	if p == nil {
		return nil
	}
	figure, err := p.sketch.figure(e)
	if err != nil {
		return err
	}
	return p.write(figure)
}

// floatsOf returns a column's numbers, or all NaN if there are none.
func floatsOf(b *codec.Batch, name string) []float64 {
	if column, ok := b.Column(name); ok {
		if values, err := column.Floats(); err == nil {
			return values
		}
	}
	return slices.Repeat([]float64{math.NaN()}, b.Rows())
}
