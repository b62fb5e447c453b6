//go:build !linux

package vec

// Large is make for an array that will be filled whole.
func Large(n int) []float64 { return make([]float64, n) }
