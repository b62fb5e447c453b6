package kdtree

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/kernflow/kernflow/internal/compute/vec"
)

func TestPartitionAgreesWithSorting(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		values, distinct := make([]float64, 1+rng.IntN(3000)), 1<<rng.IntN(14)
		for i := range values {
			values[i] = float64(rng.IntN(distinct))
		}
		k, sorted := rng.IntN(len(values)), slices.Sorted(slices.Values(values))
		Partition(values, k)
		slices.Sort(values[:k])
		slices.Sort(values[k+1:])
		if !slices.Equal(values, sorted) {
			t.Fatalf("%d values of %d kinds are not partitioned at %d", len(values), distinct, k)
		}
	}
}

func TestSearchesMissNoPoint(t *testing.T) {
	for seed, count := range []int{1, 31, 32, 33, 1024, 1025, 5000, 70_000} {
		rng := rand.New(rand.NewPCG(uint64(seed), 3))
		axes := 1 + seed%3
		raw, sorted := make([]float64, count*axes), make([]float64, count*axes)
		for i := range raw {
			raw[i] = math.Round(1000 * rng.NormFloat64())
		}
		for i, e := range Order(vec.Scalars{Data: raw, RowStride: axes, ColStride: 1}, count, axes, LeafSize) {
			for j := range axes {
				sorted[j*count+i] = raw[e.Point()*axes+j]
			}
		}
		if !slices.Equal(slices.Sorted(slices.Values(raw)), slices.Sorted(slices.Values(sorted))) {
			t.Fatalf("the order of %d points is no permutation", count)
		}
		tree, visits := New(vec.Rows{Data: sorted, Stride: count}, count, axes), 0
		for range 20 {
			point, r2 := []float64{2000 * rng.NormFloat64(), 500 * rng.NormFloat64(), 0}[:axes], make([]float64, count)
			for i := range sorted {
				gap := sorted[i] - point[i/count]
				r2[i%count] += gap * gap
			}
			least := math.MaxFloat64
			tree.Nearest(point, least, 1+20*seed, func(from int, leaves uint32) float64 {
				for ; leaves != 0; from, leaves = from+LeafSize, leaves>>1 {
					if leaves&1 == 1 {
						least = min(least, slices.Min(r2[from:min(from+LeafSize, count)]))
					}
				}
				return least
			})
			if least != slices.Min(r2) {
				t.Fatalf("of %d points the nearest is at %v, not %v", count, slices.Min(r2), least)
			}
			limit, margin := least+1e4, least+4e4
			near := tree.Within(point, limit, margin, func(from, to int) {
				for visits += to - from; from < to; from++ {
					r2[from] = math.Inf(1)
				}
			})
			if left := slices.DeleteFunc(r2, func(d float64) bool { return d > margin }); len(left) > near || vec.Min(left) <= limit {
				t.Fatalf("%d points within the margin were skipped (bound %d), the nearest at %v of %v", len(left), near, vec.Min(left), limit)
			}
		}
		if count >= 5000 && visits > 20*count/5 {
			t.Errorf("20 searches visited %d of %d points", visits, count)
		}
	}
}
