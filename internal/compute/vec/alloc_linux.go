package vec

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Large is make for an array that will be filled whole. It asks for huge pages,
// as faulting in small ones can take longer than computing what goes into them.
func Large(n int) []float64 { return LargeOf[float64](n) }

// LargeOf is Large for any kind of number.
func LargeOf[T byte | int | float64](n int) []T {
	x := make([]T, n)
	if n*int(unsafe.Sizeof(x[0])) >= 4<<20 {
		start, page := unsafe.Pointer(&x[0]), uintptr(os.Getpagesize())
		_ = unix.Madvise(unsafe.Slice((*byte)(start), n*int(unsafe.Sizeof(x[0])))[-uintptr(start)%page:], unix.MADV_HUGEPAGE) // only a hint
	}
	return x
}
