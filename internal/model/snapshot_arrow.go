package model

import (
	"encoding/json"
	"math"
	"slices"

	"github.com/kernflow/kernflow/codec"
	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/internal/model/drift"
	"github.com/kernflow/kernflow/internal/series"
)

// The first snapshots were one Arrow stream of samples, and brokers still hold them. These columns have the rest of the state.
const (
	// arrowGuard has the guard's JSON, in a row of its own after each group's samples.
	arrowGuard = "kernflow_guard"

	arrowError, arrowHalfWidth         = "kernflow_error", "kernflow_half_width"
	arrowMean, arrowSize, arrowStretch = "kernflow_mean", "kernflow_size", "kernflow_stretch"
)

// readArrowSnapshot takes the target and the groups to be the spec's, as the format does not name them.
func readArrowSnapshot(stored []byte, spec Spec) (snapshot, error) {
	rows, err := codec.Decode(stored)
	if err != nil {
		return snapshot{}, err
	}
	s := snapshot{Target: spec.Target}
	if _, grouped := rows.Column(spec.By); !grouped || spec.By == "" {
		s.State, err = readArrowState(rows)
		return s, err
	}
	s.By = spec.By
	groups, err := column.GroupBy(rows, spec.By, func(stored string) string { return stored })
	for i := 0; i < len(groups) && err == nil; i++ {
		var own state
		own, err = readArrowState(groups[i].Rows)
		own.Name = groups[i].Name
		s.State.Groups = append(s.State.Groups, own)
	}
	return s, err
}

func readArrowState(rows *codec.Batch) (s state, err error) {
	if c, ok := rows.Column(arrowGuard); ok && c.Len() > 0 && !c.IsNull(c.Len()-1) {
		if err := json.Unmarshal(c.AppendText(nil, c.Len()-1), &s.Guard); err != nil {
			return s, err
		}
		rows = rows.Slice(0, rows.Rows()-1)
	}
	s.samples.Batch = rows
	of := func(name string) []float64 { return column.Floats(rows, name) }
	means := of(arrowMean)
	if !slices.ContainsFunc(means, func(mean float64) bool { return !math.IsNaN(mean) }) {
		return s, nil // the model had no correction
	}
	row, usable, errs, halfWidths, sizes, stretches := of(series.RowColumn), of(series.UsableColumn), of(arrowError), of(arrowHalfWidth), of(arrowSize), of(arrowStretch)
	for i := range means {
		s.Labels = append(s.Labels, labelState{
			// A label without a row had a half added to its position.
			Position: int64(row[i]), Numbered: row[i] == math.Floor(row[i]), Usable: int64(usable[i]),
			Outcome: drift.Outcome{Error: errs[i], HalfWidth: halfWidths[i]},
			State:   drift.State{Mean: means[i], Size: sizes[i], Stretch: stretches[i]},
		})
	}
	return s, nil
}
