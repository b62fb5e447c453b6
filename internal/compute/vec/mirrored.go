package vec

// MulAddMirrored adds a·x to c and aᵀ·y to d, as a block off the diagonal of a symmetric matrix does, and
// fetches a, which is m by n, only once. The others have rows of the given width that lie end to end.
func MulAddMirrored(c, d []float64, a Rows, x, y []float64, m, n, width int) {
	done := 0
	if active == AVX512 && m >= Lanes && n > 0 && width > 0 && width%Lanes == 0 {
		if a.Stride < 0 {
			panic("vec: negative step")
		}
		_, _, _, _, _ = &c[m*width-1], &y[m*width-1], &d[n*width-1], &x[n*width-1], &a.Data[(m-1)*a.Stride+n-1]
		done = m &^ (Lanes - 1)
		mirroredAssembly(c, d, a, x, y, done, n, width)
	}
	if done < m && n > 0 {
		rest := a.Data[done*a.Stride : (m-1)*a.Stride+n]
		// One read from end to end fetches it much faster than the products' scattered reads would.
		Max(rest)
		MulAdd(Rows{c[done*width:], width}, Scalars{rest, a.Stride, 1}, Rows{x, width}, m-done, width, n)
		MulAdd(Rows{d, width}, Scalars{rest, 1, a.Stride}, Rows{y[done*width:], width}, n, width, m-done)
	}
}
