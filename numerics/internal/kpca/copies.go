package kpca

import (
	"maps"
	"math"
	"slices"

	"github.com/kernflow/kernflow/internal/compute/alike"
	"github.com/kernflow/kernflow/numerics/internal/data"
)

// distinctRows keeps the distinct rows of a stream that have the least hashes, so a rare row is as likely as a common one.
type distinctRows struct {
	size int
	// limit is the greatest hash that can still be among the least size.
	limit uint64
	rows  map[uint64][]float64
}

func newDistinctRows(size int) *distinctRows {
	return &distinctRows{size: size, limit: math.MaxUint64, rows: map[uint64][]float64{}}
}

func (d *distinctRows) add(block data.Matrix) {
	for i := range block.Rows {
		if hash := alike.Hash(block.Row(i)); hash <= d.limit && d.rows[hash] == nil {
			d.rows[hash] = slices.Clone(block.Row(i))
		}
		if len(d.rows) > d.size+d.size/4 {
			d.limit = slices.Sorted(maps.Keys(d.rows))[d.size-1]
			maps.DeleteFunc(d.rows, func(hash uint64, _ []float64) bool { return hash > d.limit })
		}
	}
}

// replaceCopies returns the scaled rows drawn, with other rows in place of their copies for as long as there are any.
func (d *distinctRows) replaceCopies(drawn data.Matrix, scaling exactScaling) data.Matrix {
	distinct, seen := data.Matrix{Cols: drawn.Cols}, map[uint64]bool{}
	take := func(row []float64) {
		if hash := alike.Hash(row); !seen[hash] && distinct.Rows < drawn.Rows {
			seen[hash], distinct.Rows, distinct.Data = true, distinct.Rows+1, append(distinct.Data, row...)
		}
	}
	for i := range drawn.Rows {
		take(drawn.Row(i))
	}
	scaled := make([]float64, drawn.Cols)
	for _, hash := range slices.Sorted(maps.Keys(d.rows)) {
		scaling.apply(scaled, d.rows[hash])
		take(scaled)
	}
	return distinct
}

// rowTest picks rows of a stream, by their number or their values.
type rowTest func(number int, row []float64) bool

// heldOutWithCopies is heldOut, with all copies of a row on one side of each fold. Without copies, its folds are the same.
// grouped is false if it gives heldOut's own folds, because the rows are too few or are equal by chance.
func heldOutWithCopies(samples Stream, n int) (folds []rowTest, grouped bool, err error) {
	// ranks numbers the distinct rows that some fold holds out.
	ranks, plain := map[uint64]int{}, heldOut(n)
	var chance alike.Chance
	err = samples.eachRow(func(number int, row []float64) {
		chance.Add(row)
		if n <= refitSamples || plain[0](number) {
			hash := alike.Hash(row)
			if _, seen := ranks[hash]; !seen {
				ranks[hash] = len(ranks)
			}
		}
	})
	switch {
	case err != nil || chance.Likely() || len(ranks) < 2*heldOutBlocks:
		for _, held := range plain {
			folds = append(folds, func(number int, _ []float64) bool { return held(number) })
		}
		return folds, false, err
	case n <= refitSamples:
		for _, held := range heldOut(len(ranks)) {
			folds = append(folds, func(_ int, row []float64) bool { return held(ranks[alike.Hash(row)]) })
		}
		return folds, true, nil
	}
	// With their copies the held rows could be most of the samples, so hold out only so many as leave three quarters.
	taken := 0
	err = samples.eachRow(func(_ int, row []float64) {
		if _, held := ranks[alike.Hash(row)]; held {
			taken++
		}
	})
	count := max(int(float64(len(ranks))*min(float64(n)/4/float64(taken), 1)), 2)
	return []rowTest{func(_ int, row []float64) bool {
		rank, held := ranks[alike.Hash(row)]
		return held && rank < count
	}}, true, err
}

// once passes only the first copy of each row that the test picks.
func (test rowTest) once() rowTest {
	seen := map[uint64]bool{}
	return func(number int, row []float64) bool {
		if !test(number, row) {
			return false
		}
		hash := alike.Hash(row)
		first := !seen[hash]
		seen[hash] = true
		return first
	}
}

func (s Stream) eachRow(visit func(number int, row []float64)) error {
	seen := 0
	return s(func(block data.Matrix) error {
		for i := range block.Rows {
			visit(seen+i, block.Row(i))
		}
		seen += block.Rows
		return nil
	})
}
