package vec

// Select copies the columns of src whose entry in keys is at most limit to the
// start of dst, and returns their number. Row 0 of dst gets the keys, and the
// next rows get the first rows of src. Each row of dst needs room for len(keys).
func Select(dst, src Rows, rows int, keys []float64, limit float64) (count int) {
	done := 0
	if whole := len(keys) &^ (Lanes - 1); active != Portable && whole > 0 {
		if dst.Step < 0 || src.Step < 0 || rows < 0 {
			panic("vec: negative step")
		}
		_, _ = dst.Data[rows*dst.Step+whole-1], src.Data[max(rows-1, 0)*src.Step+whole-1]
		count, done = selectAssembly(dst, src, rows, &keys[0], whole, limit), whole
	}
	for i := done; i < len(keys); i++ {
		if keys[i] <= limit {
			dst.Data[count] = keys[i]
			for j := range rows {
				dst.Data[(j+1)*dst.Step+count] = src.Data[j*src.Step+i]
			}
			count++
		}
	}
	return count
}

// BoxDistances sets dst to the squared distances from a point to some boxes.
// Rows 2j and 2j+1 of boxes hold their ends on axis j. len(dst) is a multiple of Lanes.
func BoxDistances(dst []float64, boxes Rows, point []float64) {
	if len(dst) == 0 || len(dst)%Lanes != 0 || boxes.Step < 0 {
		panic("vec: boxes are not padded")
	}
	_, _ = point[0], boxes.Data[(2*len(point)-1)*boxes.Step+len(dst)-1]
	if active != Portable {
		boxDistancesAssembly(dst, boxes, point)
		return
	}
	clear(dst)
	for j, x := range point {
		low, high := boxes.Data[2*j*boxes.Step:], boxes.Data[(2*j+1)*boxes.Step:]
		for i := range dst {
			if x < low[i] {
				dst[i] += (low[i] - x) * (low[i] - x)
			} else if x > high[i] {
				dst[i] += (x - high[i]) * (x - high[i])
			}
		}
	}
}
