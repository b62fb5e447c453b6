// Package vec holds the vector kernels under every hot loop, in three sets:
// AVX-512, AVX2 with FMA, and portable Go. The best set that the CPU supports
// is used unless the environment variable KERNFLOW_KERNELS names another.
//
// No kernel allocates. Operands that are too short are a bug in the caller,
// and panic before any assembly runs. The checks take addresses and read nothing,
// as another goroutine may be writing to the padding.
package vec

//go:generate go run -C gen . -out ../kernels_amd64.s -stubs ../kernels_amd64.go -pkg vec

import (
	"fmt"
	"os"
	"slices"
)

// Lanes is the widest vector of any set. Lengths that are multiples of it are fastest.
const Lanes = 8

// Pad rounds n up to a multiple of Lanes.
func Pad(n int) int { return (n + Lanes - 1) &^ (Lanes - 1) }

// Set is one implementation of all the kernels.
type Set int

// The sets, slowest first.
const (
	Portable Set = iota
	AVX2
	AVX512
)

var setNames = []string{"portable", "avx2", "avx512"}

func (s Set) String() string { return setNames[s] }

var active = best()

// Programs that only import numerics honour the variable too; commands also report its error.
func init() { _ = UseEnvironment() }

// Active returns the set in use.
func Active() Set { return active }

// Supported returns the sets that this CPU can run, slowest first.
func Supported() []Set { return []Set{Portable, AVX2, AVX512}[:best()+1] }

// Use switches to a set. No kernel may be running.
func Use(s Set) error {
	if s > best() {
		return fmt.Errorf("this CPU cannot run the %s kernels; it can run %v", s, Supported())
	}
	active = s
	return nil
}

// UseEnvironment switches to the set that KERNFLOW_KERNELS names, if any.
func UseEnvironment() error {
	name := os.Getenv("KERNFLOW_KERNELS")
	if name == "" {
		return nil
	}
	s := slices.Index(setNames, name)
	if s < 0 {
		return fmt.Errorf("KERNFLOW_KERNELS is %q; use avx512, avx2 or portable", name)
	}
	if err := Use(Set(s)); err != nil {
		return fmt.Errorf("KERNFLOW_KERNELS: %w", err)
	}
	return nil
}
