package vec

// The size of a stamp, and the multiple of columns at which it is quickest to place.
const (
	StampLines = 32
	StampWidth = 36
	StampAlign = 4
)

// Stamp adds first·across[i]·along to row 2i of dst, and second·across[i]·along to row 2i+1.
// If rounded, it leaves out corners that are 16 or more from any point in lines 15 to 16 and columns 15 to 19.
func Stamp(dst Rows, along, across []float64, first, second float64, rounded bool) {
	if dst.Step < 0 {
		panic("vec: negative step")
	}
	_, _, _ = dst.Data[(2*StampLines-1)*dst.Step+StampWidth-1], along[StampWidth-1], across[StampLines-1]
	if active != Portable {
		stampAssembly(&dst.Data[0], dst.Step, &along[0], &across[0], first, second, rounded)
		return
	}
	for row := range 2 * StampLines {
		by, inset := across[row/2]*[2]float64{first, second}[row%2], 0
		if rounded {
			inset = stampInset(row / 2)
		}
		for j := inset; j < StampWidth-inset; j++ {
			dst.Data[row*dst.Step+j] += by * along[j]
		}
	}
}

func stampInset(line int) int {
	switch fromEnd := min(line, StampLines-1-line); {
	case fromEnd < 2:
		return 2 * StampAlign
	case fromEnd < 5:
		return StampAlign
	}
	return 0
}
