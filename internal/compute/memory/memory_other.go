//go:build !linux

package memory

// Limit is not known here.
func Limit() uint64 { return 0 }
