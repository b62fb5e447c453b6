package classify

import (
	"github.com/kernflow/kernflow/internal/compute/kdtree"
	"github.com/kernflow/kernflow/internal/compute/vec"
)

// voteNeighbors gives a vote to each of the nearest samples. Of those tied for the last places, earlier classes go first.
func (v *voter) voteNeighbors() {
	p := &v.points
	vec.Distances(vec.Rows{Data: v.pairs}, vec.Scalars{Data: v.row, ColStride: 1}, p.Rows, 1, p.Stride, p.inputs)
	left := min(v.config.Neighbors, p.count)
	kdtree.Partition(v.scratch[:copy(v.scratch, v.pairs[:p.count])], left-1)
	edge := v.scratch[left-1]
	for _, tied := range []bool{false, true} {
		for class := range v.classes {
			from, to := v.span(class)
			for _, d := range v.pairs[from:to] {
				if d <= edge && (d == edge) == tied && left > 0 {
					v.votes[class], left = v.votes[class]+1, left-1
				}
			}
		}
	}
}
