package vec

import "slices"

// Largest returns the indexes of the count greatest of n values, greatest first. Of equal values, the earlier comes first.
func Largest(n, count int, value func(i int) float64) (top []int) {
	for i := range n {
		at, v := len(top), value(i)
		for at > 0 && v > value(top[at-1]) {
			at--
		}
		if at < count {
			top = slices.Insert(top, at, i)[:min(len(top)+1, count)]
		}
	}
	return top
}
