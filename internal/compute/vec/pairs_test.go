package vec

import (
	"math"
	"math/rand/v2"
	"testing"
)

// kernelMean is the definition of a probe's mean, in float64.
func kernelMean(probe *Probe, peers []Peers) float64 {
	sum, total := 0.0, 0.0
	for b := range peers {
		p := &peers[b]
		for l := range Width {
			squares := nearest2
			for k, v := range probe.At {
				squares += math.Pow(float64(v-p.At[k][l]), 2)
			}
			if w := math.Exp2(-math.Sqrt(squares)) * float64(p.Weight[l]); p.Group[l] != probe.Group {
				sum, total = sum+w*float64(p.Value[l]), total+w
			}
		}
	}
	return sum / total
}

func TestPairsGiveTheKernelMeanAndItsDerivatives(t *testing.T) {
	eachSet(t, func(t *testing.T) {
		rng := rand.New(rand.NewPCG(19, 20))
		normal := func() float32 { return float32(rng.NormFloat64()) }
		for _, blocks := range []int{1, 3, tile + 2} {
			peers, probes, pulls := make([]Peers, blocks), make([]Probe, 3), make([]Pulls, blocks)
			for i := range blocks*Width - 5 { // the rest is padding
				p, l := &peers[i/Width], i%Width
				p.Value[l], p.Group[l], p.Weight[l] = normal(), float32(i%7), 0.5+rng.Float32()
				for k := range Axes {
					p.At[k][l] = normal()
				}
			}
			for i := range probes {
				probes[i].Group = float32(i)
				for k := range Axes {
					probes[i].At[k] = normal()
				}
			}
			var pairs Pairs
			pairs.Weigh(probes, peers)
			for i := range probes {
				if got, want := float64(probes[i].Mean()), kernelMean(&probes[i], peers); math.Abs(got-want) > 2e-3 {
					t.Errorf("the mean of %d blocks is %v, want %v", blocks, got, want)
				}
				probes[i].SetSlope(float32(i + 1))
			}
			pairs.Pull(probes, peers, pulls)
			check := func(name string, got float64, by *float32) {
				const step = 1.0 / 128
				loss := func(value float32) (sum float64) {
					defer func(was float32) { *by = was }(*by)
					*by = value
					for i := range probes {
						sum += float64(i+1) * kernelMean(&probes[i], peers)
					}
					return sum
				}
				if want := (loss(*by+step) - loss(*by-step)) / (2 * step); math.Abs(got-want) > 0.02*math.Abs(want)+2e-3/float64(blocks) {
					t.Errorf("with %d blocks, the derivative by %s is %v, want %v", blocks, name, got, want)
				}
			}
			for k := range Axes {
				last := blocks - 1
				check("a probe's place", math.Ln2*float64(probes[k%3].Pull(k)), &probes[k%3].At[k])
				check("a peer's place", math.Ln2*float64(pulls[last].At[k][k]), &peers[last].At[k][k])
				check("a peer's value", float64(pulls[last].Value[k]), &peers[last].Value[k])
			}
		}
	})
}

func TestBlendInterpolatesAndSpreadIsItsTranspose(t *testing.T) {
	eachSet(t, func(t *testing.T) {
		rng := rand.New(rand.NewPCG(21, 22))
		randomPoints := func(n int) []Point {
			points := make([]Point, n)
			for i := range n * Width {
				points[i/Width][i%Width] = float32(rng.NormFloat64())
			}
			return points
		}
		for width := 1; width < 6; width++ {
			places, rows := make([]Place, 9*width), []int32{8, 0, 3, 3, 5}
			for i := range places {
				places[i] = Place{At: rng.Int32N(11), Share: rng.Float32()}
			}
			table, pulls, blended, spread := randomPoints(12), randomPoints(len(rows)), randomPoints(len(rows)), make([]Point, 12)
			NewPlaces(places, width).Blend(blended, table, rows)
			NewPlaces(places, width).Spread(pulls, spread, rows)
			for k := range Width {
				var difference float32
				for i, row := range rows {
					var want float32
					for _, p := range places[int(row)*width:][:width] {
						want += (1-p.Share)*table[p.At][k] + p.Share*table[p.At+1][k]
					}
					if math.Abs(float64(blended[i][k]-want)) > 1e-5 {
						t.Fatalf("row %d of width %d is %v, want %v", row, width, blended[i][k], want)
					}
					difference += want * pulls[i][k]
				}
				for i := range table {
					difference -= table[i][k] * spread[i][k]
				}
				if math.Abs(float64(difference)) > 1e-4 {
					t.Fatalf("at width %d the two products differ by %v", width, difference)
				}
			}
		}
	})
}
