//go:build !linux

package cli

// memoryLimit is not known here.
func memoryLimit() uint64 { return 0 }
