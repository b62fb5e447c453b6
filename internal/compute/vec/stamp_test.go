package vec

import (
	"math"
	"math/rand/v2"
	"testing"
)

func TestAStampIsAGaussianButForFarCorners(t *testing.T) {
	eachSet(t, func(t *testing.T) {
		const step, at, rate = StampWidth + 3, 5, 0.148
		rng, stamper := rand.New(rand.NewPCG(13, 14)), NewStamper(rate)
		for trial := range 200 {
			stamp, tolerance := Stamp{At: at, X: 15 + 4*rng.Float64(), Y: 15 + rng.Float64(), Heights: [2]float64{2, -3}}, 4e-15
			if trial%2 == 1 {
				stamp.X, stamp.Y, tolerance = 76*rng.Float64()-20, 72*rng.Float64()-20, 1e-13
			}
			got := guarded(t, at+(2*StampLines-1)*step+StampWidth)
			stamper.Add(Rows{got, step}, []Stamp{stamp, stamp})
			for i, sum := range got[at:] {
				line, column, want := i/step/2, i%step, 0.0
				r2 := (float64(line)-stamp.Y)*(float64(line)-stamp.Y) + (float64(column)-stamp.X)*(float64(column)-stamp.X)
				if column < StampWidth && (sum != 0 || r2 < 16*16) {
					want = 2 * stamp.Heights[i/step%2] * math.Exp(-rate*r2)
				}
				if !near(sum, want, tolerance+1e-16*r2, 0) {
					t.Fatalf("%+v, line %d, column %d: got %v, want %v", stamp, line, column, sum, want)
				}
			}
		}
	})
}
