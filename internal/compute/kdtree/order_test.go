package kdtree

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/kernflow/kernflow/internal/compute/vec"
)

func TestAPanicWhileOrderingReachesTheCaller(t *testing.T) {
	const count = 1 << 16
	data := make([]float64, 2*count-1) // the last point lacks an axis
	defer func() {
		if got := fmt.Sprint(recover()); !strings.Contains(got, "index out of range") {
			t.Errorf("recovered %s", got)
		}
	}()
	Order(vec.Scalars{Data: data, RowStride: 1, ColStride: count}, count, 2, 32)
}

func TestTightFarClustersAreOrderedWithin(t *testing.T) {
	const count = 1 << 15
	rng, data := rand.New(rand.NewPCG(1, 4)), make([]float64, count)
	for i, rank := range rng.Perm(count) {
		data[i] = float64(rank/4096)*1e12 + float64(rank)
	}
	sorted := slices.Sorted(slices.Values(data))
	for i, e := range Order(vec.Scalars{Data: data, RowStride: 1}, count, 1, LeafSize) {
		if rank, _ := slices.BinarySearch(sorted, data[e.Point()]); rank/LeafSize != i/LeafSize {
			t.Fatalf("point %d in order is at place %d", rank, i)
		}
	}
}
