package classify

import (
	"math"
	"math/bits"
	"slices"

	"github.com/kernflow/kernflow/internal/compute/vec"
)

// voteNeighbors gives a vote to each of the nearest samples. Of those tied for the last places, earlier classes go first.
func (v *voter) voteNeighbors() {
	p := &v.points
	vec.Distances(vec.Rows{Data: v.pairs}, vec.Scalars{Data: v.row, ColStride: 1}, p.Rows, 1, p.Stride, p.inputs)
	// nearest is in order of distance, and once it is full, edge is that of its last.
	k, nearest, edge := min(v.config.Neighbors, p.count), v.nearest[:0], math.Inf(1)
	for first := 0; first < p.count; first += vec.NearBlock {
		for near := vec.Within((*[vec.NearBlock]float64)(v.pairs[first:]), edge); near != 0; near &= near - 1 {
			i := first + bits.TrailingZeros32(near)
			if i >= p.count || len(nearest) == k && v.pairs[i] >= edge {
				continue
			}
			at := min(len(nearest), k-1)
			for nearest = append(nearest[:at], i); at > 0 && v.pairs[nearest[at-1]] > v.pairs[i]; at-- {
				nearest[at] = nearest[at-1]
			}
			if nearest[at] = i; len(nearest) == k {
				edge = v.pairs[nearest[k-1]]
			}
		}
	}
	for _, i := range nearest {
		class, _ := slices.BinarySearch(v.ends, i+1)
		v.votes[class]++
	}
	v.nearest = nearest
}
