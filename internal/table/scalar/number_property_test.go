package scalar

import (
	"math"
	"math/big"
	"math/rand/v2"
	"strconv"
	"testing"
)

func TestPlainDecimalsAreReadAsStrconvReadsThem(t *testing.T) {
	rng := rand.New(rand.NewPCG(5, 6))
	check := func(text string) {
		want, err := strconv.ParseFloat(text, 64)
		if got, kind := ParseNumber([]byte(text)); (kind == Number) != (err == nil) || err == nil && math.Float64bits(got) != math.Float64bits(want) {
			t.Fatalf("%q is %v of kind %v, want %v (%v)", text, got, kind, want, err)
		}
	}
	for range 100_000 {
		x := rng.NormFloat64() * math.Pow(10, float64(rng.IntN(22)-4))
		text := strconv.FormatFloat(x, 'f', rng.IntN(21)-1, 64)
		check(text)
		// The middle between two numbers is the hardest to round.
		middle := new(big.Float).SetPrec(64).Add(big.NewFloat(x/2), big.NewFloat(math.Nextafter(x, 0)/2))
		check(middle.Text('f', max(18-len(strconv.Itoa(int(math.Abs(x)))), 0)+rng.IntN(2)))
		spoilt := []byte(text)
		spoilt[rng.IntN(len(spoilt))] = "/:.-z\xfa"[rng.IntN(6)]
		check(string(spoilt))
	}
}
