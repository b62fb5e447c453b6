package vec

import "golang.org/x/sys/cpu"

func best() Set {
	switch {
	case !cpu.X86.HasAVX2 || !cpu.X86.HasFMA:
		return Portable
	case cpu.X86.HasAVX512F && cpu.X86.HasAVX512DQ:
		return AVX512
	}
	return AVX2
}

// The registers hold maxProductRows rows of a product, or outerDepth rows of its right factor.
const maxProductRows, outerDepth = 6, 4

func productAssembly(p pairing, c *Rows, a *Scalars, b *Rows, m, n, k int) {
	if p == addProduct && k <= 2*outerDepth {
		for l, depth := 0, min(k, outerDepth); l < k; l, depth = l+depth, k-depth {
			out, left, right := &c.Data[0], &a.Data[l*a.ColStride], &b.Data[l*b.Stride]
			if active == AVX512 {
				outerAVX512(out, c.Stride, left, a.RowStride, a.ColStride, right, b.Stride, m, n, depth)
			} else {
				outerAVX2(out, c.Stride, left, a.RowStride, a.ColStride, right, b.Stride, m, n, depth)
			}
		}
		return
	}
	// Groups of even size, because a last group of one or two rows would leave the FMA units idle.
	for i, groups := 0, (m+maxProductRows-1)/maxProductRows; groups > 0; groups-- {
		rows := (m - i + groups - 1) / groups
		out, left, right := &c.Data[i*c.Stride], &a.Data[i*a.RowStride], &b.Data[0]
		if active == AVX512 {
			productAVX512(int(p), out, c.Stride, left, a.RowStride, a.ColStride, right, b.Stride, rows, n, k)
		} else {
			productAVX2(int(p), out, c.Stride, left, a.RowStride, a.ColStride, right, b.Stride, rows, n, k)
		}
		i += rows
	}
}

func applyAssembly(op operation, dst, a, b *float64, n int, s, t float64) {
	if active == AVX512 {
		applyAVX512(int(op), dst, a, b, n, s, t)
	} else {
		applyAVX2(int(op), dst, a, b, n, s, t)
	}
}

func reduceAssembly(r reduction, a, b *float64, n int, identity float64) float64 {
	if active == AVX512 {
		return reduceAVX512(int(r), a, b, n, identity)
	}
	return reduceAVX2(int(r), a, b, n, identity)
}

func selectAssembly(dst, src Rows, rows int, keys *float64, n int, limit float64) int {
	if active == AVX512 {
		return selectAVX512(&dst.Data[0], dst.Stride, &src.Data[0], src.Stride, rows, keys, n, limit)
	}
	return selectAVX2(&dst.Data[0], dst.Stride, &src.Data[0], src.Stride, rows, keys, n, limit)
}

func boxDistancesAssembly(dst []float64, boxes Rows, point []float64) {
	if active == AVX512 {
		boxDistancesAVX512(&dst[0], len(dst), &boxes.Data[0], boxes.Stride, &point[0], len(point))
	} else {
		boxDistancesAVX2(&dst[0], len(dst), &boxes.Data[0], boxes.Stride, &point[0], len(point))
	}
}

func gramAssembly(sums, a, b *float64, step, n int) {
	if active == AVX512 {
		gramAVX512(sums, a, b, step, n)
	} else {
		gramAVX2(sums, a, b, step, n)
	}
}

func selectNearAssembly(dst, src *Rows, rows, n int, point []float64, limit float64) int {
	if active == AVX512 {
		return selectNearAVX512(&dst.Data[0], dst.Stride, &src.Data[0], src.Stride, rows, &point[0], len(point), n, limit)
	}
	return selectNearAVX2(&dst.Data[0], dst.Stride, &src.Data[0], src.Stride, rows, &point[0], len(point), n, limit)
}

func findNearAssembly(dst, src *Rows, blocks uint32, point []float64, first, limit float64) int {
	if active == AVX512 {
		return findNearAVX512(&dst.Data[0], dst.Stride, &src.Data[0], src.Stride, &columnNumbers[0], uint64(blocks), &point[0], len(point), first, limit)
	}
	return findNearAVX2(&dst.Data[0], dst.Stride, &src.Data[0], src.Stride, &columnNumbers[0], uint64(blocks), &point[0], len(point), first, limit)
}

func withinAssembly(x *[32]float64, limit float64) uint32 {
	if active == AVX512 {
		return withinAVX512(x, limit)
	}
	return withinAVX2(x, limit)
}

func splitAssembly(x []float64, limit float64) (count int, below, above float64) {
	if active == AVX512 {
		return splitAVX512(&x[0], len(x), limit)
	}
	return splitAVX2(&x[0], len(x), limit)
}

func leastAssembly(x *[32]float64) int {
	if active == AVX512 {
		return leastAVX512(x)
	}
	return leastAVX2(x)
}

func pickAssembly(dst, src []float64, starts *[Lanes]int, places []uint32, centre *[Lanes]float64, by []float64) {
	pickAVX2(&dst[0], &src[0], starts, &places[0], len(places), centre, &by[0])
}

func invertAssembly(a *[Lanes][Lanes]float64, n int) bool {
	if active == AVX512 {
		return invertAVX512(a, n)
	}
	return invertAVX2(a, n)
}

func momentWeightsAssembly(b *Moments, sqrtWeights, keys *float64) {
	kernel, tricube, s := momentWeightsAVX2, 0, -0.5/b.H2
	if active == AVX512 {
		kernel = momentWeightsAVX512
	}
	if b.Tricube {
		tricube, s = 1, b.H2
	}
	kernel(&b.weights[0], &b.from.Data[0], b.from.Stride, &b.starts[0], len(b.starts), &b.Centre[0], len(b.Centre)-1, tricube, sqrtWeights, keys, b.from.MinKey, s, 1/b.H2)
}

func momentSumsAssembly(b *Moments) {
	kernel, quadratic := momentSumsAVX2, 0
	if active == AVX512 {
		kernel = momentSumsAVX512
	}
	if b.quadratic {
		quadratic = 1
	}
	kernel(&b.lanes[0], &b.weights[0], &b.from.Data[0], b.from.Stride, &b.starts[0], len(b.starts), &b.Centre[0], len(b.Centre)-1, quadratic)
}

func stampAssembly(dst *float64, step int, along, across, seed *float64, first, second float64, shape int) {
	stampAVX2(dst, step, along, across, seed, first, second, shape)
}

func rotateAssembly(rows []float64, n int, rotations []Rotation) {
	if active == AVX512 {
		rotateAVX512(&rows[0], n, &rotations[0].Cos, len(rotations))
	} else {
		rotateAVX2(&rows[0], n, &rotations[0].Cos, len(rotations))
	}
}

func mirroredAssembly(c, d []float64, a Rows, x, y []float64, m, n, width int) {
	for i := 0; i < m; i += Lanes {
		for j := 0; j < width; j += Lanes {
			mirroredAVX512(&c[i*width+j], &d[j], &a.Data[i*a.Stride], a.Stride, &x[j], &y[i*width+j], width, n)
		}
	}
}
