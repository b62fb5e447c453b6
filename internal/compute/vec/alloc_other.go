//go:build !linux

package vec

// Large is make for an array that will be filled whole.
func Large(n int) []float64 { return make([]float64, n) }

// LargeOf is Large for any kind of number.
func LargeOf[T byte | int | float64](n int) []T { return make([]T, n) }
