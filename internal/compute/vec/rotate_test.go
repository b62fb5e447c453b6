package vec

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestRotateMatchesComplexProducts(t *testing.T) {
	eachSet(t, func(t *testing.T) {
		const rows = 5
		rng := rand.New(rand.NewPCG(15, 16))
		for count := range 30 {
			n := Lanes * (1 + count%5)
			got := random(t, rng, rows*n)
			want, rotations := slices.Clone(got), make([]Rotation, count)
			for i := range rotations {
				sin, cos := math.Sincos(7 * rng.Float64())
				rotations[i] = Rotation{Cos: cos, Sin: sin, At: rng.IntN(rows - 1)}
				pair := want[rotations[i].At*n:]
				for j := range n {
					z := complex(pair[j], pair[n+j]) * complex(cos, -sin)
					pair[j], pair[n+j] = real(z), imag(z)
				}
			}
			Rotate(got, n, rotations)
			if !slices.EqualFunc(got, want, func(a, b float64) bool { return near(a, b, 0, 2e-14) }) {
				t.Fatalf("%d rotations of rows of %d: got %v, want %v", count, n, got, want)
			}
		}
	})
}

func TestRotateRefusesRowsThatAreNotThere(t *testing.T) {
	for _, at := range []int{-1, 2} {
		func() {
			defer func() {
				if recover() == nil {
					t.Errorf("row %d of 3 was rotated", at)
				}
			}()
			Rotate(make([]float64, 3*Lanes), Lanes, []Rotation{{Cos: 1, At: at}})
		}()
	}
}
