package served

import (
	"math"
	"slices"
	"strconv"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/flow"
)

// withNumbers reads the features that came as text, where all their cells are numbers or gaps. A producer sends a column
// that its model does not use as it was typed, and a push can make that a feature while rows are on their way.
func (m liveModel) withNumbers(d flow.Decoded, err error) (flow.Decoded, error) {
	if err != nil || d.Rows == nil {
		return d, err
	}
	columns, changed := d.Rows.Columns(), false
	for i, c := range columns {
		if c.Kind() != codec.KindText || !slices.Contains(m.Inputs(), c.Name()) || slices.Contains(m.Categories, c.Name()) {
			continue
		} else if numbers, ok := m.parseNumbers(c); ok {
			columns[i], changed = codec.Floats(c.Name(), numbers), true
		}
	}
	if changed {
		d.Rows, err = codec.NewBatch(columns...)
	}
	return d, err
}

func (m liveModel) parseNumbers(c codec.Column) ([]float64, bool) {
	numbers := make([]float64, c.Len())
	for i := range numbers {
		var err error
		if text := m.Rules.Level(c, i); text == "" {
			numbers[i] = math.NaN()
		} else if numbers[i], err = strconv.ParseFloat(text, 64); err != nil {
			return nil, false
		}
	}
	return numbers, true
}
