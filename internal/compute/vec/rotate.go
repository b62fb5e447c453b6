package vec

// Rotation turns row At, x, and the row after it, y, into Cos·x + Sin·y and Cos·y − Sin·x. The assembly knows its layout.
type Rotation struct {
	Cos, Sin float64
	At       int
}

// Rotate applies the rotations in order to rows that lie end to end. Their length n is a multiple of Lanes.
func Rotate(rows []float64, n int, rotations []Rotation) {
	if n <= 0 || n%Lanes != 0 {
		panic("vec: the rows are not padded")
	}
	last := len(rows)/n - 1
	for i := range rotations {
		if at := rotations[i].At; at < 0 || at >= last {
			panic("vec: short operand")
		}
	}
	if active != Portable && len(rotations) > 0 {
		rotateAssembly(rows, n, rotations)
		return
	}
	for _, r := range rotations {
		x, y := rows[r.At*n:][:n], rows[(r.At+1)*n:][:n]
		for j := range x {
			x[j], y[j] = r.Cos*x[j]+r.Sin*y[j], r.Cos*y[j]-r.Sin*x[j]
		}
	}
}
