//go:build !linux

package pipeline

// memoryLimit is not known here.
func memoryLimit() uint64 { return 0 }
