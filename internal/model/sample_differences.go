package model

import (
	"encoding/binary"
	"math"
	"slices"
)

// recaller is an estimator that holds its samples, and can give them back up to rounding.
type recaller interface {
	Samples() int
	// Recall fills dst from a column of the samples, starting at some sample. The target and any weight follow the features.
	Recall(dst []float64, column, from int)
}

// fewestCells is how many numbers a log gathers before it keeps only their differences.
const fewestCells = 1 << 14

// differences holds some samples as the units in the last place by which they differ from those that a recaller gives.
// That takes about a byte for each number, and is exact whatever the recaller gives, as long as it gives the same again.
type differences struct {
	from, rows int
	// sources has the recaller's column for each of the log's, or -1. varints has each one's differences.
	sources []int
	varints [][]byte
}

// newDifferences takes the recaller's newest samples.
func newDifferences(numbers runs[float64], r recaller, sources []int) *differences {
	d := &differences{rows: numbers.size() / len(sources), sources: sources}
	d.from = r.Samples() - d.rows
	recalled := make([]float64, d.rows)
	var varints []byte
	for j := range sources {
		d.recall(recalled, r, j)
		varints = varints[:0]
		for i, v := range numbers.column(j, len(sources)) {
			varints = binary.AppendVarint(varints, int64(math.Float64bits(v)-math.Float64bits(recalled[i])))
		}
		d.varints = append(d.varints, slices.Clone(varints))
	}
	return d
}

func (d *differences) recall(dst []float64, r recaller, j int) {
	if clear(dst); d.sources[j] >= 0 {
		r.Recall(dst, d.sources[j], d.from)
	}
}

// appendColumn appends column j as it came. The recaller may have learned more since.
func (d *differences) appendColumn(cells []float64, r recaller, j int) []float64 {
	cells = slices.Grow(cells, d.rows)[:len(cells)+d.rows]
	added, varints := cells[len(cells)-d.rows:], d.varints[j]
	d.recall(added, r, j)
	for i, v := range added {
		difference, size := binary.Varint(varints)
		added[i], varints = math.Float64frombits(math.Float64bits(v)+uint64(difference)), varints[size:]
	}
	return cells
}
