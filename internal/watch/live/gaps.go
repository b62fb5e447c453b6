package live

import (
	"github.com/kernflow/kernflow/internal/model/column"
	"github.com/kernflow/kernflow/internal/report/score"
	"github.com/kernflow/kernflow/numerics"
)

// Gaps follows the rows that lack a reading.
type Gaps struct {
	// Unanswered is the share of about the last hundred rows that had no answer. Of an outage only the first rows count, so it ends with its cause.
	Unanswered float64 `json:"unanswered,omitempty"`
	// Each of these counts the latest rows in a row of its kind. Answered does so only while Unanswered is above 0.
	Outage   int64 `json:"unanswered_run,omitempty"`
	Imputed  int64 `json:"imputed_run,omitempty"`
	Answered int64 `json:"answered_run,omitempty"`
}

const (
	// So many rows in a row without an answer, or with a filled gap, are a dead sensor.
	deadAfter = 5
	// A feed with mostUnanswered of its rows unanswered has mendedAfter answers in a row once in a thousand times.
	mostUnanswered, mendedAfter = 0.2, 30
)

type gap uint8

const (
	complete gap = iota
	imputed
	unanswered
)

// gapsOf returns nil if all rows are complete.
func gapsOf(rows column.Rows, counts score.Statuses) []gap {
	kinds := map[string]gap{}
	for status, kind := range map[numerics.Status]gap{
		numerics.Imputed: imputed, numerics.ImputedExtrapolated: imputed,
		numerics.NoSupport: unanswered, numerics.InvalidInput: unanswered, numerics.UnknownGroup: unanswered,
	} {
		if counts[status] > 0 {
			kinds[status.String()] = kind
		}
	}
	if len(kinds) == 0 {
		return nil
	}
	statuses, _ := rows.Find(column.Status) // it has been counted
	gaps := make([]gap, rows.Rows())
	var text []byte
	for i := range gaps {
		text = statuses.AppendText(text[:0], i)
		gaps[i] = kinds[string(text)]
	}
	return gaps
}

func (g *Gaps) addGaps(gaps []gap, rows []int) {
	if gaps == nil {
		for range min(len(rows), mendedAfter) {
			g.count(complete)
		}
		return
	}
	for _, row := range rows {
		g.count(gaps[row])
	}
}

// addStrays counts the rows of no unit as unanswered, and all others as complete.
func (g *Gaps) addStrays(shares []share, rows int) {
	gaps := make([]gap, rows)
	for _, own := range shares {
		for i := 0; own.unit == nil && i < len(own.rows); i++ {
			gaps[own.rows[i]] = unanswered
		}
	}
	for _, kind := range gaps {
		g.count(kind)
	}
}

func (g *Gaps) count(kind gap) {
	const weight = 0.01
	if g.Imputed++; kind != imputed {
		g.Imputed = 0
	}
	if kind == unanswered {
		if g.Outage, g.Answered = g.Outage+1, 0; g.Outage <= deadAfter {
			g.Unanswered += weight * (1 - g.Unanswered)
		}
	} else if g.Outage, g.Answered, g.Unanswered = 0, g.Answered+1, (1-weight)*g.Unanswered; g.Answered >= mendedAfter || g.Unanswered == 0 {
		g.Answered, g.Unanswered = 0, 0
	}
}
