package vec

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestMulAddMirroredMatchesBothProducts(t *testing.T) {
	eachSet(t, func(t *testing.T) {
		rng := rand.New(rand.NewPCG(17, 18))
		for range 200 {
			m, n, width := 1+rng.IntN(26), 1+rng.IntN(20), []int{3, 8, 16, 24}[rng.IntN(4)]
			a := Rows{Data: random(t, rng, (m-1)*(n+2)+n), Stride: n + 2}
			c, y, d, x := random(t, rng, m*width), random(t, rng, m*width), random(t, rng, n*width), random(t, rng, n*width)
			want := slices.Concat(c, d)
			for at := range m * n * width {
				i, j, k := at/width/n, at/width%n, at%width
				want[i*width+k] += a.Data[i*a.Stride+j] * x[j*width+k]
				want[(m+j)*width+k] += a.Data[i*a.Stride+j] * y[i*width+k]
			}
			MulAddMirrored(c, d, a, x, y, m, n, width)
			if !slices.EqualFunc(slices.Concat(c, d), want, func(got, want float64) bool { return near(got, want, 0, 1e-12) }) {
				t.Fatalf("%d by %d, width %d: got %v and %v, want %v", m, n, width, c, d, want)
			}
		}
	})
}
