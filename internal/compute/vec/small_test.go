package vec

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/mat"
)

func TestSplitAndLeastAgreeWithSorting(t *testing.T) {
	eachSet(t, func(t *testing.T) {
		rng := rand.New(rand.NewPCG(13, 14))
		for trial := range 300 {
			x := guarded(t, 32+trial%9*Lanes)
			for i := range x {
				x[i] = float64(rng.IntN(40)) / float64(rng.IntN(8)+min(i, 1)*(1-trial%2)) // ties, and sometimes +∞
				if math.IsNaN(x[i]) {
					x[i] = 0
				}
			}
			sorted, limit := slices.Concat([]float64{math.Inf(-1)}, slices.Sorted(slices.Values(x)), []float64{math.Inf(1)}), float64(trial%45-2)
			next := slices.IndexFunc(sorted, func(v float64) bool { return v > limit })
			if count, below, above := Split(x, limit); count != next-1 || below != sorted[next-1] || above != sorted[next] {
				t.Fatalf("%v at %v: %d, from %v to %v", sorted, limit, count, below, above)
			}
			if got, want := Least((*[32]float64)(x)), slices.Index(x, slices.Min(x[:32])); got != want {
				t.Fatalf("the least of %v is at %d, not %d", x[:32], want, got)
			}
		}
	})
}

func TestPickTurnsColumnsIntoRows(t *testing.T) {
	eachSet(t, func(t *testing.T) {
		rng := rand.New(rand.NewPCG(15, 16))
		for n := 1; n < 20; n++ {
			src, centre, by, dst := random(t, rng, 100), (*[Lanes]float64)(random(t, rng, Lanes)), random(t, rng, n), guarded(t, n*Lanes)
			starts, places := [Lanes]int{70, 0, 10, 10, 35, 69, 1, 52}, []uint32{29}
			for len(places) < n {
				places = append(places, rng.Uint32N(30))
			}
			Pick(dst, src, &starts, places, centre, by)
			for i, got := range dst {
				if want := (src[starts[i%Lanes]+int(places[i/Lanes])] - centre[i%Lanes]) * by[i/Lanes]; got != want {
					t.Fatalf("entry %d of %d rows is %v, want %v", i, n, got, want)
				}
			}
		}
	})
}

func TestInvertAgreesWithGonum(t *testing.T) {
	eachSet(t, func(t *testing.T) {
		rng := rand.New(rand.NewPCG(17, 18))
		for trial := range 80 {
			n := 1 + trial%Lanes
			var positive mat.SymDense
			var want mat.Dense
			positive.SymOuterK(1, mat.NewDense(n, n+3, random(t, rng, n*(n+3))))
			if err := want.Inverse(&positive); err != nil {
				t.Fatal(err)
			}
			var a [Lanes][Lanes]float64
			for i := range n {
				mat.Row(a[i][:n], i, &positive)
			}
			for _, spoiled := range []float64{0, -1, math.NaN()} {
				bad, at := a, rng.IntN(n)
				if bad[at][at] = spoiled; Invert(&bad, n) {
					t.Fatalf("%v at place %d of %d on the diagonal passed", spoiled, at, n)
				}
			}
			if !Invert(&a, n) {
				t.Fatalf("refused %v", positive)
			}
			for i := range n * n {
				if !near(a[i/n][i%n], want.At(i/n, i%n), 0, 1e-12*mat.Max(&want)) {
					t.Fatalf("got %v, want %v", a, want)
				}
			}
		}
	})
}
