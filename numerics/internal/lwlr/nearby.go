package lwlr

import (
	"math"
	"math/bits"

	"github.com/kernflow/kernflow/internal/compute/kdtree"
	"github.com/kernflow/kernflow/internal/compute/vec"
	"github.com/kernflow/kernflow/numerics/internal/store"
)

// nearby is for questions that the first few samples near a point usually settle, so that it can stop early.
type nearby struct {
	scan *scanner
}

// enough is the limit that ends a search.
const enough = -1

func newNearby(m *Model) nearby {
	n := nearby{newScanner(m)}
	n.scan.indexed = true
	return n
}

// each visits the samples that have weight, up to a squared distance, and roughly the nearest first. visit returns the limit from then on.
func (n nearby) each(point []float64, limit float64, visit func(samples store.Columns, i int, r2 float64) float64) {
	m := n.scan.model
	point = m.config.position(point)
	least := 1e-300
	if m.config.Robust > 0 {
		least = 1e-5 // an outlier keeps a vanishing weight, but supports nothing
	}
	for segment := 0; segment < len(m.Segments) && limit >= 0; segment++ {
		v := n.scan.view(segment)
		leaves := func(start int, blocks uint32) float64 {
			for ; blocks != 0 && limit >= 0; blocks &= blocks - 1 {
				from := start + bits.TrailingZeros32(blocks)*kdtree.LeafSize
				for i, r2 := range n.scan.distances(&v, from, min(from+kdtree.LeafSize, v.samples.Count), point) {
					if r2 <= limit && (!v.samples.Weighted || v.samples.SqrtWeights()[from+i] > least) {
						if limit = visit(v.samples, from+i, r2); limit < 0 {
							break
						}
					}
				}
			}
			return limit
		}
		if v.index != nil {
			v.index.Nearest(point, noLimit, 1, leaves) // without a limit, it starts with the nearest leaf alone
			continue
		}
		for from := 0; from < v.samples.Count && limit >= 0; from += vec.NearBlock {
			leaves(from, 1)
		}
	}
}

// any reports whether some sample is within a distance.
func (n nearby) any(point []float64, distance float64) (found bool) {
	n.each(point, squared(distance), func(store.Columns, int, float64) float64 {
		found = true
		return enough
	})
	return found
}

func squared(distance float64) float64 { return math.Min(distance*distance, noLimit) }
