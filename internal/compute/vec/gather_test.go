package vec

import (
	"math/bits"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestSelectKeepsTheColumnsWithinTheLimit(t *testing.T) {
	eachSet(t, func(t *testing.T) {
		rng := rand.New(rand.NewPCG(3, 4))
		for n := 1; n < 100; n++ {
			rows := n % 4
			keys, src, dst := random(t, rng, n), random(t, rng, max(rows, 1)*n), guarded(t, (rows+1)*n)
			limit := keys[rng.IntN(n)]
			count := Select(Rows{dst, n}, Rows{src, n}, rows, keys, limit)
			for j := range rows + 1 {
				var want []float64
				for i, key := range keys {
					if key <= limit {
						want = append(want, slices.Concat(keys, src)[j*n+i])
					}
				}
				if got := dst[j*n:][:count]; !slices.Equal(got, want) {
					t.Fatalf("row %d of %d columns: got %v, want %v", j, n, got, want)
				}
			}
		}
	})
}

func TestBoxDistances(t *testing.T) {
	eachSet(t, func(t *testing.T) {
		rng := rand.New(rand.NewPCG(5, 6))
		for n := Lanes; n < 90; n += Lanes {
			point, got, want := random(t, rng, 1+n%5), guarded(t, n), make([]float64, n)
			boxes := random(t, rng, 2*len(point)*n)
			for j, x := range point {
				for i := range n {
					low, high := &boxes[2*j*n+i], &boxes[(2*j+1)*n+i]
					*low, *high = min(*low, *high), max(*low, *high)
					diff := max(*low-x, x-*high, 0)
					want[i] += diff * diff
				}
			}
			BoxDistances(got, Rows{boxes, n}, point)
			if !slices.EqualFunc(got, want, func(a, b float64) bool { return near(a, b, 1e-15, 0) }) {
				t.Fatalf("got %v, want %v", got, want)
			}
		}
	})
}

func TestGramSumsPieces(t *testing.T) {
	eachSet(t, func(t *testing.T) {
		rng := rand.New(rand.NewPCG(7, 8))
		for rows := 1; rows < 12; rows++ {
			g := NewGram(rows, 40)
			for range 2 {
				whole := random(t, rng, rows*48)
				for _, piece := range [][2]int{{0, 40}, {40, 48}} {
					for i := range rows {
						copy(g.Piece.Data[i*g.Piece.Stride:], whole[i*48:][piece[0]:piece[1]])
					}
					g.Add(piece[1] - piece[0])
				}
				got := make([]float64, rows*(rows+1)/2)
				g.Drain(got)
				for i := range rows {
					for j := i; j < rows; j++ {
						want := 0.0
						for k := range 48 {
							want += whole[i*48+k] * whole[j*48+k]
						}
						if !near(got[0], want, 0, 1e-11) {
							t.Fatalf("rows %d and %d of %d: got %v, want %v", i, j, rows, got[0], want)
						}
						got = got[1:]
					}
				}
			}
		}
	})
}

func TestSelectNearAndWithin(t *testing.T) {
	eachSet(t, func(t *testing.T) {
		rng := rand.New(rand.NewPCG(9, 10))
		for axes := 1; axes < 12; axes++ {
			n, rows, limit := NearBlock*(1+axes%3), axes+axes%2, 16*float64(axes)
			point, src, dst, r2 := random(t, rng, axes), random(t, rng, rows*n), guarded(t, (rows+1)*n), make([]float64, n)
			for i, x := range src[:axes*n] {
				r2[i%n] += (x - point[i/n]) * (x - point[i/n])
			}
			count, mask, at := SelectNear(&Rows{dst, n}, &Rows{src, n}, rows, n, point, limit), Within((*[32]float64)(r2), limit), 0
			for i, d := range r2 {
				if i < 32 && (mask>>i&1 == 1) != (d <= limit) {
					t.Fatalf("bit %d of %b is wrong for %v", i, mask, d)
				}
				if d > limit {
					continue
				}
				if !near(dst[at], d, 1e-15, 0) || dst[n+at] != src[i] || dst[rows*n+at] != src[(rows-1)*n+i] {
					t.Fatalf("%d axes: column %d is not in place %d", axes, i, at)
				}
				at++
			}
			if count != at {
				t.Fatalf("%d axes: %d columns, want %d", axes, count, at)
			}
		}
	})
}

func TestFindNearNumbersTheColumnsOfSomeBlocks(t *testing.T) {
	eachSet(t, func(t *testing.T) {
		rng := rand.New(rand.NewPCG(11, 12))
		for trial := range 100 {
			axes, blocks := 1+trial%9, rng.Uint32()>>(trial%32)|1<<(trial%3)
			room, whole := bits.OnesCount32(blocks)*NearBlock, bits.Len32(blocks)*NearBlock
			n, limit := whole-rng.IntN(NearBlock), 50*rng.Float64()*float64(axes)
			point, src, dst := random(t, rng, axes), random(t, rng, axes*whole), guarded(t, 2*room)
			var r2, numbers []float64
			for i := range n {
				d := 0.0
				for j, x := range point {
					d += (src[j*whole+i] - x) * (src[j*whole+i] - x)
				}
				if blocks>>(i/NearBlock)&1 == 1 && d <= limit {
					r2, numbers = append(r2, d), append(numbers, float64(trial<<32+i))
				}
			}
			count := FindNear(&Rows{dst, room}, &Rows{src, whole}, blocks, n, point, float64(trial<<32), limit)
			if !slices.Equal(dst[room:][:count], numbers) || !slices.EqualFunc(dst[:count], r2, func(a, b float64) bool { return near(a, b, 1e-15, 0) }) {
				t.Fatalf("blocks %b: columns %v at %v, want %v at %v", blocks, dst[room:][:count], dst[:count], numbers, r2)
			}
		}
	})
}
