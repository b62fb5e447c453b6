package vec

// Scalars is a matrix whose elements are read one at a time, so any layout
// will do: element (i, j) is Data[i*RowStride+j*ColStride].
type Scalars struct {
	Data                 []float64
	RowStride, ColStride int
}

// Rows is a matrix whose rows are read as vectors: element (i, j) is Data[i*Stride+j].
type Rows struct {
	Data   []float64
	Stride int
}

// Transpose writes src, which is rows by cols, to dst column by column.
func Transpose(dst, src []float64, rows, cols int) {
	for i := range rows {
		for j, v := range src[i*cols:][:cols] {
			dst[j*rows+i] = v
		}
	}
}

// pairing says what a product makes of a row of a and a column of b.
type pairing int

const (
	setProduct pairing = iota
	addProduct
	setDistance
)

// Mul sets c (m by n) to a (m by k) times b (k by n). It is blocked for
// registers; callers keep b in cache. Columns past a multiple of Lanes are slow.
func Mul(c Rows, a Scalars, b Rows, m, n, k int) { product(setProduct, &c, &a, &b, m, n, k) }

// MulAdd is like Mul, but adds to c.
func MulAdd(c Rows, a Scalars, b Rows, m, n, k int) { product(addProduct, &c, &a, &b, m, n, k) }

// Distances is like Mul, but gives the squared distance between row i of a and
// column j of b. It sums squared differences, so nothing cancels.
func Distances(c Rows, a Scalars, b Rows, m, n, k int) { product(setDistance, &c, &a, &b, m, n, k) }

// product takes pointers, as copying the operands would cost a small product as much as its arithmetic.
func product(p pairing, c *Rows, a *Scalars, b *Rows, m, n, k int) {
	if m <= 0 || n <= 0 {
		return
	}
	done := 0
	if active != Portable && k > 0 && n >= Lanes {
		if c.Stride < 0 || a.RowStride < 0 || a.ColStride < 0 || b.Stride < 0 {
			panic("vec: negative step")
		}
		_, _, _ = &c.Data[(m-1)*c.Stride+n-1], &a.Data[(m-1)*a.RowStride+(k-1)*a.ColStride], &b.Data[(k-1)*b.Stride+n-1]
		done = n &^ (Lanes - 1)
		productAssembly(p, c, a, b, m, done, k)
	}
	if done < n {
		productPortable(p, *c, *a, *b, m, done, n, k)
	}
}

// productPortable computes columns [from, to), four at a time where it can.
func productPortable(p pairing, c Rows, a Scalars, b Rows, m, from, to, k int) {
	for i := range m {
		out := c.Data[i*c.Stride:][:to]
		if p != addProduct {
			clear(out[from:])
		}
		j := from
		for ; j+4 <= to; j += 4 {
			var s0, s1, s2, s3 float64
			for l := range k {
				x, y := a.Data[i*a.RowStride+l*a.ColStride], b.Data[l*b.Stride+j:][:4]
				s0, s1, s2, s3 = s0+p.of(x, y[0]), s1+p.of(x, y[1]), s2+p.of(x, y[2]), s3+p.of(x, y[3])
			}
			out[j], out[j+1], out[j+2], out[j+3] = out[j]+s0, out[j+1]+s1, out[j+2]+s2, out[j+3]+s3
		}
		for ; j < to; j++ {
			sum := 0.0
			for l := range k {
				sum += p.of(a.Data[i*a.RowStride+l*a.ColStride], b.Data[l*b.Stride+j])
			}
			out[j] += sum
		}
	}
}

func (p pairing) of(x, y float64) float64 {
	if p == setDistance {
		return (x - y) * (x - y)
	}
	return x * y
}
