// Package effort sizes the tests that take a long time, so that all tests end within minutes on a small machine.
package effort

import "os"

// Stride is 1 if KERNFLOW_THOROUGH is set, as it is in CI. Otherwise such a test takes only one case in Stride.
func Stride() int {
	if os.Getenv("KERNFLOW_THOROUGH") != "" {
		return 1
	}
	return 3
}

// Cases returns how many of a test's seeded cases to run.
func Cases(all int) int { return all / Stride() }
