//go:build !linux && !darwin

package broker

import "math"

// freeBytes cannot tell here, so a full disk shows only when a write fails.
func freeBytes(string) uint64 { return math.MaxUint64 }
