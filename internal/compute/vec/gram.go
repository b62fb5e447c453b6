package vec

// gramBlock rows by gramBlock rows of products fit in AVX2's registers.
const gramBlock = 3

// Gram sums the dot products of every pair of some long rows, which arrive in pieces.
type Gram struct {
	rows, blocks int
	// Piece takes the next piece of each row.
	Piece Rows
	// lanes holds Lanes partial sums for each product of each block on or above the diagonal.
	lanes []float64
}

// NewGram makes room for pieces up to the given length.
func NewGram(rows, length int) *Gram {
	blocks, step := (rows+gramBlock-1)/gramBlock, Pad(length)|Lanes
	return &Gram{
		rows: rows, blocks: blocks, Piece: Rows{Data: make([]float64, blocks*gramBlock*step), Stride: step},
		lanes: make([]float64, blocks*(blocks+1)/2*gramBlock*gramBlock*Lanes),
	}
}

// Add takes in the first n columns of Piece, where n is a multiple of Lanes.
func (g *Gram) Add(n int) {
	if n%Lanes != 0 || n > g.Piece.Stride {
		panic("vec: the piece is not padded")
	}
	lanes, step := g.lanes, g.Piece.Stride
	for i := 0; i < g.blocks && n > 0; i++ {
		for j := i; j < g.blocks; j++ {
			a, b := g.Piece.Data[i*gramBlock*step:], g.Piece.Data[j*gramBlock*step:]
			if active != Portable {
				gramAssembly(&lanes[0], &a[0], &b[0], step, n)
			} else {
				for k := range gramBlock * gramBlock {
					lanes[k*Lanes] += Dot(a[k/gramBlock*step:][:n], b[k%gramBlock*step:])
				}
			}
			lanes = lanes[gramBlock*gramBlock*Lanes:]
		}
	}
}

// Drain adds the upper triangle of the sums to dst, row by row, and starts again from zero.
func (g *Gram) Drain(dst []float64) {
	for i := range g.rows {
		block := i / gramBlock
		first := block*g.blocks - block*(block+1)/2
		for j := i; j < g.rows; j++ {
			at := ((first+j/gramBlock)*gramBlock+i%gramBlock)*gramBlock + j%gramBlock
			dst[j-i] += sumLanes(g.lanes[at*Lanes:])
		}
		dst = dst[g.rows-i:]
	}
	clear(g.lanes)
}

func sumLanes(lanes []float64) float64 {
	v := (*[Lanes]float64)(lanes)
	return ((v[0] + v[1]) + (v[2] + v[3])) + ((v[4] + v[5]) + (v[6] + v[7]))
}
