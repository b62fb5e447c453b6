package vec

import "math/bits"

// Select copies the columns of src whose entry in keys is at most limit to the
// start of dst, and returns their number. Row 0 of dst gets the keys, and the
// next rows get the first rows of src. Each row of dst needs room for len(keys).
func Select(dst, src Rows, rows int, keys []float64, limit float64) (count int) {
	done := 0
	if whole := len(keys) &^ (Lanes - 1); active != Portable && whole > 0 {
		if dst.Stride < 0 || src.Stride < 0 || rows < 0 {
			panic("vec: negative step")
		}
		_, _ = &dst.Data[rows*dst.Stride+whole-1], &src.Data[max(rows-1, 0)*src.Stride+whole-1]
		count, done = selectAssembly(dst, src, rows, &keys[0], whole, limit), whole
	}
	for i := done; i < len(keys); i++ {
		if keys[i] <= limit {
			dst.Data[count] = keys[i]
			for j := range rows {
				dst.Data[(j+1)*dst.Stride+count] = src.Data[j*src.Stride+i]
			}
			count++
		}
	}
	return count
}

// NearBlock is what the length given to SelectNear is a multiple of, and what Moments takes at a time.
const NearBlock = 32

// SelectNear is Select for the first n columns of src, with their squared distances
// from a point as the keys. The first rows of src are the coordinates.
func SelectNear(dst, src *Rows, rows, n int, point []float64, limit float64) (count int) {
	if n <= 0 || n%NearBlock != 0 || dst.Stride < 0 || src.Stride < 0 || rows < len(point) {
		panic("vec: bad shape")
	}
	_, _, _ = &dst.Data[rows*dst.Stride+n-1], &src.Data[(rows-1)*src.Stride+n-1], &point[0]
	if active != Portable {
		return selectNearAssembly(dst, src, rows, n, point, limit)
	}
	Distances(*dst, Scalars{Data: point, ColStride: 1}, *src, 1, n, len(point))
	return Select(*dst, *src, rows, dst.Data[:n], limit)
}

// MaxNearBlocks is the most blocks that FindNear looks at.
const MaxNearBlocks = 32

var columnNumbers = func() (c [MaxNearBlocks * NearBlock]float64) {
	for i := range c {
		c[i] = float64(i)
	}
	return c
}()

// FindNear looks at those of the first n columns of src that lie in blocks, which has a bit for each NearBlock.
// For each within the squared distance limit of a point, it writes that distance to row 0 of dst and the
// column's number, counted from first, to row 1. It returns how many there are. Both src and dst need room for whole blocks.
func FindNear(dst, src *Rows, blocks uint32, n int, point []float64, first, limit float64) (count int) {
	if blocks == 0 || dst.Stride < 0 || src.Stride < 0 {
		panic("vec: bad shape")
	}
	_, _, _ = &dst.Data[dst.Stride+bits.OnesCount32(blocks)*NearBlock-1], &src.Data[(len(point)-1)*src.Stride+bits.Len32(blocks)*NearBlock-1], &point[0]
	if active != Portable {
		count = findNearAssembly(dst, src, blocks, point, first, limit)
		for count > 0 && dst.Data[dst.Stride+count-1] >= first+float64(n) {
			count--
		}
		return count
	}
	for ; blocks != 0; blocks &= blocks - 1 {
		from := bits.TrailingZeros32(blocks) * NearBlock
		out, length := Rows{dst.Data[count:], dst.Stride}, max(min(n-from, NearBlock), 0)
		Distances(out, Scalars{Data: point, ColStride: 1}, Rows{src.Data[from:], src.Stride}, 1, length, len(point))
		count += Select(out, Rows{Data: columnNumbers[from:]}, 1, out.Data[:length], limit)
	}
	Affine(dst.Data[dst.Stride:][:count], 1, first)
	return count
}

// Within has bit i set where x[i] is at most limit.
func Within(x *[32]float64, limit float64) (mask uint32) {
	if active != Portable {
		return withinAssembly(x, limit)
	}
	for i, v := range x {
		if v <= limit {
			mask |= 1 << i
		}
	}
	return mask
}

// BoxDistances sets dst to the squared distances from a point to some boxes.
// Rows 2j and 2j+1 of boxes hold their ends on axis j. len(dst) is a multiple of Lanes.
func BoxDistances(dst []float64, boxes Rows, point []float64) {
	if len(dst) == 0 || len(dst)%Lanes != 0 || boxes.Stride < 0 {
		panic("vec: boxes are not padded")
	}
	_, _ = &point[0], &boxes.Data[(2*len(point)-1)*boxes.Stride+len(dst)-1]
	if active != Portable {
		boxDistancesAssembly(dst, boxes, point)
		return
	}
	clear(dst)
	for j, x := range point {
		low, high := boxes.Data[2*j*boxes.Stride:], boxes.Data[(2*j+1)*boxes.Stride:]
		for i := range dst {
			if x < low[i] {
				dst[i] += (low[i] - x) * (low[i] - x)
			} else if x > high[i] {
				dst[i] += (x - high[i]) * (x - high[i])
			}
		}
	}
}
