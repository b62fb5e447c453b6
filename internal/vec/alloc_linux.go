package vec

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Large is make for an array that will be filled whole. It asks for huge pages,
// as faulting in small ones can take longer than computing what goes into them.
func Large(n int) []float64 {
	x := make([]float64, n)
	if n >= 1<<20 {
		start, page := unsafe.Pointer(&x[0]), uintptr(os.Getpagesize())
		_ = unix.Madvise(unsafe.Slice((*byte)(start), 8*n)[-uintptr(start)%page:], unix.MADV_HUGEPAGE) // only a hint
	}
	return x
}
